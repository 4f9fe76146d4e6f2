# x86-64.
format: 1
extends: common.yaml
llvm:
  triple: x86_64-unknown-linux-gnu
  not-work: [retq, vzeroupper, nop*]
registers:
  general: {count: 15, bits: 64, holds: int, arguments: 6, saved: 6}
  vector: {count: 16, bits: 128, holds: [fp, vector], arguments: 8}
types:
  scalars: [i8, i16, i32, i64, float, double]
  vector-bits: [128]
  vector-elements: [i8, i16, i32, i64, float, double]
