"""A launch as a series of batches, each of as many whole work-groups as run fastest together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

import numpy as np

from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.checkers.races import Races
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.device import Device
from wavecheck.backends.amdgpu.machine.entry import Waves, place_waves
from wavecheck.backends.amdgpu.machine.trace import Tracer
from wavecheck.backends.errors import InputError
from wavecheck.backends.simt.memory import Memory
from wavecheck.backends.simt.program import Dimensions, Settings
from wavecheck.backends.simt.races import RaceDetector
from wavecheck.backends.simt.segments import Segments

MAX_GROUP_SIZE = 1024
BATCH_LANES = 1 << 17  # Python's cost is spread over these, and the registers in use still stay in the cache
BATCH_BYTES = 1 << 27  # of LDS and scratch
_RACE_BYTES = 72  # that the race detector keeps for each byte of LDS


@dataclass
class Launch:
    title: str  # as in `kernel saxpy`
    code: Code
    memory: Memory
    grid: Dimensions
    block: Dimensions
    lds_size: int
    scratch_size: int
    settings: Settings

    def __post_init__(self) -> None:
        if prod(self.block) > MAX_GROUP_SIZE:
            raise InputError(f"a work-group of {prod(self.block)} work-items is past the limit of {MAX_GROUP_SIZE}")
        if (
            any(groups * size >= 1 << 32 for groups, size in zip(self.grid, self.block, strict=True))
            or self.groups >= 1 << 62
        ):
            raise InputError("the grid is past the limit of 2^32 - 1 work-items in a dimension, or 2^62 work-groups")
        if not 0 <= self.lds_size <= layout.MAX_LDS:
            raise InputError(f"{self.lds_size} bytes of LDS are past the limit of {layout.MAX_LDS}")
        if not 0 <= self.scratch_size <= layout.MAX_SCRATCH:
            raise InputError(f"{self.scratch_size} bytes of scratch are past the limit of {layout.MAX_SCRATCH}")
        waves = self.groups * self.waves_in_group
        if self.settings.trace is not None and not 0 <= self.settings.trace < waves:
            raise InputError(f"there is no wave {self.settings.trace} to trace: the launch has {waves}")

    @cached_property
    def groups(self) -> int:
        return prod(self.grid)

    @cached_property
    def waves_in_group(self) -> int:
        return -(-prod(self.block) // self.code.processor.wave_size)

    @cached_property
    def _device(self) -> Device:
        return Device(self.settings.seed)

    def chunks(self) -> Iterator[range]:
        """Runs of work-groups, numbered with x fastest."""
        lanes = self.waves_in_group * self.code.processor.wave_size
        size = self.lds_size * (_RACE_BYTES if self.settings.races else 1) + lanes * self.scratch_size
        most = max(min(BATCH_LANES // lanes, BATCH_BYTES // max(size, 1)), 1)
        step = -(-self.groups // -(-self.groups // most))  # evenly, so that the last is not a small one
        # Once it has freed a block this large, glibc keeps what one chunk frees for the next, with no page faults.
        np.empty(31 << 20, np.uint8)
        for first in range(0, self.groups, step):
            yield range(first, min(first + step, self.groups))
            if self.settings.progress:
                self.settings.progress(min(first + step, self.groups), self.groups)

    def batch(self, groups: range) -> tuple[Batch, Segments, Waves]:
        """The waves of some work-groups, with their LDS, and where they stand in the grid."""
        settings, wave_size, waves = self.settings, self.code.processor.wave_size, len(groups) * self.waves_in_group
        lds = Segments("the work-group's LDS", len(groups), self.lds_size, settings.seed)
        scratch = Segments(
            "the work-item's scratch", waves * wave_size, self.scratch_size, settings.seed, interleaved=True
        )
        owners = np.arange(len(groups)).repeat(self.waves_in_group)
        batch = Batch(self.code, waves, self.memory, lds, scratch, groups=owners, seed=settings.seed)
        first_wave = groups.start * self.waves_in_group
        batch.describe = partial(self._describe_wave, first_wave)
        batch.device = self._device
        if settings.races:
            batch.checkers.append(Races(RaceDetector(len(groups), self.lds_size, self._describe_rival)))
        if settings.trace is not None and 0 <= settings.trace - first_wave < waves:
            batch.observer = Tracer(settings.trace - first_wave, settings.print)
        if settings.progress:
            batch.heartbeat = partial(settings.progress, groups.start, self.groups)
        ids = np.unravel_index(np.arange(groups.start, groups.stop), self.grid, order="F")
        return batch, lds, place_waves(ids, self.block, wave_size)

    def describe_group(self, group: int) -> str:
        return f"work-group {tuple(map(int, np.unravel_index(group, self.grid, order='F')))}"

    def _describe_wave(self, first_wave: int, row: int) -> str:
        group, wave = divmod(first_wave + row, self.waves_in_group)
        return f"{self.title}, {self.describe_group(group)}, wave {wave}"

    def _describe_rival(self, row: int, address: int) -> str:
        return f"wave {row % self.waves_in_group} in {self.code.cite(address)}"
