format: 1
extends: families/x86.yaml
description: x86-64 with AVX-512
similar-cpus: [skylake-avx512, skx, cascadelake, cooperlake, cannonlake, icelake*, tigerlake, rocketlake]
similar-features: [avx512f, avx512bw, avx512vl, avx512dq]
llvm: {cpu: x86-64-v4, cycles-cpu: x86-64-v4}
registers:
  vector: {count: 32, bits: 512}
types:
  vector-bits: [128, 256, 512]
  preferred-bits: 256
measured: measured/x86-64-v4.json
