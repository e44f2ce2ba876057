"""The interpreter's memories, as compiled code sees them."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.structures import LONGEST_WINDOW, WINDOW
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.segments import Segments

_NOWHERE = (0, 0, 0, 0)


class Space(NamedTuple):
    """The memory behind it must outlive its use."""

    windows: Array
    group_stride: int = 0
    lane_stride: int = 0
    is_shared: bool = False  # within each work-group

    @classmethod
    def of_buffers(cls, memory: Buffers) -> "Space":
        windows = [
            (buffer.address + start, size, size * buffer.writable, buffer.host_address + start)
            for buffer in memory.buffers
            for start in range(0, len(buffer.data), LONGEST_WINDOW)
            for size in [min(len(buffer.data) - start, LONGEST_WINDOW)]
        ]
        return cls(np.array(windows or [_NOWHERE], WINDOW))

    @classmethod
    def of_groups(cls, segments: Segments) -> "Space":
        """One for each work-group."""
        data, distance = segments.storage()
        return cls(_from_zero(data, segments.size), group_stride=distance, is_shared=True)

    @classmethod
    def of_lanes(cls, segments: Segments, items_in_group: int) -> "Space":
        """Interleaved ones, one for each work-item."""
        data, distance = segments.storage()
        return cls(_from_zero(data, segments.size), distance * items_in_group, distance * segments.count)


def _from_zero(data: Array, size: int) -> Array:
    return np.array([(0, size, size, data.ctypes.data)], WINDOW)
