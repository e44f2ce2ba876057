; Both register files keep to their budget. VGPRs spill to the frame, and SGPRs to the lanes of a VGPR.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx900 --strict
; RUN: wavecheck verify %s -mcpu=gfx1030 --strict

; Ten waves leave each 24 VGPRs.
; CHECK-LABEL: by_waves:
; CHECK: Folded Spill
; CHECK: Folded Reload
; CHECK: ; NumVgprs: {{2[0-4]$}}
define void @by_waves(ptr addrspace(1) %data) "amdgpu-waves-per-eu"="10" {
  %all = load volatile <32 x i32>, ptr addrspace(1) %data
  store volatile <32 x i32> %all, ptr addrspace(1) %data
  ret void
}

; CHECK-LABEL: far_slots:
; CHECK: offen ; 4-byte Folded Spill
; CHECK: ; NumVgprs: {{([0-9]|10)$}}
define void @far_slots(ptr addrspace(1) %data) "amdgpu-num-vgpr"="10" {
  %large = alloca [5000 x i8], addrspace(5)
  store volatile i8 1, ptr addrspace(5) %large
  %all = load volatile <16 x i32>, ptr addrspace(1) %data
  store volatile <16 x i32> %all, ptr addrspace(1) %data
  ret void
}

; CHECK-LABEL: scalars:
; CHECK: v_writelane_b32
; CHECK: v_readlane_b32
; CHECK: ; NumSgprs: {{(1[0-9]|2[0-4])$}}
define amdgpu_kernel void @scalars(ptr addrspace(1) %out, <32 x i32> %all) "amdgpu-num-sgpr"="24" {
  store <32 x i32> %all, ptr addrspace(1) %out
  ret void
}
