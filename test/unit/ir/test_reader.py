"""Reading IR: the model, its lines, and one located message for each kind of bad input."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wavecheck.backends.errors import InputError, Refusal, Unsupported
from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.llvm import compile_ir
from wavecheck.backends.ir.reader import read_module

OLD_SYNTAX = """\
%pair = type { i8, <3 x float> }
@"odd name" = addrspace(4) constant [2 x i16] [i16 -1, i16 2]

define amdgpu_kernel void @f(%pair addrspace(1)* noalias %out, i32) #0 {
  ; a comment
  %field = getelementptr inbounds %pair, %pair addrspace(1)* %out, i32 %0, i32 1

  store volatile <3 x float> <float 1.0, float undef, float 0x7FF4000000000000>, <3 x float> addrspace(1)* %field
  ret void
}
attributes #0 = { "denormal-fp-math"="preserve-sign" }
"""


def test_the_model_of_typed_pointer_ir():
    module = read_module(OLD_SYNTAX, "old.ll")
    function = module.functions["f"]
    address, store, _ = function.instructions()
    one, undefined, signalling = store.operands[0].elements
    assert (function.is_kernel, function.attributes["denormal-fp-math"]) == (True, "preserve-sign")
    assert function.arguments[0].type == types.PointerType(1)
    assert address.operands[1] is function.arguments[1]
    assert module.layout.offset(address.element_type, 1) == 16
    assert (store.align, store.flags, store.operands[1]) == (16, {"volatile"}, address)
    assert (one.bits, type(undefined), signalling.bits) == (0x3F80_0000, model.Undefined, 0x7FA0_0000)
    assert [each.bits for each in module.variables["odd name"].initializer.elements] == [0xFFFF, 2]
    assert [each.line for each in (function, *function.instructions())] == [4, 6, 8, 9]


def void(*lines):
    return "\n".join(["define void @f() {", *lines, "ret void", "}\n"])


DEBUG_INFO = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (void('%"ü" = add i32 1, %x'), "2:19: error: use of undefined value '%x'"),
        (void("%a = add i32 %b, 1", "%b = add i32 1, 1"), "2:1: error: Instruction does not dominate all uses"),
        (void("%a = add i32 %a, 1") + DEBUG_INFO, "2:1: error: Only PHI nodes may reference their own value"),
        ("define void @f() {\n  %a = add i32 1,", "2:18: error: expected value"),
        ("\ndefine amdgpu_kernel i32 @f() { ret i32 0 }", "2:1: error: Calling convention requires void return"),
        ('target triple = "abacus"', "1:17: error: unknown target triple 'abacus'"),
        ("!llvm.module.flags = !{!7}\n!7 = !{ i32 99 }", "2:6: error: incorrect number of operands in module flag"),
        ("d\0e\0f\0", "1:2: error: NUL byte"),
        (
            void("call void @llvm.trap()", "call void @llvm.x86.sse.storeu.ps()")
            + "declare void @llvm.x86.sse.storeu.ps()",
            "3:11: error: wrong arguments for the intrinsic @llvm.x86.sse.storeu.ps",
        ),
    ],
)
def test_bad_ir_gets_one_located_message(text, message, capfd):
    with pytest.raises(InputError) as caught:
        read_module(text, "bad.ll")
    assert str(caught.value).startswith(f"bad.ll:{message}")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"@g = external global {'[1 x ' * 2000}i8{']' * 2000}", "nested too deeply"),
        ("@g = global <100000000 x i8> zeroinitializer", "more than 65536 elements"),
        ("@g = ifunc void (), ptr @pick\ndefine ptr @pick() { ret ptr null }", "an ifunc"),
    ],
    ids=["nesting", "vector", "ifunc"],
)
def test_limits_are_refused_by_name(text, reason):
    with pytest.raises(Unsupported, match=reason):
        read_module(text, "big.ll")


def test_an_integer_of_thousands_of_digits():
    module = read_module(f"@g = global i20000 u0x{'F0' * 2400}", "wide.ll")
    assert module.variables["g"].initializer.bits == int("F0" * 2400, 16)


@settings(max_examples=40)
@given(st.integers(0, len(OLD_SYNTAX)), st.integers(0, 12), st.text('%@!#,"<>*i3 \n', max_size=3))
@example(OLD_SYNTAX.index("denormal-fp-math"), 0, "\n")
def test_a_damaged_file_is_read_or_refused_at_a_line(start, length, noise):
    try:
        read_module(OLD_SYNTAX[:start] + noise + OLD_SYNTAX[start + length :], "damaged.ll")
    except Refusal as refusal:
        assert refusal.place.line


def test_a_fatal_error_in_the_compiler_is_a_refusal():
    text = void("call void @llvm.amdgcn.s.dcache.wb()")
    assert b"s_dcache_wb" in compile_ir(text, "f.ll", cpu="gfx900")
    with pytest.raises(Refusal, match="Cannot select"):
        compile_ir(text, "f.ll", cpu="gfx1100")


def test_a_flag_that_llvmlite_would_ignore_is_refused():
    with pytest.raises(Unsupported, match="-no-such-flag"):
        compile_ir(void(), "f.ll", flags=["-no-such-flag"])


def test_what_other_releases_take_is_read():
    text = """define ptr addrspace(8) @f(ptr %base) "target-features"=",+wavefrontsize64,,+dpp," {
      %rsrc = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %base, i16 0, i32 64, i32 0)
      ret ptr addrspace(8) %rsrc
    }"""
    function = read_module(text, "older.ll").functions["f"]
    assert function.attributes["target-features"] == "+wavefrontsize64,+dpp"
    assert model.intrinsic_name(next(function.instructions()).callee) == "amdgcn.make.buffer.rsrc"


@pytest.mark.parametrize(("convention", "triple"), [("ptx", "nvptx64-nvidia-cuda"), ("amdgpu", "amdgcn-amd-amdhsa")])
def test_a_kernel_shows_the_triple_that_its_module_leaves_out(convention, triple):
    assert read_module(f"define dso_local {convention}_kernel void @f() {{ ret void }}", "f.ll").triple == triple
