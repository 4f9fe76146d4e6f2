format: 1
extends: families/aarch64.yaml
description: Arm Neoverse V2 (Graviton4, Grace), with SVE2 and dot products
similar-cpus: ["neoverse-v[3-9]*", "cortex-x[3-9]*", grace]
gives-way: true
llvm: {cpu: neoverse-v2, cycles-cpu: neoverse-v2}
types:
  scalars: [i32, i64, half, float, double]
  vector-elements: [i8, i16, i32, i64, half, float, double]
  scalable-bits: 128
  scalable-needs: sve
intrinsics:
  "i64 ()": [readcyclecounter, vscale]
measured: measured/neoverse-v2.json
