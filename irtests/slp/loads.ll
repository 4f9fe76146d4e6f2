; RUN: costmodel slp %s -t riscv --cost-kind code-size --force reduce --emit - | filecheck %s
; RUN: costmodel slp %s -t riscv --function clobbered | filecheck %s --check-prefix=WHY

; CHECK-LABEL: @strided(
; CHECK-NEXT: [[X:%.*]] = call <8 x i32> @llvm.experimental.vp.strided.load.v8i32.p0.i64(ptr align 4 %a, i64 20, <8 x i1> splat (i1 true), i32 8)
; CHECK-NEXT: %r = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> [[X]])
define i32 @strided(ptr %a) {
  %x0 = load i32, ptr %a
  %r0 = add i32 0, %x0
  %a1 = getelementptr inbounds i32, ptr %a, i64 5
  %x1 = load i32, ptr %a1
  %r1 = add i32 %r0, %x1
  %a2 = getelementptr inbounds i32, ptr %a, i64 10
  %x2 = load i32, ptr %a2
  %r2 = add i32 %r1, %x2
  %a3 = getelementptr inbounds i32, ptr %a, i64 15
  %x3 = load i32, ptr %a3
  %r3 = add i32 %r2, %x3
  %a4 = getelementptr inbounds i32, ptr %a, i64 20
  %x4 = load i32, ptr %a4
  %r4 = add i32 %r3, %x4
  %a5 = getelementptr inbounds i32, ptr %a, i64 25
  %x5 = load i32, ptr %a5
  %r5 = add i32 %r4, %x5
  %a6 = getelementptr inbounds i32, ptr %a, i64 30
  %x6 = load i32, ptr %a6
  %r6 = add i32 %r5, %x6
  %a7 = getelementptr inbounds i32, ptr %a, i64 35
  %x7 = load i32, ptr %a7
  %r = add i32 %r6, %x7
  ret i32 %r
}

; The order of the terms is free, so loads that run backwards need no shuffle.
; CHECK-LABEL: @backwards(
; CHECK-NEXT: %a3 = getelementptr inbounds i32, ptr %a, i64 -3
; CHECK-NEXT: [[X:%.*]] = load <4 x i32>, ptr %a3, align 4
; CHECK-NEXT: %r = call i32 @llvm.vector.reduce.xor.v4i32(<4 x i32> [[X]])
define i32 @backwards(ptr %a) {
  %x0 = load i32, ptr %a
  %r0 = xor i32 0, %x0
  %a1 = getelementptr inbounds i32, ptr %a, i64 -1
  %x1 = load i32, ptr %a1
  %r1 = xor i32 %r0, %x1
  %a2 = getelementptr inbounds i32, ptr %a, i64 -2
  %x2 = load i32, ptr %a2
  %r2 = xor i32 %r1, %x2
  %a3 = getelementptr inbounds i32, ptr %a, i64 -3
  %x3 = load i32, ptr %a3
  %r = xor i32 %r2, %x3
  ret i32 %r
}

; CHECK-LABEL: @clobbered(
; CHECK-NOT: load <
; CHECK: insertelement
; WHY: Choice: scalar
; WHY: Why: the loads cannot move past `store i32 0, ptr %out, align 4`, which may write them.
define i32 @clobbered(ptr %a, ptr %out) {
  %x0 = load i32, ptr %a
  store i32 0, ptr %out
  %r0 = add i32 0, %x0
  %a1 = getelementptr inbounds i32, ptr %a, i64 1
  %x1 = load i32, ptr %a1
  store i32 0, ptr %out
  %r1 = add i32 %r0, %x1
  %a2 = getelementptr inbounds i32, ptr %a, i64 2
  %x2 = load i32, ptr %a2
  store i32 0, ptr %out
  %r2 = add i32 %r1, %x2
  %a3 = getelementptr inbounds i32, ptr %a, i64 3
  %x3 = load i32, ptr %a3
  store i32 0, ptr %out
  %r = add i32 %r2, %x3
  ret i32 %r
}
