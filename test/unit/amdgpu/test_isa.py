import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavecheck.backends.amdgpu.isa.counters import unpack_waitcnt, waitcnt_limits
from wavecheck.backends.amdgpu.isa.fields import identifying_bits
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import SymbolicField
from wavecheck.backends.amdgpu.processors import PROCESSORS, find_processor
from wavecheck.backends.errors import InputError, Refusal

TARGETS = ["gfx700", "gfx803", "gfx900", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1150", "gfx1200"]
SWEEP = Path(__file__).parents[3] / "scripts" / "isa" / "sweep.py"


def isa_of(mcpu, mattr=""):
    return instruction_set(find_processor(mcpu, mattr))


@pytest.mark.parametrize("target", [*TARGETS, "gfx1200:+wavefrontsize64,+real-true16"])
def test_every_form_of_every_opcode_equals_llvm_mc(llvm, monkeypatch, target):
    monkeypatch.setenv("LLVM_MC", llvm("llvm-mc"))
    report = subprocess.run(
        [sys.executable, SWEEP, "--plain", target], capture_output=True, text=True, check=True
    ).stdout
    comparisons, differences = re.search(r"(\d+) comparisons: (\d+) differences", report).groups()
    assert int(comparisons) > 2000 and differences == "0", report


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_every_processor_has_a_table(mcpu):
    isa = isa_of(mcpu)
    assert isa.format(isa.decode(isa.encode(isa.parse("v_mov_b32 v1, 0x1234")))) == "v_mov_b32_e32 v1, 0x1234"


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("v_ceil_f64 v[0:1], 0.1", 0x3FB99999_00000000),
        ("v_ceil_f64 v[0:1], 1", 1),
        ("v_ceil_f64 v[0:1], 0.15915494309189532", 0x3FC45F30_6DC9C882),
        ("s_mov_b64 s[0:1], 0x80000000", 0x80000000),
        ("s_flbit_i32_i64 s0, 0x80000000", 0xFFFFFFFF_80000000),
        ("s_mov_b64 s[0:1], -1", 2**64 - 1),
        ("v_ceil_f16 v0, 1.0", 0x3C00),
        ("v_pk_add_f16 v0, v0, 1.0", 0x3C00),
        ("v_pk_add_u16 v0, v0, 1.0", 0x3F800000),
    ],
)
def test_what_a_constant_is_worth(line, value):
    isa = isa_of("gfx900")
    assert isa.decode(isa.encode(isa.parse(line))).operands[-1].value == value


@pytest.mark.parametrize(
    "line",
    [
        "s_nop 0x10000",
        "s_mov_b32 src_scc, 0",
        "buffer_load_dword v0, off, s[0:3], 0 offset:4096",
        "v_div_scale_f32 v0, vcc, v1, |v2|, v3",
        "v_fma_f32 v0, lit(1), v1, v2",
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE), 1.0",
        "v_add_u16_sdwa v0, v1, 0xfff0",
    ],
)
def test_what_llvm_mc_would_miswrite_is_refused(line):
    with pytest.raises(InputError):
        isa_of("gfx900").parse(line)


def test_a_carry_is_not_taken_for_a_clamp_on_gfx7():
    isa = isa_of("gfx700")
    assert "clamp" not in isa.decode(isa.encode(isa.parse("v_div_scale_f32 v6, vcc, v1, v2, v3"))).modifiers


def test_scc_is_a_register_and_a_modifier():
    isa = isa_of("gfx90a")
    assert isa.parse("global_load_dword v0, v1, s[0:1] scc").modifiers["scc"] == 1
    assert isa.format(isa.parse("v_div_scale_f32 v0, vcc, v1, v2, scc")).endswith("src_scc")


def test_symbols_leave_fixups():
    isa = isa_of("gfx1030")
    assert isa.fixups(isa.parse("s_branch done")) == [SymbolicField(0, "branch", "done")]
    assert isa.fixups(isa.parse("v_add3_u32 v0, table@abs32@lo, v1, v2")) == [
        SymbolicField(8, "literal", "table@abs32@lo")
    ]
    assert isa.branch_offset(isa.parse("s_branch 65534")) == -4


def test_a_pair_shares_one_symbol():
    isa = isa_of("gfx1100")
    assert isa.fixups(isa.parse("v_dual_mov_b32 v0, x :: v_dual_mov_b32 v1, x")) == [SymbolicField(8, "literal", "x")]
    with pytest.raises(InputError, match="only one unique literal"):
        isa.parse("v_dual_mov_b32 v0, x :: v_dual_mov_b32 v1, y")


def test_operations_go_by_one_name():
    spellings = [isa_of(mcpu).spelling("v_add_u32") for mcpu in ("gfx803", "gfx900", "gfx1030")]
    assert spellings == [None, "v_add_u32", "v_add_nc_u32"]


