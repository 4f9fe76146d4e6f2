; Each target's own way to count bytes and to multiply them, from its table.
; RUN: costmodel loop %s -t x86 --function count --emit - | filecheck %s --check-prefix=X86
; RUN: costmodel loop %s -t riscv --function count --force packed-nx32x1-length --emit - | filecheck %s --check-prefix=RVV
; RUN: costmodel loop %s -t neoverse-n2 --function dot --force partial --emit - | filecheck %s --check-prefix=N2
; RUN: costmodel loop %s -t cortex-m55 --function dot --force in-loop-16x1-masked --emit - | filecheck %s --check-prefix=MVE
; RUN: costmodel loop %s -t pwr10 --function dot --force partial --emit - | filecheck %s --check-prefix=PORTABLE
; RUN: costmodel loop %s -t gfx1201 --function count | filecheck %s --check-prefix=GPU

; X86-LABEL: define i64 @count(
; X86: icmp eq <32 x i8>
; X86: sub <32 x i8>
; X86: !{!"costmodel.loop.planned"}

; RVV-LABEL: define i64 @count(
; RVV: call i64 @llvm.vector.reduce.add.nxv
; RVV: @llvm.vp.load.nxv
; RVV-NOT: load i8
; RVV-LABEL: define i32 @dot(

; N2-LABEL: define i32 @dot(
; N2: @llvm.vector.partial.reduce.add.

; MVE-LABEL: define i32 @dot(
; MVE: @llvm.get.active.lane.mask.v16i1
; MVE: @llvm.masked.load.v16i8
; MVE: @llvm.vector.reduce.add.v16i32

; The module names no target, so it gets no target's intrinsics.
; PORTABLE-NOT: llvm.ppc
; PORTABLE: @llvm.vector.reduce.add

; GPU: count in count, on gfx1201
; GPU: Lanes make different numbers of trips

define i64 @count(ptr %a, i8 %k, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %hits = phi i64 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds i8, ptr %a, i64 %i
  %x = load i8, ptr %at
  %match = icmp eq i8 %x, %k
  %one = zext i1 %match to i64
  %more = add i64 %hits, %one
  %next = add nuw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %more
}

define i32 @dot(ptr %a, ptr %b, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %pa = getelementptr inbounds i8, ptr %a, i32 %i
  %pb = getelementptr inbounds i8, ptr %b, i32 %i
  %x = load i8, ptr %pa
  %y = load i8, ptr %pb
  %wx = sext i8 %x to i32
  %wy = sext i8 %y to i32
  %product = mul nsw i32 %wx, %wy
  %more = add i32 %sum, %product
  %next = add nuw nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret i32 %more
}
