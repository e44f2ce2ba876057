"""Counts what the interpreter spends on a kernel, and once it is compiled sends warps into its code."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wavecheck.backends.jit.graph import Name, State
from wavecheck.backends.jit.tiers import Tiers, accessing, interpreting
from wavecheck.backends.ptx.jit.departure import Departure, Unforeseen, label_of
from wavecheck.backends.ptx.jit.kernel import PtxKernel
from wavecheck.backends.ptx.jit.names import trips_at
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import Block, Words
from wavecheck.backends.ptx.machine.scheduler import ThreadScheduler
from wavecheck.backends.ptx.machine.spaces import GENERIC, SHARED, SPACES
from wavecheck.backends.ptx.machine.thread_set import Batch, Position, ThreadSet
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.simt.garbage import note_use, unnoticed
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.races import RaceDetector

if TYPE_CHECKING:
    from wavecheck.backends.jit.runner import NativeCode, Stopped
    from wavecheck.backends.jit.spaces import HostSpace

STEPS_IN_A_NOTE = 256  # a note for each block would slow the interpreter down
_PASSES, _SET_UP = 4, 8  # a hand-over goes through each register so many times, and costs so many registers besides


class _Weight(NamedTuple):
    """Of a block."""

    steps: int  # what compiled code would save on it, in plain ones
    touches_shared: bool


class TieredScheduler(ThreadScheduler):
    def __init__(self, tiers: Tiers[PtxKernel], races: RaceDetector, batch: Batch) -> None:
        super().__init__(batch)
        self._tiers, self._kernel, self._races = tiers, tiers.profile.kernel, races
        self._retries: set[Position] = set()
        self._trips: dict[Name, Array] = {}  # from one turn to the next
        self._weights: dict[Block, _Weight] = {}
        self._unnoted = 0  # steps

    def enter(self, threads: ThreadSet, arguments: Words, stack_top: int) -> None:
        """Compiled code knows whether it uses the kernel's unwritten registers, and the interpreter does not."""
        with unnoticed(self.batch.seed):
            super().enter(threads, arguments, stack_top)

    def diverts(self, threads: ThreadSet) -> bool:
        if not (is_diverted := self._try_compiled(threads)) and self._kernel.root.garbage_slots:
            note_use(self.batch.seed)
        return is_diverted

    def _try_compiled(self, threads: ThreadSet) -> bool:
        tiers, block = self._tiers, threads.block
        if not tiers.code:
            if (weight := self._weights.get(block)) is None:
                weight = self._weights[block] = _weight(block)
            self._unnoted += weight.steps if not weight.touches_shared or not self._is_shared_guarded() else 0
            if self._unnoted >= STEPS_IN_A_NOTE:
                self._note(threads.active.lanes.size)
            return False
        if (label := label_of(threads)) not in tiers.entries or not self._may_leave():
            return False
        if threads.position in self._retries:
            self._retries.remove(threads.position)
            return False
        try:
            return self._run_compiled(tiers.code, threads)
        except Unforeseen:
            tiers.account(label, 0, threads.active.lanes.size, _PASSES * _SET_UP)
            return False

    def run(self) -> None:
        super().run()
        self._note(self.batch.lanes.size)

    def _note(self, lanes: int) -> None:
        self._tiers.note(interpreting(self._unnoted * self._may_leave(), lanes))
        self._unnoted = 0

    def _may_leave(self) -> bool:
        return all(each.lets_go() for each in self.batch.spaces.observers)

    def _is_shared_guarded(self) -> bool:
        """While a copy or a product is in flight. Compiled code then stops at barriers, and finds the space closed."""
        return any(each.guards_shared() for each in self.batch.spaces.observers)

    def _steps_left(self, code: "NativeCode", steps: int) -> int:
        """The last steps before the limit are the interpreter's, which counts each.

        A thread that waits for another takes more of them in compiled code, so the interpreter keeps more for it.
        """
        batch = self.batch
        if not self._tiers.profile.traits.polls:
            return batch.max_steps - code.layout.length - steps
        has_yielded = any(loop.has_yielded for loop in batch.loops.values())
        return 0 if has_yielded else batch.max_steps // 4 - code.layout.length - steps

    def _run_compiled(self, code: "NativeCode", threads: ThreadSet) -> bool:
        from wavecheck.backends.jit.runner import BatchView, Entrants

        batch, label, layout = self.batch, label_of(threads), code.layout
        if self._steps_left(code, threads.steps) <= 0 or not code.can_log(self._races, batch.geometry.in_warps[1]):
            return False
        departure = Departure(self._kernel, threads)
        allowed = min(self._steps_left(code, departure.steps), self._tiers.turn)
        if allowed <= 0:
            raise Unforeseen

        def register(name: Name) -> Array:
            return self._trips[name] if name in self._trips else departure.register(name, layout.registers[name])

        may_pass = not self._is_shared_guarded() and departure.may_pass_barriers()
        waves = Entrants(departure.rows, batch.geometry.in_warps[1], may_pass, np.array(allowed))
        machine = BatchView(register, self._space, self._races, batch.seed, hides_garbage=bool(layout.shadows))
        steps, stopped = code.run(label, waves, machine)
        departure.leave()
        batch.executed += int(steps.sum())
        stopped = [each for each in stopped if each.state is not State.ENDED]
        moved = max((_PASSES * (len(each.registers) + _SET_UP) for each in stopped), default=0)
        self._tiers.account(label, int(steps.max()), len(steps) * WARP_SIZE, moved)
        if stopped or not batch.is_alone:
            self._hand_back(threads, departure, stopped)
        return True

    def _hand_back(self, threads: ThreadSet, departure: Departure, stopped: list["Stopped"]) -> None:
        from wavecheck.backends.ptx.jit.arrival import Arrival

        arrival = Arrival(self._kernel, threads, departure, stopped)
        arrival.hand_back()
        self._retries |= arrival.retries
        paused = [each for each in stopped if each.state is State.READY]
        self._trips = {
            name: arrival.whole(name, stops)
            for name in map(trips_at, self._kernel.pieces.by_label if paused else ())
            if (stops := [each for each in paused if name in each.registers])
        }
        if self.batch.heartbeat:
            self.batch.heartbeat()

    def _space(self, number: int) -> "HostSpace":
        from wavecheck.backends.jit.spaces import HostSpace

        space = HostSpace.of(self.batch.spaces.memories[SPACES[number]], self.batch.lanes.shape[1])
        return space.closed() if SPACES[number] == SHARED and self._is_shared_guarded() else space


def _weight(block: Block) -> _Weight:
    actions = [step.action for step in block.steps]
    accesses = [each for each in actions if type(each) is MemoryOperation]
    steps = block.length + round(sum(accessing(each.kind, 0) for each in accesses) / interpreting(1, 0))
    return _Weight(0 if None in actions else steps, any(each.space in (SHARED, GENERIC) for each in accesses))
