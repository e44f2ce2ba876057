"""Records instructions in the form that compiles best."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.recorder import Recorder
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt.terms import Primitive, Term, Value, as_term

_FROM_LOW_BITS = (Primitive.ADD, Primitive.SUBTRACT, Primitive.MULTIPLY, Primitive.OR)


class SettlingRecorder(Recorder):
    """It puts the inactive lanes back as late as the interpreter does. Most values are dead by then."""

    records_matrices = True

    def __init__(self, processor: Processor, mode: int) -> None:
        super().__init__(processor, mode)
        self.results: list[Value] = []  # of the instruction
        self.blends: list[Value] = []  # that came before it
        self._unsettled = {}

    @staticmethod
    def low_half(value: Value) -> Value:
        """Compilers multiply and add in 64 bits with a high half that they never wrote, and use only the low one."""
        return _narrowed(value, 3) if isinstance(value, Term) and value.varies else value.astype(np.uint32)

    def expect(self, condition: Value) -> bool:
        return self.assume(condition)

    def write(self, register: int, value: Value) -> None:
        if {EXEC, EXEC + 1}.intersection(_registers(register, value)):
            self.settle()
        for number in _registers(register, value):
            self._unsettled.pop(number, None)
        self._put(register, value)

    def write_active(self, register: int, value: Value, lanes: LaneMask | None = None) -> None:
        for number in _registers(register, value):
            self._unsettled.setdefault(number, self.registers[number])
        if lanes is not None and lanes is not self.lanes:
            old = self.registers.pair(register) if value.itemsize == 8 else self.registers[register]
            value = lanes.blend(value, old)
        self._put(register, value)

    def _put(self, register: int, value: Value) -> None:
        super().write(register, value)
        self.results.append(value)
        if value.itemsize == 8 and register in self.registers:
            self.results += [self.registers[register], self.registers[register + 1]]

    def settle(self) -> None:
        made = self.results or self.blends
        for register, old in self._unsettled.items():
            self.registers[register] = self.lanes.blend(self.registers[register], old)
            made.append(self.registers[register])
        self._unsettled.clear()


def _registers(first: int, value: Value) -> range:
    return range(first, first + 1 + (value.itemsize == 8))


def _narrowed(term: Term, depth: int) -> Value:
    """Its low 32 bits, from those of its operands."""
    primitive, operands = term.primitive, term.operands
    if depth and primitive in _FROM_LOW_BITS:
        return Term(primitive, np.uint32, *(_narrowed(each, depth - 1) for each in operands))
    if (
        primitive is Primitive.SHIFT_LEFT
        and operands[1].primitive is Primitive.CONSTANT
        and operands[1].parameter >= 32
    ):
        return as_term(np.uint32(0))
    return (operands[0] if primitive is Primitive.RESIZE else term).astype(np.uint32)
