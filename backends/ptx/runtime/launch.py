"""Launches a kernel."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.jit.tiers import Profile, Tiers
from wavecheck.backends.ptx.jit.kernel import PtxKernel
from wavecheck.backends.ptx.jit.scheduler import TieredScheduler
from wavecheck.backends.ptx.machine import scheduler
from wavecheck.backends.ptx.machine.code import WORD
from wavecheck.backends.ptx.machine.geometry import (
    MAX_BLOCK_SIZE,
    RESERVED_SHARED,
    Geometry,
    compressed,
    has_independent_threads,
)
from wavecheck.backends.ptx.machine.races import ThreadRaces
from wavecheck.backends.ptx.machine.spaces import GLOBAL, LOCAL, SHARED, WINDOWS, Spaces
from wavecheck.backends.ptx.machine.thread_set import Batch
from wavecheck.backends.ptx.plus import launch as plus
from wavecheck.backends.ptx.runtime import arguments
from wavecheck.backends.ptx.runtime.image import GLOBALS, VariableImage
from wavecheck.backends.ptx.runtime.library import Library
from wavecheck.backends.ptx.runtime.linking import Linkage
from wavecheck.backends.ptx.runtime.observers import FinalRegisters, ThreadTracer, watch
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Instruction
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.dispatch import Dispatch, Vocabulary, coordinates
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Dimensions, Outcome, Settings, with_structures
from wavecheck.backends.simt.segments import Segments

MAX_SHARED = 228 << 10
MAX_LOCAL = 512 << 10


class PtxDispatch(Dispatch):
    words = Vocabulary("block", "warp", "thread", "shared memory", "shared")

    def __init__(
        self,
        image: VariableImage,
        linkage: Linkage,
        grid: Dimensions,
        block: Dimensions,
        args: Sequence[Argument],
        settings: Settings,
    ) -> None:
        self.image, self.module, self.linkage, self.kernel = image, image.module, linkage, linkage.root.function
        self.threads = prod(block)
        lockstep = not has_independent_threads(self.module)
        super().__init__(grid, block, WARP_SIZE, lockstep, self._map_variables(settings), settings)
        self._library = Library(self.module, self.memory, settings.console)
        shared_size = linkage.dynamic_start + settings.shared_bytes if settings.shared_bytes else linkage.static_shared
        args = with_structures(args, self.memory.address_of, self.module.address_bits // 8)
        self.parameters, self.shared_size = arguments.pack(
            self.kernel, args, self.memory, self.module.address_bits, shared_size
        )
        if self.module.is_plus:
            self.shared_size = max(self.shared_size, plus.SHARED_SIZE)
        self.local_size = linkage.local_size
        self._scheduler: Callable[[Batch], scheduler.ThreadScheduler] = scheduler.ThreadScheduler
        self._check()

    def _map_variables(self, settings: Settings) -> Buffers:
        narrow = self.module.address_bits == 32
        memory = Buffers(GLOBALS[32].stop, 1 << 22, settings.watch) if narrow else Buffers(watch=settings.watch)
        for variable in self.linkage.variables:
            if variable.space in ("global", "const") and variable not in self.image.banks:
                if variable.external:
                    message = f"'{variable.name}' is used, and the file does not define it"
                    raise Unsupported(message, self.module.source.place(variable.at))
                data = self.image.contents(variable)
                memory.add(f"'{variable.name}'", data, self.linkage.addresses[variable], variable.space == "global")
        return memory

    def _check(self) -> None:
        tuning = self.kernel.tuning
        if self.threads > (most := min(prod(tuning.get("maxntid", [MAX_BLOCK_SIZE])), MAX_BLOCK_SIZE)):
            raise InputError(f"a block of {self.threads} threads is past the limit of {most} for this kernel")
        if "reqntid" in tuning and (required := (*tuning["reqntid"], 1, 1)[:3]) != self.block:
            raise InputError(f"the kernel requires a block of {required}, not {self.block}")
        if prod(tuning.get("reqnctapercluster", ())) > 1:
            raise Unsupported(
                "clusters of more than one block are not supported", self.module.source.place(self.kernel.at)
            )
        for space, size, limit in ((SHARED, self.shared_size, MAX_SHARED), (LOCAL, self.local_size, MAX_LOCAL)):
            if not 0 <= size <= limit:
                raise InputError(f"{size} bytes of {space} memory are past the limit of {limit}")

    def launch(self, profile: Profile[PtxKernel] | None) -> Outcome:
        """With no profile, it all stays with the interpreter."""
        if profile:
            tiers = Tiers(profile, self.item_count, self.settings.is_rerun)
            self._scheduler = partial(TieredScheduler, tiers, self.races)
        return self.run(self.shared_size + self.threads * self.local_size)

    def _geometry(self, blocks: Array) -> Geometry:
        ids = self.group_ids(blocks[:, None])
        return Geometry(
            (len(blocks), self.threads),
            [compressed(each.astype(np.uint32)) for each in ids],
            [np.uint32(each) for each in self.block],
            [np.uint32(each) for each in self.grid],
            self.linkage.static_shared,
            self.settings.shared_bytes,
        )

    def run_batch(self, groups: Array) -> int:
        settings, source, geometry = self.settings, self.module.source, self._geometry(groups)
        shared = Segments("the block's shared memory", len(groups), self.shared_size, settings.seed)
        local = Segments("the thread's local memory", len(groups) * self.threads, self.local_size, settings.seed, True)
        spaces = Spaces({GLOBAL: self.memory, SHARED: shared, LOCAL: local}, WINDOWS[self.module.address_bits])
        if self.module.is_plus:
            plus.fill_shared(shared.contents(), self.kernel, self.parameters, geometry)
        if (reserved := self.linkage.addresses.get(RESERVED_SHARED)) is not None:
            shared.contents()[:, reserved : reserved + RESERVED_SHARED.size] = 0
        if self.watch_races(groups):
            spaces.observers.append(ThreadRaces(self.races))
        batch = Batch(self.linkage.linked, geometry, spaces, self._library.call, settings.seed)
        if settings.max_steps is not None:
            batch.max_steps = settings.max_steps
        if (traced := self.traced_wave(groups)) is not None:
            watch(batch, ThreadTracer(source, *divmod(traced, self.waves_in_group), settings.print))
        batch.heartbeat = partial(self.report_progress, int(groups[0]))
        recorder = watch(batch, FinalRegisters(batch)) if settings.dump else None
        unwritten = shared.contents().copy() if recorder else None
        words = [list(np.frombuffer(data + bytes(-len(data) % WORD), np.uint32)) for data in self.parameters]
        try:
            scheduler.run(batch, self.linkage.root, words, batch.lanes, self.linkage.stack_start, None, self._scheduler)
        except Fault as fault:
            site = (batch.failed_instruction or self.kernel).at
            self.locate(fault, int(groups[fault.index or 0]), fault.lane or 0, site)
            raise
        if recorder and unwritten is not None:
            firsts = range(0, self.threads, WARP_SIZE)
            for index, group in enumerate(groups.tolist()):
                self.print_waves(group, [list(recorder.registers(index, first)) for first in firsts])
                self.print_shared(group, shared.contents()[index], unwritten[index])
        return batch.executed

    def cite(self, site: int) -> str:
        return self.module.source.cite(site)

    def locate(self, fault: Fault, group: int, item: int, site: int) -> None:
        fault.who = f"kernel {self.kernel.name}, {self.name_group(group)}, thread {coordinates(item, self.block)}"
        fault.place = self.module.source.place(site)
        statements = (each for function in self.linkage.routines for each in function.body or ())
        for instruction in (each for each in statements if isinstance(each, Instruction) and each.at == site):
            fault.instruction = self.module.source.excerpt(site)
            fault.origins = self.module.origins_of(instruction)
