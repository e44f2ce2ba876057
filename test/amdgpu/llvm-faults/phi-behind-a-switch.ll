; Lanes that reach a phi by one case of a divergent switch get the value of the default.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @choose {{.*}}: wrong value in memory
define amdgpu_kernel void @choose(i32 %usual, ptr addrspace(1) %flag, ptr addrspace(1) %out, i1 %bit, i32 %special) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  switch i32 %id, label %join [
    i32 0, label %chosen
    i32 7, label %chosen
    i32 1, label %leave
  ]

leave:
  store i1 %bit, ptr addrspace(1) %flag
  ret void

chosen:
  br label %join

join:
  %value = phi i32 [ %usual, %entry ], [ %special, %chosen ]
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %value, ptr addrspace(1) %place
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
