"""The registers of some waves.

A register's value is an immutable uint32 array that broadcasts to `[wave, lane]`: `[1, 1]` while it is
uniform, `[wave, 1]` for an SGPR that is not. Writing a register rebinds it, so a move copies nothing,
work on uniform values costs the same for any number of waves, and a snapshot is a copy of a dict.
"""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.masks import Array

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)
_HALF_WIDTH = np.array(32, _U64)

Flag = Array | Callable[[], Array]  # booleans, or how to get them


class LaneCondition:
    """A lane mask that a vector instruction gave. Most are never read, or only by another such instruction."""

    __slots__ = ("_flag", "_mask", "lanes")

    def __init__(self, flag: Flag, lanes: LaneMask) -> None:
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


class _Pair:
    """A uint64 value, or a wave64 condition, in two registers. It knows the halves that have been taken from it."""

    __slots__ = ("first", "high", "low", "source")

    def __init__(self, first: int, source: Array | LaneCondition) -> None:
        self.first, self.source = first, source
        self.low: Array | None = None
        self.high: Array | None = None

    def take_half(self, register: int) -> Array:
        value = self.source.mask if isinstance(self.source, LaneCondition) else self.source
        if register == self.first:
            half = self.low = value.astype(_U32)
        else:
            half = self.high = (value >> _HALF_WIDTH).astype(_U32)
        return half


class Registers(dict[int, Array]):
    """Values by register number. Those that nothing has touched yet come from `initial`.

    Code seldom reads SCC, a carry, or one half of a pair. These are left out until it does, or until `spell_out`.
    """

    def __init__(self, initial: Callable[[int], Array]) -> None:
        super().__init__()
        self.initial = initial
        self.first_values: dict[int, Array] = {}
        self._sources: dict[int, _Pair | LaneCondition] = {}  # where a register is to come from, if it is absent
        self._scc: Flag | None = None  # likewise

    def __missing__(self, register: int) -> Array:
        source = self._sources.get(register)
        if source is not None:
            value = source.mask if isinstance(source, LaneCondition) else source.take_half(register)
        elif register == SCC and self._scc is not None:
            value = self.scc().astype(np.bool_, copy=False)
        else:
            value = self.first_values[register] = self.initial(register)
        self[register] = value
        return value

    def spell_out(self) -> None:
        """Make the dict whole, for whoever would go through it."""
        for register in self._sources:
            if register not in self:
                self.__missing__(register)
        self._sources.clear()
        if self._scc is not None and SCC not in self:
            self.__missing__(SCC)

    def set_scc(self, flag: Flag) -> None:
        """Any value but zero sets it."""
        if SCC in self:
            del self[SCC]
        self._scc = flag

    def scc(self) -> Array:
        """Values that are zero where SCC is clear, which is all that a branch needs."""
        if self._scc is None or SCC in self:
            return self[SCC]
        return self._scc() if callable(self._scc) else self._scc

    def flags(self, register: int, lanes: LaneMask) -> Array:
        """A lane mask as booleans, which are right for the chosen lanes."""
        wide, source = lanes.shape[1] == 64, self._sources.get(register)
        if register not in self:
            condition: object = source
            if wide and isinstance(source, _Pair) and source.first == register and register + 1 not in self:
                condition = source.source if source is self._sources.get(register + 1) else None
            if isinstance(condition, LaneCondition) and condition.lanes is lanes:
                return condition.flags
        return masks.unpack(self.pair(register) if wide else self[register])

    def set_condition(self, register: int, condition: LaneCondition) -> None:
        if condition.lanes.shape[1] == 64:
            self.set_pair(register, condition)
        else:
            self.pop(register, None)
            self._sources[register] = condition

    def pair(self, register: int) -> Array:
        """Two registers as uint64."""
        known, second = self._sources.get(register), register + 1
        if (
            type(known) is _Pair
            and known is self._sources.get(second)
            and (register not in self or self[register] is known.low)
            and (second not in self or self[second] is known.high)
        ):
            return known.source.mask if isinstance(known.source, LaneCondition) else known.source
        low, high = self[register], self[second]
        value = join(low, high)
        known = self._sources[register] = self._sources[second] = _Pair(register, value)
        known.low, known.high = low, high
        return value

    def set_pair(self, register: int, value: Array | LaneCondition) -> None:
        if register in self:
            del self[register]
        if register + 1 in self:
            del self[register + 1]
        self._sources[register] = self._sources[register + 1] = _Pair(register, value)


def join(low: Array, high: Array) -> Array:
    shape = low.shape if low.shape == high.shape else (max(len(low), len(high)), max(low.shape[1], high.shape[1]))
    pair = np.empty(shape, _U64)
    halves = pair.view(_U32)
    halves[:, ::2], halves[:, 1::2] = low, high
    return pair


def split(pair: Array) -> tuple[Array, Array]:
    halves = np.ascontiguousarray(pair).view(_U32)
    return halves[:, ::2], halves[:, 1::2]
