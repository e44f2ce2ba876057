"""Buffer descriptors, by each generation's manual. Four lanes work on memory whose n-th dword is 100 + n."""

import numpy as np
import pytest

from wavecheck.harness import load

RAW = 0x3001_4FAC  # gfx11: 32_UINT, and OOB_SELECT 3
OLD = 0x0002_7FAC  # before gfx10: 32 and FLOAT
ADD_TID, SWIZZLE = 1 << 23, 1 << 31


def run(tmp_path, mcpu, lines, high=0, records=1 << 20, flags=RAW, soffset=0, memory=None):
    """v0 is the lane and v1 four times that. Gives v[4:7] for each lane, which start as 7, and the memory."""
    path = tmp_path / "buffer.s"
    path.write_text(f"""
        .globl k
        k: s_load_dwordx4 s[8:11], s[0:1], 0
        s_waitcnt lgkmcnt(0)
        s_mov_b64 s[4:5], s[8:9]
        s_or_b32 s5, s5, {high}
        s_mov_b32 s6, {records}
        s_mov_b32 s7, {flags}
        s_mov_b32 s12, {soffset}
        v_lshlrev_b32 v1, 2, v0
        .irp n,4,5,6,7
        v_mov_b32 v\\n, 7
        .endr
        {lines}
        s_waitcnt 0
        v_lshlrev_b32 v2, 4, v0
        v_or_b32 v2, s10, v2
        v_mov_b32 v3, s11
        flat_store_dwordx4 v[2:3], v[4:7]
        s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_kernarg_size 16
        .amdhsa_group_segment_fixed_size 256
        .amdhsa_next_free_vgpr 8
        .amdhsa_next_free_sgpr 24
        {".amdhsa_accum_offset 8" * (mcpu in ("gfx942", "gfx950"))}
        .end_amdhsa_kernel""")
    memory = np.arange(100, 228, dtype=np.uint32) if memory is None else memory
    registers = np.zeros((4, 4), np.uint32)
    load(path, mcpu=mcpu).launch("k", block=4, args=[memory, registers])
    return registers, memory


BY_OFFSET, BY_INDEX, BY_NOTHING = "v1, s[4:7], s12 offen", "v0, s[4:7], s12 idxen", "off, s[4:7], s12"


@pytest.mark.parametrize(
    ("mcpu", "address", "descriptor", "expected"),
    [
        ("gfx1100", BY_OFFSET, {"records": 8}, [100, 101, 0, 0]),
        ("gfx1100", BY_OFFSET, {"records": 16, "soffset": 8}, [102, 103, 0, 0]),
        ("gfx1100", BY_OFFSET, {"records": 4, "soffset": 8}, [0, 0, 0, 0]),
        ("gfx1100", BY_OFFSET, {"records": 12, "high": 4 << 16}, [100, 101, 102, 0]),
        ("gfx1100", BY_OFFSET, {"records": 1, "high": 8 << 16, "flags": RAW & ~(3 << 28)}, [100, 101, 0, 0]),
        ("gfx1100", BY_INDEX, {"records": 3, "high": 8 << 16, "flags": RAW & ~(2 << 28)}, [100, 102, 104, 0]),
        ("gfx1100", BY_OFFSET, {"records": 1, "flags": RAW & ~(1 << 28)}, [100, 101, 102, 103]),
        ("gfx1100", BY_OFFSET, {"records": 0, "flags": RAW & ~(1 << 28)}, [0, 0, 0, 0]),
        ("gfx1100", BY_OFFSET, {"flags": RAW & ~0x3_F000}, [0, 0, 0, 0]),
        ("gfx1100", BY_NOTHING, {"high": 12 << 16, "flags": RAW | ADD_TID}, [100, 103, 106, 109]),
        ("gfx1100", f"{BY_INDEX} offset:4", {"high": 1 << 30 | 8 << 16}, [108, 109, 110, 111]),
        ("gfx1100", f"{BY_INDEX} offset:20", {"high": 3 << 30 | 32 << 16}, [133, 137, 141, 145]),
        ("gfx1030", f"{BY_INDEX} offset:4", {"high": SWIZZLE | 8 << 16, "flags": RAW | 1 << 21}, [116, 117, 118, 119]),
        ("gfx900", BY_OFFSET, {"flags": OLD, "records": 14, "soffset": 4, "high": 8 << 16}, [101, 102, 0, 0]),
        ("gfx900", BY_INDEX, {"flags": OLD, "records": 3, "high": 8 << 16}, [100, 102, 104, 0]),
        ("gfx803", BY_INDEX, {"flags": OLD, "records": 12, "high": 8 << 16}, [100, 102, 0, 0]),
        ("gfx900", BY_OFFSET, {"flags": OLD & ~0x7_8000}, [0, 0, 0, 0]),
        ("gfx900", BY_NOTHING, {"flags": ADD_TID, "records": 0, "high": 8 << 16}, [100, 102, 104, 106]),
        ("gfx803", f"{BY_INDEX} offset:8", {"flags": OLD | 2 << 19, "high": SWIZZLE | 16 << 16}, [116, 118, 120, 122]),
    ],
)
def test_addresses_and_ranges(tmp_path, mcpu, address, descriptor, expected):
    assert run(tmp_path, mcpu, f"buffer_load_dword v4, {address}", **descriptor)[0][:, 0].tolist() == expected


