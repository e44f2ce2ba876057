; SP counts the bytes of a whole wave, and a private address those of one lane. The address of a dynamic alloca is SP
; itself, not divided by the wave size, so the object lies above the stack, where a callee overwrites it.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @keep_across_call {{.*}}: wrong value in memory
declare void @other()

define amdgpu_kernel void @keep_across_call(ptr addrspace(1) %out, i32 %x) {
  %index = and i32 %x, 1
  %count = add i32 %index, 1
  %object = alloca i32, i32 %count, addrspace(5)
  %element = getelementptr i32, ptr addrspace(5) %object, i32 %index
  store volatile i32 %x, ptr addrspace(5) %element
  call void @other()
  %kept = load volatile i32, ptr addrspace(5) %element
  store i32 %kept, ptr addrspace(1) %out
  ret void
}
