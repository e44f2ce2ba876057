"""Inline asm. As in the trials, a statement is an effect with operands, and its outputs may be anything."""

from collections.abc import Mapping
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.interface import AsmStub
from wavecheck.backends.ir.inline_asm import output_types
from wavecheck.backends.ir.model import Instruction
from wavecheck.backends.ir.symbolic.values import Element, Value, regrouped
from wavecheck.backends.ir.types import DataLayout, Type, VectorType, leaves
from wavecheck.backends.smt.formulas import Formula, unknown


class AsmEffect(NamedTuple):
    name: str
    happens: Formula
    operands: list[Value]


def output_dword(name: str, turn: int | None, position: int, index: int) -> Formula:
    """What both sides take for an output. `turn` counts effects, and is None for a statement that has none."""
    return unknown(f"{name}, turn {turn}, output {position}.{index}", 32)


class Statements:
    def __init__(self, layout: DataLayout, stubs: Mapping[Instruction, AsmStub]) -> None:
        self._layout, self._stubs = layout, stubs
        self._definers: dict[str, Instruction] = {}
        self.effects: list[AsmEffect] = []

    def run(self, call: Instruction, happens: Formula, arguments: list[Value]) -> Value:
        stub, results = self._stubs.get(call), output_types(call)
        if not stub or not stub.name or len(stub.outputs) < len(results) or (stub.inputs and not stub.channel):
            raise Unsupported("inline asm that computes")
        if not all(self._is_packed(each.type) for each in (*stub.inputs, *stub.outputs)):
            raise Unsupported("inline asm with an operand of less than 16 bits")
        if not stub.channel and self._definers.setdefault(stub.name, call) is not call:
            raise Unsupported("equal inline asm statements that may give different values")
        turn = len(self.effects) if stub.channel else None
        if stub.channel:
            self.effects.append(AsmEffect(stub.name, happens, [arguments[each.position] for each in stub.inputs]))
        value: Value = []
        for position, type in enumerate(results):
            width, count = self._layout.bits(type.scalar), len(leaves(type))
            dwords = [output_dword(stub.name, turn, position, index) for index in range(-(-width * count // 32))]
            value += regrouped([Element.of(each) for each in dwords], [(at * width, width) for at in range(count)])
        return value

    def _is_packed(self, type: Type) -> bool:
        return (isinstance(type, VectorType) or leaves(type) == [type]) and self._layout.bits(type.scalar) % 16 == 0
