"""The evaluator and the interpreters share no semantics, so each target intrinsic checks the one against the other."""

import re

import pytest

from wavecheck.harness.toolchain import CompileOptions, find_toolchain
from wavecheck.harness.verify.module import verify_source

# `result name(arguments)`. An argument is a type, a type and `inreg`, or a constant.
CALLS = {
    "gfx900": """
        i32 sbfe(i32, i32, i32); i32 ubfe(i32, i32 9, i32 7); i32 mul.i24(i32, i32); i32 mulhi.u24(i32, i32)
        i32 perm(i32, i32, i32); i32 lerp(i32, i32, i32); i32 sad.hi.u8(i32, i32, i32); i32 sad.u16(i32, i32, i32)
        i64 mqsad.pk.u16.u8(i64, i32, i64); i32 sffbh(i32); i64 s.bitreplicate(i32 inreg); i32 s.quadmask(i32 inreg)
        <2 x i16> cvt.pk.i16(i32, i32); <2 x i16> cvt.pknorm.u16(float, float); <2 x half> cvt.pkrtz(float, float)
        float cvt.off.f32.i4(i32); double rcp(double); float rsq(float); float rsq.clamp(float); half sqrt(half)
        float log(float); float exp2(float); float cos(float); double fract(double); i32 frexp.exp(double)
        half frexp.mant(half); i1 class(float, i32); float fmed3(float, float, float); float fdiv.fast(float, float)
        float fmad.ftz(float, float, float); float fmul.legacy(float, float); double trig.preop(double, i32)
        { float, i1 } div.scale(float, float, i1 true); { double, i1 } div.scale(double, double, i1 false)
        float div.fmas(float, float, float, i1); double div.fixup(double, double, double)
        float cubesc(float, float, float); float cubetc(float, float, float); float cubema(float, float, float)
        i32 mbcnt.hi(i32, i32); i64 ballot(i1); i64 fcmp(float, float, i32 11); i1 inverse.ballot(i64 inreg)
        i32 wave.reduce.min(i32, i32 1); i32 wave.reduce.sub(i32, i32 1); float wave.reduce.fadd(float, i32 1)
        float wave.reduce.fmax(float, i32 1); i64 readlane(i64, i32 inreg); i32 writelane(i32 inreg, i32 3, i32)
        i32 ds.bpermute(i32, i32); i32 ds.permute(i32, i32); i32 ds.swizzle(i32, i32 32945)
        i32 update.dpp(i32, i32, i32 323, i32 12, i32 15, i1 false); i32 mov.dpp(i32, i32 316, i32 15, i32 7, i1 true)
    """,
    "gfx942": """
        i32 udot8(i32, i32, i32, i1 true); i32 sdot2(<2 x i16>, <2 x i16>, i32, i1 false)
        float fdot2(<2 x half>, <2 x half>, float, i1 false); float cvt.f32.bf8(i32, i32 2)
        <2 x float> cvt.pk.f32.fp8(i32, i1 true); i32 cvt.pk.fp8.f32(float, float, i32, i1 true)
        <16 x float> mfma.f32.16x16x4f16(<4 x half>, <4 x half>, <16 x float>, i32 1, i32 1, i32 3)
        <16 x i32> mfma.i32.32x32x16.i8(i64, i64, <16 x i32>, i32 0, i32 0, i32 0)
        <4 x double> mfma.f64.16x16x4f64(double, double, <4 x double>, i32 0, i32 0, i32 0)
        double mfma.f64.4x4x4f64(double, double, double, i32 0, i32 0, i32 0)
    """,
    "gfx1100": """
        i32 sudot4(i1 true, i32, i1 false, i32, i32, i1 true); float fma.legacy(float, float, float)
        i32 permlanex16(i32, i32, i32 inreg, i32 inreg, i1 false, i1 true); i32 mov.dpp8(i32, i32 1234567)
        i32 update.dpp(i32, i32, i32 357, i32 15, i32 15, i1 true)
        <16 x half> wmma.f16.16x16x16.f16.tied(<16 x half> inreg, <16 x half> inreg, <16 x half>, i1 true)
        <8 x i32> wmma.i32.16x16x16.iu4(i1 true, <2 x i32> inreg, i1 false, <2 x i32> inreg, <8 x i32>, i1 false)
    """,
    "gfx600": """
        float rcp.legacy(float); float rsq.legacy(float); float log.clamp(float); double rsq.clamp(double)
    """,
    "gfx950": """
        i32 bitop3(i32, i32, i32, i32 109)
        i32 prng.b32(i32); i16 ashr.pk.u8.i32(i32, i32, i32); float cvt.f32.fp8(i32, i32 1)
        { i32, i32 } permlane16.swap(i32, i32, i1 false, i1 false)
        { i32, i32 } permlane32.swap(i32, i32, i1 true, i1 false)
        i32 cvt.sr.bf8.f32(float, i32, i32, i32 2); <2 x half> cvt.sr.f16.f32(<2 x half>, float, i32, i1 true)
        <2 x half> cvt.scalef32.f16.bf8(<2 x half>, i32, float, i32 2, i1 true)
        float cvt.scalef32.f32.fp8(i32, float, i32 1)
        <2 x i16> cvt.scalef32.pk.fp8.f32(<2 x i16>, float, float, float, i1 true)
        <2 x bfloat> cvt.scalef32.pk.bf16.fp4(i32, float, i32 1)
        <2 x float> cvt.scalef32.pk.f32.bf8(i32, float, i1 true)
        i32 cvt.scalef32.pk.fp4.f16(i32, <2 x half>, float, i32 1)
        i32 cvt.scalef32.sr.fp8.bf16(i32, bfloat, i32, float, i32 2)
        <32 x half> cvt.scalef32.pk32.f16.bf6(<6 x i32>, float)
        <6 x i32> cvt.scalef32.2xpk16.fp6.f32(<16 x float>, <16 x float>, float)
        <16 x i32> smfmac.i32.32x32x64.i8(<4 x i32>, <8 x i32>, <16 x i32>, i32, i32 0, i32 0)
        <4 x float> smfmac.f32.16x16x32.f16(<4 x half>, <8 x half>, <4 x float>, i32, i32 0, i32 2)
        <4 x float> mfma.scale.f32.16x16x128.f8f6f4(<6 x i32>, <4 x i32>, <4 x float>,i32 3,i32 4,i32 1,i32,i32 2,i32)
        <2 x i32> ds.read.tr8.b64(ptr addrspace(3)); <3 x i32> ds.read.tr6.b96(ptr addrspace(3))
    """,
    "gfx1200": """
        i32 permlanex16.var(i32, i32, i32, i1 false, i1 false); float dot4.f32.fp8.bf8(i32, i32, float)
        float cvt.f32.bf8(i32, i32 1)
        i32 cvt.pk.fp8.f32(float, float, i32, i1 true); i32 cvt.sr.fp8.f32(float, i32, i32, i32 1)
        <8 x half> wmma.f16.16x16x16.f16(<8 x half>, <8 x half>, <8 x half>, i1 false)
        <8 x i32> wmma.i32.16x16x32.iu4(i1 true, <2 x i32>, i1 false, <2 x i32>, <8 x i32>, i1 false)
        <8 x i32> swmmac.i32.16x16x32.iu8(i1 true, <2 x i32>, i1 true, <4 x i32>, <8 x i32>, i16, i1 false)
        <8 x i16> global.load.tr.b128(ptr addrspace(1))
    """,
    "sm_80": """
        float add.rz.f(float, float); double fma.rn.d(double, double, double); float div.approx.ftz.f(float, float)
        float rsqrt.approx.f(float); double rcp.rn.d(double); float lg2.approx.f(float); float sin.approx.f(float)
        float fmin.ftz.f(float, float); double floor.d(double); float d2f.rp(double); i64 d2ull.rm(double)
        i64 mulhi.ull(i64, i64); i32 mul24.i(i32, i32); i32 sad.ui(i32, i32, i32); i32 prmt(i32, i32, i32)
        double lohi.i2d(i32, i32); i32 d2i.hi(double); i32 read.ptx.sreg.lanemask.le(); i32 activemask()
        i32 vote.ballot.sync(i32 -1, i1); i1 vote.uni.sync(i32 -1, i1); i32 redux.sync.min(i32, i32 -1)
        { i32, i1 } shfl.sync.up.i32p(i32 -1, i32, i32, i32 4096); i32 shfl.sync.bfly.i32(i32 -1, i32, i32 5, i32 31)
        i32 barrier.cta.red.popc.aligned.all(i32 0, i1)
    """,
}


