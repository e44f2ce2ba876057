"""What the IR leaves open is accepted, and what cannot be judged is skipped."""

import pytest

from wavecheck.backends.ir.isolate import telling_line
from wavecheck.harness.toolchain import CompileOptions, Llvmlite
from wavecheck.harness.verify.module import Verifier, verify_source

OPTIONS = CompileOptions("amdgcn-amd-amdhsa", "gfx900")


def judge(source, *instructions):
    assembly = "\n".join(["f:", "s_waitcnt 0", *instructions, "s_setpc_b64 s[30:31]", ""])
    (record,) = Verifier(source, "f.ll", OPTIONS, 22).check(assembly)
    return record


def function(signature, *body):
    return "\n".join([f"define {signature} {{", *body, "}"])


FREEDOMS = {
    "a shift by too much": (
        function("i32 @f(i32 %a, i32 %n)", "%r = shl i32 %a, %n", "ret i32 %r"),
        ["v_min_u32 v1, 31, v1", "v_lshlrev_b32 v0, v1, v0"],
    ),
    "signed overflow under nsw": (
        function("i32 @f(i32 %a, i32 %b)", "%r = add nsw i32 %a, %b", "ret i32 %r"),
        ["v_add_i32 v0, v0, v1 clamp"],
    ),
    "contraction": (
        function(
            "float @f(float %a, float %b, float %c)",
            "%p = fmul contract float %a, %b",
            "%r = fadd contract float %p, %c",
            "ret float %r",
        ),
        ["v_fma_f32 v0, v0, v1, v2"],
    ),
    "the sign of zero under nsz": (
        function("float @f(float %a)", "%r = fsub nsz float 0.0, %a", "ret float %r"),
        ["v_xor_b32 v0, 0x80000000, v0"],
    ),
    "the bits above a narrow result": (
        function("i8 @f(i8 %a)", "ret i8 %a"),
        ["v_or_b32 v0, 0xabcd00, v0"],
    ),
    "registers that a callee may clobber": (
        function("i32 @f(i32 %a)", "ret i32 %a"),
        ["s_mov_b32 s4, 0", "s_mov_b32 s40, 0", "s_mov_b64 vcc, 0", "v_mov_b32 v39, 0"],
    ),
}


@pytest.mark.parametrize(("source", "instructions"), FREEDOMS.values(), ids=FREEDOMS)
def test_a_freedom_is_accepted(source, instructions):
    record = judge(source, *instructions)
    assert (record.verdict, record.witness) == ("verified", "")
    assert record.compared


@pytest.mark.parametrize(
    "body",
    [["unreachable"], ["%r = udiv i32 %a, 0", "ret i32 %r"], ["br label %l", "l:", "br label %l"]],
    ids=["unreachable", "division by zero", "endless"],
)
def test_a_function_with_no_defined_behaviour_is_skipped(body):
    record = judge(function("i32 @f(i32 %a)", *body))
    assert record.verdict == "skipped"
    assert record.reason.startswith("no trial counted")


def test_an_early_exit_alone_verifies_nothing():
    body = ["br i1 %a, label %work, label %done", "work:", "store i32 1, ptr poison", "ret void", "done:", "ret void"]
    record = judge(function("void @f(i1 %a)", *body))
    assert (record.verdict, record.reason) == ("skipped", "no trial counted: undefined address")


def test_a_kernel_with_no_effect_is_skipped_unless_its_code_has_one():
    source = function("amdgpu_kernel void @f()", "ret void")
    assembly = Llvmlite().compile(source, "f.ll", OPTIONS).assembly
    verifier = Verifier(source, "f.ll", OPTIONS, 22)
    (quiet,) = verifier.check(assembly)
    assert (quiet.verdict, quiet.reason) == ("skipped", "nothing observable: the kernel has no effect")
    (stray,) = verifier.check(assembly.replace("s_endpgm", "global_store_dword v[0:1], v2, off\ns_endpgm"))
    assert stray.verdict == "mismatch"


