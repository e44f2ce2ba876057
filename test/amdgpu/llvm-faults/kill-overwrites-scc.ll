; SCC is set for a branch before a kill. The kill becomes s_andn2, which sets it again.
; The CHECK lines of LLVM's skip-if-dead.ll expect it, in @scc_use_after_kill_inst.

; RUN: not wavecheck verify %s -mcpu=gfx900 -mtriple=amdgcn --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @shade {{.*}}: wrong result
define amdgpu_ps float @shade(float %alpha, i32 inreg %mode, ptr addrspace(1) %out) {
  %is.visible = fcmp ogt float %alpha, 0.5
  %is.plain = icmp eq i32 %mode, 0
  call void @llvm.amdgcn.kill(i1 %is.visible)
  br i1 %is.plain, label %done, label %tint
tint:
  store volatile i32 1, ptr addrspace(1) %out
  br label %done
done:
  %colour = phi float [ 1.0, %0 ], [ 2.0, %tint ]
  ret float %colour
}
