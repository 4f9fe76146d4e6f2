format: 1
extends: families/x86.yaml
description: AMD Zen 4, with AVX-512
gives-way: true
llvm: {cpu: znver4, cycles-cpu: znver4}
registers:
  vector: {count: 32, bits: 512}
types:
  vector-bits: [128, 256, 512]
  preferred-bits: 512
measured: measured/znver4.json
costs:
  # LLVM's model of this core times a gather as one load, and a scatter as one store. Both are microcoded.
  - op: masked.gather
    type: <n x any>
    when: lanes >= 4 and bits >= 32
    throughput: max(4, 0.8 * lanes)
    latency: 14 + lanes
    source: &microcoded llvm-project pull request 212997, which timed them on Zen 5 for the model of both cores
  - op: masked.scatter
    type: <n x any>
    when: lanes >= 4 and bits >= 32
    throughput: lanes + 1
    source: *microcoded
