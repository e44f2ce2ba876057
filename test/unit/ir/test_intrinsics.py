"""Target intrinsics on values worked out from their definitions."""

import struct

import numpy as np
import pytest

from wavecheck.backends.errors import Unsupported

LANES = [0, 1, 2, 5, 17]
TENS = [10 * lane for lane in LANES]
WORDS = ("i32",) * 3


def bits(number):
    return struct.unpack("<I", struct.pack("<f", number))[0] if isinstance(number, float) else number


@pytest.mark.parametrize(
    ("name", "types", "operands", "wanted"),
    [
        ("amdgcn.sbfe", WORDS, (0x0F00, 8, 4), 0xFFFF_FFFF),
        ("amdgcn.ubfe", WORDS, (0xF000_0000, 28, 8), 0xF),
        ("amdgcn.ubfe", WORDS, (0x1234, 0, 32), None),
        ("amdgcn.mulhi.i24", WORDS[:2], (0x80_0000, 0x40_0000), 0xFFFF_E000),
        ("amdgcn.perm", WORDS, (0x8877_6655, 0x4433_2211, 0x0B0C_0700), 0xFF00_8811),
        ("amdgcn.alignbyte", WORDS, (0x8877_6655, 0x4433_2211, 5), 0x5544_3322),
        ("amdgcn.msad.u8", WORDS, (0x0909_0909, 0x0000_010A, 100), 109),
        ("amdgcn.sffbh", WORDS[:1], (0xFFFF_0000,), 16),
        ("amdgcn.sdot4", (*WORDS, "i1 true"), (0x7F7F, 0x7F7F, 0x7FFF_FF00), 0x7FFF_FFFF),
        ("amdgcn.cvt.pk.u8.f32", ("float", "i32", "i32"), (300.0, 1, 0x1122_3344), 0x1122_FF44),
        ("nvvm.prmt", WORDS, (0x4433_2211, 0x8877_6655, 0xF740), 0xFF88_5511),
        ("nvvm.mulhi.i", WORDS[:2], (0xFFFF_FFFF, 2), 0xFFFF_FFFF),
        ("nvvm.f2i.rm", ("float",), (-1.5,), 0xFFFF_FFFE),
        ("sdiv.fix", ("i32", "i32", "i32 4"), (48, 32), 24),
    ],
)
def test_arithmetic(ir, name, types, operands, wanted):
    assert ir.answers(ir.intrinsic(name, "i32", *types), *([bits(each)] for each in operands)) == [wanted]


@pytest.mark.parametrize(
    ("name", "operands", "right", "wrong"),
    [
        ("amdgcn.rcp", (3.0,), 1 / 3, 0.3334),
        ("amdgcn.fract", (-1e-20,), 1 - 2**-24, 1.0),
        ("amdgcn.fmed3", (5.0, -1.0, 2.0), 2.0, 5.0),
        ("amdgcn.fmul.legacy", (0.0, float("inf")), 0.0, float("nan")),
        ("amdgcn.cubeid", (1.0, -3.0, 2.0), 3.0, 2.0),
        ("amdgcn.div.fixup", (7.0, -2.0, 1.0), -7.0, -0.5),
        ("amdgcn.sin", (0.125,), 0.5**0.5, 0.1247),
        ("nvvm.div.rz.f", (1.0, 3.0), 0x3EAA_AAAA, 0.3334),
    ],
)
def test_floats(ir, name, operands, right, wrong):
    text = ir.intrinsic(name, *["float"] * (len(operands) + 1))
    (expected,) = ir.run(text, *([bits(each)] for each in operands)).returned
    assert expected.accepts(np.array([bits(right), bits(wrong)], np.uint64)).tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "rest", "wanted"),
    [
        ("amdgcn.readfirstlane", (), [0] * 5),
        ("amdgcn.readlane", ("i32 5",), [50] * 5),
        ("amdgcn.readlane", ("i32 6",), [None] * 5),
        ("amdgcn.wave.reduce.add", ("i32 0",), [250] * 5),
        ("amdgcn.icmp", ("i32 15", "i32 34"), [1 << 2 | 1 << 5 | 1 << 17] * 5),
        ("amdgcn.ds.swizzle", (f"i32 {0x041F}",), [10, 0, None, None, None]),
        ("amdgcn.mov.dpp", (f"i32 {0x111}", "i32 15", "i32 15", "i1 true"), [0, 0, 10, 0, 0]),
        ("amdgcn.mov.dpp", (f"i32 {0x111}", "i32 1", "i32 1", "i1 false"), [None, 0, 10, None, None]),
        ("nvvm.shfl.down.i32", ("i32 3", "i32 15"), [None, None, 50, None, 170]),
        ("nvvm.redux.sync.umax", ("i32 -1",), [170] * 5),
        ("nvvm.redux.sync.umax", ("i32 1",), ["member mask is not the active lanes"] * 5),
    ],
)
def test_across_a_wave_with_gaps(ir, name, rest, wanted):
    assert ir.answers(ir.intrinsic(name, "i32", "i32", *rest), TENS, items=LANES, wave_size=32) == wanted


