; Every subtarget leaves a count of eight masks as a scalar chain. Forcing shows the packed form that it avoids.
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+real-true16 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=-real-true16 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -mattr=+real-true16 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 -mattr=-real-true16 --emit - | filecheck %s
; RUN: costmodel slp %s -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1201 --cost-kind code-size --emit - | filecheck %s
; RUN: costmodel slp %s -t gfx1201 --force packed --emit - | filecheck %s --check-prefix=FORCED

; CHECK-LABEL: define i32 @count(
; CHECK-NOT: <8 x
; CHECK: %r6 = add i32 %r5, %z6
; CHECK-NOT: <8 x
; CHECK: %r = add i32 %r6, %z7
; CHECK-NEXT: ret i32 %r

; FORCED-LABEL: define i32 @count(
; FORCED-NEXT: [[X:%.*]] = load <8 x i32>, ptr addrspace(1) %a, align 4
; FORCED-NEXT: [[Y:%.*]] = load <8 x i32>, ptr addrspace(1) %b, align 4
; FORCED-NEXT: [[MASK:%.*]] = icmp eq <8 x i32> [[X]], [[Y]]
; FORCED-NEXT: [[BITS:%.*]] = bitcast <8 x i1> [[MASK]] to i8
; FORCED-NEXT: [[COUNT:%.*]] = call i8 @llvm.ctpop.i8(i8 [[BITS]])
; FORCED-NEXT: %r = zext i8 [[COUNT]] to i32
; FORCED-NEXT: ret i32 %r
define i32 @count(ptr addrspace(1) %a, ptr addrspace(1) %b) {
  %x0 = load i32, ptr addrspace(1) %a
  %y0 = load i32, ptr addrspace(1) %b
  %c0 = icmp eq i32 %x0, %y0
  %z0 = zext i1 %c0 to i32
  %r0 = add i32 0, %z0
  %a1 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 1
  %x1 = load i32, ptr addrspace(1) %a1
  %b1 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 1
  %y1 = load i32, ptr addrspace(1) %b1
  %c1 = icmp eq i32 %x1, %y1
  %z1 = zext i1 %c1 to i32
  %r1 = add i32 %r0, %z1
  %a2 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 2
  %x2 = load i32, ptr addrspace(1) %a2
  %b2 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 2
  %y2 = load i32, ptr addrspace(1) %b2
  %c2 = icmp eq i32 %x2, %y2
  %z2 = zext i1 %c2 to i32
  %r2 = add i32 %r1, %z2
  %a3 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 3
  %x3 = load i32, ptr addrspace(1) %a3
  %b3 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 3
  %y3 = load i32, ptr addrspace(1) %b3
  %c3 = icmp eq i32 %x3, %y3
  %z3 = zext i1 %c3 to i32
  %r3 = add i32 %r2, %z3
  %a4 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 4
  %x4 = load i32, ptr addrspace(1) %a4
  %b4 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 4
  %y4 = load i32, ptr addrspace(1) %b4
  %c4 = icmp eq i32 %x4, %y4
  %z4 = zext i1 %c4 to i32
  %r4 = add i32 %r3, %z4
  %a5 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 5
  %x5 = load i32, ptr addrspace(1) %a5
  %b5 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 5
  %y5 = load i32, ptr addrspace(1) %b5
  %c5 = icmp eq i32 %x5, %y5
  %z5 = zext i1 %c5 to i32
  %r5 = add i32 %r4, %z5
  %a6 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 6
  %x6 = load i32, ptr addrspace(1) %a6
  %b6 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 6
  %y6 = load i32, ptr addrspace(1) %b6
  %c6 = icmp eq i32 %x6, %y6
  %z6 = zext i1 %c6 to i32
  %r6 = add i32 %r5, %z6
  %a7 = getelementptr inbounds i32, ptr addrspace(1) %a, i64 7
  %x7 = load i32, ptr addrspace(1) %a7
  %b7 = getelementptr inbounds i32, ptr addrspace(1) %b, i64 7
  %y7 = load i32, ptr addrspace(1) %b7
  %c7 = icmp eq i32 %x7, %y7
  %z7 = zext i1 %c7 to i32
  %r = add i32 %r6, %z7
  ret i32 %r
}
