"""Comparison and selection."""

import operator

import numpy as np

from wavecheck.backends.ptx.semantics.formats import FLOATS, FULL, as_float, element_of, flushes
from wavecheck.backends.ptx.semantics.registry import BITS, INTEGERS, Compute, Operation, instruction
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import PRED, Type, Value, constant, join, reinterpret, select, split
from wavecheck.backends.simt import floats

_COMPARABLE = BITS + INTEGERS + FLOATS
_SELECTABLE = BITS + INTEGERS + FULL
_EQUALITY: dict[str, Compute] = {"eq": operator.eq, "ne": operator.ne}
ORDER: dict[str, Compute] = _EQUALITY | {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
_UNSIGNED = ORDER | {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
_FLOAT: dict[str, Compute] = ORDER | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": operator.ne,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMBINERS: dict[str, Compute] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_ONE = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F80_0000}


def _test(suffixes: Suffixes, type: Type) -> Compute:
    """The comparison of two elements."""
    element, tests = element_of(type), {"b": _EQUALITY, "s": ORDER, "u": _UNSIGNED}.get(type.kind, _FLOAT)
    test = tests[suffixes.one_of(tests)]
    if flushes(suffixes, type):
        return lambda a, b: test(floats.flush(a), floats.flush(b))
    return (lambda a, b: test(as_float(a, element), as_float(b, element))) if element.kind == "x" else test


def _test_elements(suffixes: Suffixes, type: Type) -> Compute:
    test, element = _test(suffixes, type), element_of(type)

    def compute(a: Value, b: Value) -> list[Value]:
        parts = ([reinterpret(part, element.dtype) for part in split(x, type.bits // element.bits)] for x in (a, b))
        return list(map(test, *parts))

    return compute


@instruction("setp", _COMPARABLE)
def _set_predicate(suffixes: Suffixes) -> Operation:
    type, combine = suffixes.type(_COMPARABLE), _COMBINERS.get(suffixes.optional(_COMBINERS))
    is_pair = element_of(type) is not type
    test = _test_elements(suffixes, type) if is_pair else _test(suffixes, type)

    def both(a: Value, b: Value, *other: Value) -> list[Value]:
        found = test(a, b)
        return [combine(each, *other) if combine else each for each in (found if is_pair else (found, ~found))]

    first = (lambda *operands: both(*operands)[0]) if is_pair or combine else test
    return Operation(first, PRED, (type, type, PRED) if combine else (type, type), with_predicate=both)


@instruction("set", _COMPARABLE)
def _set(suffixes: Suffixes) -> Operation:
    result = suffixes.type(("u16", "s16", "u32", "s32", *(name for name in FLOATS if name != "f64")))
    type, combine = suffixes.type(_COMPARABLE), _COMBINERS.get(suffixes.optional(_COMBINERS))
    test, is_pair = _test_elements(suffixes, type), element_of(type) is not type
    if (is_pair and result.name not in ("u32", "s32", type.name)) or (
        element_of(result) is not result and result is not type
    ):
        raise suffixes.illegal_type(result.name, ("u32", "s32", type.name))
    true = constant(
        _ONE.get(element_of(result).name, -1), (result.unsigned.resized(16) if is_pair else result.unsigned)
    )

    def compute(a: Value, b: Value, *other: Value) -> Value:
        return join(*(true * (combine(each, *other) if combine else each) for each in test(a, b)))

    return Operation(compute, result, (type, type, PRED) if combine else (type, type))


@instruction("selp", _SELECTABLE)
def _select(suffixes: Suffixes) -> Operation:
    type = suffixes.type(_SELECTABLE)
    return Operation(select, type, (type, type, PRED), on_bits=True)


@instruction("slct", ("s32", "f32"))
def _select_by_sign(suffixes: Suffixes) -> Operation:
    type, judged = suffixes.type(_SELECTABLE), suffixes.type(("s32", "f32"))
    flush = flushes(suffixes, judged)
    return Operation(lambda a, b, c: np.where((floats.flush(c) if flush else c) >= 0, a, b), type, (type, type, judged))
