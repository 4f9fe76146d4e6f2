# AMD GPUs. An IR value is one lane's, so <8 x i1> is eight separate masks.
format: 1
extends: common.yaml
llvm:
  triple: amdgcn-amd-amdhsa
  address-space: 1
  uniform-address-space: 4
  not-work: ["s_setpc_b64 s[30:31]", s_code_end, s_waitcnt*, s_wait_*, s_delay_alu, s_nop, s_clause]
registers:
  vgpr: {count: 256, bits: 32, holds: [int, fp, vector], arguments: 31}
  sgpr: {count: 102, bits: 32, holds: [uniform, mask]}
types:
  scalars: [i1, i16, i32, i64, half, float, double]
  vector-bits: [32]
  vector-elements: [i16, half]
divergence:
  # As in LLVM 22's AMDGPUTargetTransformInfo.cpp and AMDGPUSearchableTables.td.
  lanes: 64
  lanes-by-feature: {wavefrontsize32: 32, wavefrontsize64: 64}
  uniform-conventions: [amdgpu_kernel, spir_kernel]
  uniform-attributes: [inreg]
  uniform-attributes-by-convention: {"amdgpu_?s": byval, amdgpu_cs_chain*: byval, amdgpu_gfx: byval}
  source-opcodes: [atomicrmw, cmpxchg, call, invoke, callbr]
  source-address-spaces: [0, 5]  # Flat, which may point at private memory, and private.
  work-item-ids: [amdgcn.workitem.id.x, amdgcn.workitem.id.y, amdgcn.workitem.id.z]
  group-size-attribute: amdgpu-flat-work-group-size
  source-intrinsics: [
    amdgcn.mbcnt.*, r600.read.tidig.*, amdgcn.writelane, amdgcn.inverse.ballot, amdgcn.ps.live, amdgcn.live.mask,
    amdgcn.if, amdgcn.else, amdgcn.loop, amdgcn.dead, amdgcn.init.whole.wave, amdgcn.call.whole.wave,
    amdgcn.interp.mov, amdgcn.interp.p1, amdgcn.interp.p2, amdgcn.lds.direct.load, amdgcn.lds.param.load,
    amdgcn.*.buffer.atomic.*, amdgcn.image.atomic.*, amdgcn.flat.atomic.*, amdgcn.global.atomic.*,
    amdgcn.ds.ordered.*, amdgcn.ds.swizzle, amdgcn.ds.load.tr*, amdgcn.ds.read.tr*, amdgcn.global.load.tr*,
    amdgcn.mov.dpp*, amdgcn.update.dpp, amdgcn.permlane.*, amdgcn.permlane16*, amdgcn.permlanex16*,
    amdgcn.permlane32.swap, amdgcn.mfma.*, amdgcn.smfmac.*, amdgcn.wmma.*, amdgcn.swmmac.*,
  ]
  uniform-intrinsics: [
    amdgcn.readfirstlane, amdgcn.readlane, amdgcn.ballot, amdgcn.icmp, amdgcn.fcmp, amdgcn.if.break,
    amdgcn.workgroup.id.*, amdgcn.cluster.id.*, amdgcn.cluster.workgroup.*,
    amdgcn.s.getpc, amdgcn.s.getreg, amdgcn.s.memtime, amdgcn.s.memrealtime,
  ]
  uniform-members: {amdgcn.if: 1, amdgcn.else: 1}
  uniform-constraints: [s, r, "{s*}", "{vcc*}", "{exec*}", "{m0}", "{ttmp*}"]
  divergent-registers: ["v[!c]*", a*]
costs:
  # The packed count selects, shifts and merges every mask. One element needs no packing.
  - op: reduce.add
    type: <n x i1>
    when: lanes > 1
    throughput: 4 * lanes
    code-size: 4 * lanes
    source: llvm-project pull request 217327, which measured 4.1 to 5.4 instructions an element
