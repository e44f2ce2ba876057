; With no SGPR free, a long branch saves v0 and at once writes it. gfx6 must first wait for the store to read it.
; The CHECK lines of LLVM's branch-relax-spill.ll expect it.

; RUN: not wavecheck verify %s -mcpu=gfx600 -amdgpu-s-branch-bits=5 -amdgpu-long-branch-factor=0 --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @far {{.*}}: missing wait
define amdgpu_kernel void @far() "amdgpu-num-sgpr"="24" {
  %held = call { <16 x i32>, i64, i64 } asm sideeffect "", "={s[0:15]},={s[20:21]},={vcc}"()
  %low = extractvalue { <16 x i32>, i64, i64 } %held, 0
  %high = extractvalue { <16 x i32>, i64, i64 } %held, 1
  %vcc = extractvalue { <16 x i32>, i64, i64 } %held, 2
  %first = extractelement <16 x i32> %low, i32 0
  %is.zero = icmp eq i32 %first, 0
  br i1 %is.zero, label %done, label %long
long:
  call void asm sideeffect "v_nop_e64\0Av_nop_e64\0Av_nop_e64\0Av_nop_e64\0Av_nop_e64\0Av_nop_e64\0Av_nop_e64\0Av_nop_e64", ""()
  br label %done
done:
  call void asm sideeffect "", "{s[0:15]},{s[20:21]},{vcc}"(<16 x i32> %low, i64 %high, i64 %vcc)
  ret void
}
