format: 1
extends: families/x86.yaml
description: x86-64-v4 for functions that keep to 256-bit vectors, as clang's do by default
variant-of: x86-64-v4
llvm: {cpu: x86-64-v4, cycles-cpu: x86-64-v4, vector-width: 256}
registers:
  vector: {count: 32, bits: 256}
types:
  vector-bits: [128, 256]
measured: measured/x86-64-v4-256.json
