"""The hazards of matrix and dot-product instructions, whose waits depend on how many passes the first one takes.

The figures are those of "Required NOPs" in AMD's CDNA guides, as LLVM's GCNHazardRecognizer.cpp has them.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wavecheck.backends.amdgpu.hazards.classes import EXPORT, MEMORY, VALU
from wavecheck.backends.amdgpu.hazards.facts import AGPRS, EXEC, VECTORS, VGPRS, Facts
from wavecheck.backends.amdgpu.hazards.rules import Hazard, Occurrence, named
from wavecheck.backends.amdgpu.isa.units import Unit

MFMA = named("v_mfma_", "v_smfmac_") - named("v_mfma_ld_scale")
DGEMM, DOT = named("v_mfma_f64_"), named("v_dot")
ACCVGPR_READ, ACCVGPR_WRITE = named("v_accvgpr_read_"), named("v_accvgpr_write_")
WMMA = named("v_wmma_", "v_swmmac_")
CDNA1, CDNA2, CDNA3, CDNA4 = (
    "mai-insts !gfx90a-insts",
    "gfx90a-insts !gfx940-insts",
    "gfx940-insts !gfx950-insts",
    "gfx950-insts",
)

_SHAPE = re.compile(r"_(\d+)x\d+x\d+(_\d+b)?_?(\w+)")
_FP8_FORMATS = (0, 1)  # in cbsz and blgp


class Pipeline(NamedTuple):
    """How a matrix instruction runs."""

    passes: int
    is_double: bool
    is_xdl: bool  # on the units for narrow types, which from gfx942 on are apart from those for f32


def _pipeline(each: Facts, on: str) -> Pipeline:
    shape = _SHAPE.search(each.operation)
    assert shape
    rows, has_blocks, type = int(shape[1]), bool(shape[2]), shape[3]
    if type == "f64":
        return Pipeline(4 if rows == 4 else 16 if on == CDNA4 else 8, is_double=True, is_xdl=False)
    passes, is_split = {4: 2, 16: 8, 32: 16}[rows], on in (CDNA3, CDNA4)
    has_fp8 = type == "f8f6f4" and (each.modifier("cbsz") in _FP8_FORMATS or each.modifier("blgp") in _FP8_FORMATS)
    if is_split and type != "f32" and not has_blocks and not has_fp8:
        passes //= 2
    return Pipeline(passes, is_double=False, is_xdl=type != "f32" or not is_split)


def _accumulator(each: Facts) -> int:
    is_tied = each.has("accumulates")
    return each.slots["vdst" if is_tied else "src2"] & VECTORS


def _factors(each: Facts) -> int:
    """With the indices of a sparse one, and the scales."""
    is_tied = each.has("accumulates")
    found = 0
    for name, registers in each.slots.items():
        found |= registers if name != "vdst" and (is_tied or name != "src2") else 0
    return found & VECTORS


def _until_written(on: str, first: Facts, second: Facts) -> int:
    """For any use of the result but as the next accumulator."""
    passes, is_double, is_xdl = _pipeline(first, on)
    if not is_double:
        return passes + 2 + is_xdl + (on == CDNA4 and is_xdl and passes > 2)
    if not second.reads & first.writes:
        return 6 if passes == 4 else 11
    if second.unit is not Unit.VALU:
        return 9 if passes == 4 else 18
    return 6 if passes == 4 else passes + 3


def _until_accumulated(on: str, first: Facts, second: Facts) -> int:
    earlier, later = _pipeline(first, on), _pipeline(second, on)
    if first.writes == _accumulator(second):  # which is forwarded
        if earlier.is_double:
            return 4 if earlier.passes == later.passes == 4 and later.is_double else 0
        return 2 if on != CDNA2 and earlier.passes == 2 else 0
    if later.is_xdl and not earlier.is_xdl:
        return 0
    if earlier.is_double:
        return 4 if earlier.passes == 4 else earlier.passes + 1
    if on == CDNA2:
        return earlier.passes + later.is_double
    return earlier.passes + earlier.is_xdl + (on == CDNA4 and earlier.is_xdl and (later.is_xdl or earlier.passes > 2))


def _until_read(on: str, first: Facts, _: Facts) -> int:
    passes, _double, is_xdl = _pipeline(first, on)
    return passes - 1 if is_xdl else 0


def _after_dot(first: Facts, second: Facts) -> int:
    is_chained = first.instruction.opcode is second.instruction.opcode and not first.writes & _factors(second)
    return 0 if is_chained else 3


def _by_passes(extra: int) -> Callable[[Facts, Facts], int]:
    return lambda first, _: _pipeline(first, CDNA1).passes + extra


def _unless_same(slots: tuple[str, ...], count: int) -> Callable[[Facts, Facts], int]:
    return lambda first, second: 0 if any(second.slots[name] == first.writes for name in slots) else count


_RESULT, _AGPR_RESULT = MFMA.writes(VECTORS), MFMA.writes(AGPRS)
_FACTORS, _ACCUMULATOR = MFMA.does("reads", _factors), MFMA.does("reads", _accumulator)
_OTHERS = (VALU - MFMA) | MEMORY | EXPORT
_PLAIN_VALU = VALU - MFMA - ACCVGPR_READ - ACCVGPR_WRITE

# Each with its two events, and its wait states on one processor.
_BY_PIPELINE: tuple[tuple[str, Occurrence, Occurrence, Callable[[str, Facts, Facts], int]], ...] = (
    ("the result of a matrix instruction is used", _RESULT, _OTHERS.touches(VECTORS), _until_written),
    ("the result of a matrix instruction is a factor of another", _RESULT, _FACTORS, _until_written),
    (
        "the result of a matrix instruction overlaps the accumulator of another",
        _RESULT,
        _ACCUMULATOR,
        _until_accumulated,
    ),
    ("the accumulator of a matrix instruction is overwritten", _ACCUMULATOR, _OTHERS.writes(VECTORS), _until_read),
)

MATRIX_HAZARDS = (
    *(
        Hazard(name, first, second, wait_states=partial(wait, on), on=on)
        for name, first, second, wait in _BY_PIPELINE
        for on in (CDNA2, CDNA3, CDNA4)
    ),
    Hazard(
        "VALU writes EXEC before a matrix instruction",
        VALU.writes(EXEC),
        MFMA.needs(EXEC),
        wait_states=4,
        on="mai-insts",
    ),
    Hazard(
        "VALU writes a register that a matrix instruction reads",
        (VALU - MFMA - DOT).writes(VECTORS),
        MFMA.does("reads", lambda each: _factors(each) | _accumulator(each)),
        wait_states=2,
        on="gfx90a-insts",
    ),
    Hazard(
        "the result of a dot product is used",
        DOT.writes(VGPRS),
        _OTHERS.touches(VGPRS),
        wait_states=_after_dot,
        on="gfx90a-insts",
    ),
    Hazard(
        "v_fma_f64 follows a matrix instruction on doubles",
        DGEMM.runs,
        named("v_fma_f64", "v_fmac_f64").runs,
        wait_states=2,
        on="gfx90a-insts",
    ),
    Hazard(
        "a matrix instruction on doubles stands between a VALU result and its use by memory",
        VALU.writes(VECTORS),
        DGEMM.runs.between(keeps_counting=True),
        MEMORY.reads(VECTORS),
        wait_states=2,
        on=CDNA2,
    ),
    # gfx908
    Hazard(
        "VALU writes EXEC before v_accvgpr_write", VALU.writes(EXEC), ACCVGPR_WRITE.needs(EXEC), wait_states=4, on=CDNA1
    ),
    Hazard(
        "VALU writes a VGPR that the matrix unit reads",
        VALU.writes(VGPRS),
        (MFMA | ACCVGPR_WRITE).reads(VGPRS),
        wait_states=2,
        on=CDNA1,
    ),
    Hazard(
        "the result of a matrix instruction is a factor of another", _AGPR_RESULT, _FACTORS, wait_states=4, on=CDNA1
    ),
    Hazard(
        "the result of a matrix instruction overlaps the accumulator of another",
        _AGPR_RESULT,
        _ACCUMULATOR,
        wait_states=_unless_same(("src2",), 2),
        on=CDNA1,
    ),
    Hazard(
        "the result of a matrix instruction is used",
        _AGPR_RESULT,
        ACCVGPR_READ.reads(AGPRS),
        wait_states=_by_passes(2),
        on=CDNA1,
    ),
    Hazard(
        "the result of a matrix instruction is overwritten",
        _AGPR_RESULT,
        ACCVGPR_WRITE.writes(AGPRS),
        wait_states=_by_passes(-1),
        on=CDNA1,
    ),
    Hazard(
        "the accumulator of a matrix instruction is overwritten",
        _ACCUMULATOR,
        ACCVGPR_WRITE.writes(AGPRS),
        wait_states=_by_passes(-3),
        on=CDNA1,
    ),
    Hazard(
        "v_accvgpr_write writes the accumulator of a matrix instruction",
        ACCVGPR_WRITE.writes(AGPRS),
        _ACCUMULATOR,
        wait_states=1,
        on=CDNA1,
    ),
    Hazard(
        "v_accvgpr_write writes a factor of a matrix instruction",
        ACCVGPR_WRITE.writes(AGPRS),
        _FACTORS,
        wait_states=3,
        on=CDNA1,
    ),
    Hazard(
        "v_accvgpr_write writes what v_accvgpr_read reads",
        ACCVGPR_WRITE.writes(AGPRS),
        ACCVGPR_READ.reads(AGPRS),
        wait_states=3,
        on=CDNA1,
    ),
    Hazard(
        "v_accvgpr_read writes a VGPR that a memory instruction reads",
        ACCVGPR_READ.writes(VGPRS),
        MEMORY.reads(VGPRS),
        wait_states=2,
        on=CDNA1,
    ),
    Hazard(
        "a move of an AGPR stands between a VALU result and its use by memory",
        _PLAIN_VALU.writes(VGPRS),
        (ACCVGPR_READ | ACCVGPR_WRITE).runs.between(keeps_counting=True),
        MEMORY.reads(VGPRS),
        wait_states=2,
        on=CDNA1,
    ),
    # gfx11 and gfx12
    Hazard(
        "the result of a WMMA instruction is a factor of the next",
        WMMA.writes(VGPRS).until(VALU.runs),
        WMMA.does("reads", _factors),
        remedy="v_nop",
        on="gfx11-insts",
    ),
)
