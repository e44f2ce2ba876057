"""Where the blocks of a batch stand in their grid, and the special registers that say so."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Module, Variable
from wavecheck.backends.ptx.types import B8, Value
from wavecheck.backends.simt.memory import expand

MAX_BLOCK_SIZE = 1024
_AXES = "xyz"


def has_independent_threads(module: Module) -> bool:
    """From sm_70 on, the threads of a warp need not run in lockstep."""
    architecture = re.search(r"\d+", module.target)
    return bool(architecture and int(architecture[0][:4]) >= 70)


def compressed(values: Value) -> Value:
    """A scalar, if all values are the same."""
    first = values.flat[0]
    return first if (values == first).all() else values


@dataclass
class Geometry:
    """Each triple is of uint32 values: scalars, or `[block, 1]`."""

    shape: tuple[int, int]  # blocks, and threads in the largest
    block_id: Sequence[Value]
    block_size: Sequence[Value]
    grid_size: Sequence[Value]
    static_shared: int = 0  # bytes
    dynamic_shared: int = 0

    @cached_property
    def in_warps(self) -> tuple[int, int, int]:
        """The shape `[block, warp, lane]`."""
        return self.shape[0], -(-self.shape[1] // WARP_SIZE), WARP_SIZE

    def by_warps(self, value: Value, is_mask: bool = False) -> Value:
        """From `[block, thread]`. A mask is false in the lanes that a last, partial warp lacks."""
        padding = -self.shape[1] % WARP_SIZE
        if is_mask and padding:
            value = value & np.ones((1, self.shape[1]), bool)
        elif not value.ndim or value.shape[1] == 1:
            return value[..., None] if value.ndim else value
        if padding:
            value = np.pad(value, ((0, 0), (0, padding)))
        return value.reshape(len(value), -1, WARP_SIZE)

    def by_blocks(self, value: Value) -> Value:
        if not value.ndim or value.shape[1:] == (1, 1):
            return value[..., 0] if value.ndim else value
        return expand(value, (len(value), *self.in_warps[1:])).reshape(len(value), -1)[:, : self.shape[1]]

    @cached_property
    def thread(self) -> Value:
        return np.arange(self.shape[1], dtype=np.uint32)[None]

    @cached_property
    def thread_id(self) -> Sequence[Value]:
        thread, (width, height, _) = self.thread, self.block_size
        return [compressed(each) for each in (thread % width, thread // width % height, thread // (width * height))]

    @cached_property
    def lane_bit(self) -> Value:
        return 1 << self.thread % WARP_SIZE


Special = Callable[[Geometry], Value]


def _component(triple: str, axis: int, geometry: Geometry) -> Value:
    return getattr(geometry, triple)[axis]


def _fixed(number: int) -> Special:
    return lambda _: np.uint32(number)


_TRIPLES = {
    "tid": "thread_id",
    "ntid": "block_size",
    "ctaid": "block_id",
    "nctaid": "grid_size",
    "clusterid": "block_id",  # each block is a cluster of its own
    "nclusterid": "grid_size",
}
_ZEROS = (
    "smid",
    "gridid",
    "current_graph_exec",
    "cluster_ctarank",
    "is_explicit_cluster",
    *(f"envreg{number}" for number in range(32)),
)
SPECIAL_REGISTERS: dict[str, Special] = {
    **{
        f"%{name}.{axis}": partial(_component, triple, _AXES.index(axis))
        for name, triple in _TRIPLES.items()
        for axis in _AXES
    },
    **{f"%{name}.w": _fixed(0) for name in _TRIPLES},
    **{f"%cluster_ctaid.{axis}": _fixed(0) for axis in "xyzw"},
    **{f"%cluster_nctaid.{axis}": _fixed(axis != "w") for axis in "xyzw"},
    **{f"%{name}": _fixed(0) for name in (*_ZEROS, *(f"pm{number}" for number in range(8)))},
    "%nsmid": _fixed(1),
    "%cluster_nctarank": _fixed(1),
    "%nwarpid": _fixed(64),
    "%warpid": lambda geometry: geometry.thread // WARP_SIZE,
    "%laneid": lambda geometry: geometry.thread % WARP_SIZE,
    "%lanemask_eq": lambda geometry: geometry.lane_bit,
    "%lanemask_lt": lambda geometry: geometry.lane_bit - 1,
    "%lanemask_le": lambda geometry: geometry.lane_bit * 2 - 1,
    "%lanemask_gt": lambda geometry: ~(geometry.lane_bit * 2 - 1),
    "%lanemask_ge": lambda geometry: ~(geometry.lane_bit - 1),
    "%dynamic_smem_size": lambda geometry: np.uint32(geometry.dynamic_shared),
    **dict.fromkeys(
        ("%total_smem_size", "%aggr_smem_size"),
        lambda geometry: np.uint32(geometry.static_shared + geometry.dynamic_shared),
    ),
}
# These count the instructions that the thread has run: the shift that gives each its part of the count.
CLOCKS = {"%clock": 0, "%clock64": 0, "%clock_hi": 32, "%globaltimer": 0, "%globaltimer_lo": 0, "%globaltimer_hi": 32}
# Shared memory that the driver sets aside and zeroes, and that cooperative groups use: offsets into it, by register.
RESERVED_SHARED = Variable(0, "reserved shared memory", "shared", B8, count=1024, alignment=16)
RESERVED_OFFSETS = {
    f"%reserved_smem_offset_{name}": RESERVED_SHARED.size * (name in ("end", "cap"))
    for name in ("begin", "end", "cap", "0", "1")
}
