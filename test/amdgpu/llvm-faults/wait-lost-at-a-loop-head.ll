; Nothing is pending when the loop is first entered, so the fence's wait is dropped. The store comes by the back edge.

; RUN: not wavecheck verify %s -mcpu=gfx1100 --toolchain llvmlite | FileCheck %s

@slots = internal addrspace(3) global [64 x i32] undef

; CHECK: mismatch in @count_up {{.*}}: missing wait
define amdgpu_kernel void @count_up(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="64,64" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr i32, ptr addrspace(3) @slots, i32 %id
  %across = sub i32 63, %id
  %theirs = getelementptr i32, ptr addrspace(3) @slots, i32 %across
  store i32 0, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  br label %round

round:
  %number = phi i32 [ 0, %entry ], [ %next, %round ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %seen = load i32, ptr addrspace(3) %theirs
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %next = add i32 %number, 1
  %total = add i32 %seen, %next
  store i32 %total, ptr addrspace(3) %mine
  %again = icmp ult i32 %next, 3
  br i1 %again, label %round, label %done

done:
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %seen, ptr addrspace(1) %place
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
