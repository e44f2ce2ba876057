"""Where an instruction touches memory, and what is kept of that for checkers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, expand
from wavecheck.backends.simt.terms import Value


class Segment(StrEnum):
    GLOBAL = "global"
    LDS = "lds"
    GDS = "gds"
    SCRATCH = "scratch"


class MemoryLocation(NamedTuple):
    """Where an instruction accesses memory."""

    segment: Segment
    addresses: Value
    lanes: LaneMask | None  # None for a scalar instruction
    owners: Array | None = None  # where that is not the wave's or the lane's own part of the segment


@dataclass(eq=False, slots=True)
class MemoryAccess:
    """It holds what the instruction had at hand, as it is seldom looked at again. The arrays have all lanes."""

    kind: AccessKind
    segment: Segment
    waves: Array  # their numbers in the batch, `[wave, 1]`
    lanes: LaneMask | None  # None for a scalar instruction
    addresses: Array
    size: int  # bytes from each address
    values: Sequence[Array]  # the elements of a store, or the operands of an atomic

    def listed(self, values: Array) -> Array:
        """One entry for each lane that took part, from an array that broadcasts to `[wave, lane]`."""
        if self.lanes is None:
            return expand(values, self.waves.shape).ravel()
        return expand(values, self.lanes.shape).take(self.lanes.indices)

    def span(self) -> tuple[int, int]:
        """No byte is below the first address, and none at or above the second. Inactive lanes count too."""
        return int(self.addresses.min()), int(self.addresses.max()) + self.size

    def bytes_touched(self, groups: Array) -> tuple[Array, Array]:
        """The wave of each byte, and a key for its work-group and address. `groups` has that of each wave."""
        waves = self.listed(self.waves)
        starts = groups[waves] << 32 | self.listed(self.addresses).astype(np.intp)
        return waves.repeat(self.size), (starts[:, None] + np.arange(self.size)).ravel()
