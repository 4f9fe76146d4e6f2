format: 1
extends: families/x86.yaml
description: sapphirerapids for functions that keep to 256-bit vectors, as clang's do by default
variant-of: sapphirerapids
llvm: {cpu: sapphirerapids, cycles-cpu: sapphirerapids, vector-width: 256}
registers:
  vector: {count: 32, bits: 256}
types:
  scalars: [i8, i16, i32, i64, half, float, double]
  vector-bits: [128, 256]
  vector-elements: [i8, i16, i32, i64, half, float, double]
measured: measured/sapphirerapids-256.json
