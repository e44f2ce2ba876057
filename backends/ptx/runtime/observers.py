"""`--trace` and `--dump`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout
from wavecheck.backends.ptx.machine.thread_set import Batch, Observer, ThreadSet
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Instruction
from wavecheck.backends.ptx.syntax.tokens import Source
from wavecheck.backends.ptx.types import Value, bits_of
from wavecheck.backends.simt.display import format_lanes, format_memory, format_ranges
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.segments import Segments

_EFFECTS_COLUMN = 64
AnObserver = TypeVar("AnObserver", bound=Observer)


def watch(batch: Batch, observer: AnObserver) -> AnObserver:
    batch.observers.append(observer)
    if isinstance(observer, MemoryObserver):
        batch.spaces.observers.append(observer)
    return observer


class Tracer(MemoryObserver):
    """Prints each instruction of one warp, with what it wrote. An inactive lane shows as `?`."""

    def __init__(self, source: Source, block: int, warp: int, show: Callable[[str], object]) -> None:
        self._source, self._block, self._show = source, block, show
        self._threads = slice(warp * WARP_SIZE, (warp + 1) * WARP_SIZE)
        self._stores: list[str] = []

    def _ours(self, lanes: LaneLayout, value: Value) -> Array:
        return np.broadcast_to(value, lanes.root.shape)[self._block, self._threads]

    def _format(self, lanes: LaneLayout, value: Value, active: Array) -> str:
        return format_lanes(self._ours(lanes, lanes.to_root(bits_of(value))), active)

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Value, values: Sequence[Value]) -> None:
        if values and (active := self._ours(lanes, ActiveMask(lanes).in_root)).any():
            places, *texts = (self._format(lanes, each, active) for each in (addresses, *values))
            self._stores.append(
                f"{access.space}({places}) {'updated with' if access.atomic else '='} {' : '.join(texts)}"
            )

    def ran(self, threads: ThreadSet, instruction: Instruction, written: Mapping[int, str]) -> None:
        lanes, stores, self._stores = threads.active.lanes, self._stores, []
        if (active := self._ours(lanes, threads.active.in_root)).any():
            effects = [f"{name} = {self._format(lanes, threads.read(slot), active)}" for slot, name in written.items()]
            effects += stores
            if not effects and not active.all():
                effects.append(f"lanes {format_ranges(np.flatnonzero(active).tolist())}")
            text = self._source.cite(instruction.at)
            self._show(f"{text:<{_EFFECTS_COLUMN}} ; {', '.join(effects)}" if effects else text)


class Recorder:
    """Keeps the last value of each of the kernel's own registers, which the machine drops when they are dead."""

    def __init__(self, batch: Batch, shared: Segments) -> None:
        self._shape, self._shared, self._unwritten = batch.lanes.shape, shared, shared.contents().copy()
        self._registers: dict[str, tuple[Array, Array]] = {}  # the values, and which lanes have one

    def ran(self, threads: ThreadSet, instruction: Instruction, written: Mapping[int, str]) -> None:
        for slot, name in () if threads.frame.caller else written.items():
            if name not in self._registers:
                self._registers[name] = np.zeros(self._shape, np.uint64), np.zeros(self._shape, bool)
            values, known = self._registers[name]
            np.copyto(values, threads.active.lanes.to_root(bits_of(threads.read(slot))), where=threads.active.in_root)
            known |= threads.active.in_root

    def dump(self, block: int, title: str) -> Iterator[str]:
        states = [list(self._warp(block, first)) for first in range(0, self._shape[1], WARP_SIZE)]
        for lines, same in groupby(range(len(states)), states.__getitem__):
            warps = list(same)
            yield f"{title}, warp{'s' * (len(warps) > 1)} {format_ranges(warps)}:"
            yield from (f"  {line}" for line in lines)
        data = self._shared.contents()[block]
        if (written := data != self._unwritten[block]).any():
            yield f"{title}, shared memory:"
            yield from (f"  {line}" for line in format_memory("shared", data, written))

    def _warp(self, block: int, first: int) -> Iterator[str]:
        for name in sorted(self._registers, key=lambda name: (name.rstrip("0123456789"), len(name), name)):
            values, known = (each[block, first : first + WARP_SIZE] for each in self._registers[name])
            if known.any():
                yield f"{name} = {format_lanes(values, known)}"