def test_a_ballot_sees_the_lanes_that_took_its_branch(ir):
    text = """
    define i64 @f(i32 %x) {
    entry:
      %large = icmp ugt i32 %x, 15
      br i1 %large, label %some, label %all
    some:
      %inner = call i64 @llvm.amdgcn.ballot(i1 true)
      br label %all
    all:
      %seen = phi i64 [ %inner, %some ], [ 0, %entry ]
      %outer = call i64 @llvm.amdgcn.ballot(i1 true)
      %r = sub i64 %outer, %seen
      ret i64 %r
    }"""
    assert ir.answers(text, TENS, items=LANES) == [sum(1 << lane for lane in LANES)] * 2 + [0b11] * 3


@pytest.mark.parametrize(("other_exit", "wanted"), [("done", 0b111), ("elsewhere", None)])
def test_lanes_are_sure_to_meet_only_after_a_loop_with_one_exit(ir, other_exit, wanted):
    text = f"""
    define i64 @f(i32 %n) {{
    entry:
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]
      %found = icmp eq i32 %i, %n
      br i1 %found, label %done, label %latch
    latch:
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, 9
      br i1 %more, label %loop, label %{other_exit}
    elsewhere:
      ret i64 0
    done:
      %r = call i64 @llvm.amdgcn.ballot(i1 true)
      ret i64 %r
    }}"""
    assert ir.answers(text, [0, 1, 2], items=range(3)) == [wanted] * 3


def test_mfma_is_a_matrix_product(ir):
    left, right = np.random.default_rng(1).integers(-128, 128, (2, 16, 16))
    # Lane 16 * g + n has four bytes, from k = 4 * g on, of row n of the left and of column n of the right.
    a, b = (each.astype(np.int8).copy("C").view("<u4").T.ravel().tolist() for each in (left, right.T))
    text = ir.intrinsic("amdgcn.mfma.i32.16x16x16i8", "<4 x i32>", "i32", "i32", "<4 x i32>", *["i32 0"] * 3)
    returned = ir.run(text, a, b, ([0] * 64,) * 4, items=range(64)).returned
    product = np.array([each.bits for each in returned]).astype(np.int32).reshape(4, 4, 16).swapaxes(0, 1)
    assert (product.reshape(16, 16) == left @ right).all()
    assert ir.answers(text, a[:9], b[:9], ([0] * 9,) * 4, items=range(9))[0] == "matrix product in part of a wave"


def test_an_unknown_intrinsic_is_named(ir):
    with pytest.raises(Unsupported, match=r"intrinsic llvm\.x86\.sse2\.pause"):
        ir.run(ir.function("i32", [], "call void @llvm.x86.sse2.pause()", "%r = add i32 0, 0"))
