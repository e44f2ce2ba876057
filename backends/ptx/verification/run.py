"""One run of a function's code on a batch of trials: a block for each trial, in sparse memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from wavecheck.backends.history import History
from wavecheck.backends.ptx.machine import spaces
from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.code import Words
from wavecheck.backends.ptx.machine.geometry import Geometry
from wavecheck.backends.ptx.machine.lanes import LaneLayout, Subset
from wavecheck.backends.ptx.machine.memory_model import Log, ThreadHistory, has_memory_model
from wavecheck.backends.ptx.machine.spaces import GLOBAL, LOCAL, SHARED, Spaces, Windows
from wavecheck.backends.ptx.machine.thread_set import Batch, ThreadSet
from wavecheck.backends.ptx.runtime.linking import Linkage
from wavecheck.backends.ptx.syntax.model import Address, Instruction, Module, Variable
from wavecheck.backends.ptx.syntax.tokens import SourceText
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import ByteMemory, Memory, flatten
from wavecheck.backends.simt.ordering import WEAK
from wavecheck.backends.simt.sparse import SparseMemory
from wavecheck.backends.trials import FrameAccess, Space, StandIns, Trials, Volatiles
from wavecheck.backends.watched_memory import Accessors, WatchedMemory

# The harness uses OpenCL's names.
SPACES = {GLOBAL: Space.GLOBAL, SHARED: Space.LOCAL, LOCAL: Space.PRIVATE}
# In 32 bits, the evaluator needs the upper half for private memory, and `UNPLACED` for global.
WINDOWS = spaces.WINDOWS | {32: Windows(28, {SHARED: 0x7000_0000, LOCAL: 0x8000_0000})}


class _Backing:
    """One space, as the machine addresses it."""

    def __init__(self, run: "PtxRun", space: Space) -> None:
        self._run, self._space, self._memory = run, space, run.memory[space]

    def read(self, owners: Array, addresses: Array, size: int) -> Array:
        data = self._memory.read(*self._places(owners, addresses), size)
        self._log(False, owners, addresses, data)
        return data

    def write(self, owners: Array, addresses: Array, data: Array) -> None:
        if self._space == Space.PRIVATE:
            stack = self._run.stack
            astray = addresses > stack.stop - data.shape[1]
            if astray.any():
                index = int(astray.argmax())
                message = f"store to local address {addresses[index]:#x}, and the stack ends at {stack.stop:#x}"
                raise Fault(FaultKind.BOUNDS, message, index)
        self._memory.write(*self._places(owners, addresses), data)
        self._log(True, owners, addresses, data)

    def _places(self, owners: Array, addresses: Array) -> tuple[Array, Array]:
        if self._space == Space.PRIVATE:
            return self._run.private(self._run.thread_of[owners], addresses)
        return self._run.trial_ids[owners], addresses

    def _log(self, is_store: bool, owners: Array, addresses: Array, data: Array) -> None:
        run = self._run
        if run.stack_accesses is not None and self._space == Space.PRIVATE:
            run.stack_accesses.append(FrameAccess(is_store, run.thread_of[owners], addresses, data))


class _NamingSpaces(Spaces):
    """Tells a memory whose access it is serving."""

    current: tuple[MemoryOperation, LaneLayout]
    has_undefined_pointers = False  # at which a volatile access goes anywhere, and so need not be aligned

    def _transfer(
        self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, operands: Sequence[Value]
    ) -> list[Array]:
        self.current = access, lanes
        if self.has_undefined_pointers and access.ordering.volatile:
            addresses = addresses - addresses % (access.size * access.elements)
        return super()._transfer(access, lanes, addresses, operands)


class TrialBatch(Batch):
    stand_ins: StandIns
    thread_of: Array  # the index into the trials, by the machine's number for a thread

    def threads(self, lanes: LaneLayout) -> Array:
        return self.thread_of[lanes.numbers.ravel()]

    def keys(self, channel: str, name: str, threads: Array, rows: Sequence[Array]) -> Array:
        """Use a stand-in, which is pure if it has no channel. The low 32 bits of each row are an operand."""
        dwords = np.array(rows, np.uint64).astype(np.uint32).reshape(-1, len(threads))
        if channel:
            return self.stand_ins.perform(channel, name, threads, dwords)
        return self.stand_ins.ask(name, threads, dwords)


class PtxRun:
    """`presets` are the contents of the module's variables, and `stack` is the local memory for frames.

    `outside` takes the run, and then a call to a function that the module does not define.
    """

    def __init__(
        self,
        linkage: Linkage,
        trials: Trials,
        presets: Mapping[int, Array],
        stack: range,
        windows: Windows,
        outside: Callable[..., Words],
        stand_ins: StandIns,
    ) -> None:
        self.trials, self.stack = trials, stack
        self.trial_ids, blocks = np.unique(trials.trial, return_inverse=True)
        shape = (len(self.trial_ids), int(trials.item.max()) + 1)
        self.thread_of = np.full(shape[0] * shape[1], -1)  # by the machine's number for it
        self.thread_of[blocks * shape[1] + trials.item] = np.arange(len(blocks))
        self.stack_accesses: list[FrameAccess] | None = None

        contents = trials.contents | {Space.GLOBAL: trials.contents[Space.GLOBAL].copy()}
        for address, data in presets.items():
            contents[Space.GLOBAL].preset(address, data)
        self.memory = {space: SparseMemory(contents[space]) for space in Space}
        memories: dict[str, Memory] = {name: ByteMemory(_Backing(self, space)) for name, space in SPACES.items()}
        self._spaces = _NamingSpaces(memories, windows, apart=True)
        triples = (trials.group_id, trials.group_size, trials.group_count)
        ids, sizes, counts = (list(each[:, self.trial_ids, None].astype(np.uint32)) for each in triples)
        geometry = Geometry(shape, ids, sizes, counts, linkage.static_shared)
        self.batch = TrialBatch(linkage.linked, geometry, self._spaces, partial(outside, self), trials.seed)
        self.batch.stand_ins, self.batch.thread_of, self.threads = stand_ins, self.thread_of, self.batch.threads
        self.lanes = Subset(self.batch.lanes, self.thread_of.reshape(shape) >= 0)

    def record_history(self, module: Module) -> Callable[[int], History] | None:
        """Call it before the run. The result gives a thread's history after it."""
        if not has_memory_model(module):
            return None
        log, numbers = Log(), self.lanes.numbers.ravel()
        self._spaces.observers.append(log)
        return lambda thread: ThreadHistory(log, int(numbers[thread]), module.source.cite)

    def watch_volatiles(self, volatiles: Volatiles, has_undefined_pointers: bool) -> None:
        def is_own(space: Space, threads: Array, addresses: Array) -> Array:
            return np.asarray(
                (space == Space.PRIVATE) & (addresses >= self.stack.start) & (addresses < self.stack.stop)
            )

        memories, self._spaces.has_undefined_pointers = self._spaces.memories, has_undefined_pointers
        for name, space in SPACES.items():
            memories[name] = WatchedMemory(
                memories[name], space, self.trials, volatiles.observe, self._accessors, partial(is_own, space)
            )

    def _accessors(self) -> Accessors | None:
        access, lanes = self._spaces.current
        # Local memory has no qualifier for it, and a strong access is as good as a volatile one.
        may_be_volatile = access.space == LOCAL or access.ordering != WEAK
        return None if access.atomic else Accessors(self.thread_of[lanes.numbers], may_be_volatile=may_be_volatile)

    def private(self, threads: Array, offsets: Array) -> tuple[Array, Array]:
        """A generic address serves as an offset too."""
        items, limit = self.trials.item[threads].astype(np.uint64), 1 << self._spaces.windows.bits
        return self.trials.trial[threads], items << 32 | offsets.astype(np.uint64) % limit

    def read_stack(self, threads: Array, offsets: Array, size: int) -> Array:
        return self.memory[Space.PRIVATE].read(*self.private(threads, offsets), size)

    peek_stack = read_stack

    def write_stack(self, threads: Array, offsets: Array, data: Array) -> None:
        self.memory[Space.PRIVATE].write(*self.private(threads, offsets), data)

    def read_at(self, threads: Array, pointers: Array, space: str, size: int) -> Array:
        """What a pointer of each thread's points to, with no need of alignment."""
        windows = self._spaces.windows
        inside = windows.masks(pointers) if space == GLOBAL else {space: np.ones(len(pointers), bool)}
        data = np.empty((len(pointers), size), np.uint8)
        for name, mask in inside.items():
            some = threads[mask]
            offsets = pointers[mask] - np.uint64(windows.bases.get(name, 0) if space == GLOBAL else 0)
            trial_ids, places = self.private(some, offsets) if name == LOCAL else (self.trials.trial[some], offsets)
            data[mask] = self.memory[SPACES[name]].read(trial_ids, places, size)
        return data


