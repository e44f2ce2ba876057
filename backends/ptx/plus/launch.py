"""What an sm_1x block finds in its shared memory: the launch's sizes, and then the parameters."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.machine.geometry import Geometry
from wavecheck.backends.ptx.syntax.model import Function
from wavecheck.backends.simt.masks import Array

SHARED_SIZE = 16 << 10  # the code names shared addresses outright, so a block gets all that there is
_HEADER_SIZE = 0x10


def parameter_bounds(kernel: Function) -> list[int]:
    """The start of each parameter, then the end of the last."""
    bounds, end = [], _HEADER_SIZE
    for parameter in kernel.parameters:
        bounds.append(align_up(end, parameter.alignment))
        end = bounds[-1] + parameter.size
    return [*bounds, end]


def fill_shared(contents: Array, kernel: Function, parameters: Sequence[bytes], geometry: Geometry) -> None:
    """`contents` is `[block, byte]`."""
    header = np.zeros((len(contents), _HEADER_SIZE // 2), np.uint16)
    for index, value in enumerate((*geometry.block_size, *geometry.grid_size[:2], *geometry.block_id[:2]), 1):
        header[:, index : index + 1] = value.astype(np.uint16)
    contents[:, :_HEADER_SIZE] = header.view(np.uint8)
    for start, data in zip(parameter_bounds(kernel), parameters, strict=False):
        contents[:, start : start + len(data)] = np.frombuffer(data, np.uint8)
