"""Decides when a kernel is compiled, and which waves then run as the host's code.

Nothing here reads a clock. Costs are estimated from counts, so that a launch takes the same course every time.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from math import prod
from typing import TYPE_CHECKING

from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.jit.model import Kernel, State, Unproved, reachable
from wavecheck.backends.amdgpu.machine.scheduler import Attachments, Position, Stops, WaveScheduler
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet, only
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.memory import AccessKind

if TYPE_CHECKING:
    from wavecheck.backends.amdgpu.machine.jit.kernel import CompiledKernel, Runner

# In microseconds. A kernel is compiled once the interpreter has spent on it about what that takes.
COMPILER_COST = 300_000
COMPILED_INSTRUCTION_COST = 2000
CALL_COST = 300
SHORTEST_STRAIGHT = 200  # instructions, of a kernel that is compiled though it has no loop
MOST_LOSS = 8  # in calls. An entry that has cost this much more than it has saved is given up
_STEP_COST, _LANE_COST = 8, 0.001
_STEPS_LIKE = {AccessKind.LOAD: 4, AccessKind.STORE: 4, AccessKind.ATOMIC: 40}  # what an access costs besides

_ATOMICS = re.compile(r".*atomic|ds_(?!read|write|load|store|swizzle|b?permute)")


def _interpreting(steps: int, lanes: int) -> float:
    return steps * (_STEP_COST + _LANE_COST * lanes)


class Profile:
    """What the launches of one kernel share."""

    def __init__(self, kernel: Kernel, code: Code) -> None:
        self.kernel, self.spent = kernel, 0.0
        self.code = Code(code.processor, code.image)  # with its own blocks, which end at each entry

    @cached_property
    def _steps(self) -> list[Step]:
        return list(reachable(self.code, self.kernel.start).values())

    @cached_property
    def _may_depend_on_order(self) -> bool:
        operations = (step.instruction.opcode.operation for step in self._steps if step.instruction)
        return any(step.usage.polls for step in self._steps) or any(map(_ATOMICS.match, operations))

    @cached_property
    def _may_gain(self) -> bool:
        """On a short straight path, moving the registers in and out costs what compiled code saves."""
        calls = (step.instruction.opcode.operation == "s_swappc_b64" for step in self._steps if step.instruction)
        loops = (step.target <= step.address for step in self._steps if step.target is not None)
        return len(self._steps) >= SHORTEST_STRAIGHT or any(loops) or any(calls)

    def is_hot(self, spent_in_launch: float) -> bool:
        """Where the order of waves can show, earlier launches do not count."""
        if self.spent < COMPILER_COST or not self._may_gain:
            return False
        spent = spent_in_launch if self._may_depend_on_order else self.spent
        return spent >= COMPILER_COST + COMPILED_INSTRUCTION_COST * len(self._steps)

    @cached_property
    def compiled(self) -> "CompiledKernel | None":
        from wavecheck.backends.amdgpu.machine.jit.kernel import CompiledKernel  # slow to import

        try:
            return CompiledKernel(self.kernel, self.code)
        except (Unproved, Unsupported):
            return None


class Tiers:
    """For one launch."""

    def __init__(self, profiles: dict[Kernel, Profile]) -> None:
        self._profiles, self._spent, self._is_settled = profiles, 0.0, False
        self._gains = Counter[tuple[bool, int]]()
        self.runner: Runner | None = None
        self.entries: tuple[set[int], set[int]] = (set(), set())  # for waves that no checker watches, and for others

    def note(self, kernel: Kernel, code: Code, cost: float) -> None:
        """The interpreter has run some instructions."""
        if self._is_settled:
            return
        profile = self._profiles.get(kernel) or self._profiles.setdefault(kernel, Profile(kernel, code))
        self._spent += cost
        profile.spent += cost
        self._is_settled = profile.is_hot(self._spent)
        if self._is_settled and (compiled := profile.compiled):
            self.runner = compiled.runner()
            self.entries = ({each.pc for each in compiled.translation.entries}, set(compiled.quiet_loops))

    def account(self, is_watched: bool, address: int, steps: int, lanes: int, registers: int) -> None:
        """Compiled code has run some instructions, for which registers had to go in and out."""
        cost = CALL_COST + _interpreting(registers, lanes)
        self._gains[is_watched, address] += int(_interpreting(steps, lanes) - cost)
        if self._gains[is_watched, address] < -MOST_LOSS * cost:
            self.entries[is_watched].discard(address)

    def give_up(self) -> None:
        self.runner = None


class _AccessMeter(Checker):
    def __init__(self, note: Callable[[float], None]) -> None:
        self._note = note

    def executed(self, step: Step, waves: WaveSet) -> None:
        for access in waves.accesses:
            self._note(_interpreting(_STEPS_LIKE[access.kind], prod(waves.shape) if access.lanes else 0))

    def watched_waves(self, batch: BatchState) -> int:
        return 0


class TieredScheduler(WaveScheduler):
    def __init__(self, tiers: Tiers, batch: Batch, code: Code, attachments: Attachments, entry: int) -> None:
        super().__init__(batch, code, attachments, entry)
        self._tiers, self._batch = tiers, batch
        self._note = partial(tiers.note, Kernel.of(batch, entry), code)
        self.checkers = [*self.checkers, _AccessMeter(self._note)]
        self._note(0)

    def run_set(
        self, position: Position, boards: Scoreboards, steps: int = 1, stops_at: Stops = None, is_retry: bool = False
    ) -> None:
        tiers, before = self._tiers, self.total_steps
        if tiers.runner and not is_retry:
            self.code, watched = tiers.runner.code, 0
            for checker in self.checkers:
                watched |= checker.watched_waves(self.batch)
            if tiers.runner.polls and self.alive & watched:  # or a wave could spin to its limit while these crawl
                watched = self.alive
            entries: set[int] = set()
            for is_watched, members in ((False, self.alive & ~watched), (True, self.alive & watched)):
                if chosen := only(boards, members):
                    if position.pc in tiers.entries[is_watched] and self._run_compiled(position, chosen, is_watched):
                        boards = only(boards, ~members)
                    else:
                        entries |= tiers.entries[is_watched]
            stops_at = _also_if(entries.__contains__, stops_at) if entries else stops_at
        elif not tiers.runner:
            stops_at = _also_if(lambda _: tiers.runner is not None, stops_at)
        super().run_set(position, boards, steps, stops_at, is_retry)
        lanes = sum(members for _, members in boards).bit_count() * self.batch.processor.wave_size
        self._note(_interpreting(self.total_steps - before, lanes))

    def _run_compiled(self, position: Position, boards: Scoreboards, is_watched: bool) -> bool:
        """False if the waves are for the interpreter after all."""
        batch, runner = self._batch, self._tiers.runner
        rows = self.rows(boards)
        if not runner or not runner.accepts(position, batch.max_steps - int(batch.executed[rows].max())):
            return False
        try:
            steps, stopped = runner.run(batch, position, boards, self.alive, is_watched)
        except Unproved:
            self._tiers.give_up()
            return False
        self._tiers.account(is_watched, position.pc, steps, len(rows) * batch.processor.wave_size, runner.registers)
        self.total_steps += steps
        self.slice_left -= steps or 1
        batch.may_spin |= runner.polls
        self.regions.clear()
        for state, place, part in stopped:
            if state is State.ENDED:
                self.alive &= ~sum(members for _, members in part)
            elif state is State.STUCK:
                self.retries.append((place, part))
            else:
                (self.ready if state is State.READY else self.at_barrier).at(place).extend(part)
        return True


def _also_if(test: Callable[[int], bool], stops_at: Stops) -> Stops:
    return test if stops_at is None else lambda pc: test(pc) or stops_at(pc)
