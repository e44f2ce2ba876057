"""The log that each side keeps of its accesses to memory, and the changes that others may make between them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from wavecheck.backends.history import Act
from wavecheck.backends.smt.formulas import TRUE, Formula, constant, lookup, select, unknown
from wavecheck.backends.smt.memory import Cell

Byte = tuple[str, Formula | None]  # its memory and its address


class Access(NamedTuple):
    happens: Formula
    act: Act
    space: str
    address: Formula | None  # None for an undefined pointer, whose bytes and order matter and whose address does not
    size: int
    source: int = 0  # what made it, as a target numbers that
    is_scalar: bool = False  # the wave makes it once
    stored: Sequence[Cell] = ()
    changes: Sequence[Formula] = ()  # for each byte that it reads

    @property
    def bytes(self) -> list[Byte]:
        return [(self.space, None if self.address is None else self.address + at) for at in range(self.size)]


def barrier(happens: Formula) -> Access:
    """It keeps its place among the accesses, as one byte of no memory."""
    return Access(happens, Act.PASS, "", None, 1)


class Interference:
    """Before each read of a watched byte, others may flip any of its bits. The n-th flip is the same on both sides."""

    def __init__(self, watched: dict[Byte, int] | None = None) -> None:
        self.watched = {} if watched is None else watched  # with a number for each
        self._reads: dict[Byte, Counter[Formula]] = defaultdict(Counter)  # by their conditions

    def watch(self, access: Access) -> None:
        for byte in access.bytes:
            self.watched.setdefault(byte, len(self.watched))

    def changes(self, access: Access) -> list[Formula]:
        return [self._change(byte, access.happens) if byte in self.watched else constant(0, 8) for byte in access.bytes]

    def _change(self, byte: Byte, happens: Formula) -> Formula:
        """Only the reads that happen count, so the order in which a side lays out its branches does not matter."""
        reads = self._reads[byte]
        sure = sum(times for condition, times in reads.items() if condition is TRUE or condition is happens)
        doubtful = ((each, times) for each, times in reads.items() if each is not TRUE and each is not happens)
        more = sum((select(each, constant(times, 16), 0) for each, times in doubtful), constant(0, 16))
        reads[happens] += 1
        names = (f"change {turn} to byte {self.watched[byte]}" for turn in range(sure, reads.total()))
        return lookup(more, (unknown(name, 8, sample_mask=0) for name in names), 8)
