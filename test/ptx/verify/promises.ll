; What the IR promises besides results: a trap, no stray load, no wider store, a layout, and the order of volatile stores.
; RUN: wavecheck verify %s -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 --toolchain llvmlite --strict --trials 32 | FileCheck %s

; CHECK: 5 verified, 0 mismatches, 0 skipped

@padded = addrspace(1) global {i8, i32, i16} {i8 1, i32 2, i16 3}

define i32 @traps(i32 %a) {
  %is_seven = icmp eq i32 %a, 7
  br i1 %is_seven, label %stop, label %done
stop:
  call void @llvm.trap()
  unreachable
done:
  ret i32 %a
}

define i32 @guarded(i1 %is_valid, ptr addrspace(1) %at) {
entry:
  br i1 %is_valid, label %read, label %done
read:
  %value = load i32, ptr addrspace(1) %at
  br label %done
done:
  %result = phi i32 [0, %entry], [%value, %read]
  ret i32 %result
}

define void @one_byte(ptr addrspace(1) %at, i8 %value) {
  store i8 %value, ptr addrspace(1) %at, align 4
  ret void
}

define i32 @field() {
  %value = load i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @padded, i32 4)
  ret i32 %value
}

define void @in_order(ptr addrspace(1) noalias %first, ptr addrspace(1) noalias %second) {
  store volatile i32 1, ptr addrspace(1) %first
  store volatile i32 2, ptr addrspace(1) %second
  ret void
}
