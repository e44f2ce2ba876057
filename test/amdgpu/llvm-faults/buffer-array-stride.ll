; An array behind a buffer pointer is split with the elements' store size for a stride: 12 bytes, not 16.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @second_point {{.*}}: wrong result
define <3 x i32> @second_point(ptr addrspace(8) inreg %buffer) {
  %start = addrspacecast ptr addrspace(8) %buffer to ptr addrspace(7)
  %points = load [2 x <3 x i32>], ptr addrspace(7) %start
  %point = extractvalue [2 x <3 x i32>] %points, 1
  ret <3 x i32> %point
}
