"""The registers of some waves.

A register's value is an immutable uint32 array that broadcasts to `[wave, lane]`: `[1, 1]` while it is
uniform, `[wave, 1]` for an SGPR that is not. Writing a register rebinds it, so a move copies nothing,
work on uniform values costs the same for any number of waves, and a snapshot is a copy of a dict.
"""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.simt.masks import Array

_U32, _U64 = np.dtype(np.uint32), np.dtype(np.uint64)


class Registers(dict[int, Array]):
    """Values by register number. Those that nothing has touched yet come from `initial`.

    Code seldom reads SCC after logic, or one half of a lane mask. Both are left out until it does, or `spell_out`.
    """

    def __init__(self, initial: Callable[[int], Array]) -> None:
        super().__init__()
        self.initial = initial
        self.first_values: dict[int, Array] = {}
        self._deferred: dict[int, Array] = {}  # what a register is to be worked out from, if it is absent
        self._pairs: dict[int, tuple[Array, Array, Array]] = {}  # the halves, and the two joined

    def __missing__(self, register: int) -> Array:
        source = self._deferred.pop(register, None)
        if source is None:
            self[register] = self.first_values[register] = self.initial(register)
        elif register == SCC:
            self[SCC] = source.astype(np.bool_)
        else:
            first, (low, high) = register & -2, split(source)
            self._pairs[first] = low, high, source
            self.setdefault(first, low)
            self.setdefault(first + 1, high)
        return self[register]

    def spell_out(self) -> None:
        """Make the dict whole, for whoever would go through it."""
        for register in list(self._deferred):
            if register not in self:
                self.__missing__(register)
        self._deferred.clear()

    def set_scc_if_nonzero(self, value: Array) -> None:
        self.pop(SCC, None)
        self._deferred[SCC] = value

    def pair(self, register: int) -> Array:
        """Two registers as uint64."""
        if register not in self and register + 1 not in self and not register & 1 and register in self._deferred:
            return self._deferred[register]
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
