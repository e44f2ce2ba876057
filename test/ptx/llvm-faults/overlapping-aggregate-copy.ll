; A load and a store of a large aggregate become a loop that copies forwards, even where the two overlap.

; RUN: not wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @move_up {{.*}}: wrong value in memory
define void @move_up(i8* %bytes) {
  %later = getelementptr i8, i8* %bytes, i64 8
  %from = bitcast i8* %bytes to [16 x i64]*
  %to = bitcast i8* %later to [16 x i64]*
  %words = load [16 x i64], [16 x i64]* %from
  store [16 x i64] %words, [16 x i64]* %to
  ret void
}
