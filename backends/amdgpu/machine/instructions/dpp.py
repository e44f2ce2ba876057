"""DPP: the first source comes from another lane, and some lanes keep their old result."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.simt.cross_lane import shuffle
from wavecheck.backends.simt.terms import Value

_NO_LANE = -1


class Permutation:
    def __init__(self, site: Site) -> None:
        lane = np.arange(site.processor.wave_size)
        if site.instruction.opcode.extension == "dpp8":
            sources = lane & ~7 | site.modifier("dpp8") >> 3 * (lane & 7) & 7
            enabled, self._reads_zero = np.ones_like(lane), True
        else:
            sources = _source_lanes(site, lane)
            enabled = site.modifier("row_mask") >> (lane >> 4) & site.modifier("bank_mask") >> (lane >> 2 & 3) & 1
            self._reads_zero = bool(site.modifier("bound_ctrl"))
        self._enabled, self._in_range = enabled[None, :] != 0, sources[None, :] != _NO_LANE
        self._sources = sources[None, :] % len(lane)
        self._fetches_inactive = bool(site.modifier("fi"))

    def reader(self, read: Reader) -> Reader:
        def read_across(waves: WaveSet) -> Value:
            moved = shuffle(read(waves), self._sources)
            return moved * self._valid(waves) if self._reads_zero else moved

        return read_across

    def written(self, waves: WaveSet) -> LaneMask:
        return waves.lanes.where(self._enabled if self._reads_zero else self._enabled & self._valid(waves))

    def _valid(self, waves: WaveSet) -> Value:
        if self._fetches_inactive or waves.lanes.full:
            return self._in_range
        return self._in_range & shuffle(waves.lanes.active, self._sources)


def _source_lanes(site: Site, lane: Value) -> Value:
    control = site.modifier("dpp_ctrl")
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    row, column, count = lane & ~15, lane & 15, control & 15
    patterns: dict[int, Callable[[], Value]] = {
        0x100: lambda: np.where(column + count < 16, lane + count, _NO_LANE),  # row_shl
        0x110: lambda: np.where(column >= count, lane - count, _NO_LANE),  # row_shr
        0x120: lambda: row | column - count & 15,  # row_ror
        0x130: lambda: np.where(lane < 63, lane + 1, _NO_LANE),  # wave_shl
        0x134: lambda: lane + 1 & 63,  # wave_rol
        0x138: lambda: lane - 1,  # wave_shr
        0x13C: lambda: lane - 1 & 63,  # wave_ror
        0x140: lambda: lane ^ 15,  # row_mirror
        0x141: lambda: lane ^ 7,  # row_half_mirror
        0x142: lambda: np.where(lane < 16, lane, row - 1),  # row_bcast:15
        0x143: lambda: np.where(lane < 32, lane, 31),  # row_bcast:31
        0x150: lambda: row | count,  # row_share, row_newbcast
        0x160: lambda: lane ^ count,  # row_xmask
    }
    pattern = patterns.get(control if 0x130 <= control < 0x150 else control & ~15)
    if pattern is None:
        raise site.unsupported(f"with DPP control {control:#x}")
    return pattern()
