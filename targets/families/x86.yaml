# x86-64.
format: 1
extends: common.yaml
llvm:
  triple: x86_64-unknown-linux-gnu
  not-work: [retq, vzeroupper, nop*]
upstream:
  folder: X86
  implementation: X86TTIImpl
  tables:
    getArithmeticInstrCost: "{ ISD::$node, MVT::$type, { $cost, $latency, $size, $size } },"
    getCmpSelInstrCost: "{ ISD::$node, MVT::$type, { $cost, $latency, $size, $size } },"
    getIntrinsicInstrCost: "{ ISD::$node, MVT::$type, { $cost, $latency, $size, $size } },"
    getCastInstrCost: "{ ISD::$node, MVT::$type, MVT::$source, { $cost, $latency, $size, $size } },"
    getArithmeticReductionCost: "{ ISD::$node, MVT::$type, $cost },"
    getMinMaxReductionCost: "{ ISD::$node, MVT::$type, $cost },"
core: {branching-gain: 4}  # X86CmovConversion.cpp
registers:
  general: {count: 15, bits: 64, holds: int, arguments: 6, saved: 6}
  vector: {count: 16, bits: 128, holds: [fp, vector], arguments: 8}
types:
  scalars: [i8, i16, i32, i64, float, double]
  vector-bits: [128]
  vector-elements: [i8, i16, i32, i64, float, double]
  slow-ones-bits: 512  # vpternlog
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
partial-sums:
  - {of: uabd, type: v16i8, group: 8, call: "x86.sse2.psad.bw(a, b)", needs: sse2,
     c: "immintrin.h _mm_sad_epu8((__m128i)a, (__m128i)b)"}
  - {of: uabd, type: v32i8, group: 8, call: "x86.avx2.psad.bw(a, b)", needs: avx2,
     c: "immintrin.h _mm256_sad_epu8((__m256i)a, (__m256i)b)"}
  - {of: uabd, type: v64i8, group: 8, call: "x86.avx512.psad.bw.512(a, b)", needs: avx512bw,
     c: "immintrin.h _mm512_sad_epu8((__m512i)a, (__m512i)b)"}
  - {of: smul, type: v8i16, group: 2, call: "x86.sse2.pmadd.wd(a, b)", needs: sse2,
     c: "immintrin.h _mm_madd_epi16((__m128i)a, (__m128i)b)"}
  - {of: smul, type: v16i16, group: 2, call: "x86.avx2.pmadd.wd(a, b)", needs: avx2,
     c: "immintrin.h _mm256_madd_epi16((__m256i)a, (__m256i)b)"}
  - {of: smul, type: v32i16, group: 2, call: "x86.avx512.pmaddw.d.512(a, b)", needs: avx512bw,
     c: "immintrin.h _mm512_madd_epi16((__m512i)a, (__m512i)b)"}
  - {of: usmul, type: v16i8, group: 2, call: "x86.ssse3.pmadd.ub.sw.128(a, b)", saturates: true, needs: ssse3,
     c: "immintrin.h _mm_maddubs_epi16((__m128i)a, (__m128i)b)"}
  - {of: usmul, type: v32i8, group: 2, call: "x86.avx2.pmadd.ub.sw(a, b)", saturates: true, needs: avx2,
     c: "immintrin.h _mm256_maddubs_epi16((__m256i)a, (__m256i)b)"}
  - {of: usmul, type: v64i8, group: 2, call: "x86.avx512.pmaddubs.w.512(a, b)", saturates: true, needs: avx512bw,
     c: "immintrin.h _mm512_maddubs_epi16((__m512i)a, (__m512i)b)"}
  - {of: usmul, type: v32i8, group: 4, call: "x86.avx512.vpdpbusd.256(sum, a, b)", needs: [avxvnni, avx512vnni],
     c: "immintrin.h _mm256_dpbusd_epi32((__m256i)sum, (__m256i)a, (__m256i)b)"}
  - {of: usmul, type: v64i8, group: 4, call: "x86.avx512.vpdpbusd.512(sum, a, b)", needs: avx512vnni,
     c: "immintrin.h _mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b)"}
