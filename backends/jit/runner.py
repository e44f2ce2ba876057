"""How waves go into compiled code, and come out again."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit import host
from wavecheck.backends.jit.graph import Label, Name, State
from wavecheck.backends.jit.layout import Layout
from wavecheck.backends.jit.race_log import Log, LogReader, room_for
from wavecheck.backends.jit.spaces import Space
from wavecheck.backends.jit.store import Compiled
from wavecheck.backends.jit.structures import ENTRY, INPUT, SITE, WAVE, WORKER
from wavecheck.backends.simt.garbage import note_use, unnoticed
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.races import RaceDetector

_STEPS_IN_A_CALL = 1 << 22  # of all waves together. Python sees Ctrl-C only between calls
_LARGEST_LOG = 1 << 28  # bytes


class Waves(NamedTuple):
    """Some of a batch, which stand at one label. Each array has an element for each."""

    rows: Array  # their numbers in the batch, rising
    waves_in_group: int
    may_pass: Array | bool  # barriers: whether all the living waves of its work-group are here
    allowed: Array  # steps. One that gets to that many goes on to the start of a loop, by at most `Layout.length`


class Machine(NamedTuple):
    """The batch's state."""

    register: Callable[[Name], Array]  # it broadcasts to `[wave, lane]`, or to `[group, wave in it, lane]`
    space: Callable[[int], Space]
    races: RaceDetector
    keeps_registers: bool = False  # as in the graph
    seed: int = 0  # of its garbage, if it need not hear of a register that is fetched but never used


class Stopped(NamedTuple):
    state: State
    label: Label | None  # None if they have ended
    rows: Array
    registers: dict[Name, Array]  # those that matter there and may have changed, as `[wave, lane]` or `[wave, 1]`


class NativeCode:
    def __init__(self, compiled: Compiled) -> None:
        self.layout, self._function = compiled.layout, host.link(compiled.objects, "run")
        self._numbers = {label: number for number, label in enumerate(self.layout.labels)}
        self._reader: LogReader | None = None

    def can_log(self, waves: int) -> bool:
        return waves * self.layout.log_rows * 4 * self.layout.lanes <= _LARGEST_LOG

    def run(self, label: Label, waves: Waves, machine: Machine) -> tuple[Array, list[Stopped]]:
        """Run them for a turn. The result is the steps that each took, and where they all are."""
        layout, number = self.layout, self._numbers[label]
        spaces = {space: machine.space(space) for space in {site.space for site in layout.sites}}
        turn = _Turn(layout, number, waves, machine, spaces)
        worker = _Worker(turn, self._function)
        worker.run(0, len(waves.rows))
        if number or turn.waves["state"].any() or turn.waves["has_used_garbage"].any():
            note_use(machine.seed)
        if worker.logged:
            self._reader = self._reader or LogReader(layout, [spaces[site.space].is_shared for site in layout.sites])
            self._reader.report(worker.log, worker.logged, turn.waves, machine.races)
        return turn.waves["steps"].astype(np.int64), list(turn.stopped())


def _aligned(size: int) -> Array:
    data = np.empty(size + 64, np.uint8)
    return data[-data.ctypes.data % 64 :][:size]


