# The AMD GPUs that have v_dot4.
format: 1
extends: amdgpu.yaml
costs:
  - op: reduce.add(mul(load,load))
    type: <n x i8>
    when: lanes >= 4
    cost: invalid
    source: llc 22.1 crashes on a dot product of loaded bytes that is summed in i8
