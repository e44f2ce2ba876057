; EXEC is saved in the last two SGPRs of the budget around a whole-wave spill. With a budget of 40, one of them is SP.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

declare void @other()

; CHECK: mismatch in @keep_across_call {{.*}}: the stack is not set up for a call
define amdgpu_kernel void @keep_across_call(<8 x i32> addrspace(1)* %out, <8 x i32> %values) #0 {
  call void @other()
  store <8 x i32> %values, <8 x i32> addrspace(1)* %out
  ret void
}

attributes #0 = { "amdgpu-num-sgpr"="40" "amdgpu-num-vgpr"="32" }
