; What cannot be compiled is named. Its callers go with it, and the other functions do not.
; RUN: not wavecheck verify %s -mcpu=gfx900 --strict | FileCheck %s --check-prefix=VERIFY

; VERIFY: skipped @quadruple: not compiled: this operation on fp128
; VERIFY: skipped @caller: not compiled: this operation on fp128
; VERIFY: verified @bystander

define void @quadruple(ptr addrspace(1) %p) {
  %x = load fp128, ptr addrspace(1) %p
  %y = fadd fp128 %x, %x
  store fp128 %y, ptr addrspace(1) %p
  ret void
}

define void @caller(ptr addrspace(1) %p) {
  call void @quadruple(ptr addrspace(1) %p)
  ret void
}

define i32 @bystander(i32 %x) {
  ret i32 %x
}
