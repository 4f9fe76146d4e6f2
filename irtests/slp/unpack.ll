; A packed count is harmful on a GPU and right on x86.
; RUN: not costmodel slp %s -t gfx1201 --check 2>&1 | filecheck %s --check-prefix=HARMFUL
; RUN: costmodel slp %s -t gfx1201 --emit - | filecheck %s
; RUN: costmodel slp %s -t x86 --check | filecheck %s --check-prefix=KEPT

; HARMFUL-DAG: count, %r: count of 4, written as packed, on gfx1201
; HARMFUL-DAG: Harmful: {{.*}} cycles as written, {{.*}} as a scalar chain.
; HARMFUL-DAG: unpack.ll:{{[0-9]+}}: count %r in count costs {{.*}} as packed on gfx1201, but {{.*}} as scalar
; KEPT: Choice: packed
; KEPT-NOT: Harmful

; CHECK-LABEL: define i32 @count(
; CHECK-NEXT: [[X0:%.*]] = load i32, ptr addrspace(1) %a, align 16
; CHECK-NEXT: [[C0:%.*]] = icmp slt i32 [[X0]], %bound
; CHECK-NEXT: [[Z0:%.*]] = zext i1 [[C0]] to i32
; CHECK-NEXT: [[A1:%.*]] = getelementptr inbounds nuw i8, ptr addrspace(1) %a, i64 4{{$}}
; CHECK-NEXT: [[X1:%.*]] = load i32, ptr addrspace(1) [[A1]], align 4
; CHECK-NEXT: [[C1:%.*]] = icmp slt i32 [[X1]], %bound
; CHECK-NEXT: [[Z1:%.*]] = zext i1 [[C1]] to i32
; CHECK-NEXT: add i32 [[Z0]], [[Z1]]
; CHECK-NOT: <4 x
; CHECK: ret i32 %r
; CHECK-NOT: ctpop
define i32 @count(ptr addrspace(1) %a, i32 %bound) {
  %x = load <4 x i32>, ptr addrspace(1) %a, align 16
  %first = insertelement <4 x i32> poison, i32 %bound, i64 0
  %bounds = shufflevector <4 x i32> %first, <4 x i32> poison, <4 x i32> zeroinitializer
  %below = icmp slt <4 x i32> %x, %bounds
  %bits = bitcast <4 x i1> %below to i4
  %n = call i4 @llvm.ctpop.i4(i4 %bits)
  %r = zext i4 %n to i32
  ret i32 %r
}
