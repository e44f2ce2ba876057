; A kernel's descriptor asks for the inputs that it uses, and its metadata describes its arguments.
; RUN: llc -mcpu=gfx1030 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict
; RUN: llc -mcpu=gfx1030 -filetype=obj < %s -o %t.o
; RUN: llvm-readobj --symbols %t.o | FileCheck %s --check-prefix=OBJECT

; CHECK: .amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
; CHECK-LABEL: scale:
; CHECK: s_load_dwordx4 s[{{.*}}], s[4:5], 0x0
; CHECK: s_endpgm
; CHECK: .amdhsa_kernel scale
; CHECK-DAG: .amdhsa_group_segment_fixed_size 8
; CHECK-DAG: .amdhsa_user_sgpr_dispatch_ptr 0
; CHECK-DAG: .amdhsa_user_sgpr_kernarg_segment_ptr 1
; CHECK-DAG: .amdhsa_system_sgpr_workgroup_id_z 1
; CHECK-DAG: .amdhsa_float_denorm_mode_32 0
; CHECK-DAG: .amdhsa_wavefront_size32 1
; CHECK: ; NumVgprs: {{[1-4]$}}
; CHECK: ; ScratchSize: 0
; CHECK: ; FloatMode: 192
; CHECK: ; COMPUTE_PGM_RSRC2:USER_SGPR: 6
; CHECK: .amdgpu_metadata
; CHECK: .name: out
; CHECK: .value_kind: global_buffer
; CHECK: .name: factor
; CHECK-NEXT: .offset: 12
; CHECK-NEXT: .size: 2
; CHECK: .max_flat_workgroup_size: 64

; OBJECT: Name: scale.kd

@shared = addrspace(3) global i64 poison

declare i32 @llvm.amdgcn.workgroup.id.z()

define amdgpu_kernel void @scale(ptr addrspace(1) %out, float %x, half %factor) #0 {
  %wide = fpext half %factor to float
  %y = fmul float %x, %wide
  %index = call i32 @llvm.amdgcn.workgroup.id.z()
  %place = getelementptr float, ptr addrspace(1) %out, i32 %index
  store float %y, ptr addrspace(1) %place
  store i64 1, ptr addrspace(3) @shared
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,64" "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
