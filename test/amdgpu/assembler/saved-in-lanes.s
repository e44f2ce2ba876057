// LLVM main says in which registers and lanes a callee has saved others. The bytes are those of its own assembler.
// RUN: llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj %s -o %t.o
// RUN: llvm-objdump -s -j .debug_frame %t.o | FileCheck %s

// CHECK:      0020 04000000 00000000 30400006 10100890
// CHECK-NEXT: 0030 3e930490 3f930410 1008539d 0c00903f
// CHECK-NEXT: 0040 93041041 0690a814 e9050810 100c90a8
// CHECK-NEXT: 0050 149d2000 90a8149d 202010a8 141190a8
// CHECK-NEXT: 0060 1416e905 8002e907 119408e9 0c204010
// CHECK-NEXT: 0070 a8140f90 a8149080 18e90711 9408e90c
// CHECK-NEXT: 0080 20400000 00000000

.cfi_sections .debug_frame
f: .cfi_startproc
.cfi_llvm_def_aspace_cfa 64, 0, 6
.cfi_llvm_register_pair 16, 62, 32, 63, 32
.cfi_llvm_register_pair 16, 3, 12, 63, 32
.cfi_llvm_vector_registers 65, 2600, 2, 32
.cfi_llvm_vector_registers 16, 2600, 0, 32, 2600, 1, 32
.cfi_llvm_vector_offset 2600, 32, 17, 64, 256
.cfi_llvm_vector_register_mask 2600, 3072, 32, 17, 64
s_endpgm
.cfi_endproc
