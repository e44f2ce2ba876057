"""For each kind of thing that can be proved: LLVM's code is, and its code for slightly different IR is not.

The prover is asked alone, as the trials would stop the wrong code first.
"""

from functools import cache

import pytest

from wavecheck.backends.errors import Unsupported
from wavecheck.harness.prove.refinement import counterexample
from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.verify.module import verifier_for

GLOBAL, BUFFER = "ptr addrspace(1) %p", "ptr addrspace(8) inreg %b"
IMAGE = "<8 x i32> inreg %i, <4 x i32> inreg %s, float %u, float %v"
TWO_FLOATS, THREE_FLOATS = "float %x, float %y", "float %x, float %y, float %z"
THREE_WORDS = "i32 %x, i32 %y, i32 %z"
SAMPLE = "image.sample.2d.f32.f32(i32 1, float %u, float %v, <8 x i32> %i, <4 x i32> %s, i1 0, i32 0, i32 0)"
STORE_IMAGE = "call void @llvm.amdgcn.image.store.1d.f32.i32(float %u, i32 1, i32 3, <8 x i32> %i, i32 0, i32 0)"
LOAD_IMAGE = "%r = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 3, <8 x i32> %i, i32 0, i32 0)"
PUBLISH = f"store i32 %x, {GLOBAL}", "store atomic i32 1, ptr addrspace(1) %q release, align 4"
CALL = "call void @outside(i32 %x)"
NEARBY = 'syncscope("agent") monotonic, !amdgpu.no.remote.memory !{}'  # which needs no compare-and-swap loop
NO_SCAN = "-amdgpu-atomic-optimizer-strategy=None"


def intrinsic(result, parameters, call, old, new, convention=""):
    body = f"call {result} @llvm.amdgcn.{call}" if result == "void" else f"%r = call {result} @llvm.amdgcn.{call}"
    return f"{convention} {result}", parameters, [body], old, new


def shader(*arguments):
    return intrinsic(*arguments, convention="amdgpu_ps")


def swapped(result, parameters, first, second):
    return result, parameters, [first, second], f"{first}\n{second}", f"{second}\n{first}"


