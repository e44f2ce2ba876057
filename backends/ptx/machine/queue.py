"""The strands that could run, by their place in the code."""

import heapq

from wavecheck.backends.ptx.machine.strand import Strand

_MOST_APART = 16  # strands at one place, each of which keeps old registers alive


class Queue:
    """The earliest place goes first, so threads that fell behind catch up, and merge with those that wait."""

    def __init__(self) -> None:
        self.positions: list[tuple[int, ...]] = []  # a heap
        self._strands: dict[tuple[int, ...], list[Strand]] = {}

    def add(self, strand: Strand) -> None:
        position = strand.position
        waiting = self._strands.setdefault(position, [])
        if not waiting:
            heapq.heappush(self.positions, position)
        elif waiting[-1].crowd.lanes is strand.crowd.lanes:
            waiting[-1].absorb(strand)
            return
        elif len(waiting) >= _MOST_APART:
            waiting[:] = [_merged(waiting)]
        waiting.append(strand)

    def take(self) -> Strand:
        return _merged(self._strands.pop(heapq.heappop(self.positions)))


def _merged(strands: list[Strand]) -> Strand:
    first, *others = sorted(strands, key=lambda strand: -strand.crowd.lanes.depth)
    for other in others:
        first.absorb(other)
    return first
