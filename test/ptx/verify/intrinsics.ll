; One function for each family of llvm.nvvm intrinsics, and one for inline asm.
; RUN: wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_100a -mattr=+ptx88 --toolchain llvmlite --strict --trials 32 | FileCheck %s

; CHECK: 13 verified, 0 mismatches, 0 skipped

@arch = private addrspace(1) constant [12 x i8] c"__CUDA_ARCH\00"
@tile = internal addrspace(3) global [128 x i32] undef, align 16

declare i32 @__nvvm_reflect(ptr)

define i32 @reflected(i32 %a) {
  %arch = call i32 @__nvvm_reflect(ptr addrspacecast (ptr addrspace(1) @arch to ptr))
  %sum = add i32 %a, %arch
  ret i32 %sum
}

define {float, half} @rounded(float %a, float %b, half %c, half %d) {
  %sum = call float @llvm.nvvm.add.rz.ftz.f(float %a, float %b)
  %most = call half @llvm.nvvm.fmax.nan.xorsign.abs.f16(half %c, half %d)
  %first = insertvalue {float, half} poison, float %sum, 0
  %both = insertvalue {float, half} %first, half %most, 1
  ret {float, half} %both
}

define {i16, <2 x bfloat>} @converted(float %a, float %b) {
  %bytes = call i16 @llvm.nvvm.ff.to.e4m3x2.rn.relu(float %a, float %b)
  %halves = call <2 x bfloat> @llvm.nvvm.ff2bf16x2.rz(float %a, float %b)
  %first = insertvalue {i16, <2 x bfloat>} poison, i16 %bytes, 0
  %both = insertvalue {i16, <2 x bfloat>} %first, <2 x bfloat> %halves, 1
  ret {i16, <2 x bfloat>} %both
}

define i32 @fields(i32 %a, i32 %b) {
  %extended = call i32 @llvm.nvvm.sext.clamp(i32 %a, i32 %b)
  %permuted = call i32 @llvm.nvvm.prmt.b4e(i32 %extended, i32 %a, i32 %b)
  %dot = call i32 @llvm.nvvm.idp4a.s.u(i32 %permuted, i32 %a, i32 %b)
  ret i32 %dot
}

; Each half of a warp votes by itself.
define i32 @halves(i1 %vote) {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %start = and i32 %lane, 16
  %mask = shl i32 65535, %start
  %ballot = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %vote)
  %least = call i32 @llvm.nvvm.redux.sync.umin(i32 %lane, i32 %mask)
  %sum = add i32 %ballot, %least
  ret i32 %sum
}

define i1 @any_mask(i32 %mask, i1 %vote) {
  %all = call i1 @llvm.nvvm.vote.all.sync(i32 %mask, i1 %vote)
  ret i1 %all
}

define i32 @in_cluster() {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.clusterid.y()
  ret i32 %id
}

define i32 @scoped(ptr %at, i32 %old, i32 %new) {
  %found = call i32 @llvm.nvvm.atomic.cas.gen.i.cta.i32.p0(ptr %at, i32 %old, i32 %new)
  ret i32 %found
}

define ptx_kernel void @transposed(ptr addrspace(1) %data) "nvvm.reqntid"="32" {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr <4 x i32>, ptr addrspace(1) %data, i32 %id
  %row = getelementptr <4 x i32>, ptr addrspace(3) @tile, i32 %id
  %words = load <4 x i32>, ptr addrspace(1) %own
  store <4 x i32> %words, ptr addrspace(3) %row
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  %pair = call {i32, i32} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.trans.b16.p3(ptr addrspace(3) %row)
  store {i32, i32} %pair, ptr addrspace(1) %own
  ret void
}

define void @copied(ptr addrspace(3) %from, ptr %map, i32 %x, i32 %y, i64 %hint) {
  call void @llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d(ptr addrspace(3) %from, ptr %map, i32 %x, i32 %y, i64 %hint, i1 1)
  call void @llvm.nvvm.cp.async.bulk.commit.group()
  ret void
}

define float @sampled(i64 %texture, float %x, float %y, float %z) {
  %texel = call {float, float, float, float} @llvm.nvvm.tex.unified.3d.v4f32.f32(i64 %texture, float %x, float %y, float %z)
  %green = extractvalue {float, float, float, float} %texel, 1
  ret float %green
}

define <3 x i8> @endless(<3 x i8> %a) {
  %again = call <3 x i8> @endless(<3 x i8> %a)
  ret <3 x i8> %again
}

; As Triton writes a masked load, with dynamic shared memory beyond 16 KiB.
@dynamic = external addrspace(3) global [0 x i8], align 16

define ptx_kernel void @masked(ptr addrspace(1) %data, i32 %count) "nvvm.reqntid"="64" {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %inside = icmp slt i32 %id, %count
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %id
  %word = call i32 asm sideeffect "mov.u32 $0, $1;\0A@$3 ld.global.b32 {$0}, [$2];", "=r,r,l,b"(i32 %count, ptr addrspace(1) %own, i1 %inside)
  %sum = call i32 asm "add.u32 $0, $0, $2;", "=r,0,n"(i32 %word, i32 -7)
  %slot = getelementptr [256 x i32], ptr addrspace(3) @dynamic, i32 %id
  store i32 %sum, ptr addrspace(3) %slot
  ret void
}
