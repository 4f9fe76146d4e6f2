; Each lane looks for its own key in one table. For `costmodel analyze`.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @search(ptr addrspace(1) %table, ptr addrspace(1) %out) "target-cpu"="gfx1201" {
entry:
  %key = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr i32, ptr addrspace(1) %table, i32 %i
  %seen = load i32, ptr addrspace(1) %slot
  %next = add i32 %i, 1
  %found = icmp eq i32 %seen, %key
  br i1 %found, label %done, label %loop

done:
  %index = phi i32 [ %i, %loop ]
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %key
  store i32 %index, ptr addrspace(1) %place
  ret void
}
