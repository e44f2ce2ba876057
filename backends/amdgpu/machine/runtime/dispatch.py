"""What kernels and bare programs share: their batches, traces and dumps."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from math import prod

import numpy as np

from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.checkers.races import WaveRaces
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.device import Device
from wavecheck.backends.amdgpu.machine.entry import Waves, place_waves
from wavecheck.backends.amdgpu.machine.jit.kernel import AmdgpuKernel
from wavecheck.backends.amdgpu.machine.jit.premises import KernelPremises
from wavecheck.backends.amdgpu.machine.jit.scheduler import TieredWaveScheduler
from wavecheck.backends.amdgpu.machine.registers import name_of
from wavecheck.backends.amdgpu.machine.runtime.loaded import Loaded
from wavecheck.backends.amdgpu.machine.runtime.printing import Messages
from wavecheck.backends.amdgpu.machine.scheduler import Attachments, Position, WaveScheduler
from wavecheck.backends.amdgpu.machine.trace import WaveTracer, show_register
from wavecheck.backends.errors import InputError
from wavecheck.backends.jit.tiers import Profile, Tiers
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.dispatch import Dispatch, Vocabulary
from wavecheck.backends.simt.display import merge_registers
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Dimensions, Outcome, Settings
from wavecheck.backends.simt.segments import Segments

MAX_GROUP_SIZE = 1024
_LDS = "the work-group's LDS"


class AmdgpuDispatch(Dispatch):
    """A subclass says how a batch starts."""

    words = Vocabulary("work-group", "wave", "lane", "LDS", "lds")
    title: str  # as in `kernel saxpy`
    lds_size: int
    scratch_size = 0
    has_host = False  # that serves its calls
    lds_type: Callable[[str, int, int, int], Segments] = Segments

    def __init__(
        self, loaded: Loaded, code: Code, grid: Dimensions, block: Dimensions, memory: Buffers, settings: Settings
    ) -> None:
        if prod(block) > MAX_GROUP_SIZE:
            raise InputError(f"a work-group of {prod(block)} work-items is past the limit of {MAX_GROUP_SIZE}")
        if any(groups * size >= 1 << 32 for groups, size in zip(grid, block, strict=True)):
            raise InputError("the grid is past the limit of 2^32 - 1 work-items in a dimension")
        super().__init__(grid, block, code.processor.wave_size, True, memory, settings)
        self.loaded, self.code, self._device = loaded, code, Device(settings.seed)
        self.messages = Messages(settings.console)
        self._tiers: Tiers[AmdgpuKernel] | None = None

    @abstractmethod
    def enter(self, batch: Batch, waves: Waves) -> int:
        """Set the registers, and say where to start."""

    def launch(self) -> Outcome:
        limits = (
            ("LDS", self.lds_size, self.code.processor.lds_bytes),
            ("scratch", self.scratch_size, layout.MAX_SCRATCH),
        )
        for name, size, limit in limits:
            if not 0 <= size <= limit:
                raise InputError(f"{size} bytes of {name} are past the limit of {limit}")
        try:
            return self.run(self.lds_size + self.waves_in_group * self.wave_size * self.scratch_size)
        except Fault as fault:
            if fault.kind is FaultKind.TRAP and self.messages.errors:
                fault.message = self.messages.errors[0].decode(errors="replace").strip()
                self.messages.errors.clear()
            raise
        finally:
            self.messages.flush()

    def run_batch(self, groups: Array) -> int:
        batch, lds = self.prepare(groups, self.settings.seed)
        if self.watch_races(groups):
            batch.checkers.append(WaveRaces(self.races, self.code, self.waves_in_group))
        if (traced := self.traced_wave(groups)) is not None:
            batch.observer = WaveTracer(traced, self.settings.print)
        if not (batch.observer or self.settings.watch or self.settings.residue):
            batch.scheduler_type = self._tiered_scheduler
        batch.heartbeat = partial(self.report_progress, int(groups[0]))
        self.execute(batch, groups)
        self.report(groups, batch, lds)
        return int(batch.executed.sum())

    def _tiered_scheduler(self, batch: Batch, code: Code, attachments: Attachments, entry: int) -> WaveScheduler:
        if self._tiers is None:
            has_memories = self.lds_size > 0, self.scratch_size > 0
            start, given = Position(entry, batch.mode), tuple(sorted(batch.registers))
            premises = KernelPremises(
                start, batch.forbidden, *has_memories, self.has_host, batch.keeps_registers, given
            )
            profile = self.loaded.profiles.setdefault(premises, Profile(AmdgpuKernel(code, premises)))
            self._tiers = Tiers(profile, self.item_count, self.settings.is_rerun)
        return TieredWaveScheduler(self._tiers, self.races, batch, code, attachments, entry)

    def prepare(self, groups: Array, seed: int) -> tuple[Batch, Segments]:
        waves, settings = len(groups) * self.waves_in_group, self.settings
        lds = self.lds_type(_LDS, len(groups), self.lds_size, seed)
        items = waves * self.wave_size + 16  # or a wave's words would all compete for one set of the host's cache
        scratch = Segments("the work-item's scratch", items, self.scratch_size, seed, interleaved=True)
        owners = np.arange(len(groups)).repeat(self.waves_in_group)
        batch = Batch(self.code, waves, self.memory, lds, scratch, groups=owners, seed=seed)
        batch.device, batch.outside = self._device, partial(self.loaded.leave_code, self.messages)
        batch.keeps_registers = settings.dump or settings.residue
        if settings.max_steps is not None:
            batch.max_steps = settings.max_steps
        return batch, lds

    def execute(self, batch: Batch, groups: Array) -> None:
        batch.run(self.enter(batch, place_waves(self.group_ids(groups), self.block, self.wave_size)))
        for fault in batch.faults.values():
            index, wave = divmod(fault.index or 0, self.waves_in_group)
            self._place(fault, int(groups[index]), wave, fault.lane, fault.address or 0)
            raise fault

    def cite(self, site: int) -> str:
        return self.code.cite(site)

    def locate(self, fault: Fault, group: int, item: int, site: int) -> None:
        self._place(fault, group, *divmod(item, self.wave_size), site)

    def _place(self, fault: Fault, group: int, wave: int, lane: int | None, address: int) -> None:
        from wavecheck.backends.amdgpu.machine.runtime.source_lines import source_lines  # slow to import

        fault.who = f"{self.title}, {self.name_group(group)}, wave {wave}" + ("" if lane is None else f", lane {lane}")
        fault.instruction, fault.address, fault.place = (
            self.code.text(address),
            address,
            self.code.image.place_of(address),
        )
        fault.origins = source_lines(self.loaded.file, self.loaded.image, address)

    def report(self, groups: Array, batch: Batch, lds: Segments) -> None:
        """For `--dump`. What still holds its garbage is left out, or shown as `?`."""
        if self.settings.dump:
            size, unwritten = self.waves_in_group, Segments(_LDS, lds.count, lds.size, batch.seed).contents()
            for index, group in enumerate(groups.tolist()):
                self.print_waves(group, [list(_registers(batch, index * size + wave)) for wave in range(size)])
                self.print_shared(group, lds.contents()[index], unwritten[index])


def _registers(batch: Batch, row: int) -> Iterator[str]:
    texts = {}
    for register, values in sorted(batch.registers.items()):
        if values is not batch.registers.first_values.get(register):
            text = show_register(batch, register, values[row % len(values)], row)
            if text != "?":
                texts[name_of(register, batch.processor)] = text
    for prefix, names in by_file(texts):
        if prefix:
            yield from merge_registers(prefix, {int(name.removeprefix(prefix)): texts[name] for name in names})
        else:
            yield from (f"{name} = {texts[name]}" for name in names)


def by_file(names: Iterable[str]) -> Iterator[tuple[str, Iterator[str]]]:
    """Runs of register names that differ only in their number, with what they share. Other names share nothing."""
    return groupby(names, lambda name: "" if name == "m0" or not name[-1].isdigit() else name.rstrip("0123456789"))
