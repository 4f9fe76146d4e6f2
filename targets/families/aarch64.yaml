# 64-bit Arm.
format: 1
extends: common.yaml
llvm:
  triple: aarch64-unknown-linux-gnu
  not-work: [ret, nop]
registers:
  general: {count: 30, bits: 64, holds: int, arguments: 8, saved: 10}
  vector: {count: 32, bits: 128, holds: [fp, vector], arguments: 8, saved: 8}
types:
  scalars: [i32, i64, float, double]
  vector-bits: [64, 128]
  vector-elements: [i8, i16, i32, i64, float, double]
  narrow-vectors: promote
