"""What no result shows: cache policies, the order of stand-ins for memory, and volatile accesses of every kind."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify import stack_objects
from wavecheck.harness.verify.cache_policies import WRONG_POLICY
from wavecheck.harness.verify.compare import WRONG_MEMORY
from wavecheck.harness.verify.memory_model import UNMODELLED, UNORDERED
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort
from wavecheck.harness.verify.stand_ins import WRONG_EFFECTS
from wavecheck.harness.verify.strays import STRAY_LOAD
from wavecheck.harness.verify.volatiles import MISSING, REPEATED

POLICIES = """define amdgpu_ps float @f(<4 x i32> inreg %rsrc, i32 %at, i32 %x, i32 inreg %offset) {
  %a = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %rsrc, i32 %at, i32 0, i32 1)
  %b = call i32 @llvm.amdgcn.raw.buffer.atomic.add.i32(i32 %x, <4 x i32> %rsrc, i32 %at, i32 0, i32 2)
  call void @llvm.amdgcn.raw.buffer.store.i32(i32 %b, <4 x i32> %rsrc, i32 %at, i32 0, i32 3)
  ret float %a
}"""
VOLATILE_BUFFER = POLICIES.replace("i32 0, i32 1)", "i32 0, i32 -2147483648)")
SCALAR_BUFFER = """define amdgpu_ps float @f(<4 x i32> inreg %rsrc, i32 inreg %offset, i64 %unused) {
  %a = call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %rsrc, i32 %offset, i32 1)
  ret float %a
}"""
FORMATTED = """define amdgpu_ps void @f(<4 x i32> inreg %rsrc, i32 %at, float %x, float %y) {
  call void @llvm.amdgcn.raw.buffer.store.format.f32(float %x, <4 x i32> %rsrc, i32 %at, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.store.format.f32(float %y, <4 x i32> %rsrc, i32 %at, i32 0, i32 0)
  ret void
}"""
STORE_IMAGE = "call void @llvm.amdgcn.image.store.1d.f32.i32(float %x, i32 1, i32 %s, <8 x i32> %image, i32 0, i32 0)"
LOAD_IMAGE = "%r = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %t, <8 x i32> %image, i32 0, i32 0)"
IMAGES = "define amdgpu_ps float @f(<8 x i32> inreg %image, i32 %t, i32 %s, float %x) {{\n{}\n{}\nret float %r\n}}"
WHOLE_QUAD = """define amdgpu_ps float @f(float %x, float %y, float %z) {
  %sum = fadd float %x, 1.0
  %r = call float @llvm.amdgcn.wqm.f32(float %sum)
  ret float %r
}"""
QUAD_STORE = """define amdgpu_ps float @f(float %x, ptr addrspace(1) %p) {
  %r = call float @llvm.amdgcn.wqm.f32(float %x)
  store volatile i32 3, ptr addrspace(1) %p
  ret float %r
}"""
STACK = """define void @f(ptr addrspace(1) %p, i32 %x) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %slot
  store volatile i32 %x, ptr addrspace(1) %p
  %back = load volatile i32, ptr addrspace(5) %slot
  ret void
}"""
PTX_STACK = STACK.replace(", addrspace(5)", "").replace(" addrspace(5)", "")
FILLS = """define void @f(ptr addrspace(3) %p) {
  call void @llvm.memset.p3.i32(ptr addrspace(3) align 4 %p, i8 1, i32 4, i1 true)
  call void @llvm.memset.p3.i32(ptr addrspace(3) align 4 %p, i8 2, i32 4, i1 true)
  ret void
}"""
BLOCK = """define void @f(ptr addrspace(1) %p, ptr addrspace(1) %q) {{
  call void @llvm.{}.p1.p1.i64(ptr addrspace(1) align 4 %p, ptr addrspace(1) align 4 %q, i64 {}, i1 true)
  ret void
}}"""
GDS = """define amdgpu_kernel void @f(ptr addrspace(1) %out, ptr addrspace(2) %counter) "amdgpu-gds-size"="32768" {
  store i32 1, ptr addrspace(1) %out
  %old = atomicrmw add ptr addrspace(2) %counter, i32 5 acq_rel
  ret void
}"""
SHARED = """@tile = addrspace(3) global i32 poison
define ptx_kernel void @f(ptr addrspace(1) %out, i32 %x) {
  store i32 %x, ptr addrspace(3) @tile
  store i32 %x, ptr addrspace(1) %out
  ret void
}"""
FUSED = """define ptx_kernel void @f(ptr addrspace(1) %out, half %a, half %b, half %c) {
  %r = call half @llvm.fma.f16(half %a, half %b, half %c)
  store half %r, ptr addrspace(1) %out
  ret void
}"""
ALIASED_POISON = """define amdgpu_kernel void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, i32 %x, i32 %y, i1 %z) {
  store volatile i32 %y, ptr addrspace(1) %p
  store volatile i32 %x, ptr addrspace(1) %q
  store volatile i1 %z, ptr addrspace(1) poison
  ret void
}"""
FENCE = "define void @f(ptr %p) {\n  store i32 1, ptr %p\n  fence seq_cst\n  ret void\n}"
STRAY = r"global_load_dword v3, v[0:1], off\ns_waitcnt vmcnt(0)\n\g<0>"


def twice(instruction):
    return rf"\t{instruction}.*\n", r"\g<0>s_waitcnt 0\n\g<0>"


def swapped(first, second):
    return rf"(\t{first}.*\n)((?:.*\n)*?)(\t{second}.*\n)", r"\3\2\1"


FAULTS = {
    "policy of a load": (POLICIES, "gfx900", r"(buffer_load.*) glc", r"\1", WRONG_POLICY),
    "policy of a store": (POLICIES, "gfx1100", r"(buffer_store.*) slc", r"\1 dlc", WRONG_POLICY),
    "policy of an atomic": (POLICIES, "gfx942", r"(buffer_atomic.*) nt", r"\1", WRONG_POLICY),
    "temporal hint": (POLICIES, "gfx1200", "TH_LOAD_NT", "TH_LOAD_HT", WRONG_POLICY),
    "policy of a volatile load": (VOLATILE_BUFFER, "gfx1030", " dlc", "", WRONG_POLICY),
    "policy of a scalar load": (SCALAR_BUFFER, "gfx1030", " glc", "", WRONG_POLICY),
    "formatted stores": (FORMATTED, "gfx900", *swapped("buffer_store", "buffer_store"), WRONG_EFFECTS),
    "image load first": (
        IMAGES.format(STORE_IMAGE, LOAD_IMAGE),
        "gfx803",
        *swapped("image_store", "image_load"),
        WRONG_EFFECTS,
    ),
    "image store first": (
        IMAGES.format(LOAD_IMAGE, STORE_IMAGE),
        "gfx1100",
        *swapped("image_load", "image_store"),
        WRONG_EFFECTS,
    ),
    "stray load beside a scalar one": (SCALAR_BUFFER, "gfx900", "s_buffer_load", STRAY, STRAY_LOAD),
    "stray load in whole quads": (WHOLE_QUAD, "gfx900", "v_add_f32", STRAY, STRAY_LOAD),
    "volatile store twice in whole quads": (QUAD_STORE, "gfx900", *twice("global_store"), REPEATED),
    "stack store twice": (STACK, "gfx900", *twice("buffer_store"), stack_objects.REPEATED),
    "stack load twice": (STACK, "gfx1100", *twice("scratch_load"), stack_objects.REPEATED),
    "stack store late": (STACK, "gfx900", *swapped("buffer_store", "global_store"), stack_objects.MISPLACED),
    "PTX stack store late": (PTX_STACK, "sm_80", *swapped(r"st\.", r"st\.volatile\.global"), stack_objects.MISPLACED),
    "volatile fill dropped": (FILLS, "gfx900", r"ds_write.*", "", MISSING),
    "volatile copy stores twice": (BLOCK.format("memcpy", 8), "gfx900", *twice("global_store"), REPEATED),
    "only store to a shared variable": (SHARED, "sm_80", r"st\.shared.*", "", WRONG_MEMORY),
    "shared variable gone": (SHARED, "sm_80", r"\.visible \.shared.*((?:.*\n)*)\tst\.shared.*", r"\1", WRONG_MEMORY),
    "no invalidation after GDS": (GDS, "gfx900", "buffer_wbinvl1_vol", "", UNORDERED),
    "store in flight at GDS": (GDS, "gfx803", r"s_waitcnt vmcnt.*(\n.*gds)", r"s_nop 0\1", UNORDERED),
}


def compiled(source, mcpu, trials=32):
    system = "--" if "amdgpu_ps" in source or mcpu == "verde" else "-amd-amdhsa"
    options = CompileOptions("nvptx64-nvidia-cuda" if mcpu.startswith("sm_") else f"amdgcn{system}", mcpu)
    toolchain = Llvmlite()
    verifier = Verifier(source, "f.ll", options, toolchain.release, Effort(["f"], trials=trials))
    assembly = toolchain.compile(source, "f.ll", options).assembly
    return verifier, re.sub(r"; \w*Num[SV](gprs|GPRs)\w*: .*|\.set \S*num\w*_[sv]gpr.*", "", assembly)


@pytest.mark.parametrize(("source", "mcpu", "old", "new", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_wrong_effect_is_found(source, mcpu, old, new, reason):
    verifier, assembly = compiled(source, mcpu)
    (right,) = verifier.check(assembly)
    assert (right.verdict, right.reason, right.witness) == ("verified", "", "")
    assert bool(right.unchecked) == ("memcpy" in source)
    edited, edits = re.subn(old, new, assembly, count=1)
    assert edits
    (wrong,) = verifier.check(edited)
    assert (wrong.verdict, wrong.reason) == ("mismatch", reason), wrong.witness


@pytest.mark.parametrize(
    ("source", "mcpu", "part"),
    [
        (BLOCK.format("memcpy", 70), "gfx1100", "a volatile copy's loads"),
        (BLOCK.format("memmove", 8), "gfx900", "a volatile move's accesses"),
        (STACK.replace("%x) {", "%x) {\nbr label %later\nlater:"), "gfx900", stack_objects.UNCOUNTED),
        (FENCE, "sm_60", UNMODELLED),
    ],
    ids=["copy", "move", "dynamic object", "old PTX"],
)
def test_what_is_not_compared_is_listed(source, mcpu, part):
    verifier, assembly = compiled(source, mcpu)
    (record,) = verifier.check(assembly)
    assert (record.verdict, record.witness) == ("verified", "")
    assert [part in each for each in record.unchecked] == [True]


def test_a_kernel_has_enough_inputs_that_a_half_fma_rounds_twice():
    verifier, assembly = compiled(FUSED, "sm_80", trials=None)
    widened = r"{.reg .f32 a, b, c; cvt.f32.f16 a, \2; cvt.f32.f16 b, \3; cvt.f32.f16 c, \4;"
    in_floats = widened + r" fma.rn.f32 a, a, b, c; cvt.rn.f16.f32 \1, a;}"
    edited = re.sub(r"fma.rn.f16\s+(\S+), (\S+), (\S+), (\S+);", in_floats, assembly)
    assert [verifier.check(each)[0].reason for each in (assembly, edited)] == ["", WRONG_MEMORY]


def test_a_store_to_poison_may_hit_the_bytes_of_another():
    verifier, assembly = compiled(ALIASED_POISON, "verde")
    assert [(each.verdict, each.witness) for each in verifier.check(assembly)] == [("verified", "")]


def test_a_barrier_that_asks_for_the_first_wave_still_releases():
    source = """define amdgpu_kernel void @f(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="64,64" {
      store i32 1, ptr addrspace(1) %out
      fence syncscope("workgroup") release
      %first = call i1 @llvm.amdgcn.s.barrier.signal.isfirst(i32 -1)
      call void @llvm.amdgcn.s.barrier.wait(i16 -1)
      ret void
    }"""
    verifier, assembly = compiled(source, "gfx1200")
    edited = re.sub("s_wait_storecnt.*", "", assembly)
    assert [verifier.check(each)[0].reason for each in (assembly, edited)] == ["", UNORDERED]


def test_a_tail_call_may_use_the_slots_of_its_caller():
    slot = "%slot = alloca i32, addrspace(5)\nstore volatile i32 9, ptr addrspace(5) %slot"
    source = f"define fastcc void @g() {{\n{slot}\nret void\n}}\n"
    source += f"define fastcc void @f() {{\n{slot}\ntail call fastcc void @g()\nret void\n}}"
    verifier, assembly = compiled(source, "gfx900")
    assert [(each.verdict, each.witness) for each in verifier.check(assembly)] == [("verified", "")]


def test_an_atomic_intrinsic_that_llvm_upgrades_orders_nothing():
    source = """declare i32 @llvm.amdgcn.atomic.inc.i32.p1(ptr addrspace(1), i32, i32, i32, i1)
    define void @f(ptr addrspace(1) %p, i32 %x) {
      %old = call i32 @llvm.amdgcn.atomic.inc.i32.p1(ptr addrspace(1) %p, i32 %x, i32 0, i32 0, i1 false)
      ret void
    }"""
    verifier, assembly = compiled(source, "gfx1030")
    as_before = re.sub("buffer_gl._inv", "", assembly)
    assert as_before != assembly
    assert [(each.verdict, each.witness) for each in verifier.check(as_before)] == [("verified", "")]


def test_helper_lanes_may_store_to_lds():
    source = """@quad = external addrspace(3) global [64 x float]
    define amdgpu_ps float @f(float %x) {
      %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
      %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
      %own = getelementptr float, ptr addrspace(3) @quad, i32 %lane
      store float %x, ptr addrspace(3) %own
      %back = load volatile float, ptr addrspace(3) %own
      %r = call float @llvm.amdgcn.wqm.f32(float %back)
      ret float %r
    }"""
    verifier, assembly = compiled(source, "gfx900")
    assert [(each.verdict, each.witness) for each in verifier.check(assembly)] == [("verified", "")]
