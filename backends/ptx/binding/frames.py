"""A function's local memory and parameters.

A `.param` variable is a row of slots, one a word, unless its address is taken: then it is in local memory.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import align_up
from wavecheck.backends.ptx.binding.operands import OperandBinder, resizing
from wavecheck.backends.ptx.machine import control
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import STACK_TOP, WORD, Action, Registers
from wavecheck.backends.ptx.machine.spaces import LOCAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.syntax.model import Function, Module, Name, Variable
from wavecheck.backends.ptx.types import PRED, U32, U64, Type, join, reinterpret, split
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.ordering import WEAK

MAX_PARAMETER_SIZE = 1 << 16


def word_count(variable: Variable) -> int:
    return -(-variable.type.size // WORD) * variable.vector if variable.space == "reg" else -(-variable.size // WORD)


class FrameBinder(OperandBinder):
    def __init__(self, module: Module, function: Function) -> None:
        super().__init__(module, function)
        self._words: dict[Variable, list[int]] = {}

    def words(self, parameter: Variable) -> list[int]:
        if parameter not in self._words:
            if parameter.size > MAX_PARAMETER_SIZE:
                message = f"'{parameter.name}' is larger than the limit of {MAX_PARAMETER_SIZE} bytes for a parameter"
                raise Unsupported(message, self.module.source.place(parameter.at))
            self._words[parameter] = [self.slot(U32) for _ in range(word_count(parameter))]
        return self._words[parameter]

    def access(
        self, access: MemoryOperation, address: int, operands: Sequence[int] = (), results: Sequence[int] = ()
    ) -> None:
        """The address is 64 bits wide, or 32 for shared and local memory."""
        dtype, polls = np.dtype(f"u{access.size}"), access.ordering != WEAK and bool(results)

        def run(threads: ThreadSet, registers: Registers) -> None:
            where, batch = registers[address], threads.batch
            where = where if where.dtype.kind == "u" else where.view(f"u{where.itemsize}")
            found = batch.spaces.perform(
                access, threads.active, where, [reinterpret(registers[slot], dtype) for slot in operands]
            )
            batch.polls += polls
            for slot, value in zip(results, found, strict=False):
                registers[slot] = value

        self.block.is_costly = True
        self.emit(run, (address, *operands), results, access)

    def to_words(self, slot: int, type: Type, words: Sequence[int]) -> None:
        if type.size > WORD:
            self.compute_several(partial(split, count=2), [(slot, U64)], words)
        else:
            self.compute(resizing(U32), (slot, type.unsigned), into=words[0])

    def from_words(self, words: Sequence[int], type: Type, slot: int) -> None:
        function = join if type.size > WORD else (lambda word: word & 1 != 0) if type is PRED else resizing(type)
        self.compute(function, *((word, U32) for word in words), into=slot)

    def _addressed(self, function: Function) -> list[Variable]:
        formals = {*function.parameters, *function.results}
        named = (
            instruction.scope.find(operand.text)
            for instruction in function.body or ()
            if instruction.mnemonic.startswith(("mov", "cvta", "add"))
            for operand in instruction.operands[1:]
            if isinstance(operand, Name) and operand.text[0] != "%"
        )
        return [
            each
            for each in dict.fromkeys(named)
            if isinstance(each, Variable) and each in formals and each.space == "param"
        ]

    def prologue(self) -> None:
        routine, function = self.routine, self.routine.function
        routine.parameters = [self.words(each) for each in function.parameters]
        routine.results = [self.words(each) for each in function.results]
        routine.names |= dict.fromkeys(each for each in function.variables if each.space == SHARED)
        size, alignment = 0, 1
        for variable in (*(each for each in function.variables if each.space == LOCAL), *self._addressed(function)):
            is_parameter = variable.space == "param"
            own = max(variable.alignment, WORD * is_parameter)
            self.frame_offsets[variable], alignment = align_up(size, own), max(alignment, own)
            size = self.frame_offsets[variable] + (WORD * word_count(variable) if is_parameter else variable.size)
        if self.frame_offsets:
            routine.frame_size, routine.frame_alignment = size, alignment
            self.compute(partial(align_up, alignment=alignment), (STACK_TOP, U64), into=self.frame)
            self.compute(lambda frame: frame + size, (self.frame, U64), into=STACK_TOP)
        for parameter in function.parameters:
            self.transfer(parameter, inwards=True)

    def epilogue(self) -> None:
        """Return."""
        for result in self.routine.function.results:
            self.transfer(result, inwards=False)
        words = [word for result in self.routine.results for word in result]
        self.end(lambda threads, _: control.leave(threads), words, [], Action.RETURN)

    def transfer(self, parameter: Variable, inwards: bool) -> None:
        """Move a parameter from its words to where the code keeps it, or back."""
        words = self.words(parameter)
        if parameter.space == "reg":
            parts = parameter.vector * -(-parameter.type.bits // 64)
            for part in range(parts):
                own, slot = words[part * len(words) // parts :][: len(words) // parts], self.slot_of(parameter, part)
                self.from_words(own, parameter.type, slot) if inwards else self.to_words(slot, parameter.type, own)
        elif parameter in self.frame_offsets:
            for index, word in enumerate(words):
                address = self.address_of(parameter, index * WORD)
                if inwards:
                    self.access(MemoryOperation(AccessKind.STORE, LOCAL, WORD), address, operands=[word])
                else:
                    self.access(MemoryOperation(AccessKind.LOAD, LOCAL, WORD), address, results=[word])
