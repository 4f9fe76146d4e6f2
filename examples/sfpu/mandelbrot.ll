; ModuleID = 'mandelbrot.c'
source_filename = "mandelbrot.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: nofree norecurse nosync nounwind memory(none) uwtable
define dso_local i32 @mandelbrot(float noundef %real, float noundef %imaginary) local_unnamed_addr #0 {
entry:
  br label %land.rhs

land.rhs:                                         ; preds = %entry, %while.body
  %x.019 = phi float [ %real, %entry ], [ %2, %while.body ]
  %count.018 = phi i32 [ 0, %entry ], [ %inc, %while.body ]
  %y.017 = phi float [ %imaginary, %entry ], [ %3, %while.body ]
  %mul1 = fmul float %y.017, %y.017
  %0 = tail call float @llvm.fmuladd.f32(float %x.019, float %x.019, float %mul1)
  %cmp2 = fcmp olt float %0, 4.000000e+00
  br i1 %cmp2, label %while.body, label %while.end

while.body:                                       ; preds = %land.rhs
  %neg = fneg float %y.017
  %1 = tail call float @llvm.fmuladd.f32(float %neg, float %y.017, float %real)
  %2 = tail call float @llvm.fmuladd.f32(float %x.019, float %x.019, float %1)
  %mul = fmul float %x.019, 2.000000e+00
  %3 = tail call float @llvm.fmuladd.f32(float %mul, float %y.017, float %imaginary)
  %inc = add nuw nsw i32 %count.018, 1
  %exitcond.not = icmp eq i32 %inc, 64
  br i1 %exitcond.not, label %while.end, label %land.rhs, !llvm.loop !9

while.end:                                        ; preds = %while.body, %land.rhs
  %count.0.lcssa = phi i32 [ 64, %while.body ], [ %count.018, %land.rhs ]
  ret i32 %count.0.lcssa
}

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fmuladd.f32(float, float, float) #1

attributes #0 = { nofree norecurse nosync nounwind memory(none) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2, !3}
!llvm.ident = !{!4}
!llvm.errno.tbaa = !{!5}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"PIE Level", i32 2}
!3 = !{i32 7, !"uwtable", i32 2}
!4 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!5 = !{!6, !6, i64 0}
!6 = !{!"int", !7, i64 0}
!7 = !{!"omnipotent char", !8, i64 0}
!8 = !{!"Simple C/C++ TBAA"}
!9 = distinct !{!9, !10}
!10 = !{!"llvm.loop.mustprogress"}
