// What LLVM 12 printed and llvm-mc 22 refuses: its form of target id, and a kernel's name without its quotes.
// RUN: wavecheck mc -filetype=obj %s | wavecheck readobj -h -s - | FileCheck %s

.amdgcn_target "amdgcn-amd-amdhsa--gfx906+xnack"
"a-kernel": s_endpgm
.section .rodata,#alloc
.amdhsa_kernel a-kernel
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
.end_amdhsa_kernel

// CHECK: ABIVersion: 1
// CHECK: EF_AMDGPU_FEATURE_XNACK_V3
// CHECK: Name: a-kernel.kd
