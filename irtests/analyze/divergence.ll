; RUN: costmodel analyze divergence %s -t gfx1201 --explain | filecheck %s
; RUN: costmodel analyze divergence %s -t x86 --function sync | filecheck %s --check-prefix=CPU
; RUN: not costmodel analyze divergence %s 2>&1 | filecheck %s --check-prefix=ERR
; CPU: All values are uniform: x86-64-v3 has no lanes that could diverge.
; ERR: error: the module has no target triple; pass -t NAME

; Only the phi that chooses between different values diverges at the join.
; CHECK-LABEL: @sync on gfx1201
; CHECK-NEXT: 2 of 4 values are divergent: %flag %chosen{{$}}
; CHECK: %entry %join
; CHECK: %chosen: joins the paths from the branch in %entry
; CHECK-NEXT: the branch in %entry: uses %flag
; CHECK-NEXT: %flag: source: each lane passes its own argument
define i32 @sync(i1 %flag, i32 inreg %n) {
entry:
  br i1 %flag, label %then, label %join
then:
  br label %join
join:
  %chosen = phi i32 [ 1, %then ], [ %n, %entry ]
  %same = phi i32 [ %n, %then ], [ %n, %entry ]
  ret i32 %chosen
}

; A divergent branch inside a loop does not make the loop divergent.
; CHECK-LABEL: @uniform_loop on gfx1201
; CHECK-NEXT: 1 of 6 values are divergent: %flag{{$}}
; CHECK: %loop %latch
; CHECK-NOT: different iterations
define i32 @uniform_loop(i1 %flag, i32 inreg %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %flag, label %then, label %latch
then:
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %after = mul i32 %i, 2
  ret i32 %after
}

; The counter is uniform inside the loop, and divergent after it.
; CHECK-LABEL: @temporal on gfx1201
; CHECK-NEXT: 3 of 5 values are divergent: %n %more %after{{$}}
; CHECK: Cycles that lanes leave in different iterations: %loop
; CHECK: %after: uses a value from the cycle %loop,
define i32 @temporal(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %after = mul i32 %i, 2
  ret i32 %after
}

; CHECK-LABEL: @entered_apart on gfx1201
; CHECK-NEXT: 2 of 3 values are divergent: %flag %inside{{$}}
; CHECK: %inside: is in the irreducible cycle
define void @entered_apart(i1 %flag, i1 inreg %again) {
entry:
  br i1 %flag, label %left, label %right
left:
  %inside = add i32 1, 2
  br label %right
right:
  br i1 %again, label %left, label %exit
exit:
  ret void
}

; CHECK-LABEL: @entered_together on gfx1201
; CHECK-NEXT: All values are uniform.
define void @entered_together(i1 inreg %flag, i1 inreg %again) {
entry:
  br i1 %flag, label %left, label %right
left:
  %inside = add i32 1, 2
  br label %right
right:
  br i1 %again, label %left, label %exit
exit:
  ret void
}
