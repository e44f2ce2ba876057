; RUN: wavecheck run %s -mcpu=gfx900 --block 64 --arg f32=2 --arg 'f32[64]=iota' --arg 'f32[64]=1' --arg i32=10 \
; RUN:   | FileCheck %s
; RUN: wavecheck run %s -mcpu=gfx1100 --toolchain llvmlite --kernel saxpy --grid 1,1,1 --block 64,1,1 \
; RUN:   --arg f32=2 --arg 'f32[64]=iota' --arg 'f32[64]=1' --arg i32=10 | FileCheck %s

; CHECK:      x[0:7] = 0.0 1.0 2.0 3.0 4.0 5.0 6.0 7.0
; CHECK:      y[0:7] = 1.0 3.0 5.0 7.0 9.0 11.0 13.0 15.0
; CHECK-NEXT: y[8:15] = 17.0 19.0 1.0 1.0 1.0 1.0 1.0 1.0
; CHECK-NEXT: y[16:63] = all 1.0

define amdgpu_kernel void @saxpy(float %a, ptr addrspace(1) %x, ptr addrspace(1) %y, i32 %n) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %update, label %done

update:
  %x.at = getelementptr float, ptr addrspace(1) %x, i32 %i
  %y.at = getelementptr float, ptr addrspace(1) %y, i32 %i
  %x.i = load float, ptr addrspace(1) %x.at
  %y.i = load float, ptr addrspace(1) %y.at
  %product = fmul float %a, %x.i
  %sum = fadd float %product, %y.i
  store float %sum, ptr addrspace(1) %y.at
  br label %done

done:
  ret void
}
