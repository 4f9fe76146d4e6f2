format: 1
extends: families/common.yaml
description: IBM POWER10
similar-cpus: ["*"]
llvm:
  triple: powerpc64le-unknown-linux-gnu
  cpu: pwr10
  cycles-cpu: pwr10
  code-model: medium  # llc's default here.
  not-work: [blr, nop]
registers:
  general: {count: 29, bits: 64, holds: int, arguments: 8}
  vector: {count: 64, bits: 128, holds: [fp, vector], arguments: 13}
types:
  scalars: [i1, i32, i64, float, double]
  vector-bits: [128]
  vector-elements: [i8, i16, i32, i64, float, double]
measured: measured/pwr10.json