def amdgpu_function(number, result, name, arguments):
    parameters, operands = [], []
    for index, argument in enumerate(arguments):
        is_constant = re.search(r" (-?\d+|true|false)$", argument)
        parameters += [] if is_constant else [f"{argument} %p{index}"]
        operands.append(argument if is_constant else f"{argument.removesuffix(' inreg')} %p{index}")
    return f"""define {result} @{name}.{number}({", ".join(parameters)}) {{
      %r = call {result} @llvm.amdgcn.{name}({", ".join(operands)})
      ret {result} %r
    }}"""


def ptx_kernel(number, result, name, arguments):
    lines, operands = [], []
    for index, argument in enumerate(arguments):
        operands.append(argument if " " in argument else f"{argument} %p{index}")
        if " " not in argument:
            loaded = "i8" if argument == "i1" else argument
            lines += [
                f"%at{index} = getelementptr [4 x {loaded}], ptr addrspace(1) %in, i32 %id, i32 {index}",
                f"%v{index} = load {loaded}, ptr addrspace(1) %at{index}",
                f"%p{index} = {'trunc' if argument == 'i1' else 'bitcast'} {loaded} %v{index} to {argument}",
            ]
    return f"""define ptx_kernel void @k{number}(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in) {{
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      {" ".join(lines)}
      %r = call {result} @llvm.nvvm.{name}({", ".join(operands)})
      %place = getelementptr {result}, ptr addrspace(1) %out, i32 %id
      store {result} %r, ptr addrspace(1) %place
      ret void
    }}"""


@pytest.mark.parametrize("processor", CALLS)
def test_intrinsics_mean_what_their_instructions_do(processor):
    is_ptx = processor.startswith("sm_")
    make, triple = (ptx_kernel, "nvptx64-nvidia-cuda") if is_ptx else (amdgpu_function, "amdgcn-amd-amdhsa")
    calls = re.findall(r"([^;\s][^;\n]*?) ([\w.]+)\(([^;\n]*)\)", CALLS[processor])
    functions = [
        make(n, result, name, re.findall(r"[^, ][^,]*", given)) for n, (result, name, given) in enumerate(calls)
    ]
    records = verify_source(
        "\n".join(functions), "calls.ll", find_toolchain("llvmlite"), CompileOptions(triple, processor)
    )
    failures = [
        (name, each.witness or each.reason)
        for (_, name, _), each in zip(calls, records, strict=True)
        if not each.compared or each.verdict != "verified"
    ]
    assert failures == []
