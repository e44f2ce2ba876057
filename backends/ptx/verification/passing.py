"""How LLVM names symbols, and passes a value in a `.param` variable: as its bytes, with a small integer widened."""

import re
from collections.abc import Sequence

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Attributes, Global
from wavecheck.backends.ir.packing import bytes_leaf, from_bytes, leaf_bytes, to_bytes
from wavecheck.backends.ir.types import DataLayout, IntType, Type, VectorType, members
from wavecheck.backends.ptx.machine.code import WORD
from wavecheck.backends.simt.garbage import garbage_bytes
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.trials import Leaves

EXTENDED_BITS = 32


def symbol_name(value: Global) -> str:
    return re.sub(r"[^\w$]", "_$_", value.name)


def check_passable(*types: Type) -> None:
    for type in set(types):
        bits = type.element.bits if isinstance(type, VectorType) and isinstance(type.element, IntType) else 8
        if bits < 8 or bits.bit_count() > 1:
            raise Unsupported("PTX has no convention for passing vectors of integers of odd widths")
        check_passable(*members(type))


def to_words(data: Array, count: int, seed: int) -> list[Array]:
    """From uint8 `[thread, byte]`. What lies beyond is garbage."""
    padded = garbage_bytes(seed, 7, len(data) * count * WORD).reshape(len(data), -1)
    padded[:, : data.shape[1]] = data[:, : count * WORD]
    return list(np.ascontiguousarray(padded.view(np.uint32).T))


def from_words(words: Sequence[Array]) -> Array:
    return np.stack(words, axis=1).view(np.uint8)


def encode(layout: DataLayout, type: Type, attributes: Attributes, leaves: Leaves, threads: int) -> Array:
    if isinstance(type, IntType) and type.bits < EXTENDED_BITS and {"signext", "zeroext"} & set(attributes):
        sign = 1 << type.bits - 1 if "signext" in attributes else 0
        return leaf_bytes((leaves[0] ^ sign) - sign, WORD)
    return to_bytes(layout, type, leaves, threads)


def decode(layout: DataLayout, type: Type, data: Array) -> Leaves:
    """A small integer keeps the bits above it, so that its extension can be checked."""
    if isinstance(type, IntType) and type.bits < EXTENDED_BITS:
        return [bytes_leaf(data[:, :WORD])]
    return from_bytes(layout, type, data)
