"""What one thread needs to run compiled code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.host import Function
from wavecheck.backends.jit.layout import CodeLayout
from wavecheck.backends.jit.race_log import LogArrays, room_for, timing_for
from wavecheck.backends.jit.spaces import HostSpace
from wavecheck.backends.jit.structures import LOG, SITE, SPACE, WAVE, WORKER, Logs
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

STEPS_IN_A_CALL = 1 << 22  # of all waves together. Python sees Ctrl-C only between calls


class Turn(NamedTuple):
    """What all the workers of a turn share."""

    function: Function
    layout: CodeLayout
    waves: Array
    waves_in_group: int
    inputs: Array
    sites: Array
    saved: Array  # uint8 `[wave, frame]`
    keeps_registers: bool


def describe_sites(layout: CodeLayout, spaces: Sequence[HostSpace]) -> Array:
    sites = np.zeros(len(layout.sites), SITE)
    for number, (described, site) in enumerate(zip(sites, layout.sites, strict=True)):
        described["number"], described["space"], described["writes"] = number, site.space, site.kind != AccessKind.LOAD
        described["size"], described["count"], described["may_race"] = site.size, site.elements, site.role != Role.LOAD
        described["log"] = Logs.NONE if site.role is None else Logs(spaces[site.space].is_shared)
    return sites


def _extent(array: Array | None) -> tuple[int, int]:
    start = 0 if array is None or not array.size else array.ctypes.data
    return start, start + (0 if array is None else array.nbytes)


class NativeWorker:
    """It logs for so many `watched` waves, and has room for so many rows in its journal."""

    def __init__(self, turn: Turn, spaces: Sequence[HostSpace], watched: int = 0, journal: int = 0) -> None:
        layout, self._turn, self._spaces = turn.layout, turn, spaces
        logged = watched and watched * (room_for(watched, layout.lanes) + layout.log_rows)
        slack = journal and layout.log_rows  # it looks at the journal's end before an instruction's accesses
        self._logs = [
            LogArrays.with_room(capacity, layout.lanes) if capacity else None
            for capacity in (logged, logged, journal + slack)
        ]
        starts = [(log.entries.ctypes.data, log.first_row) if log else (0, 0) for log in self._logs]
        self._cursors = np.array([(entry, row, row + journal * 4 * layout.lanes, 0) for entry, row in starts], LOG)
        described = [(*_extent(s.windows), s.group_stride, s.lane_stride, _extent(s.garbage)[0]) for s in spaces]
        self._tables = turn.sites.copy(), np.array(described, SPACE)
        frames_size = layout.frame_size * turn.waves_in_group
        self._memory = np.empty(frames_size + layout.spare_size + 64, np.uint8)
        frames, self._start = self._memory.ctypes.data + 63 & -64, turn.waves.ctypes.data
        fields = dict(
            zip(("inputs", "inputs_end"), _extent(turn.inputs), strict=True),
            frames=frames,
            frame_size=layout.frame_size,
            waves=self._start,
            saved=turn.saved.ctypes.data,
            keeps_registers=turn.keeps_registers,
            sites=self._tables[0].ctypes.data,
            spaces=self._tables[1].ctypes.data,
            spare=frames + frames_size,
            logs=self._cursors.ctypes.data,
            timing=watched and timing_for(layout, spaces),
        )
        self.record = np.array([tuple(fields.get(name, 0) for name in WORKER.names or ())], WORKER)
        self.address = self.record.ctypes.data

    @property
    def has_used_garbage(self) -> bool:
        return bool(self.record["has_used_garbage"][0])

    def log(self, number: Logs) -> LogArrays:
        """With just the entries that it has made."""
        log = self._logs[number]
        assert log
        return log.up_to(*self._cursors[number].item()[:2])

    def begin(self, first: int, beyond: int, budget: int = STEPS_IN_A_CALL) -> int:
        """Run whole work-groups for about so many steps. They go by the places of their waves, as does the result."""
        self.record["budget"] = budget
        end = self._turn.function(self.address, *(self._start + each * WAVE.itemsize for each in (first, beyond)))
        return (end - self._start) // WAVE.itemsize

    def run(self, first: int, beyond: int) -> None:
        while first < beyond:
            first = self.begin(first, beyond)
