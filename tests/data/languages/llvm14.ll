; llvm14.bc is this file after LLVM 14's llvm-as.
target triple = "x86_64-pc-linux-gnu"

%pair = type { i32, i64 }

declare void @llvm.memset.p0i8.i64(i8*, i8, i64, i1)

define i8 @second(%pair* nocapture %p) argmemonly {
  %field = getelementptr inbounds %pair, %pair* %p, i64 0, i32 1
  %bytes = bitcast i64* %field to i8*
  %byte = load i8, i8* %bytes, align 1
  call void @llvm.memset.p0i8.i64(i8* %bytes, i8 0, i64 8, i1 false)
  ret i8 %byte
}
