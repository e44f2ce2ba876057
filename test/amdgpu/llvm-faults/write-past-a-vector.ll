; An index past the end makes only the vector poison. The code adds it to a register number, and overwrites %out.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @insert {{.*}}: wrong value in memory
define amdgpu_kernel void @insert(<16 x i32> addrspace(1)* %in, <16 x i32> addrspace(1)* %out, i32 %index) {
  %vector = load <16 x i32>, <16 x i32> addrspace(1)* %in
  %changed = insertelement <16 x i32> %vector, i32 7, i32 %index
  store <16 x i32> %changed, <16 x i32> addrspace(1)* %out
  ret void
}
