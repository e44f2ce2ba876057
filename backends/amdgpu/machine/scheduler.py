"""Chooses which waves run next, steps them, and turns what goes wrong into faults.

The waves at the lowest address go first, and stop where others wait, so waves that part soon meet again. But
compilers often put the end of a region before its start, so waves that leave one with EXEC empty wait for the rest.
A barrier opens when nothing else can run. A time slice keeps a wave that spins from starving the one it waits for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.registers import lowest_member, name_of
from wavecheck.backends.amdgpu.machine.scoreboard import IDLE
from wavecheck.backends.amdgpu.machine.wave_set import (
    BARRIER,
    BLOCKED,
    END,
    Fork,
    Jump,
    NotUniform,
    Scoreboards,
    WaveSet,
    run_foreign,
)
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import flatten

if TYPE_CHECKING:
    from wavecheck.backends.amdgpu.machine.batch import Batch

TIME_SLICE = 4096  # instructions
SCOUT_AFTER = 1 << 14  # instructions
SCOUT_LANES = 1 << 15  # with fewer running, a step costs little more than that of one work-group

Stops = Callable[[int], bool] | None


class Position(NamedTuple):
    """Waves run together only in one MODE, because instructions are bound for it."""

    pc: int
    mode: int


class _Failed(Exception):
    """Some trials have been ended, and the rest of the wave set has yet to run the instruction."""


class Scheduler:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.everyone = self.alive = (1 << batch.count) - 1
        self.ready: dict[Position, Scoreboards] = {}  # the longest wait first
        self.at_barrier: dict[Position, Scoreboards] = {}
        self.blocked: dict[Position, Scoreboards] = {}
        self.retries: list[tuple[Position, Scoreboards]] = []  # to run one instruction, whose hook has already run
        self.regions: list[Position] = []  # of those that are ready, the ones to run first: the innermost is last
        self.slice_left = TIME_SLICE
        self.overdue: dict[Position, Scoreboards] = {}  # what was ready when the slice began
        self.scout_after = SCOUT_AFTER
        self.total_steps = int(batch.executed.max(initial=0))  # no wave has run more

    def run(self, entry: int) -> None:
        self.ready[Position(entry, self.batch.mode)] = [(IDLE, self.alive)]
        while self.alive:
            self._take_turn()
            if self.slice_left <= 0 and self._should_scout():
                self._scout()

    def _take_turn(self) -> None:
        if self.retries:
            self._advance(*self.retries.pop(), steps=1, hooked=True)
        elif not self.ready and self.blocked:
            self._wake()
            if not self.ready:
                self._stop_blocked()
        elif not self.ready:
            self._open_barriers(self.alive)
        elif self.slice_left <= 0:
            self._serve_longest_wait()
        elif len(self.regions) > 1:
            position = self.regions.pop()
            boards = self.ready.pop(position)
            self._advance(position, boards, self.slice_left, {each.pc for each in self.ready}.__contains__)
        else:
            self.regions.clear()
            position = min(self.ready)
            boards = self.ready.pop(position)
            self._advance(position, boards, self.slice_left, min(self.ready).pc.__le__ if self.ready else None)

    def _serve_longest_wait(self) -> None:
        if self.batch.heartbeat:
            self.batch.heartbeat()
        self._wake()
        position, boards = next(iter(self.ready.items()))
        if len(self.ready) > 1 and (self.batch.may_spin or boards is self.overdue.get(position)):
            self.regions.clear()
            self._advance(position, self.ready.pop(position), TIME_SLICE // 16)
        self.slice_left, self.overdue = TIME_SLICE, dict(self.ready)

    def _wake(self) -> None:
        """Make ready all waves that have no more reason to wait, while others are still running."""
        if self.blocked and self.batch.device and self.batch.device.released:
            blocked, self.blocked = self.blocked, {}
            for position, boards in blocked.items():
                _park(self.ready, position, boards)
        if self.at_barrier:
            boards_of_all = (*self.ready.values(), *self.blocked.values())
            running = self._rows(sum(members for boards in boards_of_all for _, members in boards) & self.alive)
            groups = flatten(self.batch.groups, (self.batch.count, 1))
            self._open_barriers(self._members(~np.isin(groups, groups[running])) & self.alive)

    # Endless loops

    def _should_scout(self) -> bool:
        batch = self.batch
        if self.retries or batch.trial_ids.size > 1 or batch.may_spin:
            return False
        is_large = self.alive.bit_count() * batch.processor.wave_size >= SCOUT_LANES
        return is_large and batch.executed.max() >= self.scout_after

    def _scout(self) -> None:
        """Run one work-group ahead alone: if it is in an endless loop, it gets to the step limit far sooner."""
        batch, rows = self.batch, self._rows(self.alive)
        groups = flatten(batch.groups, (batch.count, 1))
        others = self.alive & self._members(groups != groups[rows[batch.executed[rows].argmax()]])
        ready, at_barrier = _withdraw(self.ready, others), _withdraw(self.at_barrier, others)
        self.alive &= ~others
        self.regions.clear()
        while self.alive and not batch.may_spin:
            self._take_turn()
        if not batch.faults:
            self.alive |= others
            for place, withdrawn in ((self.ready, ready), (self.at_barrier, at_barrier)):
                for position, boards in withdrawn.items():
                    _park(place, position, boards)
        self.scout_after = 2 * int(batch.executed.max())

    # Running

    def _advance(
        self, position: Position, boards: Scoreboards, steps: int, stops_at: Stops = None, hooked: bool = False
    ) -> None:
        """Run a boards for at most `steps` instructions, until it parts, or until it gets where it `stops_at`."""
        batch = self.batch
        boards = _only(boards, self.alive)
        members = sum(each for _, each in boards)
        if not members:
            return
        if members == self.everyone:
            batch.unshared.clear()
        waves = batch.waves = WaveSet(batch, None if members == self.everyone else self._rows(members))
        waves.pc, waves.mode = position
        waves.regroup(boards)
        rows = slice(None) if waves.rows is None else waves.rows
        near_limit = self.total_steps + steps > batch.max_steps
        allowed = batch.max_steps - int(batch.executed[rows].max()) if near_limit else steps
        if allowed <= 0:
            self._stop_endless(waves)
            _park(self.ready, position, boards)
            return
        done, jump = self._step(waves, min(steps, allowed), stops_at, hooked, members == self.alive)
        batch.executed[rows] += done
        self.total_steps += done
        self.slice_left -= done or 1
        if batch.keeps_registers or not (isinstance(jump, int) and jump == END):
            waves.commit()
        self._dispatch(waves, jump, members)

    def _step(self, waves: WaveSet, limit: int, stops_at: Stops, hooked: bool, alone: bool) -> tuple[int, Jump]:
        """The inner loop. Returns how many instructions ran and where to go on; None if retries were queued."""
        batch = self.batch
        steps, hooks, observed = batch.code.steps(waves.mode), batch.hooks, batch.observer is not None
        pc, mode, done = waves.pc, waves.mode, 0
        try:
            while done < limit:
                waves.pc = pc
                jump = run_foreign(hooks[pc], waves) if pc in hooks and not hooked else None
                if jump is None:
                    step = steps[pc]
                    if step.touches & waves.guarded:
                        self._check_registers(step, waves)
                    jump = self._observe(step, waves) if observed else step.run(waves)
                done += 1
                if jump is None:
                    pc = step.next
                elif not isinstance(jump, int) or jump == END or (jump == BARRIER and not alone):
                    return done, jump
                elif jump == BARRIER:
                    self._order_lds(waves.scoreboards)
                    pc = step.next
                elif waves.mode == mode:
                    pc = jump
                else:
                    pc, mode, steps = jump, waves.mode, batch.code.steps(waves.mode)
                if stops_at and stops_at(pc):
                    break
        except NotUniform as parting:
            parts = [_only(waves.scoreboards, members) for _, members in self._by_value(waves, parting.values)]
            self.retries += [(Position(pc, waves.mode), part) for part in parts]
            return done, None
        except (Fault, _Failed) as error:
            if isinstance(error, Fault):
                numbers = waves.numbers[:, 0] if error.index is None else waves.numbers[error.index]
                self._fail(numbers, pc, error.kind, error.message, error.lane)
            self.retries.append((Position(pc, waves.mode), waves.scoreboards))
            return done, None
        return done, pc

    def _observe(self, step: Step, waves: WaveSet) -> Jump:
        assert self.batch.observer
        registers = waves.registers
        registers.spell_out()
        before, waves.stores = dict(registers), []
        jump = step.run(waves)
        waves.settle()
        registers.spell_out()
        changes = {}
        for register, value in registers.items():
            old = before.get(register, registers.first_values.get(register))
            if old is not value:
                changes[register] = registers.initial(register) if old is None else old
        if step.instruction:
            self.batch.observer(step, waves, changes)
        return jump

    def _dispatch(self, waves: WaveSet, jump: Jump, members: int) -> None:
        if jump is None:
            return
        if isinstance(jump, Fork):
            taken = self._members_of(waves, jump.taken)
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
            boards = _only(waves.scoreboards, part)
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

    # Barriers

    def _open_barriers(self, members: int) -> None:
        """Let whole work-groups through."""
        waiting, self.at_barrier = self.at_barrier, {}
        released: Scoreboards = []
        for position, boards in waiting.items():
            _park(self.at_barrier, position, _only(boards, self.alive & ~members))
            _park(self.ready, position, _only(boards, members))
            released += _only(boards, members)
        self._order_lds(released)

    def _order_lds(self, boards: Scoreboards) -> None:
        races, in_flight = self.batch.races, self.batch.stores_in_flight
        if races or in_flight:
            groups = flatten(self.batch.groups, (self.batch.count, 1))[self._rows(sum(each for _, each in boards))]
            if races:
                races.barrier(np.unique(groups))
            if in_flight:
                in_flight.forget(groups)
        if in_flight is not None:
            for board, members in boards:
                for operation in board.lds:
                    for store in operation.lds_stores:
                        in_flight.add(store, self._rows(members), operation.address)

    # Faults

    def _check_registers(self, step: Step, waves: WaveSet) -> None:
        batch = self.batch
        if step.touches & batch.forbidden:
            raise beyond_budget(batch, lowest_member(step.touches & batch.forbidden))
        alive = self.alive
        for board, members in waves.scoreboards:
            conflict = board.conflict(step.reads, step.writes, step.ordered_after)
            if conflict:
                registers, load, wait = conflict
                name = name_of(lowest_member(registers), batch.processor)
                use = "read" if registers & step.reads else "written"
                message = f"{name} is {use} before the {wait} that covers {batch.code.cite(load.address)}"
                self._fail(self._rows(members), waves.pc, FaultKind.WAIT, message)
        if self.alive != alive:
            raise _Failed

    def _stop_endless(self, waves: WaveSet) -> None:
        batch = self.batch
        numbers = waves.numbers[batch.executed[waves.numbers] >= batch.max_steps]
        message = f"a wave has run for the step limit of {batch.max_steps} instructions"
        groups = flatten(batch.groups, (batch.count, 1))
        for position, boards in self.at_barrier.items():
            waiting = groups[self._rows(sum(members for _, members in boards) & self.alive)]
            barrier = f", while others of its work-group wait at {batch.code.cite(position.pc - 4)}"
            self._fail(numbers[np.isin(groups[numbers], waiting)], waves.pc, FaultKind.DEADLOCK, message + barrier)
        self._fail(numbers, waves.pc, FaultKind.STEP_LIMIT, message)

    def _stop_blocked(self) -> None:
        position, boards = self.blocked.popitem()
        message = "no wave that is running can release this one"
        self._fail(self._rows(sum(members for _, members in boards)), position.pc, FaultKind.DEADLOCK, message)

    def _fail(self, waves: Array, pc: int, kind: FaultKind, message: str, lane: int | None = None) -> None:
        """End the trials of some waves."""
        batch = self.batch
        trial_ids = flatten(batch.trial_ids, (batch.count, 1))
        failed, firsts = np.unique(trial_ids[waves], return_index=True)
        text, place = batch.code.text(pc), batch.code.image.place_of(pc)
        for trial, wave in zip(failed.tolist(), waves[firsts].tolist(), strict=True):
            who = batch.describe(wave) + ("" if lane is None else f", lane {lane}")
            batch.faults.setdefault(trial, Fault(kind, message, wave, lane, who, text, pc, place))
        self.alive &= ~self._members(np.isin(trial_ids, failed))

    # Sets of waves

    def _rows(self, members: int) -> Array:
        packed = np.frombuffer(members.to_bytes(-(-self.batch.count // 8), "little"), np.uint8)
        return np.unpackbits(packed, bitorder="little").view(np.bool_).nonzero()[0]

    def _members(self, chosen: Array) -> int:
        return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")

    def _members_of(self, waves: WaveSet, chosen: Array) -> int:
        if waves.rows is None:
            return self._members(chosen)
        everyone = np.zeros(self.batch.count, np.bool_)
        everyone[waves.rows] = chosen
        return self._members(everyone)

    def _by_value(self, waves: WaveSet, values: Array) -> Iterator[tuple[int, int]]:
        """Each of a scalar's values, with the waves that have it."""
        numbers, values = waves.numbers[:, 0], flatten(values, waves.numbers.shape)
        while len(values):
            same = values == values[0]
            chosen = np.zeros(self.batch.count, np.bool_)
            chosen[numbers] = same
            yield int(values[0]), self._members(chosen)
            others = ~same
            numbers, values = numbers[others], values[others]


def beyond_budget(batch: Batch, register: int) -> Fault:
    name = name_of(register, batch.processor)
    return Fault(FaultKind.REGISTER, f"{name} is beyond the {batch.budget.describe(register)} that the wave has")


def _only(boards: Scoreboards, members: int) -> Scoreboards:
    return [(board, each & members) for board, each in boards if each & members]


def _withdraw(place: dict[Position, Scoreboards], members: int) -> dict[Position, Scoreboards]:
    """Take some waves out of a place."""
    boards_of_all, withdrawn = list(place.items()), dict[Position, Scoreboards]()
    place.clear()
    for position, boards in boards_of_all:
        _park(place, position, _only(boards, ~members))
        _park(withdrawn, position, _only(boards, members))
    return withdrawn


def _park(place: dict[Position, Scoreboards], position: Position, boards: Scoreboards) -> None:
    if boards:
        place.setdefault(position, []).extend(boards)
