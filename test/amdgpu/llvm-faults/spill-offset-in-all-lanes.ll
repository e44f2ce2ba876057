; A whole-wave spill beyond the reach of an offset, while SCC is live, puts the offset in all lanes of an unsaved VGPR.

; RUN: not wavecheck verify %s -mcpu=gfx900 -O0 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @choose {{.*}}: inactive lanes are not preserved
define i32 @choose() {
entry:
  %large = alloca [5000 x i8], addrspace(5)
  %address = ptrtoint [5000 x i8] addrspace(5)* %large to i32
  %key = and i32 15, 7
  switch i32 %key, label %join [
    i32 0, label %first
    i32 5, label %second
  ]

first:
  br label %join

second:
  br label %join

join:
  ret i32 %address
}
