"""Runs waves as the host's code wherever they can, and on the interpreter elsewhere."""

from math import prod
from typing import TYPE_CHECKING, cast

import numpy as np

from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.checkers import Checker
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.jit.kernel import AmdgpuKernel
from wavecheck.backends.amdgpu.machine.jit.premises import LDS_IN_FLIGHT
from wavecheck.backends.amdgpu.machine.scheduler import Attachments, Position, Stops, WaveScheduler
from wavecheck.backends.amdgpu.machine.scoreboard import IDLE, Queue
from wavecheck.backends.amdgpu.machine.state import Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet, only
from wavecheck.backends.jit.graph import Name, State
from wavecheck.backends.jit.tiers import CALL_COST, Tiers, accessing, interpreting
from wavecheck.backends.simt.garbage import note_use
from wavecheck.backends.simt.masks import Array, collapse
from wavecheck.backends.simt.races import RaceDetector

if TYPE_CHECKING:
    from wavecheck.backends.jit.runner import NativeCode, Stopped
    from wavecheck.backends.jit.spaces import HostSpace


class _AccessMeter(Checker):
    def __init__(self, tiers: Tiers[AmdgpuKernel]) -> None:
        self._tiers, self._may_load_into_lds = tiers, False

    def executed(self, step: Step, waves: WaveSet) -> None:
        self._may_load_into_lds |= len(waves.accesses) > 1  # one reads, and the other writes
        if self._may_load_into_lds and _has_load_into_lds(waves.scoreboards):
            self._tiers.note(-CALL_COST)  # compiled code would save nothing here, and have to stop
            return
        for access in waves.accesses:
            self._tiers.note(accessing(access.kind, prod(waves.shape) if access.lanes else 0))


class TieredWaveScheduler(WaveScheduler):
    """For a batch whose work-groups all have one size."""

    def __init__(
        self,
        tiers: Tiers[AmdgpuKernel],
        races: RaceDetector,
        batch: Batch,
        code: Code,
        attachments: Attachments,
        entry: int,
    ) -> None:
        super().__init__(batch, code, attachments, entry)
        self._tiers, self._races, self._is_lds_in_flight = tiers, races, False
        self._waves_in_group = batch.count // (int(batch.group_of_wave[-1]) + 1)
        self.checkers = [*self.checkers, _AccessMeter(tiers)]

    def run_set(
        self, position: Position, boards: Scoreboards, steps: int = 1, stops_at: Stops = None, is_retry: bool = False
    ) -> None:
        tiers, before = self._tiers, self.total_steps
        if tiers.code is None:
            stops_at = _also_if(lambda _: tiers.code is not None, stops_at)
        elif not is_retry:
            if position in tiers.entries and self._run_compiled(tiers.code, position, boards):
                return
            entries, self.code = {pc for pc, _ in tiers.entries}, tiers.profile.kernel.code
            self.code.split_at(entries)
            stops_at = _also_if(entries.__contains__, stops_at)
        super().run_set(position, boards, steps, stops_at, is_retry)
        lanes = sum(members for _, members in boards).bit_count() * self.batch.processor.wave_size
        tiers.note(interpreting(self.total_steps - before, lanes))

    def _run_compiled(self, code: "NativeCode", position: Position, boards: Scoreboards) -> bool:
        """False if the waves are for the interpreter after all. So are the last steps before the limit."""
        from wavecheck.backends.jit.runner import BatchView, Entrants

        batch, tiers, members = self.batch, self._tiers, sum(each for _, each in boards) & self.alive
        rows, size = batch.rows(members), self._waves_in_group
        left = batch.max_steps - code.layout.length - batch.executed[rows]
        self._is_lds_in_flight = self._has_lds_in_flight(boards)
        if not len(rows) or left.min() <= 0 or not self._may_leave_checkers(code, boards):
            return False
        may_pass = members == self.alive or ~np.isin(rows // size, batch.rows(self.alive & ~members) // size)
        waves = Entrants(rows, size, may_pass, np.minimum(left, tiers.turn))
        machine = BatchView(self._register, self._space, self._races, batch.seed, batch.keeps_registers)
        if members != self.alive:  # the others may use garbage that is fetched for these
            note_use(batch.seed)
        steps, stopped = code.run(position, waves, machine)
        batch.executed[rows] += steps
        most, registers = int(steps.max()), max(len(each.registers) for each in stopped)
        tiers.account(position, most, len(rows) * batch.processor.wave_size, registers)
        self.total_steps += most
        self.slice_left -= most or 1
        batch.may_spin |= tiers.profile.traits.polls
        self.regions.clear()
        for each in reversed(stopped):
            self._take_back(each, boards if self._is_lds_in_flight else [(IDLE, members)])
        return True

    def _has_lds_in_flight(self, boards: Scoreboards) -> bool:
        """Then compiled code stops before each event, and so leaves the scoreboards as they are."""
        return _has_load_into_lds(boards) or not all(each.lets_go(self.batch) for each in self.checkers)

    def _may_leave_checkers(self, code: "NativeCode", boards: Scoreboards) -> bool:
        """The proof of waits covers only the waves that have kept to the compiled code's paths."""
        if any(board.busy or board.stores_to_lds for board, _ in boards) and self._tiers.profile.kernel.may_stray:
            return False
        if self._is_lds_in_flight and LDS_IN_FLIGHT not in code.layout.registers:
            return False
        return code.can_log(self._races, self._waves_in_group)

    def _register(self, name: Name) -> Array:
        return self.batch.registers[name] if isinstance(name, int) else np.full((1, 1), self._is_lds_in_flight)

    def _space(self, number: int) -> "HostSpace":
        from wavecheck.backends.jit.spaces import HostSpace

        memory = (self.batch.memory, self.batch.lds, self.batch.scratch)[number]
        return HostSpace.of(memory, self._waves_in_group * self.batch.processor.wave_size)

    def _take_back(self, stopped: "Stopped", boards: Scoreboards) -> None:
        batch, rows = self.batch, stopped.rows
        members = batch.members(rows)
        if stopped.registers:
            waves = WaveSet(batch, None if members == self.everyone else rows)
            for register, values in stopped.registers.items():
                waves.registers[cast(int, register)] = collapse(values) if values.shape[1] == 1 else values
            waves.commit()
        if stopped.label is None:
            self.alive &= ~members
            return
        for checker in self.checkers:
            checker.took_back(rows)
        position, boards = Position(*stopped.label), only(boards, members)
        if stopped.state is State.STUCK:
            self.retries.append((position, boards))
        else:
            (self.ready if stopped.state is State.READY else self.at_barrier).at(position).extend(boards)


def _has_load_into_lds(boards: Scoreboards) -> bool:
    return any(operation.lds_stores for board, _ in boards for operation in board.queues[Queue.LOAD])


def _also_if(test: Stops, stops_at: Stops) -> Stops:
    return test if stops_at is None or test is None else lambda pc: test(pc) or stops_at(pc)
