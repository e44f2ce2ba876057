"""Atomics and fences. An atomic finds whatever others have left, so these formulas hold under any contention."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.ir.symbolic.floats import widened
from wavecheck.backends.ir.symbolic.pointers import request_for
from wavecheck.backends.ir.symbolic.storage import Fence, Request
from wavecheck.backends.ir.symbolic.thread import SEMANTICS, Thread, on_bits, operation
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen, from_bytes, to_bytes
from wavecheck.backends.ir.types import FloatType, Type
from wavecheck.backends.smt.floats import is_nan
from wavecheck.backends.smt.formulas import TRUE, select

_SAME_AS = {"min": "smin", "max": "smax", "fmin": "minnum", "fmax": "maxnum", "usub_sat": "usub.sat"}
_SAME_AS |= {"fminimum": "minimum", "fmaximum": "maximum"}

on_bits("nand", lambda old, value: ~(old & value))
on_bits("uinc_wrap", lambda old, limit: select(old.below(limit), old + 1, 0))
on_bits("udec_wrap", lambda old, limit: select(old.equals(0) | limit.below(old), limit, old - 1))
on_bits("usub_cond", lambda old, value: select(old.below(value), old, old - value))
operation("xchg")(lambda thread, old, value: value)


def _modify(thread: Thread, request: Request, type: Type, change: Callable[[Value], Value]) -> Value:
    """The old value. LLVM leaves that open beyond the end of a buffer."""

    def on_bytes(old: Value) -> Value:
        return to_bytes(thread.layout, type, change(from_bytes(thread.layout, type, old)))

    found = from_bytes(thread.layout, type, thread.storage.access(request, Act.ATOMIC, on_bytes))
    return [chosen(request.inside, each, Element.undefined(each.bits.width)) for each in found]


def update(thread: Thread, request: Request, name: str, type: Type, value: Value) -> Value:
    """`name` is an operation of `atomicrmw`. It has a float environment of its own, which may flush."""
    if (combine := SEMANTICS.get(_SAME_AS.get(name, name))) is None:
        raise Unsupported(f"atomicrmw {name}")
    thread.doubt(TRUE & isinstance(type.scalar, FloatType))

    def change(old: Value) -> Value:
        new = combine(replace(thread, attributes={}), old, value)
        if name not in ("fmin", "fmax"):
            return new
        rows = zip(old, value, new, strict=True)  # a NaN leaves memory as it is, even if that holds a signalling one
        return [chosen(is_nan(widened(x.bits, type)) & ~x.poison, before, after) for before, x, after in rows]

    return _modify(thread, request, type, change)


def exchange_if_equal(thread: Thread, request: Request, type: Type, expected: Value, new: Value) -> Value:
    """The old value, and whether it was the expected one. A weak exchange never fails for no reason here."""

    def is_expected(old: Value) -> Element:
        return Element.of(thread.bits(old[0]).equals(thread.bits(expected[0])), old[0].poison | expected[0].poison)

    def change(old: Value) -> Value:
        return [chosen(is_expected(old).bits, new[0], old[0]).poisoned(is_expected(old).poison)]

    old = _modify(thread, request, type, change)
    return [*old, is_expected(old)]


def _at_first_operand(thread: Thread, pointers: Value) -> tuple[Request, Type]:
    type = thread.instruction.operands[1].type
    size = thread.layout.store_size(type)
    return request_for(thread, pointers, 0, size, thread.instruction.align or size), type


def _read_modify_write(name: str, thread: Thread, pointers: Value, value: Value) -> Value:
    request, type = _at_first_operand(thread, pointers)
    return update(thread, request, name or thread.instruction.operation, type, value)


operation("atomicrmw")(partial(_read_modify_write, ""))
operation("amdgcn.global.atomic.csub")(partial(_read_modify_write, "usub_sat"))


@operation("cmpxchg")
def compare_exchange(thread: Thread, pointers: Value, expected: Value, new: Value) -> Value:
    return exchange_if_equal(thread, *_at_first_operand(thread, pointers), expected, new)


@operation("fence")
def fence(thread: Thread) -> Value:
    thread.storage.fences.append(Fence(thread.reached, thread.instruction, len(thread.storage.touches)))
    return []


@operation("amdgcn.s.barrier")
def barrier(thread: Thread) -> Value:
    if not thread.lanes.is_uniform(thread.reached):
        raise Unsupported("a barrier that some lanes may miss")
    fence(thread)
    thread.storage.yield_to_others(thread.instruction, thread.reached)
    return []
