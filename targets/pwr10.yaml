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
upstream: {folder: PowerPC, implementation: PPCTTIImpl}
registers:
  general: {count: 29, bits: 64, holds: int, arguments: 8, saved: 18}
  vector: {count: 64, bits: 128, holds: [fp, vector], arguments: 13, saved: 30, integer: 32}
types:
  scalars: [i1, i32, i64, float, double]
  vector-bits: [128]
  vector-elements: [i8, i16, i32, i64, float, double]
  opaque: {accumulator: <512 x i1>, register pair: <256 x i1>}
# Matrix-Multiply Assist, as in LLVM 22's IntrinsicsPowerPC.td.
intrinsics:
  "<512 x i1> (<512 x i1>, <16 x i8>, <16 x i8>)": [
    ppc.mma.xvf32gerpp, ppc.mma.xvf32gerpn, ppc.mma.xvf32gernp, ppc.mma.xvf32gernn, ppc.mma.xvf16ger2pp,
    ppc.mma.xvf16ger2pn, ppc.mma.xvf16ger2np, ppc.mma.xvf16ger2nn, ppc.mma.xvbf16ger2pp, ppc.mma.xvbf16ger2pn,
    ppc.mma.xvbf16ger2np, ppc.mma.xvbf16ger2nn, ppc.mma.xvi4ger8pp, ppc.mma.xvi8ger4pp, ppc.mma.xvi8ger4spp,
    ppc.mma.xvi16ger2pp, ppc.mma.xvi16ger2spp,
  ]
  "<512 x i1> (<16 x i8>, <16 x i8>)": [
    ppc.mma.xvf32ger, ppc.mma.xvf16ger2, ppc.mma.xvbf16ger2, ppc.mma.xvi4ger8, ppc.mma.xvi8ger4, ppc.mma.xvi16ger2,
    ppc.mma.xvi16ger2s,
  ]
  "<512 x i1> (<512 x i1>, <256 x i1>, <16 x i8>)": [
    ppc.mma.xvf64gerpp, ppc.mma.xvf64gerpn, ppc.mma.xvf64gernp, ppc.mma.xvf64gernn,
  ]
  "<512 x i1> (<256 x i1>, <16 x i8>)": [ppc.mma.xvf64ger]
  "<512 x i1> (<512 x i1>, <16 x i8>, <16 x i8>, i32 1, i32 1)": [
    ppc.mma.pmxvf32gerpp, ppc.mma.pmxvf32gerpn, ppc.mma.pmxvf32gernp, ppc.mma.pmxvf32gernn,
  ]
  "<512 x i1> (<16 x i8>, <16 x i8>, i32 1, i32 1)": [ppc.mma.pmxvf32ger]
  "<512 x i1> (<512 x i1>, <16 x i8>, <16 x i8>, i32 1, i32 1, i32 1)": [
    ppc.mma.pmxvf16ger2pp, ppc.mma.pmxvf16ger2pn, ppc.mma.pmxvf16ger2np, ppc.mma.pmxvf16ger2nn, ppc.mma.pmxvbf16ger2pp,
    ppc.mma.pmxvbf16ger2pn, ppc.mma.pmxvbf16ger2np, ppc.mma.pmxvbf16ger2nn, ppc.mma.pmxvi4ger8pp, ppc.mma.pmxvi8ger4pp,
    ppc.mma.pmxvi8ger4spp, ppc.mma.pmxvi16ger2pp, ppc.mma.pmxvi16ger2spp,
  ]
  "<512 x i1> (<16 x i8>, <16 x i8>, i32 1, i32 1, i32 1)": [
    ppc.mma.pmxvf16ger2, ppc.mma.pmxvbf16ger2, ppc.mma.pmxvi4ger8, ppc.mma.pmxvi8ger4, ppc.mma.pmxvi16ger2,
    ppc.mma.pmxvi16ger2s,
  ]
  "<512 x i1> (<512 x i1>, <256 x i1>, <16 x i8>, i32 1, i32 1)": [
    ppc.mma.pmxvf64gerpp, ppc.mma.pmxvf64gerpn, ppc.mma.pmxvf64gernp, ppc.mma.pmxvf64gernn,
  ]
  "<512 x i1> (<256 x i1>, <16 x i8>, i32 1, i32 1)": [ppc.mma.pmxvf64ger]
  "<512 x i1> ()": [ppc.mma.xxsetaccz]
  "<512 x i1> (<512 x i1>)": [ppc.mma.xxmtacc, ppc.mma.xxmfacc]
  "<512 x i1> (<16 x i8>, <16 x i8>, <16 x i8>, <16 x i8>)": [ppc.mma.assemble.acc]
  "{ <16 x i8>, <16 x i8>, <16 x i8>, <16 x i8> } (<512 x i1>)": [ppc.mma.disassemble.acc]
  "<256 x i1> (<16 x i8>, <16 x i8>)": [ppc.vsx.assemble.pair]
  "{ <16 x i8>, <16 x i8> } (<256 x i1>)": [ppc.vsx.disassemble.pair]
  "<256 x i1> (ptr)": [ppc.vsx.lxvp]
  "void (<256 x i1>, ptr)": [ppc.vsx.stxvp]
partial-sums:
  - {of: umul, type: v16i8, group: 4, call: "ppc.altivec.vmsumubm(a, b, sum)", needs: altivec,
     c: "altivec.h vec_msum(a, b, sum)"}
  - {of: usmul, type: v16i8, group: 4, call: "ppc.altivec.vmsummbm(b, a, sum)", needs: altivec,
     c: "altivec.h vec_msum(b, a, sum)"}
  - {of: umul, type: v8i16, group: 2, call: "ppc.altivec.vmsumuhm(a, b, sum)", needs: altivec,
     c: "altivec.h vec_msum(a, b, sum)"}
  - {of: smul, type: v8i16, group: 2, call: "ppc.altivec.vmsumshm(a, b, sum)", needs: altivec,
     c: "altivec.h vec_msum(a, b, sum)"}
  - {of: zext, type: v16i8, group: 4, call: "ppc.altivec.vsum4ubs(a, sum)", saturates: true, needs: altivec,
     c: "altivec.h vec_sum4s(a, sum)"}
  - {of: sext, type: v16i8, group: 4, call: "ppc.altivec.vsum4sbs(a, sum)", saturates: true, needs: altivec,
     c: "altivec.h vec_sum4s(a, sum)"}
measured: measured/pwr10.json
