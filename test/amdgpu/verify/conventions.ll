; Right code verifies, however its arguments and results travel.

; RUN: wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite --strict
; RUN: wavecheck verify %s -mcpu=gfx942 --toolchain llvmlite --strict -O0
; RUN: wavecheck verify %s -mcpu=gfx1100 -mattr=+wavefrontsize64 --toolchain llvmlite --strict

%record = type { i8, i32 }

declare void @fill(ptr addrspace(5) sret(%record), ptr addrspace(5) byval(%record))
declare [40 x i32] @too_many_results(<3 x i16>, i8 signext)

define i32 @on_the_stack([31 x i32] %registers, i1 %flag, i16 signext %narrow, i65 %wide) {
  %high = lshr i65 %wide, 33
  %a = trunc i65 %high to i32
  %b = sext i16 %narrow to i32
  %chosen = select i1 %flag, i32 %a, i32 %b
  ret i32 %chosen
}

define i32 @by_value(ptr addrspace(5) byval(%record) %own, i32 %x) {
  %result = alloca %record, addrspace(5)
  %field = getelementptr %record, ptr addrspace(5) %own, i32 0, i32 1
  store i32 %x, ptr addrspace(5) %field
  call void @fill(ptr addrspace(5) sret(%record) %result, ptr addrspace(5) byval(%record) %own)
  %answer = load i32, ptr addrspace(5) %result
  ret i32 %answer
}

define i32 @result_in_memory(<3 x i16> %v, i8 %x) {
  %all = call [40 x i32] @too_many_results(<3 x i16> %v, i8 signext %x)
  %last = extractvalue [40 x i32] %all, 39
  ret i32 %last
}

define i32 @through_a_pointer(ptr %callee, i32 %x) {
  %result = tail call i32 %callee(i32 %x)
  ret i32 %result
}

define amdgpu_kernel void @preloaded(ptr addrspace(1) inreg %out, i8 inreg %a, %record %b, ptr addrspace(5) %private) {
  %wide = zext i8 %a to i32
  %field = extractvalue %record %b, 1
  %loaded = load i32, ptr addrspace(5) %private
  %sum = add i32 %wide, %field
  %mixed = xor i32 %sum, %loaded
  store i32 %mixed, ptr addrspace(1) %out
  ret void
}

; The kernel arguments are as aligned as the widest of them, and LLVM counts on it.
define amdgpu_kernel void @wide_argument(<32 x i32> %many, ptr addrspace(1) %out, i32 %index) {
  %element = extractelement <32 x i32> %many, i32 %index
  store i32 %element, ptr addrspace(1) %out
  ret void
}
