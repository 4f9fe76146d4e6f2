; A sum of floats, vectorized with one accumulator.
define <8 x float> @sum(ptr %a, i64 %n) {
entry:
  br label %body

body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %sum = phi <8 x float> [ zeroinitializer, %entry ], [ %new, %body ]
  %at = getelementptr inbounds float, ptr %a, i64 %i
  %x = load <8 x float>, ptr %at, align 4
  %new = fadd fast <8 x float> %sum, %x
  %next = add nuw i64 %i, 8
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %body

exit:
  ret <8 x float> %new
}
