"""The scoreboards of compiled code, worked out ahead for every path. A wave only carries the number of its own.

If any path lacks a wait, the kernel stays with the interpreter, which reports that if a wave takes the path.
"""

from collections.abc import Iterable

import numpy as np

from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.jit.model import Unproved
from wavecheck.backends.amdgpu.machine.jit.translation import MOST_BOARDS, Translation
from wavecheck.backends.amdgpu.machine.scheduler import Position
from wavecheck.backends.amdgpu.machine.scoreboard import CACHE_CONTROL, SILENT, PendingOperation, Queue, Scoreboard
from wavecheck.backends.amdgpu.processors import Processor

# A scoreboard, and how many operations in its queue for LDS came after the latest store there. None if it has no store.
Board = tuple[Scoreboard, int | None]


def as_board(scoreboard: Scoreboard) -> Board:
    """Without the accesses of its stores to LDS, which matter only if one is outstanding at a barrier."""
    if any(each.lds_stores for each in scoreboard.queues[Queue.LOAD]):
        raise Unproved
    queues, operations = list(scoreboard.queues), scoreboard.queues[Queue.LDS]
    after = next((later for later, each in enumerate(reversed(operations)) if each.lds_stores), None)
    queues[Queue.LDS] = tuple(each._replace(lds_stores=()) for each in operations)
    return Scoreboard(tuple(queues), scoreboard.busy), after


class Boards:
    def __init__(self, translation: Translation, processor: Processor) -> None:
        self._translation, self._counts_flat_twice = translation, processor.has("gfx10-insts")
        self.table = np.zeros((len(translation.blocks), MOST_BOARDS), np.int16)  # the board after each block
        self._numbers: dict[Board, int] = {}
        self._boards: list[Board] = []
        self._explored: set[tuple[Position, int]] = set()

    def number_at(self, position: Position, scoreboard: Scoreboard) -> int:
        """For a wave that is to start there. It raises `Unproved` unless all that may follow is in order."""
        start = self._number(as_board(scoreboard))
        pending = [(position, start)]
        while pending:
            if (state := pending.pop()) not in self._explored:
                self._explored.add(state)
                block = self._translation.blocks[state[0]]
                board = self._after(self._boards[state[1]], block.steps)
                if block.leaves and board[1] is not None:
                    raise Unproved
                self.table[block.number, state[1]] = number = self._number(board)
                pending += [(successor, number) for successor in block.successors]
        return start

    def scoreboard(self, number: int, steps: Iterable[Step]) -> Scoreboard:
        """Of a wave that has gone on for some steps."""
        return self._after(self._boards[number], steps)[0]

    def _number(self, board: Board) -> int:
        if board not in self._numbers:
            if len(self._boards) == MOST_BOARDS:
                raise Unproved
            self._numbers[board] = len(self._boards)
            self._boards.append(board)
        return self._numbers[board]

    def _after(self, board: Board, steps: Iterable[Step]) -> Board:
        """As `waits.count` has it, where flat instructions reach only global memory."""
        scoreboard, after_store = board
        for step in steps:
            usage = step.usage
            if step.touches & scoreboard.busy and usage.conflict_in(scoreboard):
                raise Unproved
            if usage.waits:
                scoreboard = scoreboard.wait(usage.waits)
                after_store = after_store if (after_store or 0) < usage.waits[Queue.LDS] else None
            for queue, operation in self._issues(step):
                scoreboard = scoreboard.issue(queue, operation)
                if step.address in self._translation.lds_stores:
                    after_store = 0
                    if queue is not Queue.LDS:  # a load into LDS, which later accesses may overtake
                        raise Unproved
                elif queue is Queue.LDS and after_store is not None:
                    after_store = min(after_store + 1, len(scoreboard.queues[queue]))
            if after_store is not None and step.instruction and "s_barrier" in step.instruction.opcode.operation:
                raise Unproved
        return scoreboard, after_store

    def _issues(self, step: Step) -> Iterable[tuple[Queue, PendingOperation]]:
        for queue, operation in () if step.usage.waits else step.operations:
            if step.usage.is_flat and queue is Queue.LDS:
                yield from [(queue, SILENT)] * self._counts_flat_twice
            elif queue is not Queue.STORE:
                yield queue, operation if step.touches else CACHE_CONTROL
