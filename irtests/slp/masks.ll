; Each reduction of masks is packed the way InstCombine would leave it.
; RUN: costmodel slp %s -t x86 --force packed --emit - | filecheck %s

; A short circuit hides poison in later lanes, so the mask is frozen.
; CHECK-LABEL: @any(
; CHECK: [[MASK:%.*]] = icmp slt <4 x i32>
; CHECK-NEXT: [[FROZEN:%.*]] = freeze <4 x i1> [[MASK]]
; CHECK-NEXT: [[BITS:%.*]] = bitcast <4 x i1> [[FROZEN]] to i4
; CHECK-NEXT: %r = icmp ne i4 [[BITS]], 0{{$}}
define i1 @any(ptr %a, ptr %b) {
  %x0 = load i32, ptr %a
  %y0 = load i32, ptr %b
  %c0 = icmp slt i32 %x0, %y0
  %a1 = getelementptr inbounds i32, ptr %a, i64 1
  %x1 = load i32, ptr %a1
  %b1 = getelementptr inbounds i32, ptr %b, i64 1
  %y1 = load i32, ptr %b1
  %c1 = icmp slt i32 %x1, %y1
  %r1 = select i1 %c0, i1 true, i1 %c1
  %a2 = getelementptr inbounds i32, ptr %a, i64 2
  %x2 = load i32, ptr %a2
  %b2 = getelementptr inbounds i32, ptr %b, i64 2
  %y2 = load i32, ptr %b2
  %c2 = icmp slt i32 %x2, %y2
  %r2 = select i1 %r1, i1 true, i1 %c2
  %a3 = getelementptr inbounds i32, ptr %a, i64 3
  %x3 = load i32, ptr %a3
  %b3 = getelementptr inbounds i32, ptr %b, i64 3
  %y3 = load i32, ptr %b3
  %c3 = icmp slt i32 %x3, %y3
  %r = select i1 %r2, i1 true, i1 %c3
  ret i1 %r
}

; All lanes pass if none passes the opposite test.
; CHECK-LABEL: @all(
; CHECK: [[MASK:%.*]] = icmp sgt <4 x i32> {{%.*}}, splat (i32 9)
; CHECK-NEXT: [[BITS:%.*]] = bitcast <4 x i1> [[MASK]] to i4
; CHECK-NEXT: %r = icmp eq i4 [[BITS]], 0{{$}}
define i1 @all(ptr %a) {
  %x0 = load i32, ptr %a
  %c0 = icmp slt i32 %x0, 10
  %r0 = and i1 true, %c0
  %a1 = getelementptr inbounds i32, ptr %a, i64 1
  %x1 = load i32, ptr %a1
  %c1 = icmp slt i32 %x1, 10
  %r1 = and i1 %r0, %c1
  %a2 = getelementptr inbounds i32, ptr %a, i64 2
  %x2 = load i32, ptr %a2
  %c2 = icmp slt i32 %x2, 10
  %r2 = and i1 %r1, %c2
  %a3 = getelementptr inbounds i32, ptr %a, i64 3
  %x3 = load i32, ptr %a3
  %c3 = icmp slt i32 %x3, 10
  %r = and i1 %r2, %c3
  ret i1 %r
}

; Four equal bytes are one equal word, which is aligned as the bytes were.
; CHECK-LABEL: @all_equal(
; CHECK-NEXT: [[X:%.*]] = load i32, ptr %a, align 1
; CHECK-NEXT: [[Y:%.*]] = load i32, ptr %b, align 1
; CHECK-NEXT: %r = icmp eq i32 [[X]], [[Y]]
define i1 @all_equal(ptr %a, ptr %b) {
  %x0 = load i8, ptr %a
  %y0 = load i8, ptr %b
  %c0 = icmp eq i8 %x0, %y0
  %r0 = and i1 true, %c0
  %a1 = getelementptr inbounds i8, ptr %a, i64 1
  %x1 = load i8, ptr %a1
  %b1 = getelementptr inbounds i8, ptr %b, i64 1
  %y1 = load i8, ptr %b1
  %c1 = icmp eq i8 %x1, %y1
  %r1 = and i1 %r0, %c1
  %a2 = getelementptr inbounds i8, ptr %a, i64 2
  %x2 = load i8, ptr %a2
  %b2 = getelementptr inbounds i8, ptr %b, i64 2
  %y2 = load i8, ptr %b2
  %c2 = icmp eq i8 %x2, %y2
  %r2 = and i1 %r1, %c2
  %a3 = getelementptr inbounds i8, ptr %a, i64 3
  %x3 = load i8, ptr %a3
  %b3 = getelementptr inbounds i8, ptr %b, i64 3
  %y3 = load i8, ptr %b3
  %c3 = icmp eq i8 %x3, %y3
  %r = and i1 %r2, %c3
  ret i1 %r
}

; CHECK-LABEL: @parity(
; CHECK: [[COUNT:%.*]] = call i4 @llvm.ctpop.i4(
; CHECK-NEXT: %r = trunc i4 [[COUNT]] to i1
define i1 @parity(ptr %a, ptr %b) {
  %x0 = load i32, ptr %a
  %y0 = load i32, ptr %b
  %c0 = icmp ult i32 %x0, %y0
  %r0 = xor i1 false, %c0
  %a1 = getelementptr inbounds i32, ptr %a, i64 1
  %x1 = load i32, ptr %a1
  %b1 = getelementptr inbounds i32, ptr %b, i64 1
  %y1 = load i32, ptr %b1
  %c1 = icmp ult i32 %x1, %y1
  %r1 = xor i1 %r0, %c1
  %a2 = getelementptr inbounds i32, ptr %a, i64 2
  %x2 = load i32, ptr %a2
  %b2 = getelementptr inbounds i32, ptr %b, i64 2
  %y2 = load i32, ptr %b2
  %c2 = icmp ult i32 %x2, %y2
  %r2 = xor i1 %r1, %c2
  %a3 = getelementptr inbounds i32, ptr %a, i64 3
  %x3 = load i32, ptr %a3
  %b3 = getelementptr inbounds i32, ptr %b, i64 3
  %y3 = load i32, ptr %b3
  %c3 = icmp ult i32 %x3, %y3
  %r = xor i1 %r2, %c3
  ret i1 %r
}
