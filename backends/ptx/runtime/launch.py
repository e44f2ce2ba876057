"""A launch as a series of batches, each of as many whole blocks as run fastest together."""

import re
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.ptx.machine import scheduler
from wavecheck.backends.ptx.machine.code import WORD
from wavecheck.backends.ptx.machine.geometry import MAX_BLOCK_SIZE, RESERVED_SHARED, Geometry, compressed
from wavecheck.backends.ptx.machine.races import BYTES_A_BYTE, Races
from wavecheck.backends.ptx.machine.spaces import GLOBAL, LOCAL, SHARED, WINDOWS, Spaces
from wavecheck.backends.ptx.machine.thread_set import Batch
from wavecheck.backends.ptx.plus import launch as plus
from wavecheck.backends.ptx.runtime import arguments
from wavecheck.backends.ptx.runtime.image import GLOBALS, Image
from wavecheck.backends.ptx.runtime.library import Library
from wavecheck.backends.ptx.runtime.linking import Linkage
from wavecheck.backends.ptx.runtime.observers import Recorder, Tracer, watch
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Instruction
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.program import Argument, Dimensions, Settings
from wavecheck.backends.simt.segments import Segments

MAX_SHARED = 228 << 10
MAX_LOCAL = 512 << 10
BATCH_LANES = 1 << 17  # Python's cost is spread over these, and the registers in use still stay in the cache
BATCH_BYTES = 1 << 27  # of shared and local memory
_FIRST_INDEPENDENT = 70  # from this architecture on, the threads of a warp need not run in lockstep


