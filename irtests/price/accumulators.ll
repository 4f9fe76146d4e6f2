; RUN: costmodel price %s -t pwr10 --cost-kind code-size 2>%t | filecheck %s
; RUN: filecheck %s --check-prefix=WARN < %t

; Four vector loads and xxmtacc; one outer product; xxmfacc and four stores.
; CHECK-LABEL: for function 'update'
; CHECK-NEXT: cost of 5 for instruction: %old = load
; CHECK-NEXT: cost of 1 for instruction: %new = call
; CHECK-NEXT: cost of 5 for instruction: store
define void @update(ptr %p, <16 x i8> %a, <16 x i8> %b) {
  %old = load <512 x i1>, ptr %p, align 64
  %new = call <512 x i1> @llvm.ppc.mma.xvf32gerpp(<512 x i1> %old, <16 x i8> %a, <16 x i8> %b)
  store <512 x i1> %new, ptr %p, align 64
  ret void
}

; The next trip needs the accumulator again, so the store also copies four vectors and primes it anew.
; CHECK-LABEL: for function 'store_each_trip'
; CHECK: cost of 1 for instruction: %new = call
; CHECK-NEXT: cost of 10 for instruction: store
; WARN-NOT: update
; WARN: accumulators.ll:29: the accumulator is copied inside a loop of store_each_trip, by store
define void @store_each_trip(ptr %p, <16 x i8> %a, <16 x i8> %b) {
entry:
  %zero = call <512 x i1> @llvm.ppc.mma.xxsetaccz()
  br label %loop
loop:
  %old = phi <512 x i1> [ %zero, %entry ], [ %new, %loop ]
  %new = call <512 x i1> @llvm.ppc.mma.xvf32gerpp(<512 x i1> %old, <16 x i8> %a, <16 x i8> %b)
  store <512 x i1> %new, ptr %p, align 64
  br label %loop
}
