"""`--trace` and `--dump`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout
from wavecheck.backends.ptx.machine.thread_set import Batch, Observer, ThreadSet
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Instruction
from wavecheck.backends.ptx.syntax.tokens import SourceText
from wavecheck.backends.ptx.types import Value, bits_of
from wavecheck.backends.simt.display import format_lanes, format_ranges
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.trace import Tracer

AnObserver = TypeVar("AnObserver", bound=Observer)


def watch(batch: Batch, observer: AnObserver) -> AnObserver:
    batch.observers.append(observer)
    if isinstance(observer, MemoryObserver):
        batch.spaces.observers.append(observer)
    return observer


class ThreadTracer(Tracer, MemoryObserver):
    """Prints each instruction of one warp, with what it wrote. An inactive lane shows as `?`."""

    def __init__(self, source: SourceText, block: int, warp: int, show: Callable[[str], object]) -> None:
        super().__init__(show)
        self._source, self._block = source, block
        self._threads = slice(warp * WARP_SIZE, (warp + 1) * WARP_SIZE)

    def _ours(self, lanes: LaneLayout, value: Value) -> Array:
        return np.broadcast_to(value, lanes.root.shape)[self._block, self._threads]

    def _values(self, lanes: LaneLayout, value: Value) -> Array:
        return self._ours(lanes, lanes.to_root(bits_of(value)))

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        if values:
            active, arrays = self._ours(lanes, ActiveMask(lanes).in_root), (addresses, *values)
            self.note_store(
                access.space, active, *(self._values(lanes, each) for each in arrays), is_atomic=bool(access.atomic)
            )

    def ran(self, threads: ThreadSet, instruction: Instruction, written: Mapping[int, str]) -> None:
        lanes = threads.active.lanes
        if (active := self._ours(lanes, threads.active.in_root)).any():
            values = {name: self._values(lanes, threads.read(slot)) for slot, name in written.items()}
            which = "" if active.all() else f"lanes {format_ranges(np.flatnonzero(active).tolist())}"
            registers = [f"{name} = {format_lanes(each, active)}" for name, each in values.items()]
            self.print(self._source.cite(instruction.at), registers, otherwise=which)


class FinalRegisters:
    """Keeps the last value of each of the kernel's own registers, which the machine drops when they are dead."""

    def __init__(self, batch: Batch) -> None:
        self._shape = batch.lanes.shape
        self._registers: dict[str, tuple[Array, Array]] = {}  # the values, and which lanes have one

    def ran(self, threads: ThreadSet, instruction: Instruction, written: Mapping[int, str]) -> None:
        for slot, name in () if threads.frame.caller else written.items():
            if name not in self._registers:
                self._registers[name] = np.zeros(self._shape, np.uint64), np.zeros(self._shape, bool)
            values, known = self._registers[name]
            np.copyto(values, threads.active.lanes.to_root(bits_of(threads.read(slot))), where=threads.active.in_root)
            known |= threads.active.in_root

    def registers(self, block: int, first: int) -> Iterator[str]:
        for name in sorted(self._registers, key=lambda name: (name.rstrip("0123456789"), len(name), name)):
            values, known = (each[block, first : first + WARP_SIZE] for each in self._registers[name])
            if known.any():
                yield f"{name} = {format_lanes(values, known)}"
