; Each idiom, beside a near miss that must not get it.
; RUN: costmodel measure %s -t wormhole --asm | filecheck %s

; One SFPSWAP orders two integers unless both can be negative.
; CHECK-LABEL: natural_minimum on wormhole
; CHECK: sfpswap
; CHECK-NOT: sfpsetcc
define i32 @natural_minimum(i32 %a, i32 %b) {
  %natural = lshr i32 %a, 1
  %r = call i32 @llvm.smin.i32(i32 %natural, i32 %b)
  ret i32 %r
}

; CHECK-LABEL: any_minimum on wormhole
; CHECK: sfpswap
; CHECK-NEXT: sfpsetcc
define i32 @any_minimum(i32 %a, i32 %b) {
  %r = call i32 @llvm.smin.i32(i32 %a, i32 %b)
  ret i32 %r
}

; The subtraction sets the flags itself.
; CHECK-LABEL: flags_as_a_side_effect on wormhole
; CHECK: sfpiadd L1, L0, 0, 2
; CHECK-NEXT: sfploadi L0, 7
; CHECK-NEXT: sfpencc
define i32 @flags_as_a_side_effect(i32 %a, i32 %b) {
  %less = icmp samesign slt i32 %a, %b
  %r = select i1 %less, i32 7, i32 %a
  ret i32 %r
}

; CHECK-LABEL: contracted on wormhole
; CHECK-NOT: sfpmul
; CHECK: sfpmad L0, L0, L1, L2
define float @contracted(float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %r = fadd contract float %product, %c
  ret float %r
}

; Nothing can fill the gap here.
; CHECK-LABEL: not_contracted on wormhole
; CHECK: sfpmul
; CHECK-NEXT: sfpnop
; CHECK-NEXT: sfpadd
define float @not_contracted(float %a, float %b, float %c) {
  %product = fmul float %a, %b
  %r = fadd contract float %product, %c
  ret float %r
}

; CHECK-LABEL: gap_filled on wormhole
; CHECK-NOT: sfpnop
; CHECK: sfpxor
define i32 @gap_filled(float %a, i32 %b, i32 %c) {
  %square = fmul float %a, %a
  %bits = bitcast float %square to i32
  %sum = add i32 %b, %c
  %r = xor i32 %bits, %sum
  ret i32 %r
}
