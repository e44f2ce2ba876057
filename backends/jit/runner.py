"""How waves go into compiled code, and come out again."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.cores import Speculation
from wavecheck.backends.jit.graph import Label, Name, State
from wavecheck.backends.jit.host import Function
from wavecheck.backends.jit.layout import CodeLayout
from wavecheck.backends.jit.race_log import LogReader, room_for
from wavecheck.backends.jit.spaces import NOWHERE, HostSpace
from wavecheck.backends.jit.structures import INPUT, WAVE, Logs
from wavecheck.backends.jit.worker import NativeWorker, Turn, describe_sites
from wavecheck.backends.simt.garbage import note_use, unnoticed
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.races import RaceDetector

_LARGEST_LOG = 1 << 28  # bytes


class Entrants(NamedTuple):
    """Some of a batch, which stand at one label. Each array has an element for each."""

    rows: Array  # their numbers in the batch, rising
    waves_in_group: int
    may_pass: Array | bool  # barriers: whether all the living waves of its work-group are here
    allowed: Array  # steps. One that gets to that many goes on to the start of a loop, by at most `CodeLayout.length`


class BatchView(NamedTuple):
    """The batch's state."""

    register: Callable[[Name], Array]  # it broadcasts to `[wave, lane]`, or to `[group, wave in it, lane]`
    space: Callable[[int], HostSpace]
    races: RaceDetector
    seed: int  # of its garbage, which hears whether any was used
    keeps_registers: bool = False  # as in the graph
    hides_garbage: bool = True  # `register` may give some of which the seed has not heard


class Stopped(NamedTuple):
    state: State
    label: Label | None  # None if they have ended
    rows: Array
    registers: dict[Name, Array]  # those that matter there and may have changed, as `[wave, lane]` or `[wave, 1]`


class NativeCode:
    def __init__(self, layout: CodeLayout, run: Function, commit: Function) -> None:
        self.layout, self._run = layout, run
        self._numbers = {label: number for number, label in enumerate(self.layout.labels)}
        self._spaces = range(max((site.space + 1 for site in self.layout.sites), default=0))
        self._used_spaces = {site.space for site in self.layout.sites}
        self._cores = Speculation(commit)
        self._reader = LogReader(self.layout)
        self._sites: Array | None = None

    def can_log(self, races: RaceDetector, waves_in_group: int) -> bool:
        waves = int(np.count_nonzero(races.watches())) * waves_in_group
        return waves * self.layout.log_rows * 4 * self.layout.lanes <= _LARGEST_LOG

    def run(self, label: Label, waves: Entrants, batch: BatchView) -> tuple[Array, list[Stopped]]:
        """Run them for a turn. The result is the steps that each took, and where they all are."""
        layout, number = self.layout, self._numbers[label]
        spaces = [batch.space(each) if each in self._used_spaces else NOWHERE for each in self._spaces]
        self._sites = sites = describe_sites(layout, spaces) if self._sites is None else self._sites
        described, watched = self._describe(number, waves, batch.races)
        with unnoticed(batch.seed):
            sources = {name: self._source(name, batch) for name in layout.live[number]}
        shadows = np.full(len(layout.shadows), 0xFF, np.uint8)
        inputs = [(layout.shadows.start, len(shadows), shadows.ctypes.data, 0, 0)]
        inputs += [self._input(name, values, waves.waves_in_group) for name, values in sources.items()]
        saved = np.empty((len(described), layout.frame_size), np.uint8)
        keeps = batch.keeps_registers
        turn = Turn(self._run, layout, described, waves.waves_in_group, np.array(inputs, INPUT), sites, saved, keeps)

        worker = NativeWorker(turn, spaces, watched)
        self._cores.run(turn, spaces, worker)

        has_stopped = described["state"].any()
        if worker.has_used_garbage or (batch.hides_garbage and (number or has_stopped)):
            note_use(batch.seed)
        if watched:
            self._reader.report(worker.log(Logs.GLOBAL), worker.log(Logs.SHARED), batch.races)
        ended = [Stopped(State.ENDED, None, waves.rows, {})]
        stopped = list(self._stopped(turn, waves.rows)) if has_stopped or keeps else ended
        return described["steps"].astype(np.int64), stopped

    def _describe(self, label: int, waves: Entrants, races: RaceDetector) -> tuple[Array, int]:
        """The result has the number of those that are watched too."""
        described, groups = np.zeros(len(waves.rows), WAVE), waves.rows // waves.waves_in_group
        described["group"], described["number"] = groups, waves.rows - groups * waves.waves_in_group
        described["group_size"] = np.bincount(groups)[groups]
        described["label"], described["state"] = label, State.READY
        described["may_pass"], described["allowed"] = waves.may_pass, waves.allowed
        watched = np.flatnonzero(races.watches()[groups])
        described["is_watched"][watched] = True
        described["room"] = room_for(max(len(watched), 1), self.layout.lanes)
        return described, len(watched)

    def _source(self, name: Name, batch: BatchView) -> Array:
        register, values = self.layout.registers[name], batch.register(name)
        values = expand(values, (*values.shape[:-1], self.layout.lanes)) if register.varies else values
        return np.ascontiguousarray(values, register.dtype)

    def _input(self, name: Name, values: Array, waves_in_group: int) -> tuple[int, int, int, int, int]:
        register, by_wave = self.layout.registers[name], values.strides[-2] * (values.shape[-2] > 1)
        by_group = values.strides[0] * (len(values) > 1) if values.ndim == 3 else by_wave * waves_in_group
        return register.offset, register.size, values.ctypes.data, by_group, by_wave

    def _stopped(self, turn: Turn, rows: Array) -> Iterator[Stopped]:
        layout, keys = self.layout, turn.waves["label"] << 2 | turn.waves["state"]
        for key in np.unique(keys).tolist():
            label, state, chosen = key >> 2, State(key & 3), np.flatnonzero(keys == key)
            registers = {
                name: turn.saved[chosen, register.offset : register.offset + register.size].view(register.dtype)
                for name in (layout.live[label] if state or turn.keeps_registers else ())
                if (register := layout.registers[name]).is_written
            }
            yield Stopped(state, layout.labels[label] if state else None, rows[chosen], registers)
