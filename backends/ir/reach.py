"""What a function can reach: the functions and variables that it names, directly or through others."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from wavecheck.backends.ir.model import (
    Aggregate,
    Alias,
    Expression,
    Function,
    Global,
    InlineAsm,
    Instruction,
    Value,
    Variable,
    intrinsic_name,
)


def functions_in(values: Iterable[Value]) -> Iterator[Function]:
    """The functions whose addresses these values hold."""
    for value in values:
        if isinstance(value, Function):
            yield value
        elif isinstance(value, Aggregate | Expression):
            yield from functions_in(value.elements if isinstance(value, Aggregate) else value.instruction.operands)


class Reach:
    """Everything is listed in order of first use, the root first."""

    def __init__(self, root: Global) -> None:
        self.root = root
        self.globals: list[Global] = [root]
        self.instructions: list[Instruction] = []  # those of constant expressions too
        self._named_in_code: set[Value] = set()
        seen: set[Value] = {root}
        for owner in self.globals:  # grows as we go
            for value in self._named_by(owner):
                if not isinstance(value, Global):
                    continue
                if not isinstance(owner, Variable):
                    self._named_in_code.add(value)
                if value not in seen:
                    seen.add(value)
                    self.globals.append(value)

    def _named_by(self, owner: Global) -> Iterator[Value]:
        if isinstance(owner, Function):
            for instruction in owner.instructions():
                yield from self._inside(instruction)
        elif isinstance(owner, Variable | Alias):
            content = owner.initializer if isinstance(owner, Variable) else owner.target
            yield from self._parts(content) if content else ()

    def _inside(self, instruction: Instruction) -> Iterator[Value]:
        self.instructions.append(instruction)
        for operand in (*instruction.operands, *([instruction.call.callee] if instruction.call else [])):
            if not isinstance(operand, Instruction):
                yield from self._parts(operand)

    def _parts(self, value: Value) -> Iterator[Value]:
        if isinstance(value, Expression):
            yield from self._inside(value.instruction)
        elif isinstance(value, Aggregate):
            for element in value.elements:
                yield from self._parts(element)
        else:
            yield value

    @cached_property
    def definitions(self) -> list[Function]:
        return [each for each in self.globals if isinstance(each, Function) and each.blocks]

    @cached_property
    def variables(self) -> list[Variable]:
        return [each for each in self.globals if isinstance(each, Variable)]

    @cached_property
    def only_in_initializers(self) -> set[Variable]:
        """The variables that no function names."""
        return set(self.variables) - self._named_in_code

    @cached_property
    def intrinsics(self) -> set[str]:
        return {intrinsic_name(each) for each in self.globals if isinstance(each, Function) and each.is_intrinsic}

    @cached_property
    def opcodes(self) -> set[str]:
        return {instruction.opcode for instruction in self.instructions}

    @cached_property
    def open_calls(self) -> list[Instruction]:
        """Calls that may leave the module: to declarations, and through pointers."""
        return [
            each
            for each in self.instructions
            if each.call and not isinstance(each.call.callee, InlineAsm)
            if not (each.callee and (each.callee.blocks or each.callee.is_intrinsic))
        ]
