; A function ends its thread where the IR does, and nowhere else.
; RUN: wavecheck verify %s -mtriple=nvptx64 -mcpu=sm_70 --toolchain llvmlite --save-asm %t.ptx | FileCheck %s
; CHECK: 2 verified, 0 mismatches, 0 skipped

; RUN: sed -e 's/exit;//' -e 's/ret;/exit;/' %t.ptx > %t.exits.ptx
; RUN: not wavecheck verify %s -mtriple=nvptx64 -mcpu=sm_70 --asm %t.exits.ptx --llvm-release 22 | FileCheck %s --check-prefix=EXITS
; EXITS: mismatch in @returns {{.*}} does not return

; RUN: sed -e 's/exit;//' %t.ptx > %t.returns.ptx
; RUN: not wavecheck verify %s -mtriple=nvptx64 -mcpu=sm_70 --asm %t.returns.ptx --llvm-release 22 | FileCheck %s --check-prefix=RETURNS
; RETURNS: mismatch in @ends {{.*}} the code goes on

define void @ends() {
  call void @llvm.nvvm.exit()
  ret void
}

define void @returns(ptr %p) {
  store i32 1, ptr %p
  ret void
}
