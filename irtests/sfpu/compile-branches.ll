; A divergent if and else, nested, become the flags' stack. The branch on %mode belongs to the driving core.
; RUN: costmodel sfpu compile %s --arg mode=1 -o - | filecheck %s
; RUN: costmodel sfpu compile %s --arg mode=0 -o - | filecheck %s --check-prefix=OFF

; CHECK: In: %x in L0, %y in L1. Out: L0.
; CHECK: sfpsetcc L0
; CHECK: sfppushc
; CHECK: sfpsetcc L1
; CHECK: sfppopc
; CHECK: sfpcompc
; CHECK: sfpencc

; OFF-NOT: sfpsetcc
; OFF: sfpmov L0, L1
; OFF-NOT: sfpsetcc
define i32 @nested(i32 %x, i32 inreg %mode, i32 %y) {
entry:
  %on = icmp ne i32 %mode, 0
  br i1 %on, label %outer, label %done
outer:
  %positive = icmp sge i32 %x, 0
  br i1 %positive, label %else, label %then
then:
  %zero = icmp eq i32 %y, 0
  br i1 %zero, label %inner, label %join
inner:
  %more = add i32 %x, 5
  br label %join
join:
  %joined = phi i32 [ %more, %inner ], [ %x, %then ]
  %inverted = xor i32 %joined, -1
  br label %done
else:
  %sum = add i32 %x, %y
  br label %done
done:
  %r = phi i32 [ %y, %entry ], [ %inverted, %join ], [ %sum, %else ]
  ret i32 %r
}
