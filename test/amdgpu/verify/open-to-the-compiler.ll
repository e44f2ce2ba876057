; Code that looks wrong at first sight, and that the IR allows.

; RUN: wavecheck verify %s -mcpu=gfx900 --toolchain llvmlite | FileCheck %s
; RUN: wavecheck verify %s -mcpu=gfx803 --toolchain llvmlite --function register_still_holds_an_aperture | FileCheck %s --check-prefix=GFX8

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

; CHECK: skipped @no_hidden_arguments: no trial counted: undefined address
define amdgpu_kernel void @no_hidden_arguments() "amdgpu-implicitarg-num-bytes"="0" {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %word = load volatile i32, ptr addrspace(4) %hidden
  ret void
}

; CHECK: verified @pieces_merged
define <16 x i16> @pieces_merged() {
  %wide = load volatile <16 x bfloat>, ptr addrspace(3) poison
  %bits = bitcast <16 x bfloat> %wide to <16 x i16>
  ret <16 x i16> %bits
}

; CHECK: verified @register_still_holds_a_pointer
define i32 @register_still_holds_a_pointer(ptr addrspace(1) %pointer) {
  %known = load volatile i32, ptr addrspace(1) %pointer
  %unknown = load volatile i32, ptr addrspace(1) poison
  %difference = sub i32 %known, %unknown
  store i32 %difference, ptr addrspace(1) %pointer
  ret i32 %difference
}

; CHECK: skipped @promises_not_to_recurse: no trial counted: a norecurse function recurses
define void @promises_not_to_recurse(i1 %again) norecurse noinline {
  br i1 %again, label %call, label %done
call:
  call void @helper(i1 false)
  store volatile i32 1, ptr addrspace(1) poison
  br label %done
done:
  ret void
}

; CHECK: verified @helper
define void @helper(i1 %again) norecurse noinline {
  call void @promises_not_to_recurse(i1 %again)
  store volatile i32 2, ptr addrspace(1) poison
  ret void
}

@cell = addrspace(3) global i32 poison
@holder = addrspace(1) global i32 ptrtoint (ptr addrspace(3) @cell to i32)

; CHECK: skipped @lds_behind_an_initializer: an LDS variable that no kernel allocates
define amdgpu_kernel void @lds_behind_an_initializer(ptr addrspace(1) %out) {
  store ptr addrspace(1) @holder, ptr addrspace(1) %out
  ret void
}

; CHECK: skipped @private_null: no trial counted
define amdgpu_kernel void @private_null() {
  %null = addrspacecast ptr null to ptr addrspace(5)
  store volatile i32 1, ptr addrspace(5) %null
  ret void
}

; CHECK: verified @low_global_address
define amdgpu_kernel void @low_global_address(i32 %address) {
  %pointer = inttoptr i32 %address to ptr addrspace(6)
  %word = load volatile i32, ptr addrspace(6) %pointer
  ret void
}

; GFX8: verified @register_still_holds_an_aperture
define void @register_still_holds_an_aperture(ptr %flat) {
  %word = load i32, ptr %flat
  store i32 %word, ptr addrspace(1) poison
  ret void
}

; CHECK: verified @padding_is_not_loaded
define i32 @padding_is_not_loaded(ptr addrspace(1) %pointer) {
  %pair = load volatile { i8, i32 }, ptr addrspace(1) %pointer
  %second = extractvalue { i8, i32 } %pair, 1
  ret i32 %second
}

; CHECK: verified @copying_an_argument_is_not_volatile
define i32 @copying_an_argument_is_not_volatile(ptr addrspace(5) byval(i32) %copy) {
  %word = load volatile i32, ptr addrspace(5) %copy
  ret i32 %word
}
