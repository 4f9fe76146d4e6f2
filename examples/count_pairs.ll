; ModuleID = 'count_pairs.c'
source_filename = "count_pairs.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: read) uwtable
define dso_local range(i32 0, 9) i32 @count_pairs(ptr noundef readonly captures(none) %a, ptr noundef readonly captures(none) %b) local_unnamed_addr #0 {
entry:
  %0 = load i32, ptr %a, align 4, !tbaa !5
  %1 = load i32, ptr %b, align 4, !tbaa !5
  %cmp3 = icmp eq i32 %0, %1
  %conv = zext i1 %cmp3 to i32
  %arrayidx.1 = getelementptr inbounds nuw i8, ptr %a, i64 4
  %2 = load i32, ptr %arrayidx.1, align 4, !tbaa !5
  %arrayidx2.1 = getelementptr inbounds nuw i8, ptr %b, i64 4
  %3 = load i32, ptr %arrayidx2.1, align 4, !tbaa !5
  %cmp3.1 = icmp eq i32 %2, %3
  %conv.1 = zext i1 %cmp3.1 to i32
  %add.1 = add nuw nsw i32 %conv, %conv.1
  %arrayidx.2 = getelementptr inbounds nuw i8, ptr %a, i64 8
  %4 = load i32, ptr %arrayidx.2, align 4, !tbaa !5
  %arrayidx2.2 = getelementptr inbounds nuw i8, ptr %b, i64 8
  %5 = load i32, ptr %arrayidx2.2, align 4, !tbaa !5
  %cmp3.2 = icmp eq i32 %4, %5
  %conv.2 = zext i1 %cmp3.2 to i32
  %add.2 = add nuw nsw i32 %add.1, %conv.2
  %arrayidx.3 = getelementptr inbounds nuw i8, ptr %a, i64 12
  %6 = load i32, ptr %arrayidx.3, align 4, !tbaa !5
  %arrayidx2.3 = getelementptr inbounds nuw i8, ptr %b, i64 12
  %7 = load i32, ptr %arrayidx2.3, align 4, !tbaa !5
  %cmp3.3 = icmp eq i32 %6, %7
  %conv.3 = zext i1 %cmp3.3 to i32
  %add.3 = add nuw nsw i32 %add.2, %conv.3
  %arrayidx.4 = getelementptr inbounds nuw i8, ptr %a, i64 16
  %8 = load i32, ptr %arrayidx.4, align 4, !tbaa !5
  %arrayidx2.4 = getelementptr inbounds nuw i8, ptr %b, i64 16
  %9 = load i32, ptr %arrayidx2.4, align 4, !tbaa !5
  %cmp3.4 = icmp eq i32 %8, %9
  %conv.4 = zext i1 %cmp3.4 to i32
  %add.4 = add nuw nsw i32 %add.3, %conv.4
  %arrayidx.5 = getelementptr inbounds nuw i8, ptr %a, i64 20
  %10 = load i32, ptr %arrayidx.5, align 4, !tbaa !5
  %arrayidx2.5 = getelementptr inbounds nuw i8, ptr %b, i64 20
  %11 = load i32, ptr %arrayidx2.5, align 4, !tbaa !5
  %cmp3.5 = icmp eq i32 %10, %11
  %conv.5 = zext i1 %cmp3.5 to i32
  %add.5 = add nuw nsw i32 %add.4, %conv.5
  %arrayidx.6 = getelementptr inbounds nuw i8, ptr %a, i64 24
  %12 = load i32, ptr %arrayidx.6, align 4, !tbaa !5
  %arrayidx2.6 = getelementptr inbounds nuw i8, ptr %b, i64 24
  %13 = load i32, ptr %arrayidx2.6, align 4, !tbaa !5
  %cmp3.6 = icmp eq i32 %12, %13
  %conv.6 = zext i1 %cmp3.6 to i32
  %add.6 = add nuw nsw i32 %add.5, %conv.6
  %arrayidx.7 = getelementptr inbounds nuw i8, ptr %a, i64 28
  %14 = load i32, ptr %arrayidx.7, align 4, !tbaa !5
  %arrayidx2.7 = getelementptr inbounds nuw i8, ptr %b, i64 28
  %15 = load i32, ptr %arrayidx2.7, align 4, !tbaa !5
  %cmp3.7 = icmp eq i32 %14, %15
  %conv.7 = zext i1 %cmp3.7 to i32
  %add.7 = add nuw nsw i32 %add.6, %conv.7
  ret i32 %add.7
}

attributes #0 = { mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: read) uwtable "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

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
