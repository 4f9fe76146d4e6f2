format: 1
extends: families/riscv64.yaml
description: SpacemiT X60 (K1), an in-order RISC-V core with 256-bit vectors
gives-way: true
llvm: {cpu: spacemit-x60, cycles-cpu: spacemit-x60}
core: {in-order: true}
registers:
  vector: {bits: 256}
types:
  scalars: [i64, half, float, double]
  vector-bits: [32, 64, 128, 256, 512, 1024, 2048]
  vector-elements: [i8, i16, i32, i64, half, float, double]
measured: measured/spacemit-x60.json
