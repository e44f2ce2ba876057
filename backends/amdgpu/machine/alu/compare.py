"""Vector comparisons."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.registry import (
    F16,
    FLOATS,
    I16,
    I32,
    I64,
    U16,
    U32,
    U64,
    DataType,
    Denormals,
    operation,
)
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.terms import Value

Relations = dict[str, Callable[[Value, Value], Value]]

RELATIONS: Relations = {
    "f": lambda a, b: (a < b) & False,
    "t": lambda a, b: (a < b) | True,
    "lt": lambda a, b: a < b,
    "eq": lambda a, b: a == b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
}
INTEGER_RELATIONS: Relations = {**RELATIONS, "ne": lambda a, b: a != b}
FLOAT_RELATIONS: Relations = {
    **RELATIONS,
    "tru": RELATIONS["t"],
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "u": lambda a, b: np.isnan(a) | np.isnan(b),
    "neq": lambda a, b: a != b,
    "nlt": lambda a, b: ~(a < b),
    "nle": lambda a, b: ~(a <= b),
    "ngt": lambda a, b: ~(a > b),
    "nge": lambda a, b: ~(a >= b),
    "nlg": lambda a, b: ~((a < b) | (a > b)),
}


def is_in_class(value: Value, classes: Value) -> Value:
    """Bits 0 and 1 are the NaNs; 2 to 9 run from minus infinity through the zeros to infinity."""
    magnitude, limits = floats.to_bits(np.abs(value)), np.finfo(value.dtype)
    normal, infinity = 1 << limits.nmant, 2 * limits.maxexp - 1 << limits.nmant
    size = (magnitude > 0).astype(np.uint8) + (magnitude >= normal) + (magnitude >= infinity)
    number = 6 + size - np.signbit(value) * (2 * size + 1)
    index = number * (magnitude <= infinity) + (magnitude >= infinity + normal // 2)
    return (classes.astype(np.uint16) >> index) & 1 != 0


def define_comparison(name: str, compare: Callable[..., Value], *sources: DataType, **traits: object) -> None:
    """gfx6's signalling forms differ only in the exceptions that they raise."""
    operation(f"v_cmp_{name} v_cmps_{name}", *sources, result=None, **traits)(compare)
    operation(f"v_cmpx_{name} v_cmpsx_{name}", *sources, result=None, writes_exec=True, **traits)(compare)


for types, relations in (((I16, U16, I32, U32, I64, U64), INTEGER_RELATIONS), (FLOATS, FLOAT_RELATIONS)):
    for kind in types:
        for relation, compare in relations.items():
            define_comparison(f"{relation}_{kind.name}", compare, kind, kind)
for kind in FLOATS:
    define_comparison(f"class_{kind.name}", is_in_class, kind, U16 if kind is F16 else U32, denormals=Denormals.NEVER)