class _Turn:
    """What the workers share."""

    def __init__(self, layout: Layout, label: int, waves: Waves, machine: Machine, spaces: dict[int, Space]) -> None:
        self.layout, self.machine, self._rows, self.waves_in_group = layout, machine, waves.rows, waves.waves_in_group
        self.waves = described = np.zeros(len(waves.rows), WAVE)
        groups, described["number"] = np.divmod(waves.rows, waves.waves_in_group)
        described["group"], described["group_size"] = groups, np.bincount(groups)[groups]
        described["label"], described["state"] = label, State.READY
        described["may_pass"], described["allowed"] = waves.may_pass, waves.allowed
        described["is_watched"] = is_watched = machine.races.watches()[groups]
        self.watched = int(np.count_nonzero(is_watched))
        described["room"] = room_for(max(self.watched, 1), layout.lanes)
        self._saved = np.empty((len(described), layout.frame_size), np.uint8)
        self.saved_address = self._saved.ctypes.data
        with unnoticed(machine.seed):
            self._sources = {name: self._source(name) for name in layout.live[label]}
        self._shadows = np.full(len(layout.shadows), 0xFF, np.uint8)
        shadows = layout.shadows.start, len(layout.shadows), self._shadows.ctypes.data, 0, 0
        self.inputs = np.array([shadows, *(self._input(*each) for each in self._sources.items())], INPUT)
        self.sites = _describe_sites(layout, spaces)

    def _source(self, name: Name) -> Array:
        register, values = self.layout.registers[name], self.machine.register(name)
        values = expand(values, (*values.shape[:-1], self.layout.lanes)) if register.varies else values
        return np.ascontiguousarray(values, register.dtype)

    def _input(self, name: Name, values: Array) -> tuple[int, ...]:
        strides = [stride * (size > 1) for stride, size in zip(values.strides[:-1], values.shape, strict=False)]
        by_group, by_wave = strides if values.ndim == 3 else (strides[0] * self.waves_in_group, strides[0])
        return *self.layout.registers[name][2:4], values.ctypes.data, by_group, by_wave

    def stopped(self) -> Iterator[Stopped]:
        layout, states = self.layout, self.waves["state"]
        if not (self.machine.keeps_registers or states.any()):
            yield Stopped(State.ENDED, None, self._rows, {})
            return
        keys = self.waves["label"] << 2 | states
        for key in np.unique(keys).tolist():
            label, state, chosen = key >> 2, State(key & 3), np.flatnonzero(keys == key)
            names = layout.live[label] if state or self.machine.keeps_registers else []
            registers = {
                name: self._saved[chosen, register.offset : register.offset + register.size].view(register.dtype)
                for name in names
                if (register := layout.registers[name]).is_written
            }
            yield Stopped(state, layout.labels[label] if state else None, self._rows[chosen], registers)


def _describe_sites(layout: Layout, spaces: dict[int, Space]) -> Array:
    places = {
        number: (start, start + space.windows.nbytes, space.group_stride, space.lane_stride, start, 0, 0)
        for number, space in spaces.items()
        for start in [space.windows.ctypes.data]
    }
    rows = [
        (number, site.size, site.elements, site.role is not None, *places[site.space])
        for number, site in enumerate(layout.sites)
    ]
    return np.array(rows, SITE)


class _Worker:
    """What one thread needs."""

    def __init__(self, turn: _Turn, function: Callable[[int, int, int], int]) -> None:
        layout, self._function, self._start = turn.layout, function, turn.waves.ctypes.data
        self._sites, self.log = turn.sites.copy(), Log(layout, turn.watched)
        self._memory = _aligned(layout.frame_size * turn.waves_in_group + layout.spare_size)
        frames, inputs = self._memory.ctypes.data, turn.inputs.ctypes.data
        fields = {
            "budget": _STEPS_IN_A_CALL,
            "inputs": inputs,
            "inputs_end": inputs + turn.inputs.nbytes,
            "frames": frames,
            "frame_size": layout.frame_size,
            "saved": turn.saved_address,
            "saved_start": self._start,
            "keeps_registers": turn.machine.keeps_registers,
            "sites": self._sites.ctypes.data,
            "spare": frames + layout.frame_size * turn.waves_in_group,
            "entry": self.log.entries.ctypes.data,
            "row": self.log.rows.ctypes.data,
        }
        self._record = np.array([tuple(fields.get(name, 0) for name in WORKER.names or ())], WORKER)

    @property
    def logged(self) -> int:
        return (int(self._record["entry"][0]) - self.log.entries.ctypes.data) // ENTRY.itemsize

    def run(self, first: int, beyond: int) -> None:
        """Some whole work-groups, by the places of their waves."""
        wave, end = (self._start + each * WAVE.itemsize for each in (first, beyond))
        while wave < end:
            wave = self._function(self._record.ctypes.data, wave, end)
