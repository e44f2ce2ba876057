"""The state spaces of a batch, and the generic addresses that reach them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout, Subset
from wavecheck.backends.ptx.types import Value, join, select, split
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.floats import flush
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, Memory, expand
from wavecheck.backends.simt.segments import Segments

GENERIC, GLOBAL, SHARED, LOCAL = "generic", "global", "shared", "local"
SPACES = (GLOBAL, SHARED, LOCAL)  # as compiled code numbers them
CONSTANTS = range(0x0100_0000, 0x1000_0000)  # their addresses, among the global ones, fit in 32 bits
_BOUNDED = Buffers, Segments
_NOBODY = np.zeros((1, 1), np.intp)
_TINY = np.float32(2.0**-100).view(np.uint32)
FLUSHING_ADD = atomics.Atomic(lambda old, term: flush(flush(old) + flush(term)), "f")


class Windows(NamedTuple):
    """Where shared and local memory appear among generic addresses. All others are global."""

    bits: int  # of an offset in a window
    bases: dict[str, int]

    def masks(self, addresses: Value) -> dict[str, Value]:
        """Which generic addresses lie in each space."""
        window = addresses >> self.bits
        inside = {space: window == base >> self.bits for space, base in self.bases.items()}
        return inside | {GLOBAL: ~(inside[SHARED] | inside[LOCAL])}


WINDOWS = {
    32: Windows(24, {SHARED: 0xFD00_0000, LOCAL: 0xFE00_0000}),
    64: Windows(32, {SHARED: 0x6000_0000_0000, LOCAL: 0x6100_0000_0000}),
}


def _any_bits(addresses: Array) -> int:
    return int(addresses.item() if addresses.size == 1 else np.bitwise_or.reduce(addresses, axis=None))


def _global_float_add(*terms: Array) -> atomics.Atomic:
    """In global memory it flushes subnormals, which only tiny terms can bring about."""
    if any((((term << 1) - np.uint32(1)) < _TINY << 1).any() for term in terms):
        return FLUSHING_ADD
    return atomics.FLOAT_ADD


@dataclass
class Spaces:
    """Local memory is owned by threads, and shared memory by blocks; so is global memory, if they are `apart`."""

    memories: dict[str, Memory]
    windows: Windows
    apart: bool = False
    observers: list[MemoryObserver] = field(default_factory=list)

    def perform(
        self, access: MemoryOperation, active: ActiveMask, addresses: Value, operands: Sequence[Value] = ()
    ) -> list[Value]:
        """Load, store or update for the active threads. All values are unsigned."""
        if active.mask is None:
            return self._perform(access, active.lanes, addresses, operands)
        if not (operands or self.observers or self.apart) and addresses.size < active.count:
            with suppress(Fault):  # the inactive threads most likely have the addresses of active ones
                return self._perform(access, active.lanes, addresses, operands)
        found = self._perform(
            access, active.exact, active.narrow(addresses), [active.narrow(each) for each in operands]
        )
        return [active.widen(each) for each in found]

    def _perform(
        self, access: MemoryOperation, lanes: LaneLayout, addresses: Value, operands: Sequence[Value]
    ) -> list[Value]:
        if access.space == GENERIC:
            return self._perform_generic(access, lanes, addresses, operands)
        if not addresses.ndim:
            addresses = np.array(addresses, ndmin=2)
        try:
            found = self._transfer(access, lanes, addresses, operands)
        except Fault:
            raise self._blame(access, lanes, addresses, operands) from None
        for observer in self.observers:
            observer.accessed(access, lanes, addresses, operands)
        return [each if each.size > 1 else each[0, 0] for each in found]

    def _transfer(
        self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, operands: Sequence[Value]
    ) -> list[Array]:
        space, width = access.space, access.size * access.elements
        memory = self.memories[space]
        owners = lanes.numbers if space == LOCAL else lanes.blocks if space == SHARED or self.apart else _NOBODY
        is_plain_load = not operands and access.elements == 1  # `try_load` then looks at the alignment itself
        if is_plain_load and isinstance(memory, _BOUNDED) and (found := memory.try_load(owners, addresses, width, 1)):
            return found
        if width > 1 and _any_bits(addresses) & width - 1:
            index = int((addresses.ravel() & width - 1 != 0).argmax())
            message = f"{width}-byte {access.kind.name.lower()} at {space} address {int(addresses.flat[index]):#x}"
            raise Fault(FaultKind.ALIGNMENT, message, index)
        in_words = space == LOCAL and access.size == 8  # those of one thread do not lie side by side
        if access.kind == AccessKind.LOAD:
            found = memory.load(owners, addresses, access.size >> in_words, access.elements << in_words)
            return list(map(join, found[::2], found[1::2])) if in_words else found
        values = [each if each.ndim else np.array(each, ndmin=2) for each in operands]
        if access.atomic:
            atomic, addresses = access.atomic, expand(addresses, lanes.shape)
            if atomic is atomics.FLOAT_ADD and access.size == 4 and space == GLOBAL:
                atomic = _global_float_add(memory.load(owners, addresses, 4)[0], values[0])
            return [atomics.apply(memory, owners, addresses, atomic, values, access.returns)]
        memory.store(owners, addresses, [word for value in values for word in split(value, 2)] if in_words else values)
        return []

    def _blame(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, operands: Sequence[Value]) -> Fault:
        """A failed access changed nothing. Made again with an address for each thread, it shows whose it was."""
        try:
            self._transfer(access, lanes, expand(addresses, lanes.shape), operands)
        except Fault as error:
            return lanes.fault(error.kind, error.message, error.index or 0)
        raise AssertionError("the access did not fail again")

    def _perform_generic(
        self, access: MemoryOperation, lanes: LaneLayout, addresses: Value, operands: Sequence[Value]
    ) -> list[Value]:
        found: list[Value] = []
        for space, inside in self.windows.masks(addresses).items():
            if not inside.any():
                continue
            specific = access._replace(space=space)
            offsets = addresses if space == GLOBAL else addresses - np.uint64(self.windows.bases[space])
            if inside.all():
                return self._perform(specific, lanes, offsets, operands)
            part = Subset(lanes, inside)
            values = self._perform(specific, part, part.take(offsets), [part.take(each) for each in operands])
            values = [part.put(each) for each in values]
            found = [select(new, old, inside) for new, old in zip(values, found or values, strict=True)]
        return found
