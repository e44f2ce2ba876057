// A descriptor may use symbols that are set further down, and reads back as the directives that make it.
// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj %s -o %t.o
// RUN: llvm-objdump --disassemble-symbols=k.kd -j .rodata %t.o | FileCheck %s
// RUN: llvm-readobj -h -r --notes %t.o | FileCheck %s --check-prefix=ELF

.globl k
.p2align 8
k: s_endpgm

.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr max(k.num_vgpr, 1)
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
.end_amdhsa_kernel
.set k.num_vgpr, 17

// CHECK: .amdhsa_kernel k
// CHECK: .amdhsa_accum_offset 4
// CHECK: .amdhsa_next_free_vgpr 24
// CHECK: .amdhsa_user_sgpr_kernarg_segment_ptr 1

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.printf: [!str 12]
amdhsa.kernels: []
.end_amdgpu_metadata

// ELF: OS/ABI: AMDGPU_HSA (0x40)
// ELF: EF_AMDGPU_MACH_AMDGCN_GFX90A (0x3F)
// ELF: 0x10 R_AMDGPU_REL64 k 0x10
// ELF: Type: NT_AMDGPU_METADATA
// ELF: amdhsa.printf:
// ELF-NEXT: - !str '12'
