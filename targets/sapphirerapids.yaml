format: 1
extends: families/x86.yaml
description: Intel Sapphire Rapids, with AVX-512 and half-precision arithmetic
similar-cpus: ["*rapids*"]
gives-way: true
llvm: {cpu: sapphirerapids, cycles-cpu: sapphirerapids}
registers:
  vector: {count: 32, bits: 512}
types:
  scalars: [i8, i16, i32, i64, half, float, double]
  vector-bits: [128, 256, 512]
  vector-elements: [i8, i16, i32, i64, half, float, double]
  preferred-bits: 256
measured: measured/sapphirerapids.json
