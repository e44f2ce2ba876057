"""Where a kernel's LDS variables lie. LLVM leaves no symbols for them, so we repeat its layout."""

from typing import NamedTuple

from wavecheck.backends.amdgpu.abi.unit import Unit
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, Variable
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import DataLayout, PointerType, align_up

LDS_POINTER = PointerType(3)
_LARGEST_ACCESS = 16


class LdsLayout(NamedTuple):
    size: int  # of all that the compiler allocated
    offsets: dict[Variable, int]
    certain: bool


def _alignment(layout: DataLayout, variable: Variable) -> int:
    return variable.align or layout.alignment(variable.value_type)


def _raised_alignment(layout: DataLayout, variable: Variable) -> int:
    """LLVM aligns a variable for the widest access that could fit it."""
    size = layout.size(variable.value_type)
    return max(_alignment(layout, variable), min(1 << (size - 1).bit_length(), _LARGEST_ACCESS))


def lds_layout(unit: Unit, function: Function, reach: Reach) -> LdsLayout:
    layout, symbol = unit.module.layout, unit.symbol(function)
    used = [each for each in reach.variables if each.type == LDS_POINTER]
    size = unit.figures.get(symbol, {}).get("lds", 0)
    if symbol in unit.kernels:
        size = size or unit.kernels[symbol].descriptor.group_segment_fixed_size
    stated = {each: unit.image.addresses.get(each.name) for each in used}
    stated |= {each: offset for each in used if (offset := unit.lds_offsets.get(symbol, {}).get(each.name)) is not None}
    known = {each: offset for each, offset in stated.items() if offset is not None}
    if len(known) == len(used):
        ends = (offset + layout.size(each.value_type) for each, offset in known.items())
        return LdsLayout(max([size, *ends]), known, certain=True)
    if not function.is_kernel:
        raise Unsupported("an LDS variable used outside a kernel")
    sized = [each for each in used if layout.size(each.value_type)]
    alignment = _alignment
    if not unit.convention.lds_by_first_use:
        alignment = _raised_alignment
        sized.sort(key=lambda each: (-_raised_alignment(layout, each), -layout.size(each.value_type), each.name))
    offsets, end = {}, 0
    for variable in sized:
        offsets[variable] = align_up(end, alignment(layout, variable))
        end = offsets[variable] + layout.size(variable.value_type)
    dynamic = [each for each in used if each not in offsets]
    alignments = {_alignment(layout, each) for each in dynamic} or {1}
    offsets |= dict.fromkeys(dynamic, align_up(size, max(alignments)))
    certain = len(sized) <= 1 and len(alignments) == 1 and align_up(end, max(alignments)) == size
    return LdsLayout(max(size, end), offsets, certain)
