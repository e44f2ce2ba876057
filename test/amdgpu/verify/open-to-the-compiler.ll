; Code that looks wrong at first sight, and that the IR allows.

; RUN: wavecheck verify %s -mcpu=gfx900 -disable-promote-alloca-to-vector --toolchain llvmlite | FileCheck %s

; CHECK: verified @mask_covers_only_the_index
define ptr addrspace(8) @mask_covers_only_the_index(ptr addrspace(8) %resource, i48 %mask) {
  %masked = call ptr addrspace(8) @llvm.ptrmask.p8.i48(ptr addrspace(8) %resource, i48 %mask)
  ret ptr addrspace(8) %masked
}

; CHECK: verified @fat_pointer_as_a_result
define ptr addrspace(7) @fat_pointer_as_a_result(ptr addrspace(7) %pointer, i32 %mask) {
  %masked = call ptr addrspace(7) @llvm.ptrmask.p7.i32(ptr addrspace(7) %pointer, i32 %mask)
  ret ptr addrspace(7) %masked
}

; CHECK: verified @widened_undef
define ptr @widened_undef() "amdgpu-32bit-address-high-bits"="0x1234" {
  %wide = addrspacecast ptr addrspace(6) undef to ptr
  ret ptr %wide
}

; CHECK: verified @constants_need_no_wait
define i16 @constants_need_no_wait(ptr addrspace(4) %first, ptr addrspace(4) %second) {
  %a = load volatile i16, ptr addrspace(4) %first
  %b = load volatile i16, ptr addrspace(4) %second
  %sum = add i16 %a, %b
  ret i16 %sum
}

; CHECK: verified @alloca_in_lds_beside_a_store_to_nowhere
define amdgpu_kernel void @alloca_in_lds_beside_a_store_to_nowhere(i32 %index, i32 %value) #0 {
  %table = alloca [4 x i32], addrspace(5)
  %slot = getelementptr inbounds [4 x i32], ptr addrspace(5) %table, i32 0, i32 %index
  store i32 7, ptr addrspace(5) %table
  store i32 %value, ptr addrspace(5) %slot
  %first = load i32, ptr addrspace(5) %table
  store volatile i32 %first, ptr addrspace(1) poison
  ret void
}

; CHECK: skipped @no_hidden_arguments: no trial counted: undefined address
define amdgpu_kernel void @no_hidden_arguments() "amdgpu-implicitarg-num-bytes"="0" {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %word = load volatile i32, ptr addrspace(4) %hidden
  ret void
}

@cell = addrspace(3) global i32 poison
@holder = addrspace(1) global i32 ptrtoint (ptr addrspace(3) @cell to i32)

; CHECK: skipped @lds_behind_an_initializer: an LDS variable that no kernel allocates
define amdgpu_kernel void @lds_behind_an_initializer(ptr addrspace(1) %out) {
  store ptr addrspace(1) @holder, ptr addrspace(1) %out
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "amdgpu-waves-per-eu"="1,1" }
