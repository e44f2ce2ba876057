; llc removes a function that asks for a feature which the processor lacks, and calls null in its place.

; RUN: wavecheck verify %s -mcpu=gfx1100 --toolchain llvmlite | FileCheck %s --check-prefix=CLOCK
; RUN: wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s --check-prefix=WAVE

; CLOCK: skipped @clock: a function whose attributes ask for more than the processor has
define i32 @clock() "target-features"="+s-memrealtime" {
  ret i32 1
}

define void @narrow(ptr %out) "target-features"="+wavefrontsize32" {
  store i32 1, ptr %out
  ret void
}

; WAVE: skipped @caller: a function whose attributes ask for more than the processor has
define void @caller(ptr %out) {
  call void @narrow(ptr %out)
  ret void
}
