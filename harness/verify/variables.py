"""Checks the variables that a module defines against its image: their first bytes, their alignment and their room."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Initializer
from wavecheck.backends.simt.sparse import Contents, SparseMemory
from wavecheck.harness.verify.differences import Difference

WRONG_INITIALIZER = "wrong initial value of a variable"
MISPLACED = "a variable is misaligned, or overlaps another"


def variable_differences(initializers: list[Initializer], image: Contents, trial: int) -> Iterator[Difference]:
    """A variable that the image lacks was folded away, or is left to another module."""
    present = [
        each
        for each in sorted(initializers, key=lambda each: each.address)
        if each.data.size and any(0 <= each.address - start < data.shape[1] for start, data in image.presets)
    ]
    for each in present:
        found = SparseMemory(image).read(np.array([trial]), np.array([each.address], np.uint64), len(each.data))[0]
        for byte in np.flatnonzero((found ^ each.data) & each.pinned)[:1]:
            complaint = (
                f"byte {byte} of @{each.variable.name}: IR has {each.data[byte]:#04x}, the image has {found[byte]:#04x}"
            )
            yield Difference(WRONG_INITIALIZER, trial, None, [complaint])
        if each.address % max(each.variable.align, 1):
            complaint = f"@{each.variable.name} lies at {each.address:#x}, but must be aligned to {each.variable.align}"
            yield Difference(MISPLACED, trial, None, [complaint])
    for first, second in pairwise(present):  # a linker may merge constants
        if first.address + len(first.data) > second.address and not (
            first.variable.is_constant and second.variable.is_constant
        ):
            yield Difference(MISPLACED, trial, None, [f"@{second.variable.name} lies inside @{first.variable.name}"])
