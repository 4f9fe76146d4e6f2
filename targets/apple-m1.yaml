format: 1
extends: families/aarch64.yaml
description: Apple M1, with NEON and dot products
similar-cpus: ["apple-m*", "apple-a1[3-9]"]
gives-way: true
# LLVM 22 times every Apple core by its model of Cyclone.
llvm: {triple: arm64-apple-macosx, cpu: apple-m1, cycles-cpu: apple-m1}
registers:
  general: {count: 28}  # The system keeps x18 and the frame pointer.
types:
  scalars: [i32, i64, half, float, double]
  vector-elements: [i8, i16, i32, i64, half, float, double]
measured: measured/apple-m1.json
