"""One batch of trials on the machine: threads become lanes of waves, and sparse memory backs every space."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.amdgpu.abi.gds import GDS_PART
from wavecheck.backends.amdgpu.abi.launch import KERNARG_ADDRESS
from wavecheck.backends.amdgpu.abi.signature import Home
from wavecheck.backends.amdgpu.abi.unit import IMAGE_ADDRESS, TranslationUnit
from wavecheck.backends.amdgpu.machine.access import Segment
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.code import Step
from wavecheck.backends.amdgpu.machine.device import Device
from wavecheck.backends.amdgpu.machine.entry import set_architected_sgprs
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.ir.packing import leaf_bytes
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.memory import AccessKind, ByteMemory, expand
from wavecheck.backends.simt.sparse import LINE, Array, Cells, SparseMemory
from wavecheck.backends.trials import Failure, FrameAccess, MachineAccess, Space, Trials, Volatiles
from wavecheck.backends.watched_memory import Accessors, WatchedMemory

NO_LIMIT = 1 << 32
STACK_FILLER = 0xA5  # what a callee leaves on the stack
CALLER = 0x4400_8000_4000  # where a function under test returns to
CALL_SITE = CALLER - 4
_NEAR = 1 << 28


class _Watched:
    """Notes each byte's writer while a witness is explained."""

    def __init__(self, run: "TrialRun", space: Space) -> None:
        self.run, self.space, self.memory = run, space, run.memory[space]

    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        return self.memory.read(owners, addresses, size)

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        cells = self.memory.write(owners, addresses, data)
        if self.run.writers is not None and self.run.batch.waves:
            cells.fill(self.memory.plane("writer", np.int64), self.run.batch.waves.pc)


class _Global(_Watched):
    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        data = super().read(owners, addresses, size)
        if self.run.driver_bytes:  # the IR knows nothing of them, and they are mapped
            self.run.driver_bytes.fill(self.memory.plane("read"), False)
        return data


class _Lds(_Watched):
    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        beyond = addresses + np.uint64(data.shape[1]) > self.run.lds_size
        if self.run.lds_size != NO_LIMIT and beyond.any():
            index = int(beyond.argmax())
            message = f"store to LDS address {addresses[index]:#x}; {self.run.lds_size} bytes are declared"
            raise Fault(FaultKind.BOUNDS, message, index)
        super().write(owners, addresses, data)


class _Gds(_Watched):
    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        return super().read(owners, addresses + np.uint64(GDS_PART.start), size)

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        super().write(owners, addresses + np.uint64(GDS_PART.start), data)


