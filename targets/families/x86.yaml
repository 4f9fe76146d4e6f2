# x86-64.
format: 1
extends: common.yaml
llvm:
  triple: x86_64-unknown-linux-gnu
  not-work: [retq, vzeroupper, nop*]
registers:
  general: {count: 15, bits: 64, holds: int, arguments: 6, saved: 6}
  vector: {count: 16, bits: 128, holds: [fp, vector], arguments: 8}
types:
  scalars: [i8, i16, i32, i64, float, double]
  vector-bits: [128]
  vector-elements: [i8, i16, i32, i64, float, double]
# The SSE intrinsics that clang does not write as plain IR.
intrinsics:
  "<4 x i32> (<8 x i16>, <8 x i16>)": [x86.sse2.pmadd.wd]
  "<8 x i16> (<4 x i32>, <4 x i32>)": [x86.sse2.packssdw.128, x86.sse41.packusdw]
  "<16 x i8> (<8 x i16>, <8 x i16>)": [x86.sse2.packsswb.128, x86.sse2.packuswb.128]
  "<8 x i16> (<8 x i16>, <8 x i16>)": [
    x86.sse2.pmulh.w, x86.sse2.pmulhu.w, x86.sse2.pavg.w, x86.ssse3.pmul.hr.sw.128, x86.ssse3.phadd.w.128,
  ]
  "<16 x i8> (<16 x i8>, <16 x i8>)": [x86.sse2.pavg.b, x86.ssse3.pshuf.b.128]
  "<8 x i16> (<16 x i8>, <16 x i8>)": [x86.ssse3.pmadd.ub.sw.128]
  "<2 x i64> (<16 x i8>, <16 x i8>)": [x86.sse2.psad.bw]
  "<4 x float> (<4 x float>, <4 x float>)": [x86.sse.min.ps, x86.sse.max.ps, x86.sse3.hadd.ps]
  "<4 x float> (<4 x float>)": [x86.sse.rcp.ps, x86.sse.rsqrt.ps]
  "<4 x i32> (<4 x float>)": [x86.sse2.cvtps2dq, x86.sse2.cvttps2dq]
  "void ()": [trap, debugtrap, x86.sse2.pause, x86.sse2.mfence, x86.sse2.lfence, x86.sse.sfence]
