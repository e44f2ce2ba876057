"""The video instructions, on whole words or on all their halves or bytes, as CUDA's SIMD intrinsics use them."""

import operator

import numpy as np

from wavecheck.backends.ptx.semantics.comparison import ORDER
from wavecheck.backends.ptx.semantics.integer import elements
from wavecheck.backends.ptx.semantics.registry import Compute, Operation, instruction
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import Value, join, unsigned

_WORD = ("u32", "s32")
_COMBINE: dict[str, Compute] = {
    "vadd": operator.add,
    "vsub": operator.sub,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": np.minimum,
    "vmax": np.maximum,
    "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
}
_SHIFTS: dict[str, Compute] = {"vshl": operator.lshift, "vshr": operator.rshift}
_SECOND_STEPS: dict[str, Compute] = {"add": operator.add, "min": np.minimum, "max": np.maximum}
_NAMES = [name + count for name in (*_COMBINE, "vset") for count in ("", "2", "4") if name + count != "vavrg"]


def _first_step(suffixes: Suffixes, name: str) -> Compute:
    if name == "vset":
        test = ORDER[suffixes.one_of(ORDER)]
        return lambda a, b: test(a, b).astype(np.int64)
    if name in _SHIFTS:
        clamps = suffixes.one_of(("clamp", "wrap")) == "clamp"
        return lambda a, b: _SHIFTS[name](a, np.minimum(b, 32) if clamps else b & 31)
    return _COMBINE[name]


@instruction(" ".join([*_NAMES, *_SHIFTS]), _WORD)
def _video(suffixes: Suffixes) -> Operation:
    name = suffixes.name.rstrip("24")
    count = int(suffixes.name[len(name) :] or 1)
    result = suffixes.type(_WORD)
    left, right = result if name == "vset" else suffixes.type(_WORD), suffixes.type(_WORD)
    first, saturates = _first_step(suffixes, name), suffixes.flag("sat")
    second = _SECOND_STEPS.get(suffixes.optional(_SECOND_STEPS if count == 1 else ("add",)))
    limits = np.iinfo(f"{result.dtype.kind}{4 // count}")

    def compute(a: Value, b: Value, *accumulator: Value) -> Value:
        parts = [
            first(x.astype(np.int64), y.astype(np.int64))
            for x, y in zip(elements(a, count), elements(b, count), strict=True)
        ]
        if saturates:
            parts = [np.clip(part, limits.min, limits.max) for part in parts]
        if second:
            return second(sum(parts), accumulator[0].astype(np.int64)).astype(np.uint32)
        return join(*(part.astype(unsigned(32 // count)) for part in parts))

    return Operation(compute, result, (left, right, result) if second or count > 1 else (left, right))
