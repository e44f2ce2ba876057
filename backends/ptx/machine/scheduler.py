"""Runs the thread sets of a batch, a basic block at a time."""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wavecheck.backends.ptx.machine import collectives, control
from wavecheck.backends.ptx.machine.code import Block, Registers, Routine, Words
from wavecheck.backends.ptx.machine.lanes import ActiveMask, LaneLayout
from wavecheck.backends.ptx.machine.thread_set import Batch, Frame, Position, ThreadSet, merged
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.scheduler import Scheduler, past_step_limit

_FEW_LANES = 1024  # below which Python's cost is all that counts
_SPARSE = 16  # when fewer than one lane in this many is active, even a short block drops the others


class ThreadScheduler(Scheduler[Position, ThreadSet]):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch.ready)
        self.batch = batch

    def enter(self, threads: ThreadSet, arguments: Words, stack_top: int) -> None:
        control.enter(threads, arguments, np.uint64(stack_top))

    def wake(self) -> bool:
        batch = self.batch
        collectives.convene(batch)
        while batch.yielded:
            threads = batch.yielded.pop()
            threads.send(threads.block)
        if batch.waiting and not self.ready.positions:
            raise collectives.deadlock(batch)
        return bool(self.ready.positions)

    def advance(self, position: Position, runnables: list[ThreadSet]) -> None:
        """Run until the threads stop, or pass others."""
        batch, threads, others = self.batch, merged(runnables), self.ready.positions
        while not self.diverts(threads):
            block, run = threads.block, None
            registers = self._prepare(threads, block)
            try:
                for run, dead in block.program:
                    run(threads, registers)
                    for slot in dead:
                        registers[slot] = None
                run = None
                if threads.steps > batch.max_steps:
                    endless = past_step_limit("thread", batch.max_steps)
                    raise threads.active.exact.fault(endless.kind, endless.message)
                following = block.end.run(threads, registers)
            except Fault:
                batch.failed_instruction = next((s for s in block.steps if s.run is run), block.end).instruction
                raise
            if following is None:
                return
            threads.block = following
            if others and others[0] <= threads.position:
                threads.send(following)
                return

    def diverts(self, threads: ThreadSet) -> bool:
        """Called before each block. True if something else has run the threads, and put back those that go on."""
        return False

    def _prepare(self, threads: ThreadSet, block: Block) -> Registers:
        active = threads.active
        if block.length:
            self.batch.executed += block.length * active.warps
            threads.steps += block.length
        if block.steps and active.lanes.size >= max(active.count * (2 if block.is_costly else _SPARSE), _FEW_LANES):
            threads.compact()
        if threads.active.lanes.depth:
            for slot in block.inputs:
                if threads.registers[slot] is None:
                    threads.registers[slot] = threads.read(slot)
        return threads.registers


def run(
    batch: Batch,
    routine: Routine,
    arguments: Words,
    lanes: LaneLayout,
    stack_top: int,
    late: Array | None = None,
    scheduler: Callable[[Batch], ThreadScheduler] = ThreadScheduler,
) -> None:
    """Run some of the threads, or all, to their end. After a `Fault`, the batch has its `failed_instruction`.

    Those that are `late` run only while the others wait, so that the lack of a barrier shows.
    """
    threads = ThreadSet(batch, Frame(routine), routine.entry, ActiveMask(lanes), [])
    batch.alive = threads.active.in_root
    (runner := scheduler(batch)).enter(threads, arguments, stack_top)
    if late is not None and 0 < (held := threads.active.where(late)).count < lanes.size:
        replace(threads.fork(held), frame=Frame(routine, path=(sys.maxsize,))).send(routine.entry)
        threads.active = threads.active.without(held)
    threads.send(routine.entry)
    runner.run()
