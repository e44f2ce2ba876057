"""What the IR promises besides results: LLVM's code verifies, and the same code with one promise broken does not."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort

MISSING_VOLATILE = "a volatile access is missing or wrong"
WRONG_EFFECTS = "an effect is missing, extra or out of order"


def function(signature, *body, before=""):
    return "\n".join([before, f"define {signature} {{", *body, "}"])


PURE = function(
    "i32 @f(i32 %x)",
    "%y = add i32 %x, 1",
    "%a = call i32 @pure(i32 %y)",
    "%b = call i32 @pure(i32 %y)",
    "%unused = call i32 @pure(i32 %x)",
    "%r = mul i32 %a, %b",
    "ret i32 %r",
    before="declare hidden i32 @pure(i32) nounwind willreturn memory(none)",
)
READS_ITS_ARGUMENT = function(
    "i32 @f(i32 %x)",
    "%p = alloca i32, addrspace(5)",
    "store i32 %x, ptr addrspace(5) %p",
    "%r = call i32 @peek(ptr addrspace(5) %p)",
    "ret i32 %r",
    before="declare hidden i32 @peek(ptr addrspace(5)) nounwind willreturn memory(argmem: read)",
)
VOLATILES = function(
    "void @f(ptr addrspace(1) %p, i32 %x)",
    "%q = getelementptr i32, ptr addrspace(1) %p, i32 4",
    "store volatile i32 %x, ptr addrspace(1) %p",
    "store volatile i32 %x, ptr addrspace(1) %q",
    "store volatile i32 %x, ptr addrspace(1) %q",
    "ret void",
)
ANYWHERE = function(
    "void @f(<2 x i32> %v, i32 %x)",
    "%a = load volatile i32, ptr addrspace(1) poison",
    "%b = load volatile i32, ptr addrspace(1) poison",
    "%difference = sub i32 %a, %b",
    "store volatile i32 %difference, ptr addrspace(3) poison",
    "store volatile <2 x i32> %v, ptr addrspace(1) poison",
    "ret void",
)
IN_ONE_BRANCH = function(
    "void @f(i32 %x)",
    "%c = icmp ult i32 %x, 5",
    "br i1 %c, label %then, label %done",
    "then:",
    "store volatile i32 9, ptr addrspace(1) poison",
    "br label %done",
    "done:",
    "ret void",
)
TRAPS = function(
    "i32 @f(i32 %x)",
    "%c = icmp eq i32 %x, 7",
    "br i1 %c, label %stop, label %done",
    "stop:",
    "call void @llvm.trap()",
    "unreachable",
    "done:",
    "ret i32 %x",
)
THREE_DWORDS = function(
    "<3 x i32> @f(ptr addrspace(1) %p)", "%v = load <3 x i32>, ptr addrspace(1) %p, align 4", "ret <3 x i32> %v"
)
BYTE = function("void @f(ptr addrspace(1) %p, i8 %x)", "store i8 %x, ptr addrspace(1) %p, align 4", "ret void")
MOVE = function(
    "void @f(ptr addrspace(1) %to, ptr addrspace(1) readonly %from)",
    "call void @llvm.memmove.p1.p1.i32(ptr addrspace(1) align 16 %to, ptr addrspace(1) align 16 %from, i32 32, i1 0)",
    "ret void",
)
TABLE = function(
    "ptr addrspace(1) @f()",
    "ret ptr addrspace(1) @table",
    before="@table = hidden addrspace(1) global { i8, i32 } { i8 1, i32 2 }",
)
HALF_FMA = function(
    "half @f(half %a, half %b, half %c)", "%r = call half @llvm.fma.f16(half %a, half %b, half %c)", "ret half %r"
)
THROUGH_FLOAT = "\n".join(
    [*(f"v_cvt_f32_f16 v{n}, v{n}" for n in range(3)), "v_fma_f32 v0, v0, v1, v2", "v_cvt_f16_f32 v0, v0"]
)
ASM = function(
    "i32 @f(i32 %x)",
    '%seed = call i32 asm "s_mov_b32 $0, $1", "=s,I"(i32 7)',
    "%sum = add i32 %seed, %x",
    '%r = call i32 asm sideeffect "v_not_b32 $0, $1", "=v,v"(i32 %sum)',
    'call void asm sideeffect "; first", ""()',
    "%twice = shl i32 %r, 1",
    "ret i32 %twice",
)
TWINS = function(
    "i32 @f()",
    *(f'%{name} = call i32 asm "; def $0", "=v"()' for name in ("unused", "a", "b")),
    "%r = sub i32 %a, %b",
    "ret i32 %r",
)
LAST_WORDS = function("amdgpu_kernel void @f(i32 %x)", "store volatile i32 %x, ptr addrspace(1) poison", "unreachable")
NO_RETURN = function(
    "void @f(i32 %x)",
    "%code = add i32 %x, 1",
    "call void @abort(i32 %code) noreturn",
    "unreachable",
    before="declare hidden void @abort(i32)",
)

# By name: the IR, an edit of LLVM's code for gfx900, and the kind of mismatch that it makes.
BROKEN = {
    "argument of a pure call": (PURE, r"(v_add_u32_e32 v0), 1,", r"\1, 2,", "wrong operand"),
    "object behind a pure call": (READS_ITS_ARGUMENT, r"buffer_store_dword v0.*", "", "wrong operand"),
    "one of two equal volatile stores": (VOLATILES, r"global_store.*16\n(?=.*\n.*global)", "\n", MISSING_VOLATILE),
    "order of volatile stores": (VOLATILES, r"(global_store.*off)(\n.*\n\t)(.*16)", r"\3\2\1", MISSING_VOLATILE),
    "a volatile store twice": (
        VOLATILES,
        r"\tglobal_store.*off\n",
        r"\g<0>\g<0>",
        "a volatile access is repeated or out of order",
    ),
    "loads from anywhere swapped": (ANYWHERE, "v_sub_u32", "v_subrev_u32", MISSING_VOLATILE),
    "elements stored anywhere swapped": (
        ANYWHERE,
        "global_store_dwordx2",
        r"v_swap_b32 v0, v1\n\g<0>",
        MISSING_VOLATILE,
    ),
    "other lanes store anywhere": (IN_ONE_BRANCH, "v_cmp_gt_u32", "v_cmp_ge_u32", "wrong value in memory"),
    "a volatile store before unreachable": (LAST_WORDS, r"global_store.*", "", MISSING_VOLATILE),
    "argument of a call that never returns": (
        NO_RETURN,
        r"(v_add_u32_e32 v0), 1,",
        r"\1, 2,",
        "wrong argument in a call",
    ),
    "no trap": (TRAPS, "s_trap 2", "s_endpgm", "the IR traps, and the code goes on"),
    "a load into the next page": (
        THREE_DWORDS,
        r"dwordx3 v\[0:2\]",
        "dwordx4 v[0:3]",
        "a load that the IR does not make can fault",
    ),
    "a store that puts back its neighbours": (
        BYTE,
        r"global_store_byte.*",
        "global_load_dword v3, v[0:1], off\ns_waitcnt 0\ns_movk_i32 s4, 0xff\n"
        "v_bfi_b32 v2, s4, v2, v3\nglobal_store_dword v[0:1], v2, off",
        "a store covers bytes that the IR does not write",
    ),
    "a move that stores too early": (
        MOVE,
        r"(?s)global_load.*global_store[^\n]*",
        "\n".join(
            f"global_load_dwordx4 v[4:7], v[2:3], off offset:{n}\ns_waitcnt 0\n"
            f"global_store_dwordx4 v[0:1], v[4:7], off offset:{n}\ns_waitcnt 0"
            for n in (0, 16)
        ),
        "wrong value in memory",
    ),
    "padding of a global": (TABLE, r"\.zero\s+3", ".zero 1", "wrong initial value of a variable"),
    "a half FMA rounded twice": (HALF_FMA, r"v_fma_f16.*", THROUGH_FLOAT, "wrong result"),
    "input of inline asm": (ASM, "v_add_u32", "v_sub_u32", "wrong operand"),
    "output of inline asm": (ASM, r"v_not_b32 v0", "v_not_b32 v1", "wrong result"),
    "class of an asm operand": (
        ASM,
        r"v_not_b32 v0, v0",
        "v_not_b32 v0, s4",
        "an operand of inline asm breaks its constraint",
    ),
    "constant of inline asm": (ASM, r"(s_mov_b32 s\d+), 7", r"\1, 6", "an operand of inline asm breaks its constraint"),
    "one asm taken for its twin": (TWINS, r"(v_sub_u32_e32 v0), (v\d), v\d", r"\1, \2, \2", "wrong result"),
    "inline asm dropped": (ASM, r";;#ASMSTART\n\t; first\n\t;;#ASMEND", "", WRONG_EFFECTS),
}

BUFFER = function(
    "amdgpu_ps float @f(<4 x i32> inreg %rsrc, i32 %index, i32 %offset, float %x)",
    "%further = add i32 %offset, 8",
    "call void @llvm.amdgcn.raw.buffer.store.f32(float %x, <4 x i32> %rsrc, i32 %further, i32 0, i32 0)",
    "%r = call float @llvm.amdgcn.struct.buffer.load.f32(<4 x i32> %rsrc, i32 %index, i32 4, i32 0, i32 0)",
    "ret float %r",
)
FAT_POINTER = function(
    "i32 @f(ptr addrspace(7) inreg %p, i32 %x)",
    "%q = getelementptr i32, ptr addrspace(7) %p, i32 5",
    "%r = atomicrmw sub ptr addrspace(7) %q, i32 %x monotonic",
    "ret i32 %r",
)
TYPED = function(
    "amdgpu_ps <2 x float> @f(<4 x i32> inreg %rsrc)",
    "%a = call float @llvm.amdgcn.raw.tbuffer.load.f32(<4 x i32> %rsrc, i32 4, i32 0, i32 116, i32 0)",
    "%b = call float @llvm.amdgcn.raw.tbuffer.load.f32(<4 x i32> %rsrc, i32 8, i32 0, i32 116, i32 0)",
    "%low = insertelement <2 x float> poison, float %a, i32 0",
    "%r = insertelement <2 x float> %low, float %b, i32 1",
    "ret <2 x float> %r",
)
PIXEL = function(
    "amdgpu_ps void @f(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %m0, float %i, float %t)",
    "%s = call float @llvm.amdgcn.interp.p1(float %i, i32 1, i32 2, i32 %m0)",
    "%texel = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %s, float %t,",
    "    <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)",
    "%green = extractelement <4 x float> %texel, i32 1",
    "%alpha = extractelement <4 x float> %texel, i32 3",
    "%lives = fcmp ogt float %alpha, 0.0",
    "call void @llvm.amdgcn.kill(i1 %lives)",
    "call void @llvm.amdgcn.exp.f32(i32 0, i32 3, float %green, float %alpha, float poison, float poison, i1 1, i1 1)",
    "ret void",
)
DERIVATIVE = function(
    "amdgpu_ps float @f(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x)",
    "%s = fmul float %x, 3.0",
    "%r = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %s,",
    "    <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)",
    "ret float %r",
)
WHOLE_WAVE = function(
    "amdgpu_cs void @f(ptr addrspace(1) %out, i32 %x)",
    "%all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 42)",
    "%next = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 177, i32 15, i32 15, i1 false)",
    "%r = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %next)",
    "store i32 %r, ptr addrspace(1) %out",
    "ret void",
)
MESSAGE = function(
    "amdgpu_gs void @f(i32 inreg %wave)", "call void @llvm.amdgcn.s.sendmsg(i32 34, i32 %wave)", "ret void"
)

ROUNDING = function(
    "i32 @f(i32 inreg %mode)",
    "call void @llvm.set.rounding(i32 %mode)",
    "%r = call i32 @llvm.get.rounding()",
    "ret i32 %r",
)
FLUSHING = function("void @f()", "call void @llvm.amdgcn.s.setreg(i32 2305, i32 1)", "ret void")
WAVE_SYNC = function(
    "amdgpu_kernel void @f(i32 %count)",
    "call void @llvm.amdgcn.ds.gws.init(i32 %count, i32 5)",
    "call void @llvm.amdgcn.s.sleep(i32 2)",
    "ret void",
)

BROKEN |= {
    "rounding mode of doubles": (ROUNDING, r"(s_setreg_b32 hwreg\(HW_REG_MODE, 0), 4", r"\1, 2", WRONG_EFFECTS),
    "field of MODE": (FLUSHING, "HW_REG_MODE, 4", "HW_REG_MODE, 6", WRONG_EFFECTS),
    "resource of a wave sync": (WAVE_SYNC, "offset:5", "offset:6", "wrong operand"),
    "no sleep": (WAVE_SYNC, "s_sleep 2", "", WRONG_EFFECTS),
    "offset into a buffer": (BUFFER, "offset:8", "offset:12", "wrong result"),
    "index taken for an offset": (BUFFER, "idxen", "offen", "wrong result"),
    "atomic through a fat pointer": (FAT_POINTER, "v_sub_u32", "v_add_u32", "wrong value in memory"),
    "format of merged loads": (TYPED, "FORMAT_FLOAT", "FORMAT_UINT", "wrong result"),
    "attribute": (PIXEL, "attr2.y", "attr2.x", WRONG_EFFECTS),
    "channels of an image": (PIXEL, "dmask:0xa", "dmask:0x9", "wrong operand"),
    "dimension of an image": (PIXEL, "dmask:0xa", "dmask:0xa da", WRONG_EFFECTS),
    "last export not marked": (PIXEL, r"(exp mrt0.*) done", r"\1", WRONG_EFFECTS),
    "dead pixels export": (PIXEL, r"s_andn2_b64 exec, exec, vcc", "", WRONG_EFFECTS),
    "no helper lanes": (
        DERIVATIVE,
        "s_wqm_b64 exec, exec",
        "",
        "a derivative's operands are not computed in helper lanes",
    ),
    "value of inactive lanes": (WHOLE_WAVE, ", 42,", ", 43,", "wrong value in memory"),
    "M0 of a message": (MESSAGE, "s_mov_b32 m0, s0", "s_mov_b32 m0, s1", "wrong operand"),
}


def compiled(source, mcpu="gfx900"):
    triple = "amdgcn--" if re.search(r"amdgpu_.s ", source) else "amdgcn-amd-amdhsa"
    toolchain, options = Llvmlite(), CompileOptions(triple, mcpu)
    verifier = Verifier(source, "f.ll", options, toolchain.release, Effort(["f"], explain=False))
    assembly = toolchain.compile(source, "f.ll", options).assembly
    return verifier, re.sub(r"; \w*Num[SV]gprs: .*|\.set \S*num\w*_[sv]gpr.*", "", assembly)


@pytest.mark.parametrize(("source", "old", "new", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_promise_is_found(source, old, new, reason):
    verifier, assembly = compiled(source)
    (right,) = verifier.check(assembly)
    assert (right.verdict, right.reason, right.unchecked) == ("verified", "", [])
    edited, edits = re.subn(old, new, assembly, count=1)
    assert edits
    (wrong,) = verifier.check(edited)
    assert (wrong.verdict, wrong.reason) == ("mismatch", reason)


@pytest.mark.parametrize("mcpu", ["gfx700", "gfx803", "gfx1030", "gfx1100", "gfx1200"])
@pytest.mark.parametrize("source", [BUFFER, DERIVATIVE], ids=["buffer", "image"])
def test_descriptors_and_images_follow_each_generation(source, mcpu):
    verifier, assembly = compiled(source, mcpu)
    (record,) = verifier.check(assembly)
    assert (record.verdict, record.reason) == ("verified", "")


def test_a_call_with_nnan_may_be_taken_to_give_no_nan():
    body = "%r = call nnan float @same(float %x)", "%is = fcmp uno float %r, 0.0", "ret i1 %is"
    source = function("i1 @f(float %x)", *body, before=function("float @same(float %x)", "ret float %x"))
    verifier, assembly = compiled(source)
    assert "v_cmp" not in assembly
    assert verifier.check(assembly)[0].verdict == "verified"


@pytest.mark.parametrize(
    ("body", "part"),
    [
        (['call void asm sideeffect "", "v"(i32 %x)'], "operands of inline asm that its text does not name"),
        (
            ["store i32 %x, ptr addrspace(1) poison"],
            "that a store at an undefined pointer is made, as it is not volatile",
        ),
        (
            [
                "%c = icmp eq i32 %x, 0",
                "br i1 %c, label %odd, label %done",
                "odd:",
                "call void @llvm.stackrestore.p5(ptr addrspace(5) null)",
                "br label %done",
                "done:",
            ],
            "SP, which llvm.stackrestore sets to a pointer that no llvm.stacksave gave",
        ),
    ],
    ids=["asm", "store", "stackrestore"],
)
def test_what_is_not_compared_is_listed(body, part):
    verifier, assembly = compiled(function("i32 @f(i32 %x)", *body, "ret i32 %x"))
    (record,) = verifier.check(assembly)
    assert (record.verdict, record.unchecked) == ("verified", [part])


def test_a_function_with_no_defined_result_still_owes_its_convention():
    verifier, assembly = compiled(function("i32 @f(i32 %x)", "%r = shl i32 %x, 40", "ret i32 %r"))
    (record,) = verifier.check(assembly)
    assert (record.verdict, record.compared, record.unchecked) == (
        "verified",
        0,
        ["the results, of which the IR pins no bit"],
    )
    assert verifier.check(assembly.replace("s_setpc", "v_mov_b32 v40, 0\ns_setpc"))[0].verdict == "mismatch"


def test_a_product_with_undefined_modifiers_is_compared_by_its_operands():
    product = (
        "%r = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a, float %b, <4 x float> %c, i32 1, i32 2, i32 3)"
    )
    verifier, assembly = compiled(
        function("<4 x float> @f(float %a, float %b, <4 x float> %c)", product, "ret <4 x float> %r"), "gfx942"
    )
    verdicts = [verifier.check(code)[0].verdict for code in (assembly, assembly.replace("v0, v1,", "v1, v0,"))]
    assert verdicts == ["verified", "mismatch"]
