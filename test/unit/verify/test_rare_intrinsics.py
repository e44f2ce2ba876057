"""Rare intrinsics and types: LLVM's code verifies, and the same code with one edit does not."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import verifier_for
from wavecheck.harness.verify.records import Effort

CHAIN = """
declare amdgpu_cs_chain void @next(i32 inreg, i32)
declare amdgpu_cs_chain_preserve void @retry(i32 inreg)
define amdgpu_cs_chain void @f(i32 inreg %exec, i32 inreg %s, i32 %v) {
  call void(ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain(
    ptr @next, i32 %exec, i32 inreg %s, i32 %v, i32 1, i32 inreg 48, i32 inreg -1, ptr @retry)
  unreachable
}"""
RAY_STACK = """
define {i64, i32} @f(i32 %address, i32 %last, <8 x i32> %nodes) {
  %r = call {i64, i32} @llvm.amdgcn.ds.bvh.stack.push8.pop2.rtn(i32 %address, i32 %last, <8 x i32> %nodes, i32 5)
  ret {i64, i32} %r
}"""
BOXES = """
define amdgpu_ps <3 x float> @f(i64 %node, float %far, <3 x float> %from, <3 x float> %to, <4 x i32> inreg %tree) {
  %r = call {<10 x i32>, <3 x float>, <3 x float>} @llvm.amdgcn.image.bvh8.intersect.ray(
    i64 %node, float %far, i8 3, <3 x float> %from, <3 x float> %to, i32 9, <4 x i32> %tree)
  %direction = extractvalue {<10 x i32>, <3 x float>, <3 x float>} %r, 2
  ret <3 x float> %direction
}"""
ORDERED_ADD = """
define i64 @f(ptr addrspace(1) %p, i64 %v) {
  %q = getelementptr i64, ptr addrspace(1) %p, i32 -4
  %r = call i64 @llvm.amdgcn.global.atomic.ordered.add.b64(ptr addrspace(1) %q, i64 %v)
  ret i64 %r
}"""
STREAM_OUT = """
define amdgpu_gs i32 @f(i32 %v) {
  %r = call i32 @llvm.amdgcn.ds.add.gs.reg.rtn.i32(i32 %v, i32 16)
  ret i32 %r
}"""
HINTS = """
define amdgpu_ps void @f(ptr addrspace(4) inreg %p, ptr addrspace(8) inreg %buffer, i32 inreg %n) {
  %q = getelementptr i8, ptr addrspace(4) %p, i32 512
  call void @llvm.amdgcn.s.prefetch.data.p4(ptr addrspace(4) %q, i32 %n)
  call void @llvm.amdgcn.s.buffer.prefetch.data(ptr addrspace(8) %buffer, i32 128, i32 7)
  call void @llvm.amdgcn.s.sleep.var(i32 %n)
  call void @llvm.amdgcn.s.wait.event.export.ready()
  call void @llvm.amdgcn.s.wait.loadcnt(i16 0)
  call void @llvm.amdgcn.s.wait.dscnt(i16 0)
  ret void
}"""
SAVED_IN_BLOCKS = """
define amdgpu_gfx void @f() "target-features"="+block-vgpr-csr" {
  call void asm sideeffect "", "~{v40},~{v41},~{v44}"()
  ret void
}"""
ALL_LANES_STORE = """
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %column = call <2 x i32> @llvm.amdgcn.global.load.tr.b64.v2i32(ptr addrspace(1) %in)
  store <2 x i32> %column, ptr addrspace(1) %out
  ret void
}"""
TOO_MANY_BLOCKS = """
define <4 x float> @f(<4 x half> %a, <4 x half> %b, <4 x float> %c) {
  %r = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x16f16(
    <4 x half> %a, <4 x half> %b, <4 x float> %c, i32 2, i32 1, i32 0)
  ret <4 x float> %r
}"""
BFLOATS_AS_I16 = """
define <8 x i16> @f(<8 x i16> %a, <8 x i16> %b, <8 x i16> %c) {
  %r = call <8 x i16> @llvm.amdgcn.wmma.bf16.16x16x16.bf16(<8 x i16> %a, <8 x i16> %b, <8 x i16> %c, i1 0)
  ret <8 x i16> %r
}"""
NAMED_BARRIER = """
define i32 @f(ptr addrspace(3) inreg %barrier) {
  call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) %barrier, i32 7)
  call void @llvm.amdgcn.s.barrier.wait(i16 1)
  %state = call i32 @llvm.amdgcn.s.get.named.barrier.state(ptr addrspace(3) %barrier)
  ret i32 %state
}"""
WIDE_FLOAT = """
define fp128 @f(fp128 %a, fp128 %b) {
  ret fp128 %b
}"""

CASES = {
    "factors that are typed as integers": (BFLOATS_AS_I16, "gfx1200", r"(v_wmma\S+ \S+) (\S+) (\S+)", r"\1 \3 \2"),
    "the members of a barrier": (NAMED_BARRIER, "gfx1200", "0x70000", "0x60000"),
    "no wait at a barrier": (NAMED_BARRIER, "gfx1200", "s_barrier_wait 1", ""),
    "the state of another barrier": (NAMED_BARRIER, "gfx1200", r"(s_get_barrier_state s\d+), m0", r"\1, 2"),
    "a part of an fp128": (WIDE_FLOAT, "gfx900", "v3, v7", "v3, v6"),
    "the count of VGPRs": (CHAIN, "gfx1200", "s_alloc_vgpr 48", "s_alloc_vgpr 32"),
    "no fallback": (CHAIN, "gfx1200", r"s_cselect_b32 exec_lo, (s\d+), -1", r"s_mov_b32 exec_lo, \1"),
    "the size of a ray stack": (RAY_STACK, "gfx1200", "offset:5", "offset:6"),
    "the mask of a ray": (BOXES, "gfx1200", r"(v_\w*mov_b32\w* v\d+), 3\b", r"\1, 2"),
    "the address of an ordered add": (ORDERED_ADD, "gfx1200", "offset:-32", "offset:32"),
    "a counter of the geometry stage": (STREAM_OUT, "gfx1100", "ds_add_gs", "ds_sub_gs"),
    "the address of a prefetch": (HINTS, "gfx1200", "0x200", "0x100"),
    "the length of a prefetch": (HINTS, "gfx1200", "null, 7", "null, 6"),
    "a sleep": (HINTS, "gfx1200", r"s_sleep_var s\d+", "s_sleep_var s0"),
    "an explicit wait": (HINTS, "gfx1200", r"(s_wait_loadcnt\w*) 0x0", r"\1 0x101"),
    "a wait for exports": (HINTS, "gfx1200", r"s_wait_event.*", ""),
    "the mask of a block": (SAVED_IN_BLOCKS, "gfx1200", r"m0, 19\b", "m0, 3"),
    "a transposed load": (ALL_LANES_STORE, "gfx1200", "global_load_tr_b64", "global_load_b64"),
    "an undefined product": (TOO_MANY_BLOCKS, "gfx942", "abid:1", "abid:2"),
}


def verdicts_before_and_after(source, mcpu, old, new):
    options, toolchain = CompileOptions("amdgcn--amdpal", mcpu), Llvmlite()
    verifier = verifier_for(source, "f.ll", toolchain, options, Effort(trials=24, explain=False))
    assembly = toolchain.compile(source, "f.ll", options).assembly
    edited, edits = re.subn(old, new, assembly, count=1)
    assert edits
    records = [*verifier.check(assembly), *verifier.check(edited)]
    assert not any(record.unchecked for record in records)
    return [record.verdict for record in records]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_edit_is_found(case):
    assert verdicts_before_and_after(*case) == ["verified", "mismatch"]


def test_the_registers_that_a_block_skips_keep_their_places():
    loads = "".join(f"scratch_load_b32 v{40 + number}, off, s32 offset:{4 * number}\n" for number in (0, 1, 4))
    assert verdicts_before_and_after(SAVED_IN_BLOCKS, "gfx1200", "scratch_load_block.*", loads) == ["verified"] * 2