class LastWriters(MemoryObserver):
    """An observer that knows which instruction last wrote each byte of memory, and each part of the result."""

    def __init__(self, run: PtxRun, source: SourceText, result: Variable | None, leaf_offsets: Sequence[int]) -> None:
        self._run, self._source, self._result, self._leaf_offsets = run, source, result, leaf_offsets
        self._pending: list[tuple[Space, Array, int]] = []
        self._stores: list[tuple[Instruction, Space, Array, int]] = []
        self._results: list[tuple[Instruction, Array, int]] = []

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Value, values: Sequence[Value]) -> None:
        if not values:
            return
        starts = flatten(addresses, lanes.shape).astype(np.uint64)
        starts = self._run.private(self._run.threads(lanes), starts)[1] if access.space == LOCAL else starts
        self._pending.append((SPACES[access.space], starts, access.size * access.elements))

    def ran(self, threads: ThreadSet, instruction: Instruction, written: Mapping[int, str]) -> None:
        self._stores += [(instruction, *each) for each in self._pending]
        self._pending.clear()
        place = instruction.operands[0] if instruction.mnemonic.startswith("st.param") else None
        if isinstance(place, Address) and place.base and instruction.scope.find(place.base.text) is self._result:
            self._results.append((instruction, self._run.threads(threads.active.exact), place.offset))

    def of_result(self, leaf: int, thread: int) -> str:
        start = self._leaf_offsets[leaf]
        own = {offset: each for each, threads, offset in self._results if thread in threads and offset <= start}
        return self._source.cite(own[max(own)].at) if own else ""

    def of_byte(self, space: Space, address: int) -> str:
        for instruction, where, starts, size in reversed(self._stores):
            if where == space and (np.uint64(address) - starts < size).any():
                return self._source.cite(instruction.at)
        return ""
