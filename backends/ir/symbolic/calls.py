"""Calls of external functions. Each is an effect, may use all memory but the caller's allocas, and returns anything."""

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.stand_ins import drawn_elements, key_of_result, whole
from wavecheck.backends.ir.symbolic.thread import Thread
from wavecheck.backends.ir.symbolic.values import Element, Value, widths_of
from wavecheck.backends.ir.types import VOID, DataLayout, Type
from wavecheck.backends.ir.variadics import is_variadic_call
from wavecheck.backends.smt.formulas import TRUE, Formula

CALLS = "calls"  # a channel


def result_leaves(layout: DataLayout, type: Type, key: int) -> list[Formula]:
    widths = [] if type == VOID else widths_of(layout, type)
    return [drawn_elements(key_of_result(key, at), width)[0].bits for at, width in enumerate(widths)]


def call_outside(thread: Thread, *arguments: Value) -> Value:
    site = thread.instruction
    assert site.call
    if not site.callee or is_variadic_call(site):
        raise Unsupported("a call through a pointer, or a variadic one")
    operands = []
    for parameter, value in zip(site.call.parameters, arguments, strict=True):
        for element in (whole([each]) for each in value):
            is_extended = {"signext", "zeroext"} & parameter.attributes.keys()
            width = -(-element.bits.width // 32) * 32 if is_extended else element.bits.width
            signed = "signext" in parameter.attributes
            bits, open = (each.resized(width, signed=signed) for each in (element.bits, element.open))
            operands.append(Element(bits, element.poison, open))
    thread.doubt(TRUE)  # a replay has a callee of its own
    thread.storage.yield_to_others(site, thread.reached)
    key = thread.perform(CALLS, site.callee.name, operands)
    return [Element.of(each) for each in result_leaves(thread.layout, site.type, key)]
