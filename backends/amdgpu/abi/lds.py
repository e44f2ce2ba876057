"""Where LDS variables lie. LLVM leaves no symbols for them, so we repeat its layouts, and then try every order."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, permutations
from typing import NamedTuple

from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.model import Function, Module, Scalar, Variable
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import PointerType

LDS_POINTER = PointerType(3)
_LARGEST_ACCESS = 16
_MOST_ORDERS = 120  # all those of five variables

Offsets = dict[Variable, int]


class LdsLayout(NamedTuple):
    size: int  # of all that the compiler allocated
    offsets: Offsets


def absolute_address(variable: Variable) -> int | None:
    match variable.metadata.get("absolute_symbol"):
        case [Scalar(bits=low), Scalar(bits=high)] if high == low + 1:
            return low
    return None


def kernel_id(code: str) -> int:
    """The row of LLVM's table of offsets that a kernel's code tells its callees to use."""
    found = re.search(r"s_mov_b32 s15, (\d+)", code)
    return int(found[1]) if found else 0


class LdsAllocator:
    """Follows AMDGPULowerModuleLDSPass.cpp: first a struct that kernels share, then one for the kernel's own."""

    def __init__(self, module: Module, address_taken: Collection[Function], *, by_first_use: bool) -> None:
        self._module, self._address_taken, self._by_first_use = module, address_taken, by_first_use

    def _callees(self, kernel: Function) -> list[Function]:
        reach = Reach(kernel)
        by_pointer = self._address_taken if any(not each.callee for each in reach.open_calls) else ()
        reached = [*reach.definitions, *(each for function in by_pointer for each in Reach(function).definitions)]
        return [each for each in dict.fromkeys(reached) if not each.is_kernel]

    @cached_property
    def _callees_by_kernel(self) -> dict[Function, list[Function]]:
        return {each: self._callees(each) for each in self._module.definitions if each.is_kernel}

    def kernel_that_calls(self, function: Function) -> Function | None:
        return next((kernel for kernel, callees in self._callees_by_kernel.items() if function in callees), None)

    @cached_property
    def _kernels_by_variable(self) -> dict[Variable, set[Function]]:
        """For each variable that a callee uses."""
        kernels: dict[Variable, set[Function]] = {}
        for kernel, callees in self._callees_by_kernel.items():
            for variable in filter(self._size, variables_of(callees)):
                kernels.setdefault(variable, set()).add(kernel)
        return kernels

    def _shared_structs(self) -> Iterator[list[Variable]]:
        """What goes into the shared struct under the strategies `hybrid`, `table` and `module`, and up to LLVM 15."""
        kernels = self._kernels_by_variable
        shared = [each for each in kernels if len(kernels[each]) > 1]
        if shared:
            root = max(shared, key=lambda each: (len(kernels[each]), -self._size(each), each.name))
            yield [each for each in shared if kernels[each] <= kernels[root]]
        yield []
        yield list(kernels)
        yield list(filter(self._size, variables_of(each for each in self._module.definitions if not each.is_kernel)))

    def layouts(self, entry: Function, size: int, stated: Offsets) -> Iterator[LdsLayout]:
        """Those that a kernel or shader with so many bytes may have, the likeliest first."""
        used = variables_of([entry, *self._callees(entry)])
        sized = [each for each in used if self._size(each) and each not in stated]
        dynamic = [each for each in used if not self._size(each) and each not in stated]
        start = max((offset + self._size(each) for each, offset in stated.items() if absolute_address(each)), default=0)
        after_all = align_up(size, max(map(self._alignment, dynamic), default=1))
        seen: list[Offsets] = []
        for placed in self._placements(entry, sized, start):
            offsets = {each: placed[each] for each in sized} | dict.fromkeys(dynamic, after_all) | stated
            if offsets not in seen:
                seen.append(offsets)
                yield LdsLayout(max(size, self._end(offsets)), offsets)

    def _placements(self, entry: Function, sized: list[Variable], start: int) -> Iterator[Offsets]:
        if not sized or self._by_first_use or not entry.is_kernel:
            yield self._in_order(sized, self._alignment, start)
        for alignment in (self._raised_alignment, self._alignment) if sized else ():
            for shared in self._shared_structs():
                in_callees = any(entry in self._kernels_by_variable.get(each, ()) for each in shared)
                for first in (shared, []) if in_callees else ([], shared):
                    placed = self._packed(first, alignment, 0)
                    natural = max((self._module.layout.alignment(each.value_type) for each in first), default=1)
                    own = [each for each in sized if each not in placed]
                    yield placed | self._packed(own, alignment, max(start, align_up(self._end(placed), natural)))
        for order in islice(permutations(sized), _MOST_ORDERS):
            yield self._in_order(order, self._alignment, start)
            yield self._in_order(order, self._raised_alignment, start)

    def _in_order(self, variables: Sequence[Variable], alignment: Callable[[Variable], int], end: int) -> Offsets:
        offsets = {}
        for variable in variables:
            offsets[variable] = align_up(end, alignment(variable))
            end = offsets[variable] + self._size(variable)
        return offsets

    def _packed(self, variables: Sequence[Variable], alignment: Callable[[Variable], int], start: int) -> Offsets:
        """As OptimizedStructLayout.cpp does: next comes the one that needs the least padding."""
        rest = sorted(variables, key=lambda each: (-alignment(each), -self._size(each), each.name))
        offsets, end = {}, align_up(start, alignment(rest[0])) if rest else 0
        while rest:
            starts = [align_up(end, alignment(each)) for each in rest]
            variable = rest.pop(starts.index(min(starts)))
            offsets[variable], end = min(starts), min(starts) + self._size(variable)
        return offsets

    def _end(self, offsets: Offsets) -> int:
        return max((offset + self._size(each) for each, offset in offsets.items()), default=0)

    def _size(self, variable: Variable) -> int:
        return self._module.layout.size(variable.value_type)

    def _alignment(self, variable: Variable) -> int:
        return variable.align or self._module.layout.alignment(variable.value_type)

    def _raised_alignment(self, variable: Variable) -> int:
        """LLVM aligns a variable for the widest access that could fit it."""
        return max(self._alignment(variable), min(1 << (self._size(variable) - 1).bit_length(), _LARGEST_ACCESS))


def variables_of(functions: Iterable[Function]) -> list[Variable]:
    """The LDS variables within their reach, in order of first use."""
    reached = (each for function in functions for each in Reach(function).variables)
    return [each for each in dict.fromkeys(reached) if each.type == LDS_POINTER]
