"""A compiled kernel, and how waves go into it and come out again."""

from collections.abc import Iterator, Mapping

import numpy as np

from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.access import Segment
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.jit.boards import Boards
from wavecheck.backends.amdgpu.machine.jit.model import Kernel, State, Stopped
from wavecheck.backends.amdgpu.machine.jit.translation import Field, Translation
from wavecheck.backends.amdgpu.machine.scheduler import TIME_SLICE, Position
from wavecheck.backends.amdgpu.machine.scoreboard import IDLE
from wavecheck.backends.amdgpu.machine.state import Scoreboards
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.jit import host, memory
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.masks import Array, collapse
from wavecheck.backends.simt.segments import Segments

_STEPS_IN_A_CALL = 1 << 23  # of all waves together. Python sees Ctrl-C only between calls


class CompiledKernel:
    def __init__(self, kernel: Kernel, code: Code) -> None:
        target = host.this_host()
        self.code, self.translation = code, Translation(kernel, code, target)
        Boards(self.translation, code.processor).number_at(kernel.start, IDLE)
        self.function = host.native_function(self.translation.text(), "run", target)
        self.quiet_loops = {each.pc for each in self.translation.entries if self._is_quiet_loop(each)}
        code.split_at([each.pc for each in self.translation.entries])

    def runner(self) -> "Runner":
        return Runner(self)

    def _is_quiet_loop(self, start: Position) -> bool:
        """Whether a wave can come back here with no access for the race detector, and no help from the interpreter."""
        seen, pending = set(), [start]
        while pending:
            if not (block := self.translation.blocks[pending.pop()]).is_watched and block not in seen:
                seen.add(block)
                pending += block.successors
        return any(start in block.successors for block in seen)


