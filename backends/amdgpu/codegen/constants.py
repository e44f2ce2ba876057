"""The constants that an instruction holds with no literal word, and how they are written."""

import struct

from wavecheck.backends.amdgpu.codegen.mir import Words, constant_of
from wavecheck.backends.amdgpu.isa.model import Type
from wavecheck.backends.integers import signed

INLINE_INTEGERS = range(-16, 65)
INLINE_FLOATS = {
    bits: {
        int.from_bytes(struct.pack(code, value), "little"): str(value)
        for value in (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0)
    }
    for bits, code in ((16, "<e"), (32, "<f"), (64, "<d"))
}


def inline_text(words: Words, type: Type = Type.BITS) -> str | None:
    value, bits = constant_of(words), 16 if type is Type.F16 else 32 * len(words)
    if value is None:
        return None
    if signed(value, bits) in INLINE_INTEGERS:
        return str(signed(value, bits))
    return INLINE_FLOATS[bits].get(value & (1 << bits) - 1)


def is_inline(word: int) -> bool:
    return inline_text((word,)) is not None


def word_text(word: int) -> str:
    return inline_text((word,)) or f"{word:#x}"
