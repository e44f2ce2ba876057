"""A machine's memory that shows each access to `verify` before it is made, for the sake of the volatile ones."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt.memory import UNSIGNED, Memory, expand
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import MachineAccess, Space, Trials


class Accessors(NamedTuple):
    """Who makes the current access."""

    threads: Array  # it broadcasts against the addresses; -1 for a lane that is no thread of the trials
    is_scalar: bool = False  # one value serves each row of threads
    may_be_volatile: bool = True  # False if the instruction lacks a qualifier that volatile accesses have


class WatchedMemory:
    """`accessors` gives None for an access that is neither a load nor a store, such as part of an atomic.

    `is_own` takes threads and addresses, and tells which bytes belong to the compiler or the launch.
    """

    def __init__(
        self,
        memory: Memory,
        space: Space,
        trials: Trials,
        observe: Callable[[MachineAccess], Array | None],
        accessors: Callable[[], Accessors | None],
        is_own: Callable[[Array, Array], Array],
    ) -> None:
        self._memory, self._space, self._items, self._observe = memory, space, trials.item, observe
        self._accessors, self._is_own = accessors, is_own

    def load(self, owners: Array, addresses: Array, size: int, count: int = 1) -> list[Array]:
        who = self._accessors()
        found = who and self._diverted(who, False, addresses, [np.zeros(1, UNSIGNED[size])] * count)
        if who is None or found is None:
            return self._memory.load(owners, addresses, size, count)
        return list(np.moveaxis(found.max(axis=1, keepdims=True) if who.is_scalar else found, -1, 0))

    def store(self, owners: Array, addresses: Array, values: Sequence[Array]) -> None:
        who = self._accessors()
        if who is None or self._diverted(who, True, addresses, values) is None:
            self._memory.store(owners, addresses, values)

    def _diverted(self, who: Accessors, is_store: bool, addresses: Array, values: Sequence[Array]) -> Array | None:
        shape = np.broadcast(who.threads, addresses, *values).shape
        chosen = expand(who.threads >= 0, shape)
        if not chosen.any():
            return None
        threads, places = expand(who.threads, shape)[chosen], expand(addresses, shape)[chosen].astype(np.uint64)
        is_own = bool(self._is_own(threads, places).all())
        if self._space == Space.PRIVATE:
            places = self._items[threads].astype(np.uint64) << np.uint64(32) | places & np.uint64(0xFFFF_FFFF)
        data = np.stack([expand(each, shape)[chosen] for each in values], axis=1).view(np.uint8)
        access = MachineAccess(self._space, is_store, threads, places, data, is_own, who.may_be_volatile)
        if (diverted := self._observe(access)) is None:
            return None
        found = np.zeros((*shape, len(values)), values[0].dtype)
        found[chosen] = np.ascontiguousarray(diverted).view(found.dtype)
        return found
