; LLVM 21 gives the atom of a cmpxchg no scope, which means that of one GPU.

; RUN: wavecheck verify %s -mcpu=sm_90 -mtriple=nvptx64 -mattr=+ptx78 --toolchain llvmlite --strict

define i32 @claim(ptr %lock) {
  %pair = cmpxchg ptr %lock, i32 0, i32 1 monotonic monotonic
  %old = extractvalue { i32, i1 } %pair, 0
  ret i32 %old
}
