; Old names, generic targets and llc's default run as any other processor does.
; DEFINE: %{run} = wavecheck run %s --block 4 --arg 'u32[4]'
; RUN: %{run} --toolchain llvmlite | FileCheck %s
; RUN: %{run} --toolchain llvmlite -mcpu=hawaii | FileCheck %s
; RUN: %{run} --toolchain llvmlite -mcpu=gfx12-generic | FileCheck %s
; CHECK: 7{{,? +}}8{{,? +}}9{{,? +}}10

; The built-in compiler lacks llc's default.
; RUN: not %{run} 2>&1 | FileCheck %s --check-prefix=BUILTIN
; BUILTIN: the IR names no processor: give -mcpu

define amdgpu_kernel void @count(ptr addrspace(1) %out) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %i
  %value = add i32 %i, 7
  store i32 %value, ptr addrspace(1) %place
  ret void
}
