format: 1
extends: families/x86.yaml
description: x86-64 with SSE4.2
similar-cpus: [x86-64, generic, nocona, core2, penryn, nehalem, corei7*, westmere, sandybridge, ivybridge,
  atom, silvermont, goldmont*, tremont, k8*, amdfam10, btver*, bdver*]
llvm: {cpu: x86-64-v2, cycles-cpu: x86-64-v2}
measured: measured/x86-64-v2.json
