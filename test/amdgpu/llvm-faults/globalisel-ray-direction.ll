; GlobalISel packs each half of a ray's direction above that of its inverse, and SelectionDAG below.
; LLVM's own tests show it in llvm.amdgcn.intersect_ray.ll.

; RUN: not wavecheck verify %s -mcpu=gfx1100 -mtriple=amdgcn-- -global-isel --toolchain llvmlite | FileCheck %s

; CHECK: mismatch in @cast_ray {{.*}}: wrong result
; CHECK: of the operands of image_bvh_intersect_ray a16
define amdgpu_ps <4 x float> @cast_ray(<4 x i32> inreg %tree, i32 %node, float %extent, <3 x float> %origin,
                                       <3 x half> %direction, <3 x half> %inverse) {
  %hit = call <4 x i32> @llvm.amdgcn.image.bvh.intersect.ray.i32.v3f16(
      i32 %node, float %extent, <3 x float> %origin, <3 x half> %direction, <3 x half> %inverse, <4 x i32> %tree)
  %result = bitcast <4 x i32> %hit to <4 x float>
  ret <4 x float> %result
}

declare <4 x i32> @llvm.amdgcn.image.bvh.intersect.ray.i32.v3f16(i32, float, <3 x float>, <3 x half>, <3 x half>, <4 x i32>)
