; How many of n bytes equal k, as clang writes examples/count_quotes.c before it vectorizes.
define i64 @count_quotes(ptr %text, i8 %k, i64 %n) {
entry:
  %empty = icmp eq i64 %n, 0
  br i1 %empty, label %exit, label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %hits = phi i64 [ 0, %entry ], [ %hits.next, %loop ]
  %at = getelementptr inbounds i8, ptr %text, i64 %i
  %byte = load i8, ptr %at
  %match = icmp eq i8 %byte, %k
  %one = zext i1 %match to i64
  %hits.next = add i64 %hits, %one
  %i.next = add nuw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %exit, label %loop

exit:
  %result = phi i64 [ 0, %entry ], [ %hits.next, %loop ]
  ret i64 %result
}
