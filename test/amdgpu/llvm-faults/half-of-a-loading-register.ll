; LLVM 21 writes one half of a VGPR while a load of the other half is in flight. The load writes all 32 bits.

; RUN: wavecheck verify %s -mcpu=gfx1100 -mattr=+real-true16 --toolchain llvmlite --strict

define i16 @rotate(ptr addrspace(1) %first, ptr addrspace(1) %second) {
  %value = load i16, ptr addrspace(1) %first
  %amount = load i16, ptr addrspace(1) %second
  %rotated = call i16 @llvm.fshr.i16(i16 %value, i16 %value, i16 %amount)
  ret i16 %rotated
}
