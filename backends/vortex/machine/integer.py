"""RV32IM and Zicond arithmetic, as pure functions of uint32 arrays."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.simt.masks import Array

Binary = Callable[[Array, Array], Array]

_SHIFT_BITS, _ALL_ONES, _ZERO = (np.array(value, np.uint32) for value in (31, 0xFFFFFFFF, 0))


def _signed(value: Array) -> Array:
    return value.view(np.int32)


def _less(a: Array, b: Array) -> Array:
    return np.less(_signed(a), _signed(b))


def _shift_in_sign(a: Array, amount: Array) -> Array:
    return np.right_shift(_signed(a), _signed(amount)).view(np.uint32)


def _high_product(a: Array, b: Array) -> Array:
    """Signed or not, the 64-bit product has the right bits even where it wraps."""
    return np.multiply(a, b, dtype=np.int64).view(np.uint32)[1::2]


def _remainder(a: Array, b: Array) -> Array:
    return np.where(b, np.fmod(a, b), a).view(np.uint32)


def _divide(a: Array, b: Array) -> Array:
    """Exact in float64. The one overflow, the lowest number by -1, wraps as the ISA asks."""
    return np.where(b, (a / b).astype(np.int64).astype(np.uint32), _ALL_ONES)


def _by_register(shift: Binary) -> Binary:
    return lambda a, amount: shift(a, amount & _SHIFT_BITS)


OPERATIONS: dict[str, Binary] = {
    **dict.fromkeys(("add", "addi"), np.add),
    "sub": np.subtract,
    **dict.fromkeys(("and", "andi"), np.bitwise_and),
    **dict.fromkeys(("or", "ori"), np.bitwise_or),
    **dict.fromkeys(("xor", "xori"), np.bitwise_xor),
    **dict.fromkeys(("slt", "slti"), lambda a, b: _less(a, b).astype(np.uint32)),
    **dict.fromkeys(("sltu", "sltiu"), lambda a, b: np.less(a, b).astype(np.uint32)),
    "slli": np.left_shift,
    "srli": np.right_shift,
    "srai": _shift_in_sign,
    "sll": _by_register(np.left_shift),
    "srl": _by_register(np.right_shift),
    "sra": _by_register(_shift_in_sign),
    "mul": np.multiply,
    "mulh": lambda a, b: _high_product(_signed(a), _signed(b)),
    "mulhsu": lambda a, b: _high_product(_signed(a), b),
    "mulhu": _high_product,
    "div": lambda a, b: _divide(_signed(a), _signed(b)),
    "divu": _divide,
    "rem": lambda a, b: _remainder(_signed(a), _signed(b)),
    "remu": _remainder,
    "czero.eqz": lambda a, b: np.where(b, a, _ZERO),
    "czero.nez": lambda a, b: np.where(b, _ZERO, a),
}

CONDITIONS: dict[str, Binary] = {
    "beq": np.equal,
    "bne": np.not_equal,
    "blt": _less,
    "bge": lambda a, b: np.greater_equal(_signed(a), _signed(b)),
    "bltu": np.less,
    "bgeu": np.greater_equal,
}
