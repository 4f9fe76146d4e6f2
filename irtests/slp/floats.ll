; RUN: costmodel slp %s -t aarch64 --force reduce --emit - | filecheck %s
; RUN: costmodel slp %s -t aarch64 --function least | filecheck %s --check-prefix=WHY

; CHECK-LABEL: @free(
; CHECK: %r = call reassoc float @llvm.vector.reduce.fadd.v4f32(float %start, <4 x float>
define float @free(ptr %a, float %start) {
  %x0 = load float, ptr %a
  %r0 = fadd reassoc float %start, %x0
  %a1 = getelementptr inbounds float, ptr %a, i64 1
  %x1 = load float, ptr %a1
  %r1 = fadd reassoc float %r0, %x1
  %a2 = getelementptr inbounds float, ptr %a, i64 2
  %x2 = load float, ptr %a2
  %r2 = fadd reassoc float %r1, %x2
  %a3 = getelementptr inbounds float, ptr %a, i64 3
  %x3 = load float, ptr %a3
  %r = fadd reassoc float %r2, %x3
  ret float %r
}

; Without reassoc the intrinsic adds in order, so loads that run backwards are reversed.
; CHECK-LABEL: @in_order(
; CHECK: [[X:%.*]] = shufflevector <4 x float> {{.*}} <i32 3, i32 2, i32 1, i32 0>
; CHECK-NEXT: %r = call float @llvm.vector.reduce.fadd.v4f32(float %start, <4 x float> [[X]])
define float @in_order(ptr %a, float %start) {
  %x0 = load float, ptr %a
  %r0 = fadd float %start, %x0
  %a1 = getelementptr inbounds float, ptr %a, i64 -1
  %x1 = load float, ptr %a1
  %r1 = fadd float %r0, %x1
  %a2 = getelementptr inbounds float, ptr %a, i64 -2
  %x2 = load float, ptr %a2
  %r2 = fadd float %r1, %x2
  %a3 = getelementptr inbounds float, ptr %a, i64 -3
  %x3 = load float, ptr %a3
  %r = fadd float %r2, %x3
  ret float %r
}

; CHECK-LABEL: @least(
; CHECK-NOT: <4 x
; CHECK: ret float %r
; WHY: least, %r: fmin of 4: without nnan and nsz, the order of its compares decides the result
define float @least(ptr %a, float %start) {
  %x0 = load float, ptr %a
  %c0 = fcmp olt float %x0, %start
  %r0 = select i1 %c0, float %x0, float %start
  %a1 = getelementptr inbounds float, ptr %a, i64 1
  %x1 = load float, ptr %a1
  %c1 = fcmp olt float %x1, %r0
  %r1 = select i1 %c1, float %x1, float %r0
  %a2 = getelementptr inbounds float, ptr %a, i64 2
  %x2 = load float, ptr %a2
  %c2 = fcmp olt float %x2, %r1
  %r2 = select i1 %c2, float %x2, float %r1
  %a3 = getelementptr inbounds float, ptr %a, i64 3
  %x3 = load float, ptr %a3
  %c3 = fcmp olt float %x3, %r2
  %r = select i1 %c3, float %x3, float %r2
  ret float %r
}
