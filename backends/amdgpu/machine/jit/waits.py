"""Proves that no path through a kernel lacks a wait, so that compiled code needs no scoreboard.

If one does, the kernel stays with the interpreter, which reports that if a wave takes the path.
Whether a load into LDS lacks its wait depends on addresses. So the interpreter sees all events while one is in flight.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.jit.premises import KernelPremises
from wavecheck.backends.amdgpu.machine.scoreboard import CACHE_CONTROL, IDLE, SILENT, Queue, Scoreboard
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.jit.graph import Label, NotCompiled, RecordedBlock

_MOST_BOARDS = 256  # at one place


class _Board(NamedTuple):
    scoreboard: Scoreboard = IDLE
    after_store: int | None = None  # how many operations in the queue for LDS came after the latest store there
    has_signalled: bool = False  # a split barrier


def flat_reaches_lds(processor: Processor, premises: KernelPremises) -> bool:
    """In compiled code. Where there are no global instructions, compilers count on a flat one being as good."""
    return premises.has_lds and processor.has("flat-global-insts")


class WaitProof:
    def __init__(self, processor: Processor, premises: KernelPremises, lds_stores: Set[int]) -> None:
        """`lds_stores` has the addresses of the instructions that may write to LDS through its own queue."""
        self._counts_flat_twice, self._lds_stores = processor.has("gfx10-insts"), lds_stores
        self._flat_reaches_lds = flat_reaches_lds(processor, premises)
        self._flat_may_stray = premises.has_lds and not self._flat_reaches_lds

    def prove(self, blocks: Mapping[Label, RecordedBlock], steps: Mapping[Label, Sequence[Step]]) -> None:
        """Raises `NotCompiled` if it cannot. Where a wave may leave these paths, the interpreter must know all."""
        seen: dict[Label, set[_Board]] = {label: set() for label in blocks}
        pending = [(next(iter(blocks)), _Board())]
        while pending:
            label, board = pending.pop()
            if board in seen[label]:
                continue
            seen[label].add(board)
            if self._flat_may_stray and any(step.usage.is_flat for step in steps[label]):
                _require(not any(each.writes for each in board.scoreboard.queues[Queue.LOAD]))
            boards = {board}
            for step in steps[label]:
                boards = {each for old in boards for each in self._after(old, step)}
                _require(len(boards) + len(seen[label]) <= _MOST_BOARDS)
            if blocks[label].needs is None:
                own = {step.address for step in steps[label]}  # it runs the block again, and so knows of these
                for each in boards:
                    unknown = [op for _, op, _ in each.scoreboard.outstanding() if op.address not in own]
                    _require(each.after_store is None and not any(op.writes or op.reads for op in unknown))
            pending += [(successor, each) for successor in blocks[label].successors for each in boards]

    def _after(self, board: _Board, step: Step) -> Iterator[_Board]:
        """As `checkers.waits.count` has it, for each space that a flat instruction may reach."""
        (scoreboard, after_store, has_signalled), usage = board, step.usage
        _require(not (step.touches & scoreboard.busy and usage.conflict_in(scoreboard)))
        if usage.waits:
            scoreboard = scoreboard.wait(usage.waits)
            after_store = after_store if (after_store or 0) < usage.waits[Queue.LDS] else None
        if step.instruction and step.instruction.opcode.has("barrier"):
            _require(after_store is None and (has_signalled or step.instruction.opcode.operation != "s_barrier_wait"))
            has_signalled = usage.signals_barrier
        board = _Board(scoreboard, after_store, has_signalled)
        if usage.is_flat:
            yield self._issue(board, step, untouched=Queue.LDS)
        if usage.is_flat and self._flat_reaches_lds:
            yield self._issue(board, step, untouched=Queue.LOAD)
        if self._flat_reaches_lds or not usage.is_flat:
            yield board if usage.waits else self._issue(board, step)

    def _issue(self, board: _Board, step: Step, untouched: Queue | None = None) -> _Board:
        scoreboard, after_store, _ = board
        stores = step.address in self._lds_stores and untouched is not Queue.LDS
        _require(not stores or any(queue is Queue.LDS for queue, _ in step.operations))  # else it can be overtaken
        for queue, operation in step.operations:
            if queue is Queue.STORE or (queue is untouched and not self._counts_flat_twice):
                continue
            operation = SILENT if queue is untouched else operation if step.touches else CACHE_CONTROL
            scoreboard = scoreboard.issue(queue, operation)
            if queue is Queue.LDS and stores:
                after_store = 0
            elif queue is Queue.LDS and after_store is not None:
                after_store = min(after_store + 1, len(scoreboard.queues[queue]))
        return _Board(scoreboard, after_store, board.has_signalled)


def _require(condition: bool) -> None:
    if not condition:
        raise NotCompiled("a wait may be missing")
