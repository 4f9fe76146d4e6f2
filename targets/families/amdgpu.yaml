# AMD GPUs. An IR value is one lane's, so <8 x i1> is eight separate masks.
format: 1
extends: common.yaml
llvm:
  triple: amdgcn-amd-amdhsa
  address-space: 1
  uniform-address-space: 4
  stack-address-space: 5
  not-work: ["s_setpc_b64 s[30:31]", s_code_end, s_waitcnt*, s_wait_*, s_delay_alu, s_nop, s_clause]
core: {in-order: true}
upstream: {folder: AMDGPU, implementation: GCNTTIImpl}
registers:
  vgpr: {count: 256, bits: 32, holds: [int, fp, vector], arguments: 31, saved: 112}
  sgpr: {count: 102, bits: 32, holds: [uniform, mask], saved: 40}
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
partial-sums:
  - {of: uabd, type: v4i8, group: 4, call: "amdgcn.sad.u8(a, b, sum)", in-word: true, needs: sad-insts}
  - {of: umul, type: v4i8, group: 4, call: "amdgcn.udot4(a, b, sum, false)", in-word: true, needs: dot7-insts}
  - {of: smul, type: v4i8, group: 4, call: "amdgcn.sdot4(a, b, sum, false)", in-word: true, needs: [dot1-insts, dot8-insts]}
  - {of: umul, type: v2i16, group: 2, call: "amdgcn.udot2(a, b, sum, false)", needs: dot2-insts}
  - {of: smul, type: v2i16, group: 2, call: "amdgcn.sdot2(a, b, sum, false)", needs: dot2-insts}
intrinsics:
  "i32 ()": [
    amdgcn.workitem.id.x, amdgcn.workitem.id.y, amdgcn.workitem.id.z, amdgcn.workgroup.id.x, amdgcn.workgroup.id.y,
    amdgcn.workgroup.id.z, amdgcn.wavefrontsize,
  ]
  "ptr addrspace(4) ()": [amdgcn.dispatch.ptr, amdgcn.implicitarg.ptr, amdgcn.kernarg.segment.ptr, amdgcn.queue.ptr]
  "void ()": [trap, debugtrap, amdgcn.s.barrier, amdgcn.wave.barrier]
  "i32 (i32)": [amdgcn.readfirstlane]
  "i32 (i32, i32 1)": [amdgcn.readlane, amdgcn.ds.swizzle]
  "i32 (i32, i32, i32)": [amdgcn.ubfe, amdgcn.sbfe, amdgcn.perm, amdgcn.alignbyte, amdgcn.sad.u8]
  "i32 (i32 -1, i32)": [amdgcn.mbcnt.lo, amdgcn.mbcnt.hi]
  "i32 (i32, i32 7)": [amdgcn.mul.u24, amdgcn.mul.i24]
  "i32 (i32 4, i32)": [amdgcn.ds.bpermute, amdgcn.ds.permute]
  "i64 (i1)": [amdgcn.ballot]
  "i32 (i32, i32, i32 273, i32 15, i32 15, i1 false)": [amdgcn.update.dpp]
  "float (float)": [
    canonicalize, amdgcn.rcp, amdgcn.rsq, amdgcn.sqrt, amdgcn.sin, amdgcn.cos, amdgcn.log, amdgcn.exp2, amdgcn.fract,
    amdgcn.frexp.mant,
  ]
  "float (float, float, float)": [amdgcn.fmed3]
costs:
  # The packed count selects, shifts and merges every mask. One element needs no packing.
  - op: reduce.add
    type: <n x i1>
    when: lanes > 1
    throughput: 4 * lanes
    code-size: 4 * lanes
    source: llvm-project pull request 217327, which measured 4.1 to 5.4 instructions an element