class _Stack(_Watched):
    """Private memory, whose owners are lanes. A store must stay in the frame, or in the room for arguments."""

    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        data = super().read(*self.run.private(owners, addresses), size)
        self._log(False, owners, addresses, data)
        return data

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        run, offsets = self.run, addresses.astype(np.int64)
        bottom = run.frame_start[owners // run.wave_size]
        in_frame = (offsets < run.room.start) | (offsets >= run.room.stop)
        astray = in_frame & (
            (offsets < bottom) | (offsets + data.shape[1] > bottom + run.frame_size + run.argument_size)
        )
        if astray.any():
            index = int(astray.argmax())
            size = f", and {run.frame_claim}" * bool(run.frame_claim)
            message = f"store to private address {offsets[index]:#x}; the frame starts at {bottom[index]:#x}{size}"
            raise Fault(FaultKind.BOUNDS, message, index)
        run.stack_depth = int((offsets - bottom + data.shape[1]).max(initial=run.stack_depth, where=in_frame))
        super().write(*run.private(owners, addresses), data)
        self._log(True, owners, addresses, data)

    def _log(self, is_store: bool, owners: Array, addresses: Array, data: Array) -> None:
        if self.run.stack_accesses is not None:
            self.run.stack_accesses.append(FrameAccess(is_store, self.run.thread_of.ravel()[owners], addresses, data))


class TrialRun:
    def __init__(self, unit: TranslationUnit, trials: Trials, room: range, *, flat_scratch: bool) -> None:
        self.unit, self.trials, self.room = unit, trials, room
        self.wave_size = unit.processor.wave_size
        waves = trials.in_waves(self.wave_size)
        self.wave, self.lane, self._place, self.thread_of = waves.wave, waves.lane, waves.place, waves.thread
        self.trial_ids, self.wave_in_group, self.last_thread = waves.trial, waves.wave_in_group, waves.last_thread
        self.active = self.thread_of >= 0
        self.copied = self.thread_of  # with the thread that each helper lane is a copy of
        self.helpers_keep_step = False  # whether they must compute all that it does
        self.frame_start: Array = np.zeros(len(waves.trial), np.int64)  # by wave, in a lane's bytes
        self.stack_scale = 1 if flat_scratch else self.wave_size  # SP counts the bytes of one lane, or of them all
        self.frame_size = self.lds_size = NO_LIMIT
        self.frame_claim = ""  # who states the frame's size
        self.argument_size = 0  # of stack arguments, which lie past the frame, in that of an external callee
        self.chained: set[int] = set()  # the trials that ended in a chain call
        self.driver_bytes: Cells | None = None  # what a driver put in global memory
        self.stack_depth = 0  # the most of its frame that any lane has written
        self.stack_accesses: list[FrameAccess] | None = None
        self.writers: dict[int, Array] | None = None  # by register: the address of the last to write each lane

        loaded = trials.contents[Space.GLOBAL].copy()
        for segment in unit.image.segments:
            loaded.preset(segment.address, np.frombuffer(segment.data, np.uint8))
        contents = trials.contents | {Space.GLOBAL: loaded}
        self.memory = {space: SparseMemory(contents[space]) for space in Space}
        spaces = _Global(self, Space.GLOBAL), _Lds(self, Space.LOCAL), _Stack(self, Space.PRIVATE)
        memory, lds, scratch = map(ByteMemory, spaces)
        self.batch = Batch(unit.code, len(waves.trial), memory, lds, scratch, self.trial_ids, seed=trials.seed)
        self.batch.ignores_indexing_past_budget = True  # an insertelement past the end is only poison

    def watch_volatiles(self, volatiles: Volatiles, is_scratch: Callable[[Space, Array, Array], Array]) -> None:
        def in_frame(threads: Array, offsets: Array) -> Array:
            inside = offsets - self.frame_start[self.wave[threads]].astype(np.uint64) < self.frame_size
            return np.asarray(
                is_scratch(Space.PRIVATE, threads, offsets)
                & (inside | ((offsets >= self.room.start) & (offsets < self.room.stop)))
            )

        def in_launch(threads: Array, addresses: Array) -> Array:
            """A function has pointers to the launch's other records in registers whether it uses them or not."""
            return np.asarray(
                (addresses - np.uint64(KERNARG_ADDRESS - _NEAR) < 2 * _NEAR)
                | (addresses - np.uint64(IMAGE_ADDRESS) < _NEAR)
            )

        def in_own_lds(threads: Array, addresses: Array) -> Array:
            return is_scratch(Space.LOCAL, threads, addresses)

        def observe(access: MachineAccess) -> Array | None:
            """An access to anywhere needs no wait for the segment that its register happens to name."""
            if (data := volatiles.observe(access)) is not None and batch.waves:
                batch.waves.accesses[-1].segment = Segment.GLOBAL
            return data

        batch, owned = self.batch, (in_launch, in_own_lds, in_frame)
        batch.memory, batch.lds, batch.scratch = (
            WatchedMemory(memory, space, self.trials, observe, self._accessors, is_own)
            for memory, space, is_own in zip((batch.memory, batch.lds, batch.scratch), Space, owned, strict=True)
        )

    def _accessors(self) -> Accessors | None:
        waves = self.batch.waves
        if not waves or not waves.accesses or waves.accesses[-1].kind is AccessKind.ATOMIC:
            return None
        lanes, threads = waves.accesses[-1].lanes, self.thread_of[waves.numbers[:, 0]]
        return Accessors(lanes.take(threads)) if lanes else Accessors(np.where(waves.lanes.active, threads, -1), True)

    def provide_gds(self) -> None:
        self.batch.device = Device(self.trials.seed)
        self.batch.device.gds = ByteMemory(_Gds(self, Space.LOCAL))

    def place_waves(self) -> None:
        """For code that is not a kernel, where hardware tells each wave its place."""
        if self.unit.processor.has("architected-sgprs"):
            set_architected_sgprs(self.batch, list(self.trials.group_id[:, self.trial_ids]), self.wave_in_group)

    def private(self, owners: Array, offsets: Array) -> tuple[Array, Array]:
        """The trials and sparse addresses of some lanes' private bytes."""
        waves, lanes = owners // self.wave_size, owners & self.wave_size - 1
        items = (self.wave_in_group[waves] * self.wave_size + lanes).astype(np.uint64)
        return self.trial_ids[waves], items << np.uint64(32) | offsets.astype(np.uint64) & np.uint64(0xFFFF_FFFF)

    def read_stack(self, threads: Array, offsets: Array, size: int) -> Array:
        return self.memory[Space.PRIVATE].read(*self.private(self._place[threads], offsets), size)

    def write_stack(self, threads: Array, offsets: Array, data: Array) -> None:
        self.memory[Space.PRIVATE].write(*self.private(self._place[threads], offsets), data)

    def overwrite_stack(self, threads: Array, offsets: Array) -> None:
        """Spoil all that some threads have stored in their frames from these offsets up."""
        if self.stack_depth <= (offsets - self.frame_start[self.wave[threads]]).min():
            return
        memory, keys = self.memory[Space.PRIVATE], self.trials.trial[threads] << 32 | self.trials.item[threads]
        trial_ids, addresses = memory.lines()
        items, starts = np.divmod(addresses.astype(np.int64), 1 << 32)
        owners = keys.searchsorted(trial_ids << 32 | items).clip(max=len(keys) - 1)
        is_above = (keys[owners] == trial_ids << 32 | items) & (starts >= offsets[owners])
        lines = np.flatnonzero(is_above & ((starts < self.room.start) | (starts >= self.room.stop)))
        memory.data.reshape(-1, LINE)[lines] = STACK_FILLER

    def spread(self, values: Array, others: Array | int = 0) -> Array:
        """uint32 `[wave, lane]` from a value for each thread."""
        lanes = np.empty(self.active.shape, np.uint32)
        lanes[...] = others
        lanes.ravel()[self._place] = values
        return lanes

    def gather(self, register: int) -> Array:
        """What each thread has in a VGPR."""
        return self.batch.get(register).take(self._place)

    def put(self, home: Home, word: Array, mask: int) -> None:
        """Pass a dword for each thread. Bits outside the mask, and inactive lanes, hold garbage."""
        batch = self.batch
        garbage = batch.garbage(VGPR + home.number // 4 % 256 if home.on_stack else max(home.number, VGPR))
        word = word.astype(np.uint32, copy=False)
        if spare := ~mask & 0xFFFF_FFFF:
            word = word | garbage.take(self._place) & np.uint32(spare)
        if home.on_stack:
            self.write_stack(np.arange(len(word)), self.frame_start[self.wave] + home.number, leaf_bytes(word, 4))
        elif home.number >= VGPR:
            batch.set(home.number, self.spread(word, garbage))
        else:
            batch.set(home.number, word[self.last_thread])

    def watch(self, tracer: Callable[[Step, WaveSet, dict[int, Array]], object] | None) -> None:
        self.writers = {}
        self.batch.observer = partial(self._observe, tracer)

    def _observe(
        self,
        tracer: Callable[[Step, WaveSet, dict[int, Array]], object] | None,
        step: Step,
        waves: WaveSet,
        changes: dict[int, Array],
    ) -> None:
        assert self.writers is not None
        for register, old in changes.items():
            written = (waves.registers[register] != old) | (waves.lanes.active if register >= VGPR else True)
            writers = self.writers.setdefault(register, np.zeros(self.active.shape, np.int64))
            rows = waves.numbers[:, 0]
            writers[rows] = np.where(expand(written, waves.shape), step.address, writers[rows])
        if tracer:
            tracer(step, waves, changes)

    def writer_of(self, register: int, wave: int, lane: int) -> str:
        address = int(self.writers[register][wave, lane]) if self.writers and register in self.writers else 0
        return self.unit.cite(address) if address else ""

    def writer_of_byte(self, space: Space, address: int) -> str:
        memory = self.memory[space]
        cell = memory.locate(self.trial_ids[:1], np.array([address], np.uint64), 1)
        writer = int(cell.get(memory.plane("writer", np.int64)).item())
        return self.unit.cite(writer) if writer else ""

    def failure_of(self, fault: Fault) -> Failure:
        where = self.unit.cite(fault.address) if fault.place and fault.address else fault.instruction
        message = fault.message.replace(f"{CALL_SITE:#x}", "the loads that a caller leaves outstanding")
        return Failure(str(fault.kind), (message,) if fault.address == CALLER else (message, f"at {where}"))
