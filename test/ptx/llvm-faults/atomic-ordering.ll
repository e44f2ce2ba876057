; atomicrmw becomes a plain atom, which is relaxed and has the scope of one GPU, whatever the IR asks for.
; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @take_lock {{.*}} an ordering that the IR promises is not kept
; CHECK: lacks .acquire
define i32 @take_lock(ptr addrspace(1) %lock) {
  %old = atomicrmw xchg ptr addrspace(1) %lock, i32 1 syncscope("device") acquire
  ret i32 %old
}

; CHECK: mismatch in @count
; CHECK: is not atomic at scope .sys
define void @count(ptr addrspace(1) %total) {
  %old = atomicrmw add ptr addrspace(1) %total, i32 1 monotonic
  ret void
}
