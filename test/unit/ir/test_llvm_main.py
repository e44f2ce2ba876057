"""LLVM 23's spellings, and bitcode."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding

from wavecheck.backends.errors import InputError
from wavecheck.backends.ir.bitcode import decode_ir
from wavecheck.backends.ir.reader import read_module
from wavecheck.backends.llvm_main import older_target
from wavecheck.harness import load
from wavecheck.tools import lint, llc, mc, verify

KERNEL = """; RUN: llc < %s
target triple = "amdgpu9.06-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) %out) denormal_fpenv(preservesign) {
  store float 1.000000e-01, ptr addrspace(1) %out
  ret void
}
"""


def bits_of(type, *literals):
    text = "".join(f"@g{index} = global {type} {literal}\n" for index, literal in enumerate(literals))
    return [each.initializer.bits for each in read_module(text, "new.ll").variables.values()]


@pytest.mark.parametrize(
    ("triple", "mcpu", "processor"),
    [
        ("amdgpu9.00", "", "gfx900"),
        ("amdgpu9.0a", "gfx90a:xnack+", "gfx90a:xnack+"),
        ("amdgpu10.1", "", "gfx10-1-generic"),
        ("amdgpu10.10", "", "gfx1010"),
        ("amdgpu9", "gfx906", "gfx906"),
        ("amdgpu7", "", "gfx700"),
        ("amdgpu9.77", "", ""),
        ("amdgpu", "fiji", "fiji"),
    ],
)
def test_a_subarch_names_the_processor(triple, mcpu, processor):
    assert older_target(f"{triple}-amd-amdpal", mcpu) == ("amdgcn-amd-amdpal", processor)


@pytest.mark.parametrize(("triple", "mcpu"), [("amdgpu9.00", "gfx906"), ("amdgpu10.3", "gfx1010")])
def test_a_processor_outside_the_subarch(triple, mcpu):
    with pytest.raises(InputError, match="outside"):
        older_target(triple, mcpu)


@pytest.mark.parametrize(
    ("type", "literals"),
    [
        (
            "half",
            {"f0x3c01": 0x3C01, "-inf": 0xFC00, "+qnan": 0x7E00, "0.1": 0x2E66, "65519.0": 0x7BFF},
        ),
        ("bfloat", {"f0x3F81": 0x3F81, "+snan(0x1)": 0x7F81, "1.00390625": 0x3F80, "1.003906251": 0x3F81}),
        ("float", {"f0x00000001": 1, "-snan(0x2)": 0xFF800002, "+nan(0x1)": 0x7FC00001, "-0x1.fp13": 0xC6780000}),
        ("double", {"f0x3FF0000000000001": 0x3FF0000000000001, "0x1.0p-1074": 1, "+inf": 0x7FF << 52}),
        ("fp128", {"1.5": 0x3FFF8 << 108, "f0x" + "0" * 31 + "1": 1}),
    ],
)
def test_float_literals(type, literals):
    assert bits_of(type, *literals) == list(literals.values())


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=20, max_size=20))
def test_nine_digits_give_a_float_back(numbers):
    assert bits_of("float", *(f"{each:.8e}" for each in numbers)) == np.float32(numbers).view(np.uint32).tolist()


def test_a_literal_has_the_type_of_its_instruction_and_other_text_is_left_alone():
    text = """@"float 0.1" = global [9 x i8] c"float 0.1" ; half 1.0e99
    define half @f(half %x.f0x1, b64 %b8) noipa {
    b16:
      %p = bitcast b64 %b8 to ptr
      %n = uitofp nneg nsz i8 1 to float
      %y = fadd half %x.f0x1, f0x3c00
      ret half %y
    }"""
    module = read_module(text, "new.ll")
    pointer, number, total, _ = module.functions["f"].instructions()
    assert (pointer.opcode, number.flags, total.operands[1].bits) == ("inttoptr", {"nneg"}, 0x3C00)
    assert bytes(each.bits for each in module.variables["float 0.1"].initializer.elements) == b"float 0.1"


@pytest.mark.parametrize(
    ("modes", "general", "single"),
    [
        ("preservesign", "preserve-sign,preserve-sign", None),
        ("float: positivezero", None, "positive-zero,positive-zero"),
        ("dynamic, float: preservesign|ieee", "dynamic,dynamic", "preserve-sign,ieee"),
    ],
)
def test_denormal_modes(modes, general, single):
    module = read_module(f"declare void @f() #0\nattributes #0 = {{ denormal_fpenv({modes}) }}", "new.ll")
    attributes = module.functions["f"].attributes
    assert (attributes.get("denormal-fp-math"), attributes.get("denormal-fp-math-f32")) == (general, single)


@pytest.mark.parametrize(
    ("line", "culprit", "message"),
    [
        ("@g = global {float, float, i8} {float +inf, float 0.1, i8 oops}", "oops", "expected value token"),
        ("@g = global half 1.0e10", "1.0e10", "overflows"),
        ("@g = global float 1.0e-50", "1.0e-50", "underflows"),
        ("@g = global float f0x3c00", "f0x", "8 hexadecimal digits"),
        ("@g = global half +snan(0x0)", "+snan", "payload"),
        ("declare void @f() denormal_fpenv(flush)", "denormal", "preservesign"),
    ],
)
def test_errors_are_at_the_users_own_column(line, culprit, message):
    with pytest.raises(InputError, match=message) as caught:
        read_module(f"@first = global float -qnan\n{line}\n", "new.ll")
    assert caught.value.place == ("new.ll", 2, line.index(culprit) + 1, line)


def test_every_command_takes_them(tmp_path, capsys):
    path, assembly, out = tmp_path / "new.ll", tmp_path / "new.s", np.zeros(1, np.float32)
    path.write_text(KERNEL)
    load(path).launch("f", 1, 1, [out])
    assert out[0] == np.float32(0.1)
    assert llc.main([str(path), "-o", str(assembly)]) == 0
    assembly.write_text(assembly.read_text().replace("amdgcn-amd-amdhsa--", "amdgpu9.06-amd-amdhsa-unknown-"))
    assert mc.main([str(assembly), "-triple=amdgpu9.06-amd-amdhsa"]) == 0
    assert verify.main([str(path), "--asm", str(assembly), "--llvm-release", "12"]) == 0
    assert verify.main([str(path), "--toolchain", "llvmlite"]) == 0
    lint.main([str(path)])
    assert "unknown-triple" not in "".join(capsys.readouterr())


def test_bitcode(tmp_path):
    path, out = tmp_path / "f.bc", np.zeros(1, np.float32)
    path.write_bytes(binding.parse_assembly(read_module(KERNEL, "new.ll").text).as_bitcode())
    load(path, mcpu="gfx900").launch("f", 1, 1, [out])
    assert out[0] == np.float32(0.1)
    assert verify.main([str(path), "-mcpu=gfx900"]) == 0
    with pytest.raises(InputError, match="cannot read this bitcode"):
        decode_ir(path.read_bytes()[:40], "cut.bc")


def test_an_intrinsic_of_a_later_release_costs_only_its_callers(tmp_path, capsys):
    path, assembly = tmp_path / "new.ll", tmp_path / "new.s"
    path.write_text(KERNEL)
    llc.main([str(path), "-o", str(assembly)])
    assembly.write_text(assembly.read_text() + "\n.text\ng:\n s_waitcnt 0\n s_setpc_b64 s[30:31]\n")
    path.write_text(KERNEL + "define i32 @g() {\n %new = call i32 @llvm.amdgcn.novel(i32 1)\n ret i32 %new\n}\n")
    assert verify.main([str(path), "--asm", str(assembly), "--llvm-release", "12"]) == 0
    assert "skipped @g: intrinsic llvm.amdgcn.novel" in capsys.readouterr().out