def test_the_release_decides_which_registers_are_saved():
    source, assembly = (
        function("i32 @f(i32 %a)", "ret i32 %a"),
        "f: s_waitcnt 0\n s_mov_b32 s40, 0\n s_setpc_b64 s[30:31]",
    )
    verdicts = [Verifier(source, "f.ll", OPTIONS, release).check(assembly)[0].verdict for release in (19, 22)]
    assert verdicts == ["mismatch", "verified"]


def test_a_compiler_crash_loses_one_function_only():
    source = "\n".join(
        [
            function("i32 @before(i32 %a)", "ret i32 %a"),
            function("i32 @crashes(i32 %a)", "%r = call i32 @llvm.amdgcn.permlane64(i32 %a)", "ret i32 %r"),
            function("{ i32, i32 } @after({ i32, i32 } %a)", "ret { i32, i32 } %a"),
        ]
    )
    records = verify_source(source, "f.ll", Llvmlite(), OPTIONS)
    assert [record.verdict for record in records] == ["verified", "skipped", "verified"]
    assert records[1].reason.startswith("not compiled")


@pytest.mark.parametrize(("mcpu", "mattr"), [("gfx1030", "+wavefrontsize64"), ("gfx900", "+enable-flat-scratch")])
def test_assembly_shows_the_features_that_made_it(mcpu, mattr):
    source = function(
        "i32 @f(i32 %a)",
        "%p = alloca i32, align 64, addrspace(5)",
        "store volatile i32 %a, ptr addrspace(5) %p",
        "%c = icmp eq i32 %a, 0",
        "%r = select i1 %c, i32 5, i32 %a",
        "ret i32 %r",
    )
    assembly = Llvmlite().compile(source, "f.ll", CompileOptions(OPTIONS.triple, mcpu, mattr)).assembly
    (record,) = Verifier(source, "f.ll", CompileOptions(OPTIONS.triple, mcpu), 22).check(assembly)
    assert (record.verdict, record.witness) == ("verified", "")


def compiled(source, mcpu, triple="amdgcn-amd-amdhsa"):
    (record,) = verify_source(source, "f.ll", Llvmlite(), CompileOptions(triple, mcpu))
    return record.verdict, record.reason


def test_an_interpolation_waits_for_its_parameter_by_itself():
    source = function(
        "amdgpu_ps float @f(i32 inreg %primitive, float %i)",
        "%p = call float @llvm.amdgcn.lds.param.load(i32 0, i32 1, i32 %primitive)",
        "%r = call float @llvm.amdgcn.interp.inreg.p10(float %p, float %i, float %p)",
        "ret float %r",
    )
    assert compiled(source, "gfx1100", "amdgcn") == ("verified", "")


def test_a_function_that_waives_its_apertures_is_not_blamed_on_the_code():
    source = function(
        'void @f(ptr addrspace(3) %p) "amdgpu-no-implicitarg-ptr"',
        "%flat = addrspacecast ptr addrspace(3) %p to ptr",
        "store volatile i32 2, ptr %flat",
        "ret void",
    )
    assert compiled(source, "gfx803") == ("skipped", "the function needs an input that its attributes waive")
    assert compiled(source, "gfx900") == ("verified", "")


def test_a_kernel_with_no_frame_may_load_from_an_undefined_private_address():
    source = function(
        "amdgpu_kernel void @f(ptr addrspace(1) %out)",
        "%x = load volatile i32, ptr addrspace(5) poison",
        "store i32 %x, ptr addrspace(1) %out",
        "ret void",
    )
    assert compiled(source, "gfx803") == ("verified", "")


def test_a_kernel_may_ask_for_fewer_hidden_arguments():
    heading = 'amdgpu_kernel void @f(ptr addrspace(1) %out) "amdgpu-implicitarg-num-bytes"="56"'
    assert compiled(function(heading, "store i32 1, ptr addrspace(1) %out", "ret void"), "gfx900") == ("verified", "")


def test_equal_crashes_have_equal_reasons():
    complaint = "LLVM ERROR: Cannot select: 0x55617951bc50: f32 = fcos 0x55617951b940\nIn function: f\n"
    assert telling_line(complaint).strip().endswith("Cannot select: f32 = fcos")
