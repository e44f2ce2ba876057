; A function that uses an LDS variable of its kernel is compiled to a trap.

; RUN: not wavecheck verify %s -mcpu=gfx900 -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @round_trip {{.*}}: trap
@cell = internal addrspace(3) global i32 undef

define internal i32 @read_cell() noinline {
  %value = load i32, i32 addrspace(3)* @cell
  ret i32 %value
}

define amdgpu_kernel void @round_trip(i32 addrspace(1)* %out, i32 %x) {
  store i32 %x, i32 addrspace(3)* @cell
  %value = call i32 @read_cell()
  store i32 %value, i32 addrspace(1)* %out
  ret void
}
