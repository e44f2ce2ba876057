; An alloca in addrspace(5) gets the generic address of the frame, which st.local then takes for a local one.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @spill {{.*}} out-of-bounds access
; CHECK: st.local.b32 [%SP]
define i32 @spill(i32 %value) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %value, ptr addrspace(5) %slot
  %again = load volatile i32, ptr addrspace(5) %slot
  ret i32 %again
}
