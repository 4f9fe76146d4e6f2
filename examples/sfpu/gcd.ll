; ModuleID = 'gcd.c'
source_filename = "gcd.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: nofree norecurse nosync nounwind memory(none) uwtable
define dso_local i32 @gcd(i32 noundef %x, i32 noundef %y) local_unnamed_addr #0 {
entry:
  %0 = tail call i32 @llvm.abs.i32(i32 %x, i1 true)
  %1 = tail call i32 @llvm.abs.i32(i32 %y, i1 true)
  %cmp = icmp eq i32 %x, 0
  %cmp1 = icmp eq i32 %y, 0
  %or.cond = or i1 %cmp, %cmp1
  %or = or i32 %1, %0
  br i1 %or.cond, label %cleanup, label %while.body.preheader

while.body.preheader:                             ; preds = %entry
  %2 = tail call range(i32 0, 33) i32 @llvm.cttz.i32(i32 %or, i1 true)
  %3 = tail call range(i32 0, 33) i32 @llvm.cttz.i32(i32 %y, i1 true)
  %shr = lshr i32 %1, %3
  br label %while.body

while.body:                                       ; preds = %while.body.preheader, %while.body
  %a.029 = phi i32 [ %sub, %while.body ], [ %0, %while.body.preheader ]
  %b.028 = phi i32 [ %spec.select, %while.body ], [ %shr, %while.body.preheader ]
  %4 = tail call range(i32 0, 33) i32 @llvm.cttz.i32(i32 %a.029, i1 true)
  %shr4 = ashr exact i32 %a.029, %4
  %spec.select = tail call i32 @llvm.smin.i32(i32 %shr4, i32 %b.028)
  %spec.select26 = tail call i32 @llvm.smax.i32(i32 %shr4, i32 %b.028)
  %sub = sub nsw i32 %spec.select26, %spec.select
  %cmp3.not = icmp eq i32 %sub, 0
  br i1 %cmp3.not, label %while.end, label %while.body, !llvm.loop !9

while.end:                                        ; preds = %while.body
  %shl = shl i32 %spec.select, %2
  br label %cleanup

cleanup:                                          ; preds = %entry, %while.end
  %retval.0 = phi i32 [ %shl, %while.end ], [ %or, %entry ]
  ret i32 %retval.0
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.abs.i32(i32, i1 immarg) #1

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.cttz.i32(i32, i1 immarg) #1

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.smin.i32(i32, i32) #2

; Function Attrs: nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.smax.i32(i32, i32) #2

attributes #0 = { nofree norecurse nosync nounwind memory(none) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }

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
