"""The state at a call, the claims about resources, and each calling convention: right code, and an edit of it."""

import re

import pytest

from wavecheck.backends.amdgpu import occupancy
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort

HSA, PAL, MESA, PLAIN = "amdgcn-amd-amdhsa", "amdgcn--amdpal", "amdgcn-mesa-mesa3d", "amdgcn--"
STACK, CLAIM, METADATA = (
    "the stack is not set up for a call",
    "a claim about resources is false",
    "the metadata is wrong",
)

ADD = "define i32 @f(i32 %a, i32 %b) {\n %sum = add i32 %a, %b\n ret i32 %sum\n}"
CALLING_KERNEL = "declare void @g()\ndefine amdgpu_kernel void @f() {\n call void @g()\n ret void\n}"
STORING_KERNEL = """
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %x) "amdgpu-flat-work-group-size"="1,256" {
  store i32 %x, ptr addrspace(1) %out
  ret void
}"""
PRELOADING_KERNEL = STORING_KERNEL.replace("%out, i32 %x)", "inreg %out, i32 inreg %x)")
INDEXED_OBJECT = """
  %object = alloca [64 x i32], addrspace(5)
  %index = and i32 %i, 63
  %element = getelementptr i32, ptr addrspace(5) %object, i32 %index
  store volatile i32 %i, ptr addrspace(5) %element
  {call}
  %kept = load volatile i32, ptr addrspace(5) %element"""
LIVE_OBJECT = f"""declare void @g()
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %i) {{ {INDEXED_OBJECT.format(call="call void @g()")}
  store i32 %kept, ptr addrspace(1) %out
  ret void
}}"""
LENT_OBJECT = """declare void @g(ptr addrspace(5))
define amdgpu_kernel void @f() {
  %object = alloca [8 x i32], addrspace(5)
  call void @g(ptr addrspace(5) %object)
  ret void
}"""
CALL_GRAPH = f"""declare void @outside()
define i32 @g(i32 %i) norecurse {{ {INDEXED_OBJECT.format(call='call void asm "", "~{v50}"()')}
  ret i32 %kept
}}
define i32 @f(i32 %i) {{
  %result = call i32 @g(i32 %i)
  call void @outside()
  ret i32 %result
}}"""
DYNAMIC_OBJECT = """
define i32 @f(i32 inreg %n) {
  %count = and i32 %n, 7
  %more = add i32 %count, 9
  %object = alloca i32, i32 %more, addrspace(5)
  %element = getelementptr i32, ptr addrspace(5) %object, i32 8
  store volatile i32 %n, ptr addrspace(5) %element
  ret i32 %n
}"""
SHADER = f"""declare amdgpu_gfx void @g(i32 inreg)
define amdgpu_STAGE float @f(i32 inreg %table, i32 inreg %s, i32 %i) {{
  {INDEXED_OBJECT.format(call="call amdgpu_gfx void @g(i32 inreg %s)")}
  %result = bitcast i32 %kept to float
  ret float %result
}}"""
PIXEL_SHADER = "define amdgpu_ps float @f(float %a, float %b) {\n %r = fsub float %a, %b\n ret float %r\n}"
LDS_SHADER = """@v = internal addrspace(3) global float poison
define amdgpu_cs void @f(float inreg %a) {
  store volatile float %a, ptr addrspace(3) @v
  ret void
}"""
GDS_KERNEL = """@a = internal addrspace(2) global i32 poison
@b = internal addrspace(2) global i32 poison, align 32
define amdgpu_kernel void @f() "amdgpu-gds-size"="64" {
  %first = atomicrmw add ptr addrspace(2) @a, i32 5 monotonic
  %second = atomicrmw add ptr addrspace(2) @b, i32 6 monotonic
  ret void
}"""
HALF_BITS = "define i16 @f(half %x) {\n %r = bitcast half %x to i16\n ret i16 %r\n}"
GROUP_ID = "define i32 @f() {\n %z = call i32 @llvm.amdgcn.workgroup.id.z()\n ret i32 %z\n}"
GFX = """
define amdgpu_gfx <48 x i32> @f(i32 inreg %s, i1 %which, i32 %v) {
  %chosen = select i1 %which, i32 %s, i32 %v
  %result = insertelement <48 x i32> zeroinitializer, i32 %chosen, i32 41
  ret <48 x i32> %result
}"""
CHAIN = """declare amdgpu_cs_chain void @g(i32 inreg, i32)
define amdgpu_cs_chain_preserve void @f(i32 inreg %s, i32 %v) {
  %next = add i32 %v, 5
  call void (ptr, i32, i32, i32, i32, ...) @llvm.amdgcn.cs.chain.p0.i32.i32.i32(ptr @g, i32 7,
    i32 inreg %s, i32 %next, i32 0)
  unreachable
}"""
WHOLE_WAVE = """
define amdgpu_gfx_whole_wave i32 @f(i1 %active, i32 %a) {
  %chosen = select i1 %active, i32 %a, i32 5
  %result = add i32 %chosen, 9
  ret i32 %result
}"""
VARIADIC_CALL = """declare void @g(i32, ...)
define void @f(i16 %a, i64 %b) {
  call void (i32, ...) @g(i32 1, i16 %a, i64 %b, i32 33)
  ret void
}"""
VARIADIC_DEFINITION = """
define i32 @f(i32 %n, ...) {
  %list = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %arguments = load ptr, ptr addrspace(5) %list
  %second = getelementptr i32, ptr %arguments, i32 1
  %value = load i32, ptr %second
  call void @llvm.va_end.p5(ptr addrspace(5) %list)
  ret i32 %value
}"""
RECURSION = """
define i32 @f(i32 %n) {
  %rest = lshr i32 %n, 8
  %done = icmp eq i32 %rest, 0
  br i1 %done, label %end, label %again
again:
  %below = call i32 @f(i32 %rest)
  %sum = xor i32 %below, %n
  ret i32 %sum
end:
  ret i32 %n
}"""
TAIL_CALL = "declare i32 @g(i32)\ndefine i32 @f(i32 %a) {\n %r = tail call i32 @g(i32 7)\n ret i32 %r\n}"
INDIRECT_CALL = "define void @f(ptr %callee) {\n call void %callee(i32 7)\n ret void\n}"
UNALLOCATED_LDS = """@v = internal addrspace(3) global i32 poison
define void @f(i32 %a) {
  store i32 %a, ptr addrspace(3) @v
  ret void
}"""

