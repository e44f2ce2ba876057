; What the compiler chooses, and lanes that have no thread in the IR, are named as not compared.
; RUN: wavecheck verify %s -mtriple=amdgcn--amdpal -mcpu=gfx1200 --toolchain llvmlite --trials 32 | FileCheck %s

@barrier = internal addrspace(3) global target("amdgcn.named.barrier", 0) poison

; CHECK:      verified @signal
; CHECK-NEXT: not compared: the numbers that the compiler gives to named barriers
define amdgpu_kernel void @signal() {
  call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) @barrier, i32 12)
  ret void
}

; CHECK:      verified @whole_wave
; CHECK-NEXT: not compared: the lanes that llvm.amdgcn.init.whole.wave switches on
define amdgpu_cs_chain void @whole_wave(i32 inreg %s, ptr inreg %next, i32 inreg %exec, i32 %x) {
entry:
  %was_on = call i1 @llvm.amdgcn.init.whole.wave()
  br i1 %was_on, label %shader, label %tail
shader:
  %sum = add i32 %x, 42
  br label %tail
tail:
  %v = phi i32 [ %x, %entry ], [ %sum, %shader ]
  call void(ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain(ptr %next, i32 %exec, i32 inreg %s, i32 %v, i32 0)
  unreachable
}
