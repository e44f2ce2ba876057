"""Chooses which waves run next, steps them, and turns what goes wrong into faults.

The waves at the lowest address go first, and stop where others wait, so waves that part soon meet again. But
compilers often put the end of a region before its start, so waves that leave one with EXEC empty wait for the rest.
A barrier opens when nothing else can run. A time slice keeps a wave that spins from starving the one it waits for.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.machine.checkers import Checker, waits
from wavecheck.backends.amdgpu.machine.code import LONGEST_BLOCK, Code, Step
from wavecheck.backends.amdgpu.machine.registers import lowest_member, name_of
from wavecheck.backends.amdgpu.machine.scoreboard import IDLE, Scoreboard
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import (
    BARRIER,
    BLOCKED,
    END,
    Action,
    Fork,
    Jump,
    NotUniform,
    WaveSet,
    only,
    run_foreign,
)
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import flatten
from wavecheck.backends.simt.scheduler import ReadyQueue, Scheduler, past_step_limit

TIME_SLICE = 4096  # instructions
RUN_AHEAD_AFTER = 1 << 14  # instructions
RUN_AHEAD_LANES = 1 << 15  # with fewer running, a step costs little more than that of one work-group

# Called after each instruction. `changes` has the old value of each register that was written.
Observer = Callable[[Step, WaveSet, dict[int, Array]], object]
Stops = Callable[[int], bool] | None


class Position(NamedTuple):
    """Waves run together only in one MODE, because instructions are bound for it."""

    pc: int
    mode: int


Parked = ReadyQueue[Position, tuple[Scoreboard, int]]


class Attachments(NamedTuple):
    """What the owner of a batch has added to its code. `Batch` describes each."""

    hooks: Mapping[int, Action]
    outside: Action
    observer: Observer | None
    checkers: Sequence[Checker]


class WaveScheduler(Scheduler[Position, tuple[Scoreboard, int]]):
    def __init__(self, batch: BatchState, code: Code, attachments: Attachments, entry: int) -> None:
        super().__init__(Parked())
        self.batch, self.code = batch, code
        self.hooks, self.outside, self.observer, self.checkers = attachments
        self.everyone = self.alive = (1 << batch.count) - 1
        self.running: WaveSet | None = None
        self.at_barrier, self.blocked = Parked(), Parked()
        self.held: list[tuple[Parked, Position, Scoreboards]] = []  # while one work-group runs ahead
        self.retries: list[tuple[Position, Scoreboards]] = []  # to run one instruction, whose hook has already run
        self.regions: list[Position] = []  # of those that are ready, the ones to run first: the innermost is last
        self.slice_left = TIME_SLICE
        self.overdue: dict[Position, Scoreboards] = {}  # what was ready when the slice began
        self.turn: tuple[int, Stops] = (0, None)  # of the position that was chosen
        self.run_ahead_after = RUN_AHEAD_AFTER
        self.total_steps = int(batch.executed.max(initial=0))  # no wave has run more
        code.split_at(self.hooks)
        _park(self.ready, Position(entry, batch.mode), [(IDLE, self.alive)])

    def choose(self) -> Position:
        positions = self.ready.positions
        if self.slice_left <= 0 and (starving := self._begin_slice()):
            self.regions.clear()
            self.turn = TIME_SLICE // 16, None
            return starving
        if len(self.regions) > 1:
            position = self.regions.pop()
            self.turn = self.slice_left, {each.pc for each in positions if each != position}.__contains__
            return position
        self.regions.clear()
        self.turn = self.slice_left, positions[1].pc.__le__ if len(positions) > 1 else None
        return positions[0]

    def advance(self, position: Position, runnables: Scoreboards) -> None:
        self.run_set(position, runnables, *self.turn)
        while self.retries:
            self.run_set(*self.retries.pop(), is_retry=True)
        if self.held and (self.batch.may_spin or not self.alive):
            self._release_held()
        elif self.slice_left <= 0 and self._should_run_ahead():
            self._run_ahead()

    def wake(self) -> bool:
        while self.alive and not self.ready.positions:
            self._wake_idle()
            if self.blocked.positions and not self.ready.positions:
                position = self.blocked.positions[0]
                stuck = self.rows(self.blocked.take(position))
                self._fail(
                    stuck, position.pc, Fault(FaultKind.DEADLOCK, "no wave that is running can release this one")
                )
        return bool(self.alive)

    def _begin_slice(self) -> Position | None:
        """The result is waves that must have a turn, though others stand before them."""
        if self.batch.heartbeat:
            self.batch.heartbeat()
        self._wake_idle()
        position, boards = next(iter(self.ready.waiting.items()))
        starves = len(self.ready.positions) > 1 and (self.batch.may_spin or boards is self.overdue.get(position))
        self.slice_left, self.overdue = TIME_SLICE, dict(self.ready.waiting)
        return position if starves else None

    def _wake_idle(self) -> None:
        """Make ready all waves that have no more reason to wait."""
        batch = self.batch
        while self.blocked.positions and batch.device and batch.device.released:
            _park(self.ready, self.blocked.positions[0], self.blocked.take(self.blocked.positions[0]))
        passing, others = self.alive, (*self.ready.waiting.values(), *self.blocked.waiting.values())
        if others and self.at_barrier.positions:
            running = batch.group_of_wave[self.rows([entry for boards in others for entry in boards])]
            passing &= batch.members(~np.isin(batch.group_of_wave, running))
        released: Scoreboards = []
        for position, boards in _withdraw(self.at_barrier, passing):
            _park(self.ready, position, boards)
            released += boards
        for checker in self.checkers if released else ():
            checker.passed_barrier(batch, released)

    # Endless loops

    def _should_run_ahead(self) -> bool:
        batch = self.batch
        if self.held or batch.trial_ids.size > 1 or batch.may_spin:
            return False
        is_large = self.alive.bit_count() * batch.processor.wave_size >= RUN_AHEAD_LANES
        return is_large and batch.executed.max() >= self.run_ahead_after

    def _run_ahead(self) -> None:
        """Run one work-group alone: if it is in an endless loop, it gets to the step limit far sooner."""
        batch, rows, groups = self.batch, self.batch.rows(self.alive), self.batch.group_of_wave
        others = self.alive & batch.members(groups != groups[rows[batch.executed[rows].argmax()]])
        self.held = [(place, *each) for place in (self.ready, self.at_barrier) for each in _withdraw(place, others)]
        self.alive &= ~others
        self.regions.clear()

    def _release_held(self) -> None:
        for place, position, boards in () if self.batch.faults else self.held:
            self.alive |= sum(members for _, members in boards)
            _park(place, position, boards)
        self.held, self.run_ahead_after = [], 2 * int(self.batch.executed.max())

    # Running

    def run_set(
        self, position: Position, boards: Scoreboards, steps: int = 1, stops_at: Stops = None, is_retry: bool = False
    ) -> None:
        """Run waves for about `steps` instructions, until they part, or until they get where it `stops_at`."""
        batch = self.batch
        boards = only(boards, self.alive)
        members = sum(each for _, each in boards)
        if not members:
            return
        if members == self.everyone:
            batch.unshared.clear()
        waves = self.running = WaveSet(batch, None if members == self.everyone else batch.rows(members))
        waves.pc, waves.mode = position
        waves.regroup(boards)
        rows = slice(None) if waves.rows is None else waves.rows
        allowed = 1 if is_retry else steps + LONGEST_BLOCK
        if self.total_steps + allowed > batch.max_steps:
            allowed = min(allowed, batch.max_steps - int(batch.executed[rows].max()))
        if allowed <= 0:
            self._stop_endless(waves)
            _park(self.ready, position, boards)
            return
        done, jump = self._run_blocks(waves, min(steps, allowed), allowed, stops_at, is_retry, members == self.alive)
        batch.executed[rows] += done
        self.total_steps += done
        self.slice_left -= done or 1
        if batch.keeps_registers or not (isinstance(jump, int) and jump == END):
            waves.commit()
        self._dispatch(waves, jump, members)

    def _run_blocks(
        self, waves: WaveSet, wanted: int, allowed: int, stops_at: Stops, is_retry: bool, alone: bool
    ) -> tuple[int, Jump]:
        """The inner loop. Returns how many instructions ran and where to go on; None if retries were queued."""
        code, hooks, is_observed = self.code, self.hooks, self.observer is not None
        pc, done = waves.pc, 0
        try:
            while done < wanted:
                waves.pc = pc
                jump = run_foreign(hooks[pc], waves) if pc in hooks and not is_retry else None
                block = code.block(pc, waves.mode) if jump is None else ()
                if not block:
                    jump = run_foreign(self.outside, waves) if jump is None else jump
                    done += 1
                for step in block[: allowed - done]:
                    waves.pc = step.address
                    if step.touches & waves.guarded and not self._check_registers(step, waves):
                        self.retries.append((Position(waves.pc, waves.mode), waves.scoreboards))
                        return done, None
                    jump = self._observe(step, waves) if is_observed else step.run(waves)
                    done, pc = done + 1, step.next
                    if step.is_event and not self._notify(step, waves):
                        return done, pc
                    if jump is not None:
                        break
                if isinstance(jump, int) and jump >= 0:
                    pc = jump
                elif isinstance(jump, int) and jump == BARRIER and alone:
                    for checker in self.checkers:
                        checker.passed_barrier(self.batch, waves.scoreboards)
                elif jump is not None:
                    return done, jump
                if stops_at and stops_at(pc):
                    break
        except NotUniform as parting:
            parts = [only(waves.scoreboards, members) for _, members in self._by_value(waves, parting.values)]
            self.retries += [(Position(waves.pc, waves.mode), part) for part in parts]
            return done, None
        except Fault as fault:
            self._fail_running(waves, fault)
            self.retries.append((Position(waves.pc, waves.mode), waves.scoreboards))
            return done, None
        return done, pc

    def _notify(self, step: Step, waves: WaveSet) -> bool:
        """Tell the checkers of an instruction that has run. False if one found a fault."""
        self.batch.may_spin |= step.usage.polls
        waits.count(step, waves)
        try:
            for checker in self.checkers:
                checker.executed(step, waves)
        except Fault as fault:
            self._fail_running(waves, fault)
            return False
        finally:
            waves.accesses.clear()
        return True

    def _observe(self, step: Step, waves: WaveSet) -> Jump:
        assert self.observer
        registers = waves.registers
        registers.spell_out()
        before = dict(registers)
        jump = step.run(waves)
        waves.settle()
        registers.spell_out()
        changes = {}
        for register, value in registers.items():
            old = before.get(register, registers.first_values.get(register))
            if old is not value:
                changes[register] = registers.initial(register) if old is None else old
        self.observer(step, waves, changes)
        return jump

    def _dispatch(self, waves: WaveSet, jump: Jump, members: int) -> None:
        if jump is None:
            return
        if isinstance(jump, Fork):
            taken = self.batch.members(jump.taken if waves.rows is None else waves.rows[jump.taken])
            parts = [(jump.target, taken), (waves.pc + 4, members & ~taken)]
            if jump.idle is None or self.batch.may_spin:  # then the idle ones may hold a lock
                self.regions.clear()
            else:
                self._enter(waves.mode, jump.idle, jump.target, waves.pc + 4)
        elif isinstance(jump, int):
            parts = [(jump, members)]
            if self.regions and jump >= 0:
                self._enter(waves.mode, jump)
        else:
            parts = list(self._by_value(waves, jump))
            self.regions.clear()
        for target, part in parts:
            boards = only(waves.scoreboards, part)
            if target == END:
                self.alive &= ~part
            elif target == BLOCKED:
                _park(self.blocked, Position(waves.pc, waves.mode), boards)
            elif target == BARRIER:
                _park(self.at_barrier, Position(waves.pc + 4, waves.mode), boards)
            else:
                _park(self.ready, Position(target, waves.mode), boards)

    def _enter(self, mode: int, *addresses: int) -> None:
        """Have the waves at the last address run next, unless that is where they are to wait for others."""
        for address in addresses:
            if Position(address, mode) not in self.regions:
                self.regions.append(Position(address, mode))

    def _by_value(self, waves: WaveSet, values: Array) -> Iterator[tuple[int, int]]:
        """Each of a scalar's values, with the waves that have it."""
        numbers, values = waves.numbers[:, 0], flatten(values, waves.numbers.shape)
        while len(values):
            same = values == values[0]
            yield int(values[0]), self.batch.members(numbers[same])
            others = ~same
            numbers, values = numbers[others], values[others]

    def rows(self, boards: Scoreboards) -> Array:
        return self.batch.rows(sum(members for _, members in boards) & self.alive)

    # Faults

    def _check_registers(self, step: Step, waves: WaveSet) -> bool:
        """False if some trials have been ended."""
        batch, alive = self.batch, self.alive
        if step.touches & batch.forbidden:
            register = lowest_member(step.touches & batch.forbidden)
            name, given = name_of(register, batch.processor), batch.budget.describe(register)
            raise Fault(FaultKind.REGISTER, f"{name} is beyond the {given} that the wave has")
        for members, message in waits.conflicts(step, waves):
            self._fail(batch.rows(members), waves.pc, Fault(FaultKind.WAIT, message))
        return self.alive == alive

    def _stop_endless(self, waves: WaveSet) -> None:
        batch, groups = self.batch, self.batch.group_of_wave
        numbers = waves.numbers[batch.executed[waves.numbers] >= batch.max_steps]
        endless = past_step_limit("wave", batch.max_steps)
        for position, boards in self.at_barrier.waiting.items():
            message = f"{endless.message}, while others of its work-group wait at {self.code.cite(position.pc - 4)}"
            awaited = numbers[np.isin(groups[numbers], groups[self.rows(boards)])]
            self._fail(awaited, waves.pc, Fault(FaultKind.DEADLOCK, message))
        self._fail(numbers, waves.pc, endless)

    def _fail_running(self, waves: WaveSet, fault: Fault) -> None:
        self._fail(waves.numbers[:, 0] if fault.index is None else waves.numbers[fault.index], waves.pc, fault)

    def _fail(self, numbers: Array, pc: int, fault: Fault) -> None:
        """End the trials of some waves."""
        batch, lane = self.batch, fault.lane
        trial_ids = flatten(batch.trial_ids, (batch.count, 1))
        failed, firsts = np.unique(trial_ids[numbers], return_index=True)
        text, place = self.code.text(pc), self.code.image.place_of(pc)
        for trial, wave in zip(failed.tolist(), numbers[firsts].tolist(), strict=True):
            batch.faults.setdefault(trial, Fault(fault.kind, fault.message, wave, lane, "", text, pc, place))
        self.alive &= ~batch.members(np.isin(trial_ids, failed))


def _park(place: Parked, position: Position, boards: Scoreboards) -> None:
    if boards:
        place.at(position).extend(boards)


def _withdraw(place: Parked, members: int) -> list[tuple[Position, Scoreboards]]:
    """Take some waves out of a place."""
    parked = [(position, place.take(position)) for position in list(place.waiting)]
    for position, boards in parked:
        _park(place, position, only(boards, ~members))
    return [(position, chosen) for position, boards in parked if (chosen := only(boards, members))]
