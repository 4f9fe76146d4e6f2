format: 1
extends: families/x86.yaml
description: AMD Zen 3, with AVX2
similar-cpus: [znver1, znver2]
gives-way: true
llvm: {cpu: znver3, cycles-cpu: znver3}
registers:
  vector: {bits: 256}
types:
  vector-bits: [128, 256]
measured: measured/znver3.json
