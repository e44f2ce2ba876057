"""The registers of some waves.

A register's value is an immutable uint32 array that broadcasts to `[wave, lane]`: `[1, 1]` while it is
uniform, `[wave, 1]` for an SGPR that is not. Writing a register rebinds it, so a move copies nothing,
work on uniform values costs the same for any number of waves, and a snapshot is a copy of a dict.
"""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.lanes import Lanes
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.masks import Array

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)

Flag = Array | Callable[[], Array]  # booleans, or how to get them


class Condition:
    """A lane mask that a vector instruction gave. Most are never read, or only by another such instruction."""

    __slots__ = ("_flag", "_mask", "lanes")

    def __init__(self, flag: Flag, lanes: Lanes) -> None:
        self._flag, self.lanes = flag, lanes
        self._mask: Array | None = None

    @property
    def flags(self) -> Array:
        """Right for the chosen lanes only."""
        if callable(self._flag):
            self._flag = self._flag()
        return self._flag

    @property
    def mask(self) -> Array:
        if self._mask is None:
            self._mask = self.lanes.pack(self.flags)
        return self._mask


class Registers(dict[int, Array]):
    """Values by register number. Those that nothing has touched yet come from `initial`.

    Code seldom reads SCC, a carry, or one half of a pair. These are left out until it does, or until `spell_out`.
    """

    def __init__(self, initial: Callable[[int], Array]) -> None:
        super().__init__()
        self.initial = initial
        self.first_values: dict[int, Array] = {}
        self._deferred: dict[int, Flag | Condition] = {}  # where a register that is absent is to come from
        self._pairs: dict[int, tuple[Array, Array, Array]] = {}  # the halves, and the two joined

    def __missing__(self, register: int) -> Array:
        source = self._deferred.pop(register, None)
        if source is None:
            self[register] = self.first_values[register] = self.initial(register)
            return self[register]
        value = source.mask if isinstance(source, Condition) else source() if callable(source) else source
        if register == SCC:
            self[SCC] = value.astype(np.bool_, copy=False)
        elif value.itemsize == 4:
            self[register] = value
        else:
            first, (low, high) = register & -2, split(value)
            self._pairs[first] = low, high, value
            self.setdefault(first, low)
            self.setdefault(first + 1, high)
        return self[register]

    def spell_out(self) -> None:
        """Make the dict whole, for whoever would go through it."""
        for register in list(self._deferred):
            if register not in self:
                self.__missing__(register)
        self._deferred.clear()

    def set_scc(self, flag: Flag) -> None:
        """Any value but zero sets it."""
        self.pop(SCC, None)
        self._deferred[SCC] = flag

    def _source_of(self, register: int, dwords: int) -> Flag | Condition | None:
        """What one or two registers are both still to come from."""
        if register in self or (source := self._deferred.get(register)) is None:
            return None
        whole = dwords == 1 or not (
            register & 1 or register + 1 in self or self._deferred.get(register + 1) is not source
        )
        return source if whole else None

    def flags(self, register: int, lanes: Lanes) -> Array:
        """A lane mask as booleans, which are right for the chosen lanes."""
        dwords = lanes.shape[1] // 32
        source = self._source_of(register, dwords)
        if isinstance(source, Condition) and source.lanes is lanes:
            return source.flags
        return masks.unpack(self.pair(register) if dwords == 2 else self[register])

    def set_condition(self, register: int, condition: Condition) -> None:
        for number in range(register, register + condition.lanes.shape[1] // 32):
            self.pop(number, None)
            self._deferred[number] = condition

    def pair(self, register: int) -> Array:
        """Two registers as uint64."""
        if register not in self and (source := self._source_of(register, 2)) is not None and not callable(source):
            return source.mask if isinstance(source, Condition) else source
        low, high = self[register], self[register + 1]
        known = self._pairs.get(register)
        if known and known[0] is low and known[1] is high:
            return known[2]
        pair = join(low, high)
        self._pairs[register] = low, high, pair
        return pair

    def set_pair(self, register: int, pair: Array) -> None:
        if register & 1:
            self[register], self[register + 1] = self.halves(register, pair)
        else:
            self.pop(register, None)
            self.pop(register + 1, None)
            self._deferred[register] = self._deferred[register + 1] = pair

    def halves(self, register: int, pair: Array) -> tuple[Array, Array]:
        """Split a value that is bound for a pair of registers, so that reading it back costs nothing."""
        low, high = split(pair)
        self._pairs[register] = low, high, pair
        return low, high


def join(low: Array, high: Array) -> Array:
    shape = low.shape if low.shape == high.shape else (max(len(low), len(high)), max(low.shape[1], high.shape[1]))
    pair = np.empty(shape, _U64)
    halves = pair.view(_U32)
    halves[:, ::2], halves[:, 1::2] = low, high
    return pair


def split(pair: Array) -> tuple[Array, Array]:
    halves = np.ascontiguousarray(pair).view(_U32)
    return halves[:, ::2], halves[:, 1::2]
