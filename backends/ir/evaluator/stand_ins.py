"""Stand-ins for what neither side can compute: pure external functions, inline asm, images, exports and messages.

A stand-in has a name, and operands that are rows of dwords. It gives each thread a *key*, from which both sides draw
the same seeded result. So what is compared is the operands.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.simt.sparse import Array, scramble

ALL_BITS = np.uint32(0xFFFF_FFFF)


class Use(NamedTuple):
    """The IR's use of a stand-in."""

    instruction: Instruction
    name: str
    channel: str  # effects keep their order within a channel; a pure stand-in has none
    threads: Array  # ascending
    operands: Array  # uint32 [dword, thread]
    pinned: Array  # likewise
    keys: Array  # by thread
    is_required: bool = False  # pure uses may be merged and moved, but this one may not be dropped
    place: slice | None = None  # the operands that name memory. An effect or a required use writes it; others read it.


def key_of(name: str, operands: Sequence[Array] | Array, count: int) -> Array:
    keys = np.full(count, crc32(name.encode()), np.uint64)
    for row in operands:
        keys = scramble(keys) + row.astype(np.uint64)
    return scramble(keys)


def result_keys(keys: Array, position: int, items: Array | int) -> Array:
    """For one of a stand-in's several results. With the threads' items, it differs from lane to lane."""
    return np.asarray(keys + (np.asarray(items) + (position << 16)).astype(np.uint64))


def dwords_of(leaves: Sequence[Array], widths: Sequence[int], count: int) -> Array:
    """Each leaf in dwords of its own, with zeros above its width."""
    rows = [
        (leaf >> start & (1 << min(width - start, 32)) - 1).astype(np.uint32)
        for leaf, width in zip(leaves, widths, strict=True)
        for start in range(0, width, 32)
    ]
    return np.array(rows, np.uint32).reshape(len(rows), count)


class PureUses:
    """Equal operands give equal keys. An open operand equals any, as the compiler may choose its value."""

    def __init__(self) -> None:
        self._uses: dict[str, list[Use]] = defaultdict(list)
        self._with_open_operands: set[str] = set()

    def add(self, use: Use) -> None:
        self._uses[use.name].append(use)
        if (use.pinned != ALL_BITS).any():
            self._with_open_operands.add(use.name)

    def keys(self, name: str, threads: Array, operands: Array, pinned: Array | np.uint32 = ALL_BITS) -> Array:
        return self.settled_keys(name, threads, operands, pinned)[0]

    def settled_keys(
        self, name: str, threads: Array, operands: Array, pinned: Array | np.uint32
    ) -> tuple[Array, Array]:
        """Those of the first use that may be equal, and by thread whether all such uses agree on the key."""
        keys, found = key_of(name, operands & pinned, len(threads)), np.zeros(len(threads), bool)
        settled, pinned = ~found, np.broadcast_to(pinned, operands.shape)
        for use in self._uses[name] if name in self._with_open_operands or (pinned != ALL_BITS).any() else ():
            places = np.minimum(use.threads.searchsorted(threads), len(use.threads) - 1)
            differs = (use.operands[:, places] ^ operands) & use.pinned[:, places] & pinned
            equal = (use.threads[places] == threads) & ~differs.any(axis=0)
            settled &= ~(equal & found & (keys != use.keys[places]))
            keys = np.where(equal & ~found, use.keys[places], keys)
            found |= equal
        return keys, settled
