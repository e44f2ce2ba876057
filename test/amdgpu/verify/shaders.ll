; A shader's arguments and results are in registers. A pixel shader gets only the inputs that it uses.

; RUN: wavecheck verify %s -mtriple=amdgcn-- -mcpu=gfx900 --toolchain llvmlite --strict
; RUN: wavecheck verify %s -mtriple=amdgcn-mesa-mesa3d -mcpu=gfx1030 --toolchain llvmlite --strict
; RUN: wavecheck verify %s -mtriple=amdgcn--amdpal -mcpu=gfx1100 --toolchain llvmlite --strict -global-isel

define amdgpu_ps float @skips_an_input(float %a, float %unused, <2 x float> %b) {
  %element = extractelement <2 x float> %b, i32 1
  %difference = fsub float %a, %element
  ret float %difference
}

define amdgpu_vs { i64, float } @returns_in_both_files(i32 inreg %scale, float %x) {
  %wide = sext i32 %scale to i64
  %twice = fmul float %x, 2.0
  %first = insertvalue { i64, float } poison, i64 %wide, 0
  %both = insertvalue { i64, float } %first, float %twice, 1
  ret { i64, float } %both
}

define amdgpu_cs void @stores(ptr addrspace(1) inreg %out, i32 %index, i32 %value) {
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %index
  store i32 %value, ptr addrspace(1) %at
  ret void
}
