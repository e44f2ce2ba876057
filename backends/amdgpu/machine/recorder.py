"""Runs instructions on terms, for an engine that proves or compiles them. It stands for one wave.

    recorder = Recorder(processor)
    recorder.write(EXEC, variable("exec", np.uint64, varies=False))
    jump = recorder.run(instruction, address)
    recorder.registers[VGPR + 0], recorder.effects

It runs the very actions that the interpreter does. A register holds a term, or an array where its value is known, and
one that was never written is `variable(its number)`. A jump is as in `wave_set`, with terms for its arrays.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, SCC, Instruction
from wavecheck.backends.amdgpu.machine.access import MemoryLocation, Segment
from wavecheck.backends.amdgpu.machine.alu import OPERATIONS
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.mode import DEFAULT_MODE
from wavecheck.backends.amdgpu.machine.register_file import Flag, Registers
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt import cross_lane
from wavecheck.backends.simt.atomics import Atomic
from wavecheck.backends.simt.effects import Guard, RecordedAccess
from wavecheck.backends.simt.terms import OutsideVocabulary, Value, as_term, known, possibly, recording, variable


def holding(register: int, contents: object) -> Value:
    """The term for a register whose contents the engine knows by this name."""
    return variable(contents, np.bool_ if register == SCC else np.uint32, varies=register >= VGPR)


def unknown_register(register: int) -> Value:
    return holding(register, register)


def _flag_value(flag: Flag) -> Value:
    return flag() if callable(flag) else flag


class _RecordedLanes(LaneMask):
    """Nothing is left out: an inactive lane computes like any other."""

    active: Value = None

    def __init__(self, active: Value, shape: tuple[int, int]) -> None:
        self.active, self.shape, self.full = active, shape, not possibly(~active)

    @property
    def first(self) -> Value:
        return cross_lane.first_lane(cross_lane.ballot(self.active, self.shape[1]))

    def where(self, conditions: Value) -> LaneMask:
        return _RecordedLanes(self.active & conditions, self.shape)

    def blend(self, new: Value, old: Value) -> Value:
        return new if self.full else np.where(self.active, new, old)

    def take(self, values: Value) -> Value:
        return values

    def spread(self, taken: Value) -> Value:
        return taken


class _RecordedRegisters(Registers):
    """Nothing is put off. It remembers the 64-bit values whose halves it holds, so that masks stay whole."""

    def __init__(self, initial: Callable[[int], Value], low_half: Callable[[Value], Value]) -> None:
        super().__init__(initial)
        self._low_half = low_half
        self._pairs: dict[int, tuple[Value, Value, Value]] = {}

    def set_scc(self, flag: Flag) -> None:
        self[SCC] = _flag_value(flag).astype(np.bool_)

    def flags(self, register: int, lanes: LaneMask) -> Value:
        return cross_lane.lane_bit(self.pair(register) if lanes.shape[1] == 64 else self[register])

    def pair(self, register: int) -> Value:
        low, high = self[register], self[register + 1]
        whole = self._pairs.get(register)
        if whole is None or whole[1] is not low or whole[2] is not high:
            whole = self._pairs[register] = low | high.astype(np.uint64) << 32, low, high
        return whole[0]

    def set_pair(self, register: int, value: Value) -> None:
        self[register], self[register + 1] = halves = self._low_half(value), (value >> 32).astype(np.uint32)
        self._pairs[register] = value, *halves


class Recorder(WaveSet):
    def __init__(
        self, processor: Processor, mode: int = DEFAULT_MODE, initial: Callable[[int], Value] = unknown_register
    ) -> None:
        self.processor, self.mode, self.shape = processor, mode, (1, processor.wave_size)
        self.registers = _RecordedRegisters(initial, self.low_half)
        self.pc = 0
        self.effects: list[RecordedAccess | Guard] = []  # in their order
        self.is_approximate = False  # hardware may give other bits for some instruction
        self._executing: tuple[Value, LaneMask] | None = None

    def __getattr__(self, name: str) -> Any:
        raise OutsideVocabulary(f"a record has no {name}")

    @staticmethod
    def low_half(value: Value) -> Value:
        return value.astype(np.uint32)

    def run(self, instruction: Instruction, address: int, action: Action | None = None) -> Jump:
        """Raises `Unsupported`, with nothing changed, where the instruction cannot be recorded. One that is sure to
        fault raises `Fault`. An `action` takes the place of its own."""
        registers, effects, self.pc = dict(self.registers), len(self.effects), address
        try:
            with np.errstate(all="ignore"):
                jump = (action or bind(Site(self.processor, self.mode, instruction)))(self)
        except OutsideVocabulary:
            self.registers.clear()
            self.registers.update(registers)
            del self.effects[effects:]
            raise Unsupported(f"instruction {instruction.opcode.mnemonic} runs only in the interpreter") from None
        for part in filter(None, (instruction, instruction.dual)):
            definition = OPERATIONS.get(part.opcode.operation)
            self.is_approximate |= definition is not None and definition.approximate
        return jump

    @property
    def lanes(self) -> LaneMask:
        mask = self.read_mask(EXEC)
        if self._executing is None or self._executing[0] is not mask:
            self._executing = mask, _RecordedLanes(cross_lane.lane_bit(mask), self.shape)
        return self._executing[1]

    def same(self, values: Value) -> int:
        if (value := known(values)) is None:
            raise OutsideVocabulary("the value must be known")
        return int(value)

    def assume(self, condition: Value) -> bool:
        if not recording(condition):
            return not possibly(~condition)
        self.effects.append(Guard(self.pc, condition))
        return True

    def require(self, condition: Value, lanes: LaneMask, message: str) -> None:
        if possibly(~condition):
            self.effects.append(Guard(self.pc, as_term(condition | ~lanes.active)))

    def write(self, register: int, value: Value) -> None:
        if register != NULL and value.itemsize == 8:
            self.registers.set_pair(register, value)
        elif register != NULL:
            self.registers[register] = value

    def write_flags(self, register: int, flag: Flag, lanes: LaneMask) -> None:
        self.write(register, cross_lane.ballot(_flag_value(flag) & lanes.active, self.shape[1]))

    def write_active(self, register: int, value: Value, lanes: LaneMask | None = None) -> None:
        old = self.registers.pair(register) if value.itemsize == 8 else self.registers[register]
        self.write(register, (lanes or self.lanes).blend(value, old))

    def settle(self) -> None:
        pass

    def load(self, location: MemoryLocation, size: int, count: int = 1) -> list[Value]:
        return list(self._access(location, size, count).loaded)

    def store(self, location: MemoryLocation, values: Sequence[Value]) -> None:
        self._access(location, values[0].itemsize, len(values), values)

    def update(
        self, location: MemoryLocation, atomic: Atomic, operands: Sequence[Value], returns: bool = True
    ) -> Value:
        return self._access(location, operands[0].itemsize, 1, operands, atomic.on_bits).loaded[0]

    def _access(
        self,
        location: MemoryLocation,
        size: int,
        count: int,
        data: Sequence[Value] = (),
        combine: Callable[..., Value] | None = None,
    ) -> RecordedAccess:
        if location.owners is not None:
            raise OutsideVocabulary("a lane reaches into the scratch of another")
        active = None if location.lanes is None else as_term(location.lanes.active)
        terms = tuple(map(as_term, data))
        addresses, is_private = as_term(location.addresses), location.segment is Segment.SCRATCH
        access = RecordedAccess(self.pc, location.segment, addresses, active, size, count, terms, combine, is_private)
        self.effects.append(access)
        return access
