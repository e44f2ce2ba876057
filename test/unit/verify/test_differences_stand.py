"""A difference that was seen is reported, unless a choice that the compiler has explains it."""

import re

import pytest

from wavecheck.backends.amdgpu.abi.probes import learn_convention
from wavecheck.backends.amdgpu.abi.releases import convention_of
from wavecheck.backends.errors import Unsupported
from wavecheck.harness.toolchain import CompileOptions, LlvmFolder, Llvmlite
from wavecheck.harness.verify import report
from wavecheck.harness.verify.function import Verification
from wavecheck.harness.verify.module import Verifier, verify_source
from wavecheck.harness.verify.records import Effort, Record
from wavecheck.tools import verify

OPTIONS = CompileOptions("amdgcn-amd-amdhsa", "gfx900")
IDENTITY = "define i32 @f(i32 %a) {\n ret i32 %a\n}\n"
THREE_VARIABLES = """
@a = internal addrspace(3) global i32 poison
@b = internal addrspace(3) global i32 poison
@c = internal addrspace(3) global i32 poison
define amdgpu_kernel void @f(i32 %x) {
  store volatile i32 11, ptr addrspace(3) @a
  store volatile i32 22, ptr addrspace(3) @b
  store volatile i32 %x, ptr addrspace(3) @c
  ret void
}"""


def compiled(source, options=OPTIONS):
    return Llvmlite().compile(source, "f.ll", options).assembly


def judged(source, assembly, options=OPTIONS, release=22, name="f"):
    (record,) = Verifier(source, "f.ll", options, release, Effort([name], trials=16)).check(assembly)
    return record


def test_any_order_of_lds_variables_is_accepted():
    swapped = re.sub(r"offset:([48])", lambda found: f"offset:{12 - int(found[1])}", compiled(THREE_VARIABLES))
    assert swapped != compiled(THREE_VARIABLES)
    assert judged(THREE_VARIABLES, swapped).verdict == "verified"


@pytest.mark.parametrize(("old", "new"), [(r"ds_write_b32.*", ""), (", 22", ", 23"), ("offset:8", "offset:4")])
def test_lds_that_fits_no_layout_is_a_mismatch(old, new):
    assert judged(THREE_VARIABLES, re.sub(old, new, compiled(THREE_VARIABLES))).verdict == "mismatch"


@pytest.mark.parametrize("strategy", ["hybrid", "table", "module"])
def test_a_callee_has_the_lds_of_a_kernel_that_calls_it(strategy, llvm):
    variables = "".join(f"@{name} = internal addrspace(3) global [3 x i16] poison\n" for name in "abcdefg")
    stores = "".join(f" store i16 {ord(name)}, ptr addrspace(3) @{name}\n" for name in "gfedcb")
    kernels = (f"define amdgpu_kernel void @{name}() {{\n call void @h()\n ret void\n}}\n" for name in ("k", "l"))
    source = f"{variables}define void @h() {{\n{stores} ret void\n}}\n{''.join(kernels)}"
    options = CompileOptions(OPTIONS.triple, OPTIONS.mcpu, flags=(f"-amdgpu-lower-module-lds-strategy={strategy}",))
    records = verify_source(source, "f.ll", LlvmFolder(llvm("llc")), options, Effort(trials=8))
    assert [(record.verdict, bool(record.compared)) for record in records] == [("verified", True)] * 3


def test_code_that_the_processor_does_not_take_is_a_mismatch():
    record = judged(IDENTITY, compiled(IDENTITY).replace("s_setpc", "v_xor3_b32 v0, 0, v0, 0\ns_setpc"))
    assert (record.verdict, record.reason) == ("mismatch", "the code is not valid on the processor")
    assert "v_xor3_b32" in record.witness


def test_inline_asm_that_the_processor_does_not_take_is_the_fault_of_the_test():
    source = 'define void @f() {\n call void asm sideeffect "v_xor3_b32 v0, 0, 0, 0", ""()\n ret void\n}'
    assembly = compiled(source.replace("v_xor3_b32 v0, 0, 0, 0", "s_nop 7")).replace(
        "s_nop 7", "v_xor3_b32 v0, 0, 0, 0"
    )
    assert judged(source, assembly).verdict != "mismatch"


@pytest.mark.parametrize(("dmask", "verdict"), [(1, "verified"), (16, "skipped")])
def test_what_llc_misprints_or_only_hands_on_is_not_illegal_code(dmask, verdict):
    source = f"""define amdgpu_ps void @f(<8 x i32> inreg %image, <4 x float> %data, i32 %x) {{
      call void @llvm.amdgcn.image.store.1d(<4 x float> %data, i32 {dmask}, i32 %x, <8 x i32> %image, i32 0, i32 0)
      ret void
    }}"""
    options = CompileOptions("amdgcn--amdpal", "gfx900")
    assembly = re.sub(r"image_store v\S+", "image_store v[0:3],", compiled(source, options))
    assert judged(source, assembly, options).verdict == verdict