# The result, the parameters, the body, and a change that makes it another function.
CASES = {
    "atomic": ("i32", f"{GLOBAL}, i32 %x", [f"%r = atomicrmw umax {GLOBAL}, i32 %x {NEARBY}"], "umax", "max"),
    "wrapping": ("i32", "ptr %p, i32 %x", [f"%r = atomicrmw udec_wrap ptr %p, i32 %x {NEARBY}"], "udec", "uinc"),
    "float_atomic": (
        "float",
        "ptr addrspace(3) %p, float %x",
        ["%r = atomicrmw fmin ptr addrspace(3) %p, float %x monotonic"],
        "fmin",
        "fmax",
    ),
    "exchange": (
        "{i32, i1}",
        f"{GLOBAL}, i32 %x, i32 %y",
        [f"%r = cmpxchg {GLOBAL}, i32 %x, i32 %y monotonic monotonic"],
        "%x, i32 %y mono",
        "%y, i32 %x mono",
    ),
    "acquire": ("i32", GLOBAL, [f"%r = load atomic i32, {GLOBAL} acquire, align 4"], "acquire", "monotonic"),
    "scope": ("i32", GLOBAL, [f"%r = load atomic i32, {GLOBAL} monotonic, align 4"], "monotonic", "unordered"),
    "release": ("void", f"{GLOBAL}, ptr addrspace(1) %q, i32 %x", PUBLISH, "release", "monotonic"),
    "published": swapped("void", f"{GLOBAL}, ptr addrspace(1) %q, i32 %x", *PUBLISH),
    "fence": ("i32", GLOBAL, ["fence acquire", f"%r = load i32, {GLOBAL}"], "fence acquire", ""),
    "barrier": swapped(
        "i32",
        "ptr addrspace(3) %p",
        "call void @llvm.amdgcn.s.barrier()",
        "%r = load volatile i32, ptr addrspace(3) %p",
    ),
    "uncached": ("i32", GLOBAL, [f"%r = load volatile i32, {GLOBAL}"], "volatile", ""),
    "two_reads": (
        "i32",
        GLOBAL,
        [f"%a = load volatile i32, {GLOBAL}", f"%b = load volatile i32, {GLOBAL}", "%r = sub i32 %a, %b"],
        "%a, %b",
        "%b, %a",
    ),
    "overwritten": (
        "void",
        GLOBAL,
        [f"store volatile i32 {each}, {GLOBAL}" for each in (1, 2, 3)],
        "volatile i32 1",
        "volatile i32 2",
    ),
    "pieces_to_anywhere": (
        "void",
        "<8 x i32> %x, <8 x i32> %y",
        ["store volatile <8 x i32> %x, ptr addrspace(1) poison"],
        "%x,",
        "%y,",
    ),
    "volatile_alloca": (
        "void",
        "i32 %x",
        ["%a = alloca i32, addrspace(5)", "store volatile i32 %x, ptr addrspace(5) %a"],
        "store volatile i32 %x",
        "store volatile i32 0",
    ),
    "call": (
        "i32",
        "i32 %x",
        ["%a = call i32 @answer(i32 %x)", "%r = add i32 %a, %x"],
        "@answer(i32 %x",
        "@answer(i32 0",
    ),
    "callee": ("void", "i32 %x", [CALL], "@outside", "@another"),
    "load_after_call": swapped("i32", f"{GLOBAL}, i32 %x", CALL, f"%r = load i32, {GLOBAL}"),
    "extension": ("void", "i8 %x", ["call void @narrow(i8 signext %x)"], "signext", "zeroext"),
    "bfloat": ("bfloat", "bfloat %x, bfloat %y", ["%r = fmul bfloat %x, %y"], "fmul", "fadd"),
    "to_bfloat": ("bfloat", "i16 %x", ["%r = sitofp i16 %x to bfloat"], "sitofp", "uitofp"),
    "frexp": (
        "{float, i32}",
        TWO_FLOATS,
        ["%r = call {float, i32} @llvm.frexp.f32.i32(float %x)"],
        "(float %x)",
        "(float %y)",
    ),
    "long_product": ("i64", "i64 %x, i64 %y", ["%r = mul i64 %x, %y"], "%x, %y", "%x, %x"),
    "fat_pointer": (
        "i32",
        "ptr addrspace(7) inreg %p",
        ["%q = getelementptr i32, ptr addrspace(7) %p, i32 1", "%r = load i32, ptr addrspace(7) %q"],
        "i32 1",
        "i32 2",
    ),
    "buffer_load": shader(
        "float", BUFFER, "raw.ptr.buffer.load.f32(ptr addrspace(8) %b, i32 4, i32 0, i32 0)", "i32 4", "i32 8"
    ),
    "policy": shader(
        "float", BUFFER, "raw.ptr.buffer.load.f32(ptr addrspace(8) %b, i32 4, i32 0, i32 2)", "i32 2", "i32 0"
    ),
    "buffer_store": shader(
        "void",
        f"{BUFFER}, i32 %x",
        "struct.ptr.buffer.store.i32(i32 7, ptr addrspace(8) %b, i32 %x, i32 0, i32 0, i32 0)",
        "i32 %x, i32 0",
        "i32 0, i32 %x",
    ),
    "buffer_atomic": (
        "amdgpu_ps void",
        BUFFER,
        ["%r = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add.i32(i32 7, ptr addrspace(8) %b, i32 0, i32 0, i32 0)"],
        "add.",
        "sub.",
    ),
    "format": shader(
        "float", BUFFER, "raw.ptr.tbuffer.load.f32(ptr addrspace(8) %b, i32 0, i32 0, i32 116, i32 0)", "116", "68"
    ),
    "sample": shader("float", IMAGE, SAMPLE, "%u, float %v, <", "%v, float %u, <"),
    "derivative": (
        "amdgpu_ps float",
        IMAGE.replace("%u", "%t"),
        ["%u = fadd float %t, 1.0", f"%r = call float @llvm.amdgcn.{SAMPLE}"],
        "1.0",
        "2.0",
    ),
    "channel": shader("float", IMAGE, SAMPLE, "(i32 1,", "(i32 2,"),
    "image_store": ("amdgpu_ps void", IMAGE, [STORE_IMAGE], "i32 3", "i32 4"),
    "load_after_store": swapped("amdgpu_ps float", IMAGE, STORE_IMAGE, LOAD_IMAGE),
    "export": shader(
        "void",
        TWO_FLOATS,
        "exp.f32(i32 0, i32 3, float %x, float %y, float poison, float poison, i1 1, i1 1)",
        "i32 3",
        "i32 1",
    ),
    "interpolation": shader(
        "float", "i32 inreg %m, float %x", "interp.p1(float %x, i32 0, i32 1, i32 %m)", "i32 1", "i32 2"
    ),
    "message": shader("void", "i32 inreg %m", "s.sendmsg(i32 1, i32 %m)", "i32 %m)", "i32 0)"),
    "hint": intrinsic("void", "", "s.sleep(i32 1)", "i32 1", "i32 2"),
    "kill": (
        "amdgpu_ps void",
        f"{GLOBAL}, i32 %x",
        ["%c = icmp ne i32 %x, 9", "call void @llvm.amdgcn.kill(i1 %c)", f"store i32 1, {GLOBAL}"],
        "%x, 9",
        "%x, 8",
    ),
    "first_lane": intrinsic("i32", THREE_WORDS, "readfirstlane.i32(i32 %x)", "readfirstlane", "softwqm"),
    "lane": intrinsic("i32", THREE_WORDS, "readlane.i32(i32 %x, i32 5)", "i32 5", "i32 6"),
    "write_lane": intrinsic("i32", THREE_WORDS, "writelane.i32(i32 9, i32 5, i32 %x)", "i32 5", "i32 6"),
    "dpp": intrinsic("i32", THREE_WORDS, "update.dpp.i32(i32 %x, i32 %y, i32 273, i32 15, i32 7, i1 0)", "273", "274"),
    "dpp_zeroes": intrinsic(
        "i32", THREE_WORDS, "update.dpp.i32(i32 %x, i32 %y, i32 1, i32 15, i32 15, i1 1)", "i1 1", "i1 0"
    ),
    "permute": intrinsic("i32", THREE_WORDS, "ds.bpermute(i32 %x, i32 %y)", "(i32 %x, i32 %y)", "(i32 %x, i32 %z)"),
    "vote": intrinsic("i64", THREE_WORDS, "icmp.i64.i32(i32 %x, i32 %y, i32 34)", "34", "35"),
    "lanes_below": intrinsic("i32", THREE_WORDS, "mbcnt.lo(i32 %x, i32 %y)", ".lo", ".hi"),
    "quads": intrinsic("i32", "i32 inreg %x", "s.quadmask.i32(i32 %x)", "quadmask", "wqm"),
    "dot": intrinsic("i32", THREE_WORDS, "sdot4(i32 %x, i32 %y, i32 %z, i1 1)", "i1 1", "i1 0"),
    "bytes": intrinsic("i32", THREE_WORDS, "perm(i32 %x, i32 %y, i32 %z)", "perm(", "lerp("),
    "distance": intrinsic("i32", THREE_WORDS, "msad.u8(i32 %x, i32 %y, i32 %z)", "msad", "sad"),
    "packing": intrinsic("<2 x i16>", THREE_WORDS, "cvt.pk.i16(i32 %x, i32 %y)", "pk.i16", "pk.u16"),
    "legacy": intrinsic(
        "float", TWO_FLOATS, "fmul.legacy(float %x, float %y)", "%x, float %y)\nret", "%x, float %x)\nret"
    ),
    "median": intrinsic("float", THREE_FLOATS, "fmed3.f32(float %x, float %y, float %z)", "fmed3.f32", "cubema"),
    "cube": intrinsic("float", THREE_FLOATS, "cubesc(float %x, float %y, float %z)", "cubesc", "cubetc"),
    "fraction": intrinsic("float", TWO_FLOATS, "fract.f32(float %x)", "fract", "frexp.mant"),
    "halves": intrinsic(
        "<2 x half>", TWO_FLOATS, "cvt.pkrtz(float %x, float %y)", "%x, float %y)\nret", "%y, float %x)\nret"
    ),
    "aperture": intrinsic("i1", "ptr %p", "is.shared(ptr %p)", "shared", "private"),
}
EXTERNAL = "declare void @outside(i32)\ndeclare void @another(i32)\ndeclare i32 @answer(i32)\ndeclare void @narrow(i8)"


