"""The loop that runs a batch. A target says what runs together, where it stops, and what lets it go on."""

from abc import ABC, abstractmethod
from bisect import insort
from typing import Generic, TypeVar

import numpy as np

from wavecheck.backends.simt.faults import Fault, FaultKind

DEFAULT_MAX_STEPS = 2_000_000

Position = TypeVar("Position", bound=tuple[int, ...])
Runnable = TypeVar("Runnable")


class ReadyQueue(Generic[Position, Runnable]):
    """What could run, by its position in the code. What stands at one position is taken out together."""

    def __init__(self) -> None:
        self.positions: list[Position] = []  # rising
        self.waiting: dict[Position, list[Runnable]] = {}  # the longest wait first

    def at(self, position: Position) -> list[Runnable]:
        """The list to add to."""
        if position not in self.waiting:
            self.waiting[position] = []
            insort(self.positions, position)
        return self.waiting[position]

    def take(self, position: Position) -> list[Runnable]:
        self.positions.remove(position)
        return self.waiting.pop(position)


class Scheduler(ABC, Generic[Position, Runnable]):
    def __init__(self, ready: ReadyQueue[Position, Runnable]) -> None:
        self.ready = ready

    def run(self) -> None:
        with np.errstate(all="ignore"):
            while self.ready.positions or self.wake():
                position = self.choose()
                self.advance(position, self.ready.take(position))

    def choose(self) -> Position:
        """The earliest goes first, so that what fell behind catches up with what waits, and they merge."""
        return self.ready.positions[0]

    @abstractmethod
    def advance(self, position: Position, runnables: list[Runnable]) -> None:
        """Run for a turn, and put back what can go on."""

    @abstractmethod
    def wake(self) -> bool:
        """Nothing is ready: open barriers, or find a deadlock. False once all has ended."""


def past_step_limit(runner: str, limit: int) -> Fault:
    return Fault(FaultKind.STEP_LIMIT, f"a {runner} has run for the step limit of {limit} instructions")
