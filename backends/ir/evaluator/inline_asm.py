"""Inline asm as a call to a stub: its inputs are compared, and its outputs are seeded."""

import re
from collections.abc import Sequence

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import Frame
from wavecheck.backends.ir.evaluator.interface import AsmStub
from wavecheck.backends.ir.evaluator.semantics.pointers import as_number
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.evaluator.values import Datum, Elements, each_member, undefined
from wavecheck.backends.ir.inline_asm import AsmOperand, Statement

_SILENT = re.compile(r"(?:\s|(?:;|//).*+|s_nop +\d+)*+")


def _input(frame: Frame, stub: AsmStub | None, operand: AsmOperand, value: Datum) -> Datum:
    if isinstance(value, Elements) and isinstance(operand.type.scalar, types.PointerType):
        value = as_number(frame, operand.type, value)
    return each_member(lambda part: outside.shared(frame, part), value) if stub and operand in stub.shared else value


def _keys(frame: Frame, stub: AsmStub, inputs: list[Datum]) -> Elements:
    operands = [outside.packed(value) for each in stub.inputs if isinstance(value := inputs[each.position], Elements)]
    if stub.channel:
        return outside.perform(frame, stub.channel, stub.name, operands)
    return outside.ask(frame, stub.name, operands, is_required=frame.instruction.type == types.VOID)


def call_inline_asm(frame: Frame, operands: Sequence[Datum]) -> Datum:
    """An output that the stub cannot find is left as it was: undefined, or equal to the input that it is tied to."""
    statement, stub = Statement(frame.instruction), frame.run.environment.asm_stubs.get(frame.instruction)
    if stub is None and not _SILENT.fullmatch(statement.asm.text):
        raise Unsupported("inline asm with instructions in it")
    inputs = [_input(frame, stub, each, value) for each, value in zip(statement.inputs, operands, strict=True)]
    outputs = [undefined(frame.layout, each.type) for each in statement.outputs]
    for each in statement.inputs:
        if each.tied_to is not None and statement.outputs[each.tied_to].type == each.type:
            outputs[each.tied_to] = inputs[each.position]
    if stub and stub.name:
        keys = _keys(frame, stub, inputs)
        for each in stub.outputs:
            items = 0 if each in stub.shared else frame.run.threads.item
            own = Elements(64, result_keys(keys.bits, each.position, items), keys.open)
            if each in stub.shared:
                own = own.open_where(outside.shared(frame, own).is_open)
            outputs[each.position] = outside.drawn(frame, own, each.type)
    return tuple(outputs) if isinstance(frame.instruction.type, types.StructType) or not outputs else outputs[0]