def test_a_function_that_needs_what_the_processor_lacks_may_be_removed():
    source = IDENTITY.replace("{", '"target-features"="+gfx10-insts" {')
    assert judged(source, compiled(IDENTITY.replace("@f", "@g"))).verdict == "skipped"


def test_a_missing_function_is_a_mismatch():
    record = judged(IDENTITY, compiled(IDENTITY.replace("@f", "@g")))
    assert (record.verdict, record.reason) == ("mismatch", "the assembly has no code for it")


def test_a_function_that_is_available_externally_is_called_as_a_declared_one():
    caller = "define i32 @f(i32 %x) {\n %y = call i32 @g(i32 %x)\n %r = add i32 %y, 7\n ret i32 %r\n}"
    source = f"define available_externally i32 @g(i32 %x) {{\n ret i32 %x\n}}\n{caller}"
    assembly = compiled(f"declare i32 @g(i32)\n{caller}")
    assert [judged(source, each).verdict for each in (assembly, assembly.replace("v0, 7, v0", "v0, 8, v0"))] == [
        "verified",
        "mismatch",
    ]
    assert judged(source, assembly, name="g").verdict == "skipped"


def test_a_variable_that_is_available_externally_has_its_value_in_the_code_too():
    source = """@v = available_externally addrspace(1) constant i32 5
    define i32 @f() {
      %x = load i32, ptr addrspace(1) @v
      ret i32 %x
    }"""
    assert judged(source, compiled(source)).verdict == "verified"


@pytest.mark.parametrize(("store", "verdict"), [("short", "verified"), ("byte", "mismatch")])
def test_an_extended_byte_on_the_stack_fills_16_bits(store, verdict):
    source = """declare void @g(<31 x i32>, i8 signext)
    define void @f(i8 %a) {
      call void @g(<31 x i32> poison, i8 signext %a)
      ret void
    }"""
    assembly, edits = re.subn(r"dword( v0, off, s\[0:3\], s32)", rf"{store}\1", compiled(source))
    assert (edits, judged(source, assembly).verdict) == (1, verdict)


def test_agprs_follow_the_vgprs_where_no_descriptor_says_so():
    source = """define amdgpu_kernel void @f(ptr addrspace(1) %p) {
      %sum = load <4 x float>, ptr addrspace(1) %p
      call void asm sideeffect "", "a"(<4 x float> %sum)
      store float 1.0, ptr addrspace(1) %p
      ret void
    }"""
    options = CompileOptions("amdgcn--", "gfx942")
    assert judged(source, compiled(source, options), options).verdict == "verified"


def probe(source, mcpu):
    return compiled(source, CompileOptions(OPTIONS.triple, mcpu))


def test_probes_find_what_the_table_says():
    assert learn_convention(convention_of(14), probe).saved_sgprs != convention_of(14).saved_sgprs
    assert learn_convention(convention_of(22), probe) == convention_of(22)


def test_a_convention_that_probes_do_not_recognize_is_refused():
    with pytest.raises(Unsupported, match="not one that we know"):
        learn_convention(convention_of(22), lambda source, mcpu: probe(source, mcpu).replace("v31", "v63"))


@pytest.mark.parametrize(("saves_it", "verdict"), [(True, "mismatch"), (False, "verified")])
def test_a_newer_release_is_held_to_its_own_convention(saves_it, verdict):
    class Newer(Llvmlite):
        release = 99

        def compile(self, source, path, options):
            result = super().compile(source, path, options)
            if path == "f.ll":
                return type(result)(
                    result.assembly.replace("s_setpc", "s_mov_b32 s35, 0\ns_setpc").partition(".set")[0]
                )
            return result if saves_it else type(result)(re.sub(r"v_writelane_b32 v\d+, s35.*", "", result.assembly))

    assert [record.verdict for record in verify_source(IDENTITY, "f.ll", Newer(), OPTIONS)] == [verdict]


def test_an_exception_of_ours_is_an_error(monkeypatch):
    monkeypatch.setattr(Verification, "verdict", lambda self: 1 / 0)
    record = judged(IDENTITY, compiled(IDENTITY))
    assert (record.verdict, record.reason) == ("error", "internal error: ZeroDivisionError: division by zero")
    assert not report.passes([record, Record("g", "verified")])
    assert report.summary([record]).endswith("0 skipped, 1 error")


def test_the_command_prints_an_error_and_then_fails_as_a_crash_does(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(Verification, "verdict", lambda self: 1 / 0)
    (tmp_path / "f.ll").write_text(IDENTITY)
    with pytest.raises(RuntimeError, match="internal error"):
        verify.main([str(tmp_path / "f.ll"), "-mcpu=gfx900"])
    assert "f.ll:1: error in @f: internal error: ZeroDivisionError" in capsys.readouterr().out


def test_a_part_that_was_not_compared_is_shown_and_fails_strict():
    record = Record("f", "verified", trials=2, compared=4, unchecked=["the second result"])
    assert report.describe(record, "f.ll").endswith("\n  not compared: the second result")
    assert (report.passes([record]), report.passes([record], strict=True)) == (True, False)