# The IR, an edit of its code, the mismatch, and the triple and processor if they are not amdhsa's gfx900.
EDITS = {
    "no wait at entry": (ADD, r"s_waitcnt.*", "", "missing wait"),
    "half a wait at entry": (ADD, r"s_waitcnt.*", "s_waitcnt vmcnt(0)", "missing wait"),
    "no stack pointer": (CALLING_KERNEL, r"s_mov_b32 s32.*", "", STACK),
    "misaligned stack pointer": (LIVE_OBJECT, r"s32, 0x\w+", "s32, 0x4100", STACK),
    "stack pointer past the frame": (CALLING_KERNEL, "s32, 0", "s32, 0x4000", STACK),
    "live object above the stack pointer": (
        LIVE_OBJECT,
        r"s32, 0x\w+",
        "s32, 0x400",
        "wrong value in memory",
    ),
    "lent object above the stack pointer": (LENT_OBJECT, r"s32, 0x\w+", "s32, 0", STACK),
    "no flat scratch": (CALLING_KERNEL, r"s_add_u32 flat_scratch_lo.*", "s_add_u32 s20, s0, 0", STACK),
    "no wave offset in the descriptor": (CALLING_KERNEL, r"s_add_u32 s0, s0, s\d+", "s_add_u32 s0, s0, 0", STACK),
    "flat scratch not preserved": (
        ADD,
        r"s_setpc(?s:(.*?))\.set(?s:.*)",
        r"s_mov_b32 flat_scratch_lo, 0\ns_setpc\1",
        "a callee-saved register is not preserved",
    ),
    "rounding mode at a call": (
        CALLING_KERNEL,
        "s_swappc",
        r"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1\ns_swappc",
        "a call is made in the wrong floating-point mode",
    ),
    "queue pointer": (CALLING_KERNEL, "s_swappc", r"s_mov_b32 s6, 0\ns_swappc", "wrong implicit input in a call"),
    "VGPRs in a symbol": (ADD, r"num_vgpr, 2", "num_vgpr, 1", CLAIM),
    "VGPRs in a comment": (ADD, r"NumVgprs: 2", "NumVgprs: 1", CLAIM),
    "VGPRs in the metadata": (STORING_KERNEL, r"vgpr_count: +2", "vgpr_count: 1", CLAIM),
    "VGPRs in PAL's metadata": (STORING_KERNEL, r"vgpr_count: +0x2", "vgpr_count: 1", CLAIM, PAL),
    "VGPRs in Mesa's registers": (SHADER.replace("STAGE", "vs"), r"(\.long\s+45352\s+\.long).*", r"\1 0", CLAIM, MESA),
    "stack of a callee": (CALL_GRAPH, r"(f\.private_seg_size,).*", r"\1 64", CLAIM),
    "stack of a caller and its callee": (CALL_GRAPH, r"(f\.private_seg_size, )\d+\+", r"\1", "out-of-bounds access"),
    "stack in Mesa's registers": (
        SHADER.replace("STAGE", "vs"),
        r"(\.long\s+165608\s+\.long).*",
        r"\1 4096",
        "out-of-bounds access",
        MESA,
    ),
    "dynamic stack of a function": (
        DYNAMIC_OBJECT,
        "has_dyn_sized_stack, 1",
        "has_dyn_sized_stack, 0",
        "out-of-bounds access",
    ),
    "dynamic stack of a kernel": (CALLING_KERNEL, r"\.uses_dynamic_stack: true", ".uses_dynamic_stack: false", CLAIM),
    "VGPRs of all functions": (ADD, "max_num_vgpr, 2", "max_num_vgpr, 1", CLAIM),
    "recursion denied": (RECURSION, "has_recursion, 1", "has_recursion, 0", CLAIM),
    "kernel not listed": (STORING_KERNEL, r"symbol: +f\.kd", "symbol: g.kd", METADATA),
    "LDS in PAL's registers": (LDS_SHADER, r"(RSRC2.*: )0x\w+", r"\g<1>0", "out-of-bounds access", PAL),
    "pixel input not enabled": (PIXEL_SHADER, r"(\.long\s+165580\s+\.long).*", r"\1 1", "wrong result", MESA),
    "GDS taken for LDS": (GDS_KERNEL, " gds", "", "out-of-bounds access"),
    "half widened on gfx7": (HALF_BITS, "v_cvt_f16_f32", "v_cvt_f32_f16", "wrong result", HSA, "gfx700"),
    "work-group id on gfx12": (GROUP_ID, "ttmp7, 16", "ttmp9, 16", "wrong result", HSA, "gfx1200"),
    "occupancy": (STORING_KERNEL, "next_free_vgpr 2", "next_free_vgpr 25", CLAIM),
    "occupancy with LDS": (
        STORING_KERNEL,
        "amdhsa_group_segment_fixed_size 0",
        "amdhsa_group_segment_fixed_size 9000",
        CLAIM,
    ),
    "user SGPRs in a comment": (STORING_KERNEL, r"USER_SGPR: \d+", "USER_SGPR: 2", CLAIM),
    "argument offset": (STORING_KERNEL, r"offset: +8\n", "offset: 12\n", METADATA),
    "argument size": (STORING_KERNEL, r"size: +4\n", "size: 2\n", METADATA),
    "argument kind": (STORING_KERNEL, "global_buffer", "by_value", METADATA),
    "hidden argument": (STORING_KERNEL, r"offset: +28\n", "offset: 32\n", METADATA),
    "size of the arguments": (STORING_KERNEL, r"kernarg_segment_size: \d+", "kernarg_segment_size: 8", METADATA),
    "largest work-group": (STORING_KERNEL, "workgroup_size: 256", "workgroup_size: 512", METADATA),
    "preloaded arguments": (
        PRELOADING_KERNEL,
        "preload_offset 0",
        "preload_offset 1",
        "wrong value in memory",
        HSA,
        "gfx942",
    ),
    "arguments with no preloading": (
        PRELOADING_KERNEL,
        r"(s_load_dword .*), 0x8",
        r"\1, 0x4",
        "wrong value in memory",
        HSA,
        "gfx942",
    ),
    "PAL's table in a kernel": (
        LIVE_OBJECT,
        r"(s_load_dwordx4 (s\[\d+:\d+\]), s.*), 0x0",
        r"\1, 0x10",
        STACK,
        PAL,
    ),
    "amdgpu_gfx argument": (GFX, r"s4\b", "s5", "wrong result", PAL),
    "amdgpu_gfx saved SGPR": (
        GFX,
        "s_setpc",
        r"s_mov_b32 s4, 0\ns_setpc",
        "a callee-saved register is not preserved",
        PAL,
    ),
    "chain argument": (CHAIN, "5, v8", "6, v8", "wrong argument in a call", PAL, "gfx1100"),
    "chain EXEC": (CHAIN, "exec_lo, 7", "exec_lo, 3", "wrong argument in a call", PAL, "gfx1100"),
    "whole-wave result": (WHOLE_WAVE, "9, v0", "8, v0", "wrong result", PAL, "gfx1100"),
    "whole-wave inactive lanes": (
        WHOLE_WAVE,
        r"scratch_load.*",
        "",
        "inactive lanes are not preserved",
        PAL,
        "gfx1100",
    ),
    "variadic argument": (VARIADIC_CALL, ", 33", ", 34", "wrong argument in a call"),
    "variadic parameter": (VARIADIC_DEFINITION, "vcc, 4, v1", "vcc, 8, v1", "wrong result"),
    "recursion": (RECURSION, "v_xor_b32", "v_or_b32", "wrong result"),
    "tail call": (TAIL_CALL, "s_setpc", r"s_mov_b32 s35, 0\ns_setpc", CLAIM),
    "indirect call": (INDIRECT_CALL, r"(v_mov_b32_e32 v\d+), 7", r"\1, 6", "wrong argument in a call"),
    "trap for LDS with no kernel": (UNALLOCATED_LDS, r"s_trap 2", "", "the IR traps, and the code goes on"),
}


