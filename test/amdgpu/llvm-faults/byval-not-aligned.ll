; The copy of a byval argument is made at SP, which is aligned to 16 bytes whatever the argument asks for.

; RUN: not wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s

define hidden i32 @misalignment(ptr addrspace(5) byval(i32) align 64 %copy) noinline {
  %address = ptrtoint ptr addrspace(5) %copy to i32
  %low = and i32 %address, 63
  ret i32 %low
}

; CHECK: mismatch in @caller {{.*}}: wrong result
define i32 @caller(i32 %x) {
  %original = alloca i32, align 64, addrspace(5)
  store i32 %x, ptr addrspace(5) %original
  %low = call i32 @misalignment(ptr addrspace(5) byval(i32) align 64 %original)
  ret i32 %low
}