def definition(name, is_changed):
    result, parameters, body, old, new = CASES[name]
    type = result.removeprefix("amdgpu_ps").strip()
    text = "\n".join([*body, "ret void" if type == "void" else f"ret {type} %r"])
    assert old in text
    return f"define {result} @{name}({parameters}) {{\n{text.replace(old, new, is_changed)}\n}}"


@cache
def compiled(is_changed):
    source = "\n".join([EXTERNAL, *(definition(name, is_changed) for name in CASES)])
    toolchain, options = find_toolchain("llvmlite"), CompileOptions("amdgcn--", "gfx906", flags=(NO_SCAN,))
    verifier = verifier_for(source, "cases.ll", toolchain, options)
    return verifier, toolchain.compile(source, "cases.ll", options).assembly


@cache
def target(is_changed):
    return compiled(False)[0].open(compiled(is_changed)[1], "cases.s")


def refutation(name, code):
    verifier = compiled(False)[0]
    (function,) = (each for each in verifier.functions if each.name == name)
    return counterexample(verifier.problem(function, code.subject(function)))


def is_proved(name, code):
    try:
        return refutation(name, code) is None
    except Unsupported:
        return False


@pytest.mark.parametrize("name", CASES)
def test_the_right_code_is_proved_and_other_code_is_not(name):
    assert refutation(name, target(False)) is None
    assert not is_proved(name, target(True))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("derivative", "s_wqm_b64 exec, exec", ""),
        ("image_store", "\timage_store", "\ts_wqm_b64 exec, exec\n\timage_store"),
        ("buffer_store", "\tbuffer_store", "\ts_mov_b64 exec, -1\n\tbuffer_store"),
        ("callee", "s_addk_i32 s32, 0x400", "s_nop 0"),
        ("callee", "\ts_swappc", "\ts_mov_b32 s12, 0\n\ts_swappc"),
        ("callee", "\tbuffer_load_dword v40", "\tbuffer_load_dword v1"),
        ("volatile_alloca", "s_waitcnt vmcnt(0)\n\ts_setpc", "s_setpc"),
        ("overwritten", "s_waitcnt vmcnt(0)\n\ts_setpc", "s_setpc"),
    ],
)
def test_code_that_neglects_other_lanes_or_a_callee_is_not_proved(name, old, new):
    verifier, assembly = compiled(False)
    start = assembly.index(f"\n{name}:")
    assert old in assembly[start : assembly.index(".Lfunc_end", start)]
    assert not is_proved(name, verifier.open(assembly[:start] + assembly[start:].replace(old, new, 1), "wrong.s"))


def test_what_an_lds_variable_holds_at_first_is_an_input():
    source = """@cell = addrspace(3) global i32 poison
    define amdgpu_kernel void @f(ptr addrspace(1) %out) {
      %word = load i32, ptr addrspace(3) @cell
      store i32 %word, ptr addrspace(1) %out
      ret void
    }"""
    toolchain, options = find_toolchain("llvmlite"), CompileOptions("amdgcn-amd-amdhsa", "gfx900")
    verifier, right = (
        verifier_for(source, "f.ll", toolchain, options),
        toolchain.compile(source, "f.ll", options).assembly,
    )
    (function,) = verifier.functions
    for assembly, is_right in ((right, True), (right.replace("\tglobal_store", "\t; "), False)):
        problem = verifier.problem(function, verifier.open(assembly, "f.s").subject(function))
        assert (counterexample(problem) is None) == is_right