def compiled(source, triple=HSA, mcpu="gfx900", mattr=""):
    options = CompileOptions(triple, mcpu, mattr)
    verifier = Verifier(source, "f.ll", options, Llvmlite().release, Effort(["f"], trials=9, explain=False))
    return verifier, Llvmlite().compile(source, "f.ll", options).assembly


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_found(name):
    source, old, new, reason, *target = EDITS[name]
    verifier, assembly = compiled(source, *target)
    (right,) = verifier.check(assembly)
    assert (right.verdict, right.reason) == ("verified", "")
    edited, edits = re.subn(old, new, assembly)
    assert edits
    (wrong,) = verifier.check(edited)
    assert (wrong.verdict, wrong.reason) == ("mismatch", reason)


def test_code_for_a_generic_target_runs_on_each_member():
    verifier, assembly = compiled(ADD, HSA, "gfx9-generic")
    assert verifier.check(assembly)[0].verdict == "verified"
    subject = verifier.open(assembly, "f.s").subject(verifier.functions[0])
    assert {each.unit.code.processor.name for each in subject.variants().values()} == {"gfx900", "gfx904", "gfx906"}


@pytest.mark.parametrize("stage", ["ps", "cs", "hs"])
@pytest.mark.parametrize(
    ("triple", "mcpu", "mattr"),
    [(PAL, "gfx1030", ""), (PAL, "gfx900", "+enable-flat-scratch"), (MESA, "gfx803", ""), (PLAIN, "gfx1100", "")],
)
def test_a_shader_finds_its_stack(stage, triple, mcpu, mattr):
    verifier, assembly = compiled(SHADER.replace("STAGE", stage), triple, mcpu, mattr)
    assert [(record.verdict, record.reason) for record in verifier.check(assembly)] == [("verified", "")]


