"""Code that LLVM compiles rightly verifies, and the same code with one fault put in is a mismatch of that kind."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort

RETURN = r"\ts_setpc_b64 s\[30:31\]"

ADD = """
define i32 @f(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  ret i32 %sum
}"""

LOAD = """
define i32 @f(ptr addrspace(1) %p) {
  %value = load i32, ptr addrspace(1) %p
  %next = add i32 %value, 1
  ret i32 %next
}"""

SIGN_EXTENDED = """
define signext i8 @f(i32 %a) {
  %narrow = trunc i32 %a to i8
  ret i8 %narrow
}"""

NARROW_ARGUMENT = """
define i32 @f(i8 %a) {
  %wide = zext i8 %a to i32
  ret i32 %wide
}"""

STACK_ARGUMENT = """
define i32 @f(<32 x i32> %many, i32 %last) {
  ret i32 %last
}"""

CALL = """
declare i32 @outside(i32, float)
define i32 @f(i32 %a, i32 %kept) {
  %answer = call i32 @outside(i32 %a, float 2.0)
  %sum = add i32 %answer, %kept
  ret i32 %sum
}"""

ALIGNED_OBJECT = """
define void @f() {
  %object = alloca i32, align 64, addrspace(5)
  store volatile i32 7, ptr addrspace(5) %object, align 64
  ret void
}"""

CLOBBER = """
define i32 @f(i32 %a) {
  call void asm sideeffect "", "~{v0}"()
  ret i32 %a
}"""

COUNT_BITS = """
define i32 @f(i32 %a) {
entry:
  br label %loop
loop:
  %rest = phi i32 [ %a, %entry ], [ %half, %loop ]
  %count = phi i32 [ 0, %entry ], [ %more, %loop ]
  %half = lshr i32 %rest, 1
  %more = add i32 %count, 3
  %done = icmp eq i32 %half, 0
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}"""

KERNEL = """
define amdgpu_kernel void @f(ptr addrspace(1) %out, i16 %narrow, i32 %wide) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %extended = sext i16 %narrow to i32
  %a = add i32 %extended, %wide
  %b = xor i32 %a, %group
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %b, ptr addrspace(1) %at
  ret void
}"""

EXCHANGE = """
@slots = internal addrspace(3) global [128 x i32] poison
define amdgpu_kernel void @f(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="128,128" {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %partner = sub i32 127, %item
  %mine = getelementptr i32, ptr addrspace(3) @slots, i32 %item
  %theirs = getelementptr i32, ptr addrspace(3) @slots, i32 %partner
  store i32 %item, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %value = load i32, ptr addrspace(3) %theirs
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %item
  store i32 %value, ptr addrspace(1) %at
  ret void
}"""

TICKET = """
define i32 @f(ptr addrspace(3) inreg %counter, i32 %wanted) {
  %ticket = atomicrmw add ptr addrspace(3) %counter, i32 %wanted monotonic
  ret i32 %ticket
}"""

OVERWRITTEN = """
define void @f(ptr addrspace(1) %p, i32 %a) {
  %first = add i32 %a, 1
  store volatile i32 %first, ptr addrspace(1) %p
  store volatile i32 0, ptr addrspace(1) %p
  ret void
}"""

LENT = """
declare void @fill(ptr addrspace(5))
define i32 @f(i32 %a) {
  %object = alloca i32, addrspace(5)
  store i32 %a, ptr addrspace(5) %object
  call void @fill(ptr addrspace(5) %object)
  %value = load i32, ptr addrspace(5) %object
  ret i32 %value
}"""

OVERLAP = """
define i32 @f(ptr addrspace(1) %p, ptr %q) {
  %at = getelementptr i32, ptr addrspace(1) %p, i32 1
  store i32 7, ptr addrspace(1) %at
  %value = load i32, ptr %q
  ret i32 %value
}"""

FLOAT_SUM = """
define float @f(float %a, float %b, float %c) {
  %product = fmul float %a, %b
  %sum = fadd float %product, %c
  ret float %sum
}"""


def before_return(code):
    return RETURN, rf"{code}\n\g<0>"


FAULTS = {
    "other operation": (ADD, "v_add_u32", "v_sub_u32", "wrong result"),
    "first lane for all": (ADD, *before_return("v_readfirstlane_b32 s4, v0\nv_mov_b32 v0, s4"), "wrong result"),
    "saved VGPR": (ADD, *before_return("v_mov_b32 v40, 0"), "a callee-saved register is not preserved"),
    "saved SGPR": (ADD, *before_return("s_mov_b32 s35, 0"), "a callee-saved register is not preserved"),
    "stack pointer": (ADD, *before_return("s_addk_i32 s32, 0x400"), "a callee-saved register is not preserved"),
    "inactive lane": (ADD, *before_return("v_writelane_b32 v9, s4, 1"), "inactive lanes are not preserved"),
    "exec": (ADD, *before_return("s_mov_b64 exec, -1"), "a callee-saved register is not preserved"),
    "beyond the frame": (ADD, *before_return("buffer_store_dword v0, off, s[0:3], s32"), "out-of-bounds access"),
    "stray store": (ADD, *before_return("global_store_dword v[2:3], v0, off\ns_waitcnt 0"), "wrong value in memory"),
    "no return": (ADD, RETURN, "s_endpgm", "the function ends its wave and does not return"),
    "endless": (ADD, RETURN, "again: s_branch again", "endless loop"),
    "no wait": (LOAD, r"s_waitcnt vmcnt\(0\)\n", "\n", "missing wait"),
    "other address": (LOAD, r"v\[0:1\], off", r"\g<0> offset:4", "wrong result"),
    "result not extended": (SIGN_EXTENDED, "v_bfe_i32", "v_bfe_u32", "wrong result"),
    "argument taken as extended": (NARROW_ARGUMENT, r"v_and_b32.*", "", "wrong result"),
    "other stack slot": (STACK_ARGUMENT, "offset:4", "offset:8", "wrong result"),
    "other argument": (CALL, "v1, 2.0", "v1, 4.0", "wrong argument in a call"),
    "no call": (CALL, r"s_swappc_b64.*", "", "wrong sequence of calls"),
    "value kept in a scratch register": (
        CALL,
        r"(v_mov_b32_e32 |v_add_u32_e32 v0, v0, )v4\d",
        r"\1v20",
        "wrong result",
    ),
    "no realignment": (ALIGNED_OBJECT, r"s_and_b32 s33.*", "", "a stack object is misaligned"),
    "no volatile store": (
        ALIGNED_OBJECT,
        r"buffer_store_dword v0.*",
        "",
        "a volatile stack access is missing or wrong",
    ),
    "value kept in a clobbered register": (CLOBBER, r"v_mov_b32.*", "", "wrong result"),
    "lanes not restored after a loop": (COUNT_BITS, r"s_or_b64 exec.*", "", "a callee-saved register is not preserved"),
    "loop ends with its first lane": (COUNT_BITS, r"s_cbranch_execnz.*", "", "wrong result"),
    "kernel argument": (KERNEL, "s_sext_i32_i16", "s_sext_i32_i8", "wrong value in memory"),
    "no store": (KERNEL, r"global_store.*", "", "wrong value in memory"),
    "too few registers declared": (
        KERNEL,
        r"next_free_sgpr \d+",
        "next_free_sgpr 1",
        "a claim about resources is false",
    ),
    "no wait before a barrier": (EXCHANGE, r"s_waitcnt lgkmcnt\(0\)\n\ts_barrier", "s_barrier", "missing wait"),
    "no barrier": (EXCHANGE, r"s_barrier", "", "wrong value in memory"),
    "tickets not rebuilt by lane": (TICKET, r"v_add_u32_e32 v0, (s\d+), v\d+", r"v_mov_b32 v0, \1", "wrong result"),
    "overwritten volatile store": (OVERWRITTEN, "v_add_u32", "v_sub_u32", "a volatile access is missing or wrong"),
    "lent object not stored": (LENT, r"buffer_store_dword v0.*", "", "wrong argument in a call"),
    "lent object not reloaded": (LENT, r"buffer_load_dword v0.*", "", "wrong result"),
    "load moved above a store": (
        OVERLAP,
        r"(\tglobal_store.*\n)(\tflat_load_dword )v0(.*\n)",
        r"\2v9\3\1s_waitcnt 0\nv_mov_b32 v0, v9\n",
        "wrong result",
    ),
    "too little LDS declared": (EXCHANGE, "segment_fixed_size 512", "segment_fixed_size 256", "out-of-bounds access"),
    "fused without leave": (FLOAT_SUM, r"v_mul_f32.*\n.*", "v_fma_f32 v0, v0, v1, v2", "wrong result"),
}


def without_register_counts(assembly):
    """So that an edit may use other registers."""
    return re.sub(r"; \w*Num[SV](gprs|GPRs)\w*: .*|\.set \S*num\w*_[sv]gpr.*", "", assembly)


def compiled(source, triple="amdgcn-amd-amdhsa", mcpu="gfx900", flags=()):
    toolchain, options = Llvmlite(), CompileOptions(triple, mcpu, flags=flags)
    verifier = Verifier(source, "f.ll", options, toolchain.release, Effort(["f"]))
    return verifier, toolchain.compile(source, "f.ll", options).assembly


@pytest.mark.parametrize(("source", "old", "new", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found(source, old, new, reason):
    verifier, assembly = compiled(source)
    (right,) = verifier.check(assembly)
    assert (right.verdict, right.reason) == ("verified", "")
    edited, edits = re.subn(old, new, without_register_counts(assembly))
    assert edits
    (wrong,) = verifier.check(edited)
    assert (wrong.verdict, wrong.reason) == ("mismatch", reason)
    assert reason in wrong.witness


@pytest.mark.parametrize("source", [CALL, KERNEL, EXCHANGE], ids=["call", "kernel", "exchange"])
@pytest.mark.parametrize(
    ("triple", "mcpu", "flags"),
    [
        ("amdgcn--", "gfx803", ()),
        ("amdgcn-mesa-mesa3d", "gfx900", ()),
        ("amdgcn-amd-amdhsa", "gfx90a", ("-O0",)),
        ("amdgcn-amd-amdhsa", "gfx942", ()),
        ("amdgcn-amd-amdhsa", "gfx1030", ("-global-isel",)),
        ("amdgcn--", "gfx1100", ()),
    ],
)
def test_right_code_verifies_under_any_options(source, triple, mcpu, flags):
    verifier, assembly = compiled(source, triple, mcpu, flags)
    (record,) = verifier.check(assembly)
    assert (record.verdict, record.reason) == ("verified", "")
    assert record.compared
