"""What is known about generic operations on words: how constants fold, which identities hold, which bits are zero."""

import operator
from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.mir import ONES, Register, Word
from wavecheck.backends.integers import signed

COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
MASK_LOGIC = ("mask_and", "mask_or", "mask_xor")
COMMUTATIVE = frozenset(
    ("add", "add64", "and", "or", "xor", *MASK_LOGIC, "mul", "mul_u24", "mul_i24", "umulh", "smulh")
) | {"smin", "smax", "umin", "umax"}

# Shift counts are taken modulo 32, as the hardware takes them.
FOLDS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "umulh": lambda a, b: a * b >> 32,
    "smulh": lambda a, b: signed(a, 32) * signed(b, 32) >> 32,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "mask_and": operator.and_,
    "mask_or": operator.or_,
    "mask_xor": operator.xor,
    "shl": lambda a, count: a << count % 32,
    "lshr": lambda a, count: a >> count % 32,
    "ashr": lambda a, count: signed(a, 32) >> count % 32,
    "fshr": lambda high, low, count: (high << 32 | low) >> count % 32,
    "sext": signed,
    "umin": min,
    "umax": max,
    "smin": lambda a, b: min(signed(a, 32), signed(b, 32)),
    "smax": lambda a, b: max(signed(a, 32), signed(b, 32)),
}

# The right operand that leaves the left as it is, and the one that is the result whatever the left.
IDENTITIES = {
    **dict.fromkeys(("add", "sub", "or", "xor", "mask_or", "mask_xor", "shl", "lshr", "ashr", "umax"), 0),
    **dict.fromkeys(("and", "mask_and", "umin"), ONES),
    "mul": 1,
}
ABSORBERS = {**dict.fromkeys(("and", "mask_and", "mul", "umulh", "smulh"), 0), "or": ONES, "mask_or": ONES}
ASSOCIATIVE = frozenset(("add", "and", "or", "xor", "mask_xor"))


def possible_ones(word: Word) -> int:
    """The bits that may be set, which is also the largest value that the word can have."""
    return word if isinstance(word, int) else ONES ^ word.zeros


def sign_bits(word: Word) -> int:
    if isinstance(word, int):
        return 32 - (word ^ ONES if word >> 31 else word).bit_length()
    return max(word.sign_bits, 32 - possible_ones(word).bit_length())


def trailing_zeros(word: Word) -> int:
    ones = possible_ones(word) | 1 << 32
    return (ones & -ones).bit_length() - 1


def _between(low_zeros: int, largest: int) -> int:
    return (1 << largest.bit_length()) - 1 >> low_zeros << low_zeros


def _product(a: Word, b: Word) -> int:
    return _between(trailing_zeros(a) + trailing_zeros(b), possible_ones(a) * possible_ones(b))


POSSIBLE_ONES: dict[str, Callable[..., int]] = {
    "and": lambda a, b: possible_ones(a) & possible_ones(b),
    "or": lambda a, b: possible_ones(a) | possible_ones(b),
    "xor": lambda a, b: possible_ones(a) | possible_ones(b),
    "select": lambda _, a, b: possible_ones(a) | possible_ones(b),
    "add": lambda a, b: _between(min(trailing_zeros(a), trailing_zeros(b)), possible_ones(a) + possible_ones(b)),
    "mul": _product,
    "mul_u24": _product,
    "umulh": lambda a, b: _between(0, possible_ones(a) * possible_ones(b) >> 32),
    "shl": lambda a, count: possible_ones(a) << count % 32 if isinstance(count, int) else ONES,
    "lshr": lambda a, count: (
        possible_ones(a) >> count % 32 if isinstance(count, int) else _between(0, possible_ones(a))
    ),
    "umin": lambda a, b: _between(0, min(possible_ones(a), possible_ones(b))),
    "umax": lambda a, b: _between(0, max(possible_ones(a), possible_ones(b))),
    "popcount": lambda _: 63,
}
SIGN_BITS: dict[str, Callable[..., int]] = {
    "sext": lambda _, bits: 33 - bits,
    "ashr": lambda a, count: min(32, sign_bits(a) + (count % 32 if isinstance(count, int) else 0)),
    "select": lambda _, a, b: min(sign_bits(a), sign_bits(b)),
    "smin": lambda a, b: min(sign_bits(a), sign_bits(b)),
    "smax": lambda a, b: min(sign_bits(a), sign_bits(b)),
}


def record_known_bits(result: Register, op: str, operands: tuple[object, ...]) -> None:
    if op in POSSIBLE_ONES:
        result.zeros = ONES & ~POSSIBLE_ONES[op](*operands)
    if op in SIGN_BITS:
        result.sign_bits = SIGN_BITS[op](*operands)


# For each comparison, the one that is true exactly when it is false. The float ones starting with `n` hold for NaNs.
_OPPOSITE_FLOAT = {"lt": "nlt", "le": "nle", "gt": "ngt", "ge": "nge", "eq": "neq", "lg": "nlg", "o": "u"}
_OPPOSITE_INTEGER = {"lt": "ge", "le": "gt", "eq": "ne"}
OPPOSITES = {
    f"{prefix}_{first}_{type}": f"{prefix}_{second}_{type}"
    for prefix, pairs, types in (
        ("v_cmp", _OPPOSITE_FLOAT, ("f16", "f32", "f64")),
        ("cmp", _OPPOSITE_INTEGER, ("i32", "u32", "i64", "u64")),
    )
    for pair in pairs.items()
    for first, second in (pair, pair[::-1])
    for type in types
}