@pytest.mark.parametrize(
    ("request_", "warning"),
    [
        ('"amdgpu-waves-per-eu"="10"', "gets 4 waves per EU, and amdgpu-waves-per-eu asks for 10 to 10"),
        ('"amdgpu-waves-per-eu"="4"', None),
    ],
)
def test_a_request_that_is_openly_missed_is_a_warning(request_, warning):
    source = STORING_KERNEL.replace("{", f'{request_} {{\n call void asm sideeffect "", "~{{v63}}"()')
    verifier, assembly = compiled(source)
    (record,) = verifier.check(assembly)
    assert (record.verdict, record.warnings) == ("verified", [warning] if warning else [])


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx90a", "gfx1010", "gfx1030", "gfx1100"])
def test_occupancy_is_that_of_llc(mcpu):
    shapes = [(vgprs, lds, size) for vgprs in (9, 41, 97, 200) for lds in (0, 5120, 33792) for size in (64, 256)]
    source = "".join(
        f"""define amdgpu_kernel void @k{index}() "amdgpu-flat-work-group-size"="1,{size}" "amdgpu-lds-size"="{lds}" {{
          call void asm sideeffect "", "~{{v{vgprs - 1}}},~{{s{index * 4}}}"()
          ret void
        }}\n"""
        for index, (vgprs, lds, size) in enumerate(shapes)
    )
    assembly = Llvmlite().compile(source, "f.ll", CompileOptions(HSA, mcpu)).assembly
    stated = re.findall(r"NumSGPRsForWavesPerEU: (\d+)(?s:.*?)Occupancy: (\d+)", assembly)
    processor = find_processor(mcpu)
    assert [int(waves) for _, waves in stated] == [
        occupancy.occupancy(processor, vgprs, int(sgprs), lds, (1, size))
        for (vgprs, lds, size), (sgprs, _) in zip(shapes, stated, strict=True)
    ]
