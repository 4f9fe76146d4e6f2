# AMD GPUs. An IR value is one lane's, so <8 x i1> is eight separate masks.
format: 1
extends: common.yaml
llvm:
  triple: amdgcn-amd-amdhsa
  address-space: 1
  not-work: ["s_setpc_b64 s[30:31]", s_endpgm, s_code_end, s_waitcnt*, s_wait_*, s_delay_alu, s_nop, s_clause]
registers:
  vgpr: {count: 256, bits: 32, holds: [int, fp, vector]}
  sgpr: {count: 102, bits: 32, holds: [uniform, mask]}
types:
  scalars: [i1, i16, i32, i64, half, float, double]
  vector-bits: [32]
  vector-elements: [i16, half]
costs:
  # The packed count selects, shifts and merges every mask. One element needs no packing.
  - op: reduce.add
    type: <n x i1>
    when: lanes > 1
    throughput: 4 * lanes
    code-size: 4 * lanes
    source: llvm-project pull request 217327, which measured 4.1 to 5.4 instructions an element