class Runner:
    """For one launch."""

    def __init__(self, compiled: CompiledKernel) -> None:
        self.code, self.translation, self._function = compiled.code, compiled.translation, compiled.function
        self._boards = Boards(self.translation, self.code.processor)
        self.polls = any(step.usage.polls for block in self.translation.blocks.values() for step in block.steps)
        self._may_wait = _has_access_in_loop(self.translation)
        self.registers = len(self.translation.vectors)

    def accepts(self, position: Position, steps_left: int) -> bool:
        """The last steps before the limit are the interpreter's, which counts each."""
        return position in self.translation.entries and steps_left > self.translation.length

    def run(
        self, batch: Batch, position: Position, scoreboards: Scoreboards, alive: int, is_watched: bool
    ) -> tuple[int, list[Stopped]]:
        """Run some waves for a turn. The result is the most steps that one took, and where they all are.

        Watched waves stop at each access to global memory or LDS.
        """
        translation, rows = self.translation, batch.rows(sum(members for _, members in scoreboards))
        waves = WaveSet(batch, None if len(rows) == batch.count else rows)
        described = np.zeros((len(rows), Field.COUNT), np.int64)
        for board, members in scoreboards:
            described[rows.searchsorted(batch.rows(members)), Field.BOARD] = self._boards.number_at(position, board)
        # A wave that may be waiting for another must let it have its turn, well within the step limit.
        turn = TIME_SLICE if self._may_wait and not is_watched else max(_STEPS_IN_A_CALL // len(rows), TIME_SLICE)
        allowed = np.minimum(batch.max_steps - translation.length - batch.executed[rows], turn)
        described[:, Field.STEPS], described[:, Field.STATE] = allowed, State.READY
        described[:, Field.STOP], described[:, Field.NEXT_BOARDS] = (
            translation.entries[position],
            self._boards.table.ctypes.data,
        )
        _describe_groups(described, batch, rows, 0 if is_watched else alive)
        buffers = _describe_memory(described, batch, rows, translation.segments, is_watched)
        scalars = self._gathered(described, Field.SCALARS, waves, translation.scalars, 1)
        vectors = self._gathered(described, Field.VECTORS, waves, translation.vectors, waves.shape[1])

        described[:, Field.BUFFERS] = buffers.ctypes.data
        self._function(described.ctypes.data, len(rows))

        if batch.keeps_registers or (described[:, Field.STATE] != State.ENDED).any():
            self._scatter(waves, scalars, vectors)
        behind = np.array([len(stop.steps) for stop in translation.stops])
        steps = allowed - described[:, Field.STEPS] + behind[described[:, Field.STOP]]
        batch.executed[rows] += steps
        return int(steps.max()), list(self._stopped(batch, rows, described))

    def _gathered(self, described: Array, field: Field, waves: WaveSet, slots: Mapping[int, int], lanes: int) -> Array:
        """Registers as `[wave, slot, lane]`."""
        values = np.empty((waves.shape[0], len(slots), lanes), np.uint32)
        for register, slot in slots.items():
            values[:, slot] = waves.registers[register]
        described[:, field] = values.ctypes.data + np.arange(len(values)) * (4 * len(slots) * lanes)
        return values

    def _scatter(self, waves: WaveSet, scalars: Array, vectors: Array) -> None:
        translation = self.translation
        for register in sorted(translation.written):
            if register in translation.vectors:
                waves.registers[register] = vectors[:, translation.vectors[register]].copy()
            else:
                dtype = np.bool_ if register == SCC else np.uint32
                waves.registers[register] = collapse(scalars[:, translation.scalars[register]].astype(dtype))
        waves.commit()

    def _stopped(self, batch: Batch, rows: Array, described: Array) -> Iterator[Stopped]:
        keys = described[:, Field.STOP] << 32 | described[:, Field.BOARD] << 2 | described[:, Field.STATE]
        for key in np.unique(keys).tolist():
            stop, members = self.translation.stops[key >> 32], batch.members(rows[keys == key])
            scoreboard = self._boards.scoreboard(key >> 2 & 0xFFFF, stop.steps)
            yield Stopped(State(key & 3), stop.position, [(scoreboard, members)])


def _has_access_in_loop(translation: Translation) -> bool:
    """Any loop lies within the reach of its backward branches."""
    blocks = translation.blocks.items()
    accesses = [start.pc for start, block in blocks if block.is_watched]
    loops = [(target.pc, start.pc) for start, block in blocks for target in block.successors if target.pc <= start.pc]
    return any(first <= access <= last for first, last in loops for access in accesses)


def _describe_groups(described: Array, batch: Batch, rows: Array, alive: int) -> None:
    """A work-group may pass barriers if all its living waves are here."""
    groups, firsts, sizes = np.unique(batch.group_of_wave[rows], return_index=True, return_counts=True)
    described[firsts, Field.GROUP] = sizes
    described[firsts, Field.MEETS] = (
        sizes == np.bincount(batch.group_of_wave[batch.rows(alive)], minlength=groups[-1] + 1)[groups]
    )


def _describe_memory(described: Array, batch: Batch, rows: Array, used: set[str], is_watched: bool) -> Array:
    """The result is the windows of global memory."""
    assert isinstance(batch.memory, Buffers) and isinstance(batch.lds, Segments) and isinstance(batch.scratch, Segments)
    buffers = [] if is_watched else batch.memory.buffers[::-1]  # the user's own come last, and are the usual ones
    described[:, Field.BUFFER_COUNT] = len(buffers)
    for field, segments, segment, places in (
        (Field.LDS, batch.lds, Segment.LDS, batch.group_of_wave[rows]),
        (Field.SCRATCH, batch.scratch, Segment.SCRATCH, rows * batch.processor.wave_size),
    ):
        if segment in used and segments.size and not (is_watched and segment is Segment.LDS):
            data, distance = segments.storage()
            described[:, field + 1 : field + 3] = segments.size
            described[:, field + 3] = data.ctypes.data + places * distance
    described[:, Field.SCRATCH_STRIDE] = 4 * batch.scratch.count
    return np.array([memory.window(each.address, each.data, each.writable) for each in buffers], np.uint64)
