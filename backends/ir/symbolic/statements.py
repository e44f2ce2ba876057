"""Inline asm. As in the trials, a statement is an effect with operands, and its outputs may be anything."""

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.inline_asm import output_types
from wavecheck.backends.ir.symbolic.stand_ins import drawn_elements, key_of_result, whole
from wavecheck.backends.ir.symbolic.thread import Thread
from wavecheck.backends.ir.symbolic.values import Value
from wavecheck.backends.ir.types import DataLayout, Type, VectorType, leaves
from wavecheck.backends.smt.formulas import FALSE, TRUE


def _is_packed(layout: DataLayout, type: Type) -> bool:
    return leaves(type) == [type] or (isinstance(type, VectorType) and layout.bits(type.scalar) % 16 == 0)


def run_statement(thread: Thread, *arguments: Value) -> Value:
    call = thread.instruction
    stub, results, stand_ins = thread.asm_stubs.get(call), output_types(call), thread.stand_ins
    if not stub or not stub.name or len(stub.outputs) < len(results):
        raise Unsupported("inline asm that has no stand-in")
    types = [each.type for each in (*stub.inputs, *stub.outputs)]
    if not all(_is_packed(thread.layout, each) and thread.layout.bits(each) > 1 for each in types):
        raise Unsupported("inline asm with a mask, or a vector of narrow elements")
    operands = [whole(arguments[each.position]) for each in stub.inputs]
    if stub.channel:
        key = thread.perform(stub.channel, stub.name, operands)
    elif stand_ins.definers.setdefault(stub.name, call) is call or operands:
        key = thread.ask(stub.name, operands)
    else:
        raise Unsupported("equal inline asm statements that may give different values")
    thread.doubt(TRUE if results else FALSE)  # a replay draws outputs of its own
    return [
        element
        for position, type in enumerate(results)
        for element in drawn_elements(key_of_result(key, position), thread.layout.bits(type.scalar), len(leaves(type)))
    ]
