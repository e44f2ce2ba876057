; Arguments, results, variables and calls, as LLVM passes them in PTX.
; RUN: wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite --strict | FileCheck %s
; RUN: wavecheck verify %s -mtriple=nvptx-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite --strict --trials 32 | FileCheck %s

; CHECK: 12 verified, 0 mismatches, 0 skipped

@table = internal addrspace(4) constant [3 x i16] [i16 3, i16 1, i16 4]
@total.count = internal addrspace(1) global i32 5
@tile = internal addrspace(3) global [256 x i32] undef

declare signext i8 @outside(i1 zeroext, ptr byval([3 x i32]) align 4, <2 x half>)

define signext i8 @narrow(i1 %flag, i8 signext %a, i24 %b) {
  %low = trunc i24 %b to i8
  %chosen = select i1 %flag, i8 %a, i8 %low
  ret i8 %chosen
}

define i128 @wide(i128 %a, i128 %b) {
  %product = mul i128 %a, %b
  %difference = sub i128 %product, %a
  ret i128 %difference
}

define { i8, <3 x float> } @aggregate({ i8, <3 x float> } %pair, <3 x float> %factor) {
  %vector = extractvalue { i8, <3 x float> } %pair, 1
  %scaled = fmul <3 x float> %vector, %factor
  %result = insertvalue { i8, <3 x float> } %pair, <3 x float> %scaled, 1
  ret { i8, <3 x float> } %result
}

define i32 @by_value(ptr byval([4 x i32]) align 4 %array, i2 %index) {
  %wide = zext i2 %index to i64
  %at = getelementptr i32, ptr %array, i64 %wide
  %value = load i32, ptr %at
  ret i32 %value
}

define i32 @caller(i1 %flag, ptr %array, <2 x half> %pair) {
  %answer = call signext i8 @outside(i1 zeroext %flag, ptr byval([3 x i32]) align 4 %array, <2 x half> %pair)
  %wide = sext i8 %answer to i32
  ret i32 %wide
}

define void @generic(ptr %at, i64 %value) {
  store volatile i64 %value, ptr %at
  ret void
}

define i32 @recursive(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %leaf, label %more
more:
  %half = lshr i32 %n, 4
  %rest = call i32 @recursive(i32 %half)
  %sum = xor i32 %rest, %n
  ret i32 %sum
leaf:
  ret i32 0
}

define ptx_kernel void @variables(ptr addrspace(1) %out, i32 %index) {
  %within = urem i32 %index, 3
  %at = getelementptr i16, ptr addrspace(4) @table, i32 %within
  %entry = load i16, ptr addrspace(4) %at
  %wide = zext i16 %entry to i32
  %old = atomicrmw add ptr addrspace(1) @total.count, i32 %wide syncscope("device") monotonic
  store i32 %old, ptr addrspace(1) %out
  ret void
}

define ptx_kernel void @mirror(ptr addrspace(1) %out) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
  store i32 %t, ptr addrspace(3) %own
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %last = sub i32 %size, 1
  %opposite = sub i32 %last, %t
  %other = getelementptr i32, ptr addrspace(3) @tile, i32 %opposite
  %value = load i32, ptr addrspace(3) %other
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %t
  store i32 %value, ptr addrspace(1) %at
  ret void
}

declare void @log(i32, ...)

define i64 @second(i32 %count, ...) {
  %list = alloca ptr
  call void @llvm.va_start(ptr %list)
  %first = load ptr, ptr %list
  %next = getelementptr i8, ptr %first, i32 8
  %second = load i64, ptr %next
  call void @llvm.va_end(ptr %list)
  ret i64 %second
}

define void @variadic(i32 %a, i64 %b) {
  %second = call i64 (i32, ...) @second(i32 2, i32 %a, i64 %b)
  call void (i32, ...) @log(i32 1, i32 %a, i64 %second)
  ret void
}

declare void @fill(ptr)
declare void @abandon() noreturn

define i32 @lent(i32 %a) {
  %cell = alloca i32
  store i32 %a, ptr %cell
  call void @fill(ptr %cell)
  %filled = load i32, ptr %cell
  %is_bad = icmp eq i32 %filled, 12345
  br i1 %is_bad, label %bad, label %good
bad:
  call void @abandon()
  unreachable
good:
  ret i32 %filled
}