@given(st.sampled_from(TARGETS), st.data())
def test_waitcnt_packs_and_unpacks(mcpu, data):
    processor = find_processor(mcpu)
    counts = {name: data.draw(st.integers(0, limit)) for name, limit in waitcnt_limits(processor).items()}
    wait = isa_of(mcpu).parse("s_waitcnt " + " ".join(f"{name}({count})" for name, count in counts.items()))
    assert unpack_waitcnt(processor, wait.operands[0].value) == counts


@st.composite
def near_instructions(draw):
    """Bytes that differ in a few bits from some opcode's, with all else zero."""
    isa = isa_of(draw(st.sampled_from(TARGETS)))
    opcode = draw(st.sampled_from(isa.opcodes(draw(st.sampled_from(sorted(isa.mnemonics))))))
    bits = identifying_bits(isa.processor, opcode.layout, opcode.number)
    for bit in draw(st.lists(st.integers(0, 95), max_size=12)):
        bits ^= 1 << bit
    return isa, bits.to_bytes(12, "little")


@settings(max_examples=600)
@given(near_instructions() | st.tuples(st.sampled_from(TARGETS).map(isa_of), st.binary(max_size=12)))
def test_what_is_decoded_encodes_to_the_same_instruction(case):
    isa, data = case
    if instruction := isa.decode(data):
        assert instruction.size <= len(data) and isa.format(instruction).startswith(instruction.opcode.mnemonic)
        assert isa.decode(isa.encode(instruction)) == instruction


PIECES = (
    "v0 v1 v2.h v[0:1] v[2:5] v[ s0 s[0:1] s[4:7] a0 vcc vcc_lo null off lds_direct [ ] ( ) , - | : :: 1 -17 0x1234 "
    "0.5 1e999 0x1p999 99999999999999999999 abs( neg( sext( lit( name clamp glc offen offset: offset:4 op_sel:[1,0] "
    "format:[ row_shl:1 dpp8:[ dst_sel:DWORD hwreg( sendmsg( vmcnt( swizzle( { é s[8:15] [v0,v2] dmask:3 dim:2D "
    "tfe a16 th:TH_ATOMIC_RETURN scope:SCOPE_SYS addr64 mrt0 attr0.x compr"
)


@settings(max_examples=600)
@given(st.sampled_from(TARGETS), st.data())
def test_any_line_is_encoded_or_refused(mcpu, data):
    isa = isa_of(mcpu)
    pieces = data.draw(st.lists(st.sampled_from(PIECES.split()), max_size=5))
    mnemonic, separator = data.draw(st.sampled_from(sorted(isa.mnemonics))), data.draw(st.sampled_from([", ", " ", ""]))
    line = f"{mnemonic} {separator.join(pieces)}"
    try:
        instruction = isa.parse(line)
    except Refusal as refusal:
        assert 1 <= refusal.place.column <= len(line) + 1
    else:
        assert isa.decode(isa.encode(instruction)).size == instruction.size


@pytest.mark.parametrize(
    ("mcpu", "code", "text"),
    [
        ("gfx1100", "000080f4000000f8", "s_gl1_inv"),  # soffset is null
        ("gfx803", "020080c0ffff0000", "s_dcache_inv"),
        ("gfx900", "ff0ff8e0000003ff", "buffer_wbinvl1"),
        ("gfx1030", "007803d501050200", "v_add_f32_e64 v0, v1, v2"),  # op_sel
        ("gfx900", "030181be", "s_mov_b64 s[0:1], s[2:3]"),  # odd register numbers
        ("gfx900", "2a00007e", "v_nop"),
    ],
)
def test_bits_that_an_instruction_does_not_use_are_ignored(mcpu, code, text):
    isa = isa_of(mcpu)
    assert isa.format(isa.decode(bytes.fromhex(code))) == text


def test_bits_that_would_select_a_high_half_are_not_ignored():
    assert isa_of("gfx1030").decode(bytes.fromhex("000832d501050200")) is None  # v_add_f16_e64 with op_sel


def test_high_halves_are_decoded_where_they_cannot_be_written():
    line, plain = "v_add_f16_e64 v0.h, v1.l, v2.h op_sel:[0,1,1]", isa_of("gfx1200")
    with_halves = isa_of("gfx1200", "+real-true16")
    assert plain.format(plain.decode(with_halves.encode(with_halves.parse(line)))) == line
    with pytest.raises(InputError):
        plain.parse(line)


@pytest.mark.parametrize("name", ["lds", "clamp", "done"])
def test_a_symbol_may_have_a_modifiers_name(name):
    isa = isa_of("gfx900")
    assert isa.fixups(isa.parse(f"v_mov_b32 v0, {name}@abs32@lo")) == [SymbolicField(4, "literal", f"{name}@abs32@lo")]
