"""The interpreter's memories, as compiled code sees them."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.structures import LONGEST_WINDOW, WINDOW
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import Memory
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
    def of(cls, memory: Memory, items_in_group: int) -> "HostSpace":
        """Interleaved segments belong to work-items, and others to work-groups."""
        if isinstance(memory, Buffers):
            return cls._of_buffers(memory)
        assert isinstance(memory, Segments)
        data, size, distance = memory.storage()
        windows = np.array([(0, size, size, data.ctypes.data, False, False)], WINDOW)
        if memory.is_interleaved:
            return cls(windows, data, distance * items_in_group, distance * memory.count)
        return cls(windows, data, distance, garbage=memory.unnoticed_garbage())

    @classmethod
    def _of_buffers(cls, memory: Buffers) -> "HostSpace":
        windows = [
            (buffer.address + start, size, size * buffer.writable, buffer.host_address + start, False, False)
            for buffer in memory.buffers
            for start in range(0, len(buffer.data), LONGEST_WINDOW)
            for size in [min(len(buffer.data) - start, LONGEST_WINDOW)]
        ]
        return cls(np.array(windows, WINDOW))


NOWHERE = HostSpace(np.empty(0, WINDOW))
