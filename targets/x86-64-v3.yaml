format: 1
extends: families/x86.yaml
description: x86-64 with AVX2
aliases: [x86]
similar-cpus: [haswell, broadwell, skylake, alderlake, raptorlake, "*"]
similar-features: [avx2]
llvm: {cpu: x86-64-v3, cycles-cpu: x86-64-v3}
registers:
  vector: {bits: 256}
types:
  vector-bits: [128, 256]
measured: measured/x86-64-v3.json
