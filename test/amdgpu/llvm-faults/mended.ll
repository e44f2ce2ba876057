; Earlier releases compile each of these wrongly. docs/llvm-faults.md says which.

; RUN: wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite --strict

declare float @llvm.round.f32(float)
declare float @llvm.sqrt.f32(float)

define i32 @spill_to_lanes(i32 %x) {
  call void asm sideeffect "", "~{s50}"()
  ret i32 %x
}

define float @contract_one_side(float %a, float %b, float %c) {
  %product = fmul float %a, %b
  %sum = fadd contract float %product, %c
  ret float %sum
}

define float @round_to_minus_zero(float %x) {
  %rounded = call float @llvm.round.f32(float %x)
  ret float %rounded
}

define float @reciprocal(float %x) {
  %inverse = fdiv float 1.0, %x, !fpmath !{float 2.5}
  ret float %inverse
}

define float @square_root(float %x) {
  %root = call float @llvm.sqrt.f32(float %x)
  ret float %root
}

define i64 @divide_32_bits_as_64(i32 %a, i32 %b) {
  %dividend = zext i32 %a to i64
  %divisor = zext i32 %b to i64
  %quotient = udiv i64 %dividend, %divisor
  ret i64 %quotient
}

define double @remainder(double %x) {
  %rest = frem double %x, 7.0
  ret double %rest
}

@row0 = internal addrspace(3) global [64 x float] undef, align 16
@row1 = internal addrspace(3) global [64 x float] undef, align 16
@row2 = internal addrspace(3) global [64 x float] undef, align 16
@row3 = internal addrspace(3) global [64 x float] undef, align 16
@row4 = internal addrspace(3) global [64 x float] undef, align 16
@row5 = internal addrspace(3) global [64 x float] undef, align 16
@row6 = internal addrspace(3) global [64 x float] undef, align 16
@row7 = internal addrspace(3) global [64 x float] undef, align 16
@row8 = internal addrspace(3) global [64 x float] undef, align 16
@row9 = internal addrspace(3) global [64 x float] undef, align 16

define amdgpu_kernel void @ninth_load_into_lds(<4 x i32> %in, float addrspace(1)* %out, i32 %index) {
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row0 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row1 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row2 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row3 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row4 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row5 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row6 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row7 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row8 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32> %in, i8 addrspace(3)* bitcast ([64 x float] addrspace(3)* @row9 to i8 addrspace(3)*), i32 4, i32 0, i32 0, i32 0, i32 0)
  %at0 = getelementptr [64 x float], [64 x float] addrspace(3)* @row0, i32 0, i32 %index
  %value0 = load float, float addrspace(3)* %at0
  call void @llvm.amdgcn.wave.barrier()
  %at1 = getelementptr [64 x float], [64 x float] addrspace(3)* @row1, i32 0, i32 %index
  %value1 = load float, float addrspace(3)* %at1
  call void @llvm.amdgcn.wave.barrier()
  %at2 = getelementptr [64 x float], [64 x float] addrspace(3)* @row2, i32 0, i32 %index
  %value2 = load float, float addrspace(3)* %at2
  call void @llvm.amdgcn.wave.barrier()
  %at3 = getelementptr [64 x float], [64 x float] addrspace(3)* @row3, i32 0, i32 %index
  %value3 = load float, float addrspace(3)* %at3
  call void @llvm.amdgcn.wave.barrier()
  %at4 = getelementptr [64 x float], [64 x float] addrspace(3)* @row4, i32 0, i32 %index
  %value4 = load float, float addrspace(3)* %at4
  call void @llvm.amdgcn.wave.barrier()
  %at5 = getelementptr [64 x float], [64 x float] addrspace(3)* @row5, i32 0, i32 %index
  %value5 = load float, float addrspace(3)* %at5
  call void @llvm.amdgcn.wave.barrier()
  %at6 = getelementptr [64 x float], [64 x float] addrspace(3)* @row6, i32 0, i32 %index
  %value6 = load float, float addrspace(3)* %at6
  call void @llvm.amdgcn.wave.barrier()
  %at7 = getelementptr [64 x float], [64 x float] addrspace(3)* @row7, i32 0, i32 %index
  %value7 = load float, float addrspace(3)* %at7
  call void @llvm.amdgcn.wave.barrier()
  %at8 = getelementptr [64 x float], [64 x float] addrspace(3)* @row8, i32 0, i32 %index
  %value8 = load float, float addrspace(3)* %at8
  call void @llvm.amdgcn.wave.barrier()
  %at9 = getelementptr [64 x float], [64 x float] addrspace(3)* @row9, i32 0, i32 %index
  %value9 = load float, float addrspace(3)* %at9
  call void @llvm.amdgcn.wave.barrier()
  %sum1 = fadd float %value0, %value1
  %sum2 = fadd float %sum1, %value2
  %sum3 = fadd float %sum2, %value3
  %sum4 = fadd float %sum3, %value4
  %sum5 = fadd float %sum4, %value5
  %sum6 = fadd float %sum5, %value6
  %sum7 = fadd float %sum6, %value7
  %sum8 = fadd float %sum7, %value8
  %sum9 = fadd float %sum8, %value9
  store float %sum9, float addrspace(1)* %out
  ret void
}

declare void @llvm.amdgcn.raw.buffer.load.lds(<4 x i32>, i8 addrspace(3)*, i32, i32, i32, i32, i32)
declare void @llvm.amdgcn.wave.barrier()
