"""What each atomic makes of the value in memory and its operands."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.simt import atomics, floats
from wavecheck.backends.simt.atomics import Atomic
from wavecheck.backends.simt.terms import Value


def _on_halves(add: Callable[[Value, Value], Value]) -> Atomic:
    def combine(old: Value, addend: Value) -> Value:
        low, high = (add((old >> shift).astype(np.uint16), (addend >> shift).astype(np.uint16)) for shift in (0, 16))
        return low | high.astype(np.uint32) << 16

    return Atomic(combine)


ATOMICS = {
    "add": atomics.ADD,
    "sub": atomics.SUBTRACT,
    "rsub": Atomic(lambda old, value: value - old),
    "csub": Atomic(lambda old, value: old - np.minimum(old, value)),
    "cond_sub": Atomic(lambda old, value: np.where(old >= value, old - value, old)),
    "inc": atomics.INCREMENT,
    "dec": atomics.DECREMENT,
    "wrap": Atomic(lambda old, step, span: np.where(old >= step, old - step, old + span)),
    "and": atomics.AND,
    "or": atomics.OR,
    "xor": atomics.XOR,
    "mskor": Atomic(lambda old, mask, bits: old & ~mask | bits),
    "smin": atomics.SIGNED_MIN,
    "smax": atomics.SIGNED_MAX,
    "umin": atomics.UNSIGNED_MIN,
    "umax": atomics.UNSIGNED_MAX,
    "swap": atomics.SWAP,
    "cmpswap": atomics.COMPARE_AND_SWAP,
    "fcmpswap": Atomic(atomics.COMPARE_AND_SWAP.combine, "f"),
    "fadd": atomics.FLOAT_ADD,
    "fmin": Atomic(floats.minimum_number, "f", associative=True),
    "fmax": Atomic(floats.maximum_number, "f", associative=True),
    "pk_add_f16": _on_halves(lambda a, b: floats.to_bits(a.view(np.float16) + b.view(np.float16))),
    "pk_add_bf16": _on_halves(lambda a, b: floats.to_bfloat16(floats.from_bfloat16(a) + floats.from_bfloat16(b))),
}
