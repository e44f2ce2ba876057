"""A launch as a series of batches, each of as many whole work-groups as run fastest together."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import InputError
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.display import format_memory, format_ranges
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Dimensions, Outcome, Settings
from wavecheck.backends.simt.races import WINDOW, Party, Race, RaceDetector

BATCH_LANES = 1 << 17  # Python's cost is spread over these, and the registers in use still stay in the cache
BATCH_BYTES = 1 << 27  # of shared and private memory
SAMPLE_ITEMS = 1 << 11


class Vocabulary(NamedTuple):
    """What a vendor calls things."""

    group: str
    wave: str
    lane: str
    shared: str
    shared_prefix: str  # in a dump


@lru_cache(maxsize=16)
def sample_of(grid: Dimensions, block: Dimensions) -> Array:
    """The work-groups that checks look at by default: the first few, the next along each axis, and the last."""
    count, first = prod(grid), max(SAMPLE_ITEMS // prod(block), 2)
    if count <= 2 * first:
        return np.arange(count)
    return np.unique([*range(first - 1), 1, grid[0] % count, grid[0] * grid[1] % count, count - 1])


def coordinates(number: int, sizes: Dimensions) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(number, sizes, order="F")))


@cache
def _keep_freed_memory() -> None:
    """Once it has freed a block this large, glibc keeps what one batch frees for the next, with no page faults."""
    np.empty(31 << 20, np.uint8)


class Dispatch(ABC):
    """Work-groups are numbered with x fastest. Where the lanes of a wave run in `lockstep`, they need no barrier."""

    words: Vocabulary

    def __init__(
        self, grid: Dimensions, block: Dimensions, wave_size: int, lockstep: bool, memory: Buffers, settings: Settings
    ) -> None:
        self.grid, self.block, self.wave_size, self.memory, self.settings = grid, block, wave_size, memory, settings
        self.group_count, self.waves_in_group = prod(grid), -(-prod(block) // wave_size)
        if self.group_count >= 1 << 31:
            raise InputError(f"the grid is past the limit of 2^31 {self.words.group}s")
        waves = self.group_count * self.waves_in_group
        if settings.trace is not None and not 0 <= settings.trace < waves:
            raise InputError(f"there is no {self.words.wave} {settings.trace} to trace: the launch has {waves}")
        _keep_freed_memory()
        self.sample = sample_of(grid, block)
        self.races = RaceDetector(wave_size, lockstep, is_thorough=bool(settings.races))

    @property
    def item_count(self) -> int:
        """That are to run."""
        return (len(self.sample) if self.settings.only_sample else self.group_count) * prod(self.block)

    @abstractmethod
    def run_batch(self, groups: Array) -> int:
        """Run some work-groups to their end. The result is the number of instructions, summed over waves."""

    @abstractmethod
    def cite(self, site: int) -> str:
        """An instruction, for the middle of a sentence."""

    @abstractmethod
    def locate(self, fault: Fault, group: int, item: int, site: int) -> None:
        """Fill in whose fault it is, and at which instruction."""

    def run(self, bytes_a_group: int) -> Outcome:
        executed = 0
        try:
            for groups in self._batches(bytes_a_group):
                executed += self.run_batch(groups)
                self.report_progress(int(groups[-1]) + 1)
                if self.races.found:
                    break
        except Fault as fault:
            if fault.kind is FaultKind.STEP_LIMIT:
                fault.message += "; --max-steps raises it"
            if not self.races.check(is_cut=True):  # else the race may be its cause
                raise
        if race := self.races.check():
            raise self._race_fault(race)
        return Outcome(executed, notes=tuple(self._notes()))

    def _batches(self, bytes_a_group: int) -> Iterator[Array]:
        count = len(self.sample) if self.settings.only_sample else self.group_count
        most = max(min(BATCH_LANES // (self.waves_in_group * self.wave_size), BATCH_BYTES // max(bytes_a_group, 1)), 1)
        step = -(-count // -(-count // most))  # evenly, so that the last is not a small one
        for first in range(0, count, step):
            numbers = np.arange(first, min(first + step, count))
            yield self.sample[numbers] if self.settings.only_sample else numbers

    def report_progress(self, done: int) -> None:
        if self.settings.progress:
            self.settings.progress(done, self.group_count)

    def group_ids(self, groups: Array) -> Sequence[Array]:
        return np.unravel_index(groups, self.grid, order="F")

    def traced_wave(self, groups: Array) -> int | None:
        """Counted within a batch."""
        wave = -1 if self.settings.trace is None else self.settings.trace - int(groups[0]) * self.waves_in_group
        return wave if 0 <= wave < len(groups) * self.waves_in_group else None

    def name_group(self, group: int) -> str:
        return f"{self.words.group} {coordinates(group, self.grid)}"

    def print_waves(self, group: int, reports: Sequence[Sequence[str]]) -> None:
        """Some lines for each wave. Neighbours with the same lines share them."""
        for lines, same in groupby(range(len(reports)), reports.__getitem__):
            waves = list(same)
            self.print_section(group, f"{self.words.wave}{'s' * (len(waves) > 1)} {format_ranges(waves)}", lines)

    def print_shared(self, group: int, data: Array, unwritten: Array) -> None:
        if (written := data != unwritten).any():
            self.print_section(group, self.words.shared, format_memory(self.words.shared_prefix, data, written))

    def print_section(self, group: int, title: str, lines: Iterable[str]) -> None:
        self.settings.print(f"{self.name_group(group)}, {title}:")
        for line in lines:
            self.settings.print(f"  {line}")

    # Races

    def watch_races(self, groups: Array) -> bool:
        """Begin a batch. The result is whether the detector wants to hear of it."""
        if self.settings.races is None:
            watched = self.sample.take(self.sample.searchsorted(groups), mode="clip") == groups
        else:
            watched = np.full(len(groups), self.settings.races)
        return self.races.begin_batch(groups, watched)

    def _race_fault(self, race: Race) -> Fault:
        (earlier, later), words = race.parties, self.words
        place = f"{race.address:#x}" if race.is_shared else self.memory.name_address(race.address)
        if race.is_simultaneous:
            message = f"this stores different values at {place}, here and for {self._name_party(earlier, later)}"
        else:
            rival = f"the {earlier.kind} by {self._name_party(earlier, later)} in {self.cite(earlier.site)}"
            orders = "no barrier" if earlier.group == later.group else f"nothing between {words.group}s"
            message = f"{orders} orders this {later.kind} at {place} and {rival}"
        fault = Fault(FaultKind.RACE, message)
        self.locate(fault, later.group, later.item, later.site)
        return fault

    def _name_party(self, party: Party, other: Party) -> str:
        wave = f"{self.words.wave} {party.item // self.wave_size}"
        if party.group != other.group:
            return f"{self.name_group(party.group)}, {wave}"
        if party.item // self.wave_size != other.item // self.wave_size:
            return wave
        return f"{self.words.lane} {party.item % self.wave_size if self.words.lane == 'lane' else party.item}"

    def _notes(self) -> Iterator[str]:
        if self.settings.races is None and len(self.sample) < self.group_count:
            sample = f"{len(self.sample)} of {self.group_count} {self.words.group}s"
            yield f"races were looked for in {sample}; --races takes all"
        if self.settings.races is None and self.races.is_full:
            yield f"races were looked for in the first {WINDOW >> 20} MiB of accesses; --races takes all"
