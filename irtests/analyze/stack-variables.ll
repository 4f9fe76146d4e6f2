; RUN: costmodel analyze phis %s | filecheck %s --check-prefix=PHIS
; RUN: costmodel analyze loops %s | filecheck %s --check-prefix=LOOPS
; RUN: costmodel analyze reaching %s --live | filecheck %s --check-prefix=REACH

; The phi of %pi would be dead, since every iteration stores it before reading it.
; PHIS: %i %entry %body %test %test
; PHIS-NEXT: %pi %body %test -

; LOOPS: loop %test: depth 1, trip count 5{{$}}
; LOOPS: induction: %i starts at 10 and steps by -2
; LOOPS-NEXT: invariant: store float 3.0
; LOOPS-NEXT: invariant: %factor = load
; LOOPS-NOT: invariant

; REACH: %at %i %test d1 d3{{$}}
; REACH-NEXT: %factor %pi %body d2{{$}}
define void @countdown(ptr %out) {
entry:
  %i = alloca i32
  %pi = alloca float
  store i32 10, ptr %i
  br label %test
test:
  %at = load i32, ptr %i
  %more = icmp sgt i32 %at, 0
  br i1 %more, label %body, label %done
body:
  store float 3.0, ptr %pi
  %factor = load float, ptr %pi
  store float %factor, ptr %out
  %next = sub i32 %at, 2
  store i32 %next, ptr %i
  br label %test
done:
  ret void
}
