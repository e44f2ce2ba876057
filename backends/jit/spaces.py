"""The interpreter's memories, as compiled code sees them."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.structures import LONGEST_WINDOW, WINDOW
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.segments import Segments


class HostSpace(NamedTuple):
    """`SPACE` describes its fields."""

    windows: Array
    own: Array | None = None  # the bytes, unless all work-groups share it
    group_stride: int = 0
    lane_stride: int = 0
    garbage: Array | None = None

    @property
    def is_shared(self) -> bool:
        """Within each work-group."""
        return self.own is not None and not self.lane_stride

    def closed(self) -> "HostSpace":
        """Each access to it stops its wave, and is left to the interpreter."""
        return self._replace(windows=self.windows[:0])

    @classmethod
    def of_buffers(cls, memory: Buffers) -> "HostSpace":
        windows = [
            (buffer.address + start, size, size * buffer.writable, buffer.host_address + start, False, False)
            for buffer in memory.buffers
            for start in range(0, len(buffer.data), LONGEST_WINDOW)
            for size in [min(len(buffer.data) - start, LONGEST_WINDOW)]
        ]
        return cls(np.array(windows, WINDOW))

    @classmethod
    def of_groups(cls, segments: Segments) -> "HostSpace":
        """One for each work-group."""
        data, size, distance = segments.storage()
        return cls(_from_zero(data, size), data, distance, garbage=segments.unnoticed_garbage())

    @classmethod
    def of_lanes(cls, segments: Segments, items_in_group: int) -> "HostSpace":
        """Interleaved ones, one for each work-item."""
        data, size, distance = segments.storage()
        return cls(_from_zero(data, size), data, distance * items_in_group, distance * segments.count)


NOWHERE = HostSpace(np.empty(0, WINDOW))


def _from_zero(data: Array, size: int) -> Array:
    return np.array([(0, size, size, data.ctypes.data, False, False)], WINDOW)