def test_each_dword_is_judged_alone(tmp_path):
    registers, _ = run(tmp_path, "gfx1100", f"buffer_load_dwordx3 v[4:7], {BY_OFFSET} tfe", records=16)
    assert registers[1:].tolist() == [[101, 102, 103, 0], [102, 103, 0, 0], [103, 0, 0, 0]]
    _, memory = run(tmp_path, "gfx900", f"buffer_store_dwordx4 v[4:7], {BY_NOTHING}", flags=OLD, records=8)
    assert memory[:4].tolist() == [7, 7, 102, 103]


def test_an_atomic_out_of_range_does_nothing(tmp_path):
    registers, memory = run(tmp_path, "gfx1100", f"buffer_atomic_add_u32 v4, {BY_OFFSET} glc", records=8)
    assert (registers[:, 0].tolist(), memory[:4].tolist()) == ([100, 101, 0, 0], [107, 108, 102, 103])


def test_scalar_loads(tmp_path):
    lines = "s_buffer_load_dwordx4 s[16:19], s[4:7], 4\ns_waitcnt 0\n"
    lines += "\n".join(f"v_mov_b32 v{4 + n}, s{16 + n}" for n in range(4))
    assert run(tmp_path, "gfx900", lines, records=12)[0][0].tolist() == [101, 102, 0, 0]


def test_a_load_into_lds(tmp_path):
    lines = f"s_mov_b32 m0, 16\ns_nop 0\nbuffer_load_dword {BY_OFFSET} offset:4 lds\n"
    lines += "s_waitcnt 0\nds_read_b32 v4, v1 offset:20"
    assert run(tmp_path, "gfx900", lines, flags=OLD, records=16)[0][:, 0].tolist() == [101, 102, 103, 0]


FORMATS = [
    ("8_8_8_8_UNORM", [0x00FF_3300], [0, 0.2, 1, 0]),
    ("8_8_8_8_SNORM", [0x0081_7F00], [0, 1, -1, 0]),
    ("16_16_SSCALED", [0xFFFE_0003], [3, -2, 0, 1]),
    ("16_16_16_16_FLOAT", [0xC000_3C00, 0x7C00_0001], [1, -2, 2**-24, np.inf]),
    ("10_11_11_FLOAT", [0x1E0 << 22 | 0x420 << 11 | 0x3C0], [1, 3, 1, 1]),
    ("2_10_10_10_USCALED", [2 << 30 | 5 << 20 | 1023], [1023, 0, 5, 2]),
    ("32_32_FLOAT", [0x4000_0000, 0xBF00_0000], [2, -0.5, 0, 1]),
]


@pytest.mark.parametrize(("name", "words", "values"), FORMATS)
def test_formats_there_and_back(tmp_path, name, words, values):
    rest = f"v[4:7], off, s[4:7], 0 format:[BUF_FMT_{name}]"
    lines = f"tbuffer_load_format_xyzw {rest}\ns_waitcnt 0\ntbuffer_store_format_xyzw {rest} offset:16"
    registers, memory = run(tmp_path, "gfx1030", lines, memory=np.array(words + [0] * 8, np.uint32))
    assert registers[0].view(np.float32).tolist() == np.float32(values).tolist()
    assert memory[4 : 4 + len(words)].tolist() == words


def test_the_descriptor_s_format_and_selectors(tmp_path):
    flags = 10 << 15 | 5 << 12 | 0o1047  # 8_8_8_8 SINT, as W, X, 0, 1
    memory = np.array([0xFE03_0201, 0], np.uint32)
    registers, _ = run(tmp_path, "gfx900", f"buffer_load_format_xyzw v[4:7], {BY_OFFSET}", 0, 4, flags, memory=memory)
    assert registers.view(np.int32)[:2].tolist() == [[-2, 1, 0, 1], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("mcpu", "registers", "expected"),
    [("gfx803", "v[4:6]", [0x3C00, 0x4000, 0x4200, 7]), ("gfx900", "v[4:5]", [0x4000_3C00, 0x4200, 7, 7])],
)
def test_halves(tmp_path, mcpu, registers, expected):
    line, memory = f"buffer_load_format_d16_xyz {registers}, {BY_NOTHING}", np.array([0x0403_0201], np.uint32)
    assert run(tmp_path, mcpu, line, flags=10 << 15 | 2 << 12 | 0o7654, memory=memory)[0][0].tolist() == expected
