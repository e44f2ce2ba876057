; A request that spilling cannot meet gets a warning. spills.ll has those that it can.
; RUN: llc -mcpu=gfx900 < %s 2> %t | FileCheck %s
; RUN: FileCheck %s --check-prefix=WARN < %t

; WARN: warning: failed to meet occupancy target given by 'amdgpu-waves-per-eu' in 'clobbers': desired occupancy was 10, final occupancy is 2
; CHECK-LABEL: {{^}}clobbers:
; CHECK: ; Occupancy: 2
define amdgpu_kernel void @clobbers() "amdgpu-waves-per-eu"="10" {
  call void asm sideeffect "", "~{v100}"()
  ret void
}

; WARN-NEXT: in 'shares': desired occupancy was 4, final occupancy is 1
; CHECK-LABEL: {{^}}shares:
; CHECK: ; Occupancy: 1
@tile = addrspace(3) global [10000 x i32] poison
define amdgpu_kernel void @shares() "amdgpu-waves-per-eu"="4" "amdgpu-flat-work-group-size"="256,256" {
  store i32 0, ptr addrspace(3) @tile
  ret void
}

; WARN-NEXT: warning: failed to meet the limit of 8 given by 'amdgpu-num-vgpr' in 'many_arguments': it uses 16
define <16 x i32> @many_arguments(<16 x i32> %x) "amdgpu-num-vgpr"="8" {
  ret <16 x i32> %x
}

; VGPRs that nothing uses keep the waves down to the most that were asked for. llc takes 85 too.
; WARN-NOT: warning
; CHECK-LABEL: {{^}}at_most_two:
; CHECK: .amdhsa_next_free_vgpr 85
; CHECK: ; Occupancy: 2
define amdgpu_kernel void @at_most_two() "amdgpu-waves-per-eu"="2,2" "amdgpu-flat-work-group-size"="1,64" {
  ret void
}
