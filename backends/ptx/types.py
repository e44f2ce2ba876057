"""PTX's fundamental types, and the NumPy types that hold them."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from wavecheck.backends.simt.terms import known

# One value for each thread of a batch: an array that broadcasts to [block, thread], or a NumPy scalar
# where all threads agree. Values are never changed in place, so registers and thread sets share them freely.
Value = Any


@cache
def unsigned(bits: int) -> np.dtype[Any]:
    return np.dtype(f"u{bits // 8}")


def signed(bits: int) -> np.dtype[Any]:
    return np.dtype(f"i{bits // 8}")


@dataclass(frozen=True, eq=False)
class Type:
    name: str
    kind: str  # "b", "u", "s", "f", "p" for a predicate, or "x" for a format that is kept in `.b` registers
    bits: int
    dtype: np.dtype[Any]

    def __str__(self) -> str:
        return f".{self.name}"

    @cached_property
    def size(self) -> int:
        return max(self.bits // 8, 1)

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in "bus"

    @cached_property
    def unsigned(self) -> "Type":
        """The type of the same bits, or of half a `.b128`."""
        return self if self.kind == "p" else TYPES[f"u{8 * self.dtype.itemsize}"]

    def resized(self, bits: int) -> "Type":
        return TYPES[f"{self.kind}{bits}"]

    def accepts(self, register: "Type") -> bool:
        """Whether a register of that type may stand for this one, sizes apart."""
        if "p" in (self.kind, register.kind):
            return self is register
        return "b" in (self.kind, register.kind) or self is register or (self.is_integer and register.is_integer)


_ALL = [
    Type("pred", "p", 1, np.dtype(bool)),
    *(Type(f"{kind}{bits}", kind, bits, unsigned(bits)) for kind in "bu" for bits in (8, 16, 32, 64)),
    *(Type(f"s{bits}", "s", bits, signed(bits)) for bits in (8, 16, 32, 64)),
    *(Type(f"f{bits}", "f", bits, np.dtype(f"f{bits // 8}")) for bits in (16, 32, 64)),
    Type("b128", "b", 128, unsigned(64)),  # held as two halves
    *(Type(name, "x", 16, unsigned(16)) for name in ("bf16", "e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "ue8m0x2")),
    Type("e2m1x2", "x", 8, unsigned(8)),
    *(Type(name, "x", 32, unsigned(32)) for name in ("f16x2", "bf16x2", "tf32", "u16x2", "s16x2")),
    Type("f32x2", "x", 64, unsigned(64)),
]
TYPES = {type.name: type for type in _ALL}
PRED, B8, B32, B64 = (TYPES[name] for name in ("pred", "b8", "b32", "b64"))
U32, U64, S32 = (TYPES[name] for name in ("u32", "u64", "s32"))
BF16, F32, F64 = (TYPES[name] for name in ("bf16", "f32", "f64"))


def bits_of(value: Value) -> Value:
    """The same bits as unsigned integers."""
    return value if value.dtype.kind in "ub" else value.view(unsigned(value.dtype.itemsize * 8))


def reinterpret(value: Value, dtype: np.dtype[Any]) -> Value:
    return value if value.dtype is dtype else value.view(dtype)


def constant(number: int, type: Type) -> Value:
    """The value of `type` that has the low bits of `number`."""
    if type is PRED:
        return np.bool_(number)
    return reinterpret(unsigned(type.bits).type(number & ((1 << type.bits) - 1)), type.dtype)


def split(value: Value, count: int) -> list[Value]:
    """Equal parts of a value's bits, the lowest first."""
    whole, width = bits_of(value), value.dtype.itemsize * 8 // count
    return [(whole >> (index * width)).astype(unsigned(width)) for index in range(count)]


def join(*parts: Value) -> Value:
    """The inverse of `split`."""
    width = parts[0].dtype.itemsize * 8
    dtype = unsigned(width * len(parts))
    whole = bits_of(parts[0]).astype(dtype)
    for index, part in enumerate(parts[1:], 1):
        whole = whole | (bits_of(part).astype(dtype) << (index * width))
    return whole


def select(a: Value, b: Value, condition: Value) -> Value:
    """Unsigned `a` where the condition holds, else `b`. Unlike `np.where`, it has no branch to mispredict."""
    if (holds := known(condition)) is not None:
        return a if holds else b
    return (a ^ b) * condition ^ b
