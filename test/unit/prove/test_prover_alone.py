"""The trials would stop these before the prover is asked. It must not prove them either."""

import pytest

from wavecheck.backends.errors import Unsupported
from wavecheck.harness.prove.refinement import counterexample
from wavecheck.harness.toolchain import CompileOptions
from wavecheck.harness.verify.module import Verifier

SOURCE = """define void @f(ptr addrspace(1) %p) {
  %a = load volatile i32, ptr addrspace(1) %p
  store volatile i32 7, ptr addrspace(1) %p
  ret void
}"""
LOAD, STORE = "global_load_dword v3, v[0:1], off glc\ns_waitcnt 0", "global_store_dword v[0:1], v2, off\ns_waitcnt 0"


def prove(*instructions):
    verifier = Verifier(SOURCE, "f.ll", CompileOptions("amdgcn-amd-amdhsa", "gfx900"), 22)
    assembly = "\n".join(["f:", "s_waitcnt 0", "v_mov_b32 v2, 7", *instructions, "s_setpc_b64 s[30:31]", ""])
    (function,) = verifier.functions
    return counterexample(verifier.problem(function, verifier.open(assembly, "f.s").subject(function)))


def test_the_right_code_is_proved():
    assert prove(LOAD, STORE) is None


@pytest.mark.parametrize(
    ("instructions", "reason"),
    [
        ((STORE, LOAD), "out of order"),
        ((LOAD, LOAD, STORE), "repeated"),
        ((STORE,), "dropped"),
        (("global_load_dword v2, v[0:1], off glc", "s_nop 0", STORE), "a wait may be missing"),
    ],
)
def test_wrong_code_is_not(instructions, reason):
    with pytest.raises(Unsupported, match=reason):
        prove(*instructions)


@pytest.mark.parametrize(("slot", "is_right"), [(0, True), (16, False), (32, False), (48, False), (64, False)])
def test_a_realigned_frame_is_proved_for_each_stack_pointer(slot, is_right):
    """The alloca lies 16 to 64 bytes above SP, so a slot among those is overwritten for one remainder of SP."""
    source = "define void @f() {\n%a = alloca i32, align 64, addrspace(5)\n"
    source += "store volatile i32 7, ptr addrspace(5) %a\nret void\n}"
    verifier = Verifier(source, "f.ll", CompileOptions("amdgcn-amd-amdhsa", "gfx900"), 22)
    assembly = f"""f:
        s_waitcnt 0
        buffer_store_dword v40, off, s[0:3], s32 offset:{slot}
        s_add_i32 s4, s32, 0x1000
        s_and_b32 s4, s4, 0xfffff000
        v_mov_b32 v40, 7
        s_nop 4
        buffer_store_dword v40, off, s[0:3], s4
        buffer_load_dword v40, off, s[0:3], s32 offset:{slot}
        s_waitcnt 0
        s_setpc_b64 s[30:31]
    """
    (function,) = verifier.functions
    subject = verifier.open(assembly, "f.s").subject(function)
    assert (counterexample(verifier.problem(function, subject)) is None) == is_right