class Launch:
    def __init__(
        self,
        image: Image,
        linkage: Linkage,
        grid: Dimensions,
        block: Dimensions,
        args: Sequence[Argument],
        settings: Settings,
    ) -> None:
        self.image, self.module, self.linkage, self.kernel = image, image.module, linkage, linkage.root.function
        self.grid, self.block, self.settings = grid, block, settings
        self.blocks, self.threads = prod(grid), prod(block)
        self.warps = -(-self.threads // WARP_SIZE)  # in a block
        self.memory = self._map_variables()
        shared_size = linkage.dynamic_start + settings.shared_bytes if settings.shared_bytes else linkage.static_shared
        self.parameters, self.shared_size = arguments.pack(
            self.kernel, args, self.memory, self.module.address_bits, shared_size
        )
        if self.module.is_plus:
            self.shared_size = max(self.shared_size, plus.SHARED_SIZE)
        self.local_size = linkage.local_size
        architecture = re.search(r"\d+", self.module.target)
        self.lockstep = not architecture or int(architecture[0][:4]) < _FIRST_INDEPENDENT
        self._check()

    def _map_variables(self) -> Buffers:
        narrow = self.module.address_bits == 32
        memory = (
            Buffers(GLOBALS[32].stop, 1 << 22, self.settings.watch) if narrow else Buffers(watch=self.settings.watch)
        )
        for variable in self.linkage.variables:
            if variable.space in ("global", "const") and variable not in self.image.banks:
                if variable.external:
                    message = f"'{variable.name}' is used, and the file does not define it"
                    raise Unsupported(message, self.module.source.place(variable.at))
                data = self.image.contents(variable)
                data = data.copy() if self.settings.rehearsal else data
                memory.add(f"'{variable.name}'", data, self.linkage.addresses[variable], variable.space == "global")
        return memory

    def _check(self) -> None:
        tuning, trace = self.kernel.tuning, self.settings.trace
        if self.threads > (most := min(prod(tuning.get("maxntid", [MAX_BLOCK_SIZE])), MAX_BLOCK_SIZE)):
            raise InputError(f"a block of {self.threads} threads is past the limit of {most} for this kernel")
        if "reqntid" in tuning and (required := (*tuning["reqntid"], 1, 1)[:3]) != self.block:
            raise InputError(f"the kernel requires a block of {required}, not {self.block}")
        if prod(tuning.get("reqnctapercluster", ())) > 1:
            raise Unsupported(
                "clusters of more than one block are not supported", self.module.source.place(self.kernel.at)
            )
        if self.blocks >= 1 << 62:
            raise InputError("the grid is past the limit of 2^62 blocks")
        for space, size, limit in ((SHARED, self.shared_size, MAX_SHARED), (LOCAL, self.local_size, MAX_LOCAL)):
            if not 0 <= size <= limit:
                raise InputError(f"{size} bytes of {space} memory are past the limit of {limit}")
        if trace is not None and not 0 <= trace < self.blocks * self.warps:
            raise InputError(f"there is no warp {trace} to trace: the launch has {self.blocks * self.warps}")

    def run(self) -> int:
        """The result is the number of instructions, summed over warps."""
        executed, library = 0, Library(self.module, self.memory, self.settings.console)
        for blocks in self._chunks():
            executed += self._run_batch(blocks, library)
            if self.settings.progress:
                self.settings.progress(blocks.stop, self.blocks)
        return executed

    def _chunks(self) -> Iterator[range]:
        """Runs of blocks, numbered with x fastest."""
        watched = BYTES_A_BYTE * (1 if self.lockstep else 1 + self.warps) if self.settings.races else 1
        size = self.shared_size * watched + self.threads * self.local_size
        most = max(min(BATCH_LANES // self.threads, BATCH_BYTES // max(size, 1)), 1)
        step = -(-self.blocks // -(-self.blocks // most))  # evenly, so that the last is not a small one
        return (range(first, min(first + step, self.blocks)) for first in range(0, self.blocks, step))

    def _geometry(self, blocks: range) -> Geometry:
        ids = np.unravel_index(np.arange(blocks.start, blocks.stop)[:, None], self.grid, order="F")
        return Geometry(
            (len(blocks), self.threads),
            [compressed(each.astype(np.uint32)) for each in ids],
            [np.uint32(each) for each in self.block],
            [np.uint32(each) for each in self.grid],
            self.linkage.static_shared,
            self.settings.shared_bytes,
        )

    def _run_batch(self, blocks: range, library: Library) -> int:
        settings, source, geometry = self.settings, self.module.source, self._geometry(blocks)
        shared = Segments("the block's shared memory", len(blocks), self.shared_size, settings.seed)
        local = Segments("the thread's local memory", len(blocks) * self.threads, self.local_size, settings.seed, True)
        spaces = Spaces({GLOBAL: self.memory, SHARED: shared, LOCAL: local}, WINDOWS[self.module.address_bits])
        if self.module.is_plus:
            plus.fill_shared(shared.contents(), self.kernel, self.parameters, geometry)
        if (reserved := self.linkage.addresses.get(RESERVED_SHARED)) is not None:
            shared.contents()[:, reserved : reserved + RESERVED_SHARED.size] = 0
        if settings.races:
            spaces.observers.append(Races(geometry.shape, self.shared_size, self.lockstep, source.cite))
        batch = Batch(self.linkage.linked, geometry, spaces, library.call, settings.seed)
        if settings.max_steps is not None:
            batch.max_steps = settings.max_steps
        if settings.trace is not None and settings.trace // self.warps in blocks:
            block, warp = divmod(settings.trace, self.warps)
            watch(batch, Tracer(source, block - blocks.start, warp, settings.print))
        recorder = watch(batch, Recorder(batch, shared)) if settings.dump else None
        words = [list(np.frombuffer(data + bytes(-len(data) % WORD), np.uint32)) for data in self.parameters]
        try:
            scheduler.run(batch, self.linkage.root, words, batch.lanes, self.linkage.stack_start)
        except Fault as fault:
            self._locate(fault, batch.failed_instruction, blocks.start)
            raise
        for index, block in enumerate(blocks if recorder else ()):
            assert recorder
            for line in recorder.dump(index, self._name_block(block)):
                settings.print(line)
        return batch.executed

    def _name_block(self, block: int) -> str:
        return f"block {_coordinates(block, self.grid)}"

    def _locate(self, fault: Fault, instruction: Instruction | None, first_block: int) -> None:
        source, block = self.module.source, self._name_block(first_block + (fault.index or 0))
        fault.who = f"kernel {self.kernel.name}, {block}, thread {_coordinates(fault.lane or 0, self.block)}"
        fault.place = source.place((instruction or self.kernel).at)
        if instruction:
            fault.instruction, fault.origin = source.excerpt(instruction.at), self.module.origin_of(instruction)


def _coordinates(number: int, sizes: Dimensions) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(number, sizes, order="F")))
