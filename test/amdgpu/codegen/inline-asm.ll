; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --function clobbers --strict
; RUN: wavecheck run %s -mcpu=gfx900 --kernel operands --block 4 --arg 'u32[4]' --arg u32=100 | FileCheck %s --check-prefix=RESULT

; A value leaves a register that is clobbered, and callee-saved ones are saved.
; CHECK-LABEL: clobbers:
; CHECK: buffer_store_dword v40,
; CHECK-DAG: v_writelane_b32 {{v[0-9]+}}, s40, 0
; CHECK-DAG: v_mov_b32_e32 [[ASIDE:v[0-9]+]], v0
; CHECK: ;;#ASMSTART
; CHECK: v_mov_b32_e32 v0, [[ASIDE]]
define i32 @clobbers(i32 %x) {
  call void asm sideeffect "", "~{v0},~{v40},~{s40},~{memory}"()
  ret i32 %x
}

declare i32 @llvm.amdgcn.workitem.id.x()

; CHECK-LABEL: operands:
; CHECK: s_lshl_b32 [[DOUBLED:s[0-9]+]], s{{[0-9]+}}, 1
; CHECK: v_add_u32 [[SUM:v[0-9]+]], [[DOUBLED]], v0
; CHECK: v_xor_b32 [[SUM]], 1, [[SUM]] ; costs $0
; CHECK: v_mov_b32 v7, [[SUM]]
; RESULT: 201 200 203 202
define amdgpu_kernel void @operands(ptr addrspace(1) %out, i32 %base) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %doubled = call i32 asm "s_lshl_b32 $0, $1, $2", "=s,s,i,~{scc}"(i32 %base, i32 1)
  %sum = call i32 asm "v_add_u32 $0, $1, $2", "=&v,s,v"(i32 %doubled, i32 %item)
  %flipped = call i32 asm "v_xor_b32 $0, 1, $0 ; costs $$0", "=v,0"(i32 %sum)
  %fixed = call i32 asm "v_mov_b32 v7, $1", "={v7},v"(i32 %flipped)
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %fixed, ptr addrspace(1) %place
  ret void
}
