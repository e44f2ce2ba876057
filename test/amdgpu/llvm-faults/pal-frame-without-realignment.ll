; ScratchSize counts the bytes that realignment may skip. The frame size in PAL's metadata does not.
; LLVM's own tests show it in gfx-callable-return-types.ll.

; RUN: not wavecheck verify %s -mcpu=gfx900 -mtriple=amdgcn--amdpal --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @realigned {{.*}}: the stack is not set up for a call
; CHECK: lies beyond the frame: the metadata's
declare amdgpu_gfx void @other()

define amdgpu_gfx void @realigned() {
  %object = alloca i32, align 512, addrspace(5)
  store volatile i32 7, ptr addrspace(5) %object, align 512
  call amdgpu_gfx void @other()
  ret void
}
