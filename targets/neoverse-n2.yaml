format: 1
extends: families/aarch64.yaml
description: Arm Neoverse N2, with SVE2 and dot products
similar-cpus: [neoverse-n3, neoverse-v1, neoverse-512tvb, "cortex-a5?0*", "cortex-a7??*", cortex-x2, a64fx]
similar-features: [sve, sve2]
llvm: {cpu: neoverse-n2, cycles-cpu: neoverse-n2}
types:
  scalable-bits: 128
  scalable-needs: sve
intrinsics:
  "i64 ()": [readcyclecounter, vscale]
measured: measured/neoverse-n2.json
