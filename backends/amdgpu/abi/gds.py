"""The global data share. A trial has one work-group, so we keep it in that group's local memory, above all LDS."""

from collections.abc import Iterator
from itertools import islice, permutations

from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.evaluator.interface import AddressSpace
from wavecheck.backends.ir.model import Function
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import DataLayout, PointerType

GDS_POINTER = PointerType(2)
GDS_PART = range(0x10_0000, 0x11_0000)
GDS = AddressSpace("local", 0xFFFF_FFFF, GDS_PART)
_MOST_ORDERS = 24


def uses_gds(reach: Reach) -> bool:
    return any(operand.type == GDS_POINTER for each in reach.instructions for operand in each.operands)


def gds_layouts(layout: DataLayout, function: Function, reach: Reach) -> Iterator[dict[str, int]]:
    """LLVM places variables as it meets them in selection, after the bytes that `amdgpu-gds-size` asks for."""
    for order in islice(permutations(each for each in reach.variables if each.type == GDS_POINTER), _MOST_ORDERS):
        offsets, end = {}, int(function.attributes.get("amdgpu-gds-size", "0"), 0)
        for variable in order:
            offsets[variable.name] = align_up(end, variable.align or layout.alignment(variable.value_type))
            end = offsets[variable.name] + layout.size(variable.value_type)
        yield offsets
