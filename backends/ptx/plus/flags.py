"""The four bits of a condition code, and the guards that test them."""

import numpy as np

from wavecheck.backends.ptx.types import F32, Type, Value, bits_of

ZERO, SIGN, CARRY, OVERFLOW = (np.uint64(1 << bit) for bit in range(4))

# Bit n says whether the test holds for the code n. A `u` means "or unordered".
GUARDS = {
    "fl": 0x0000, "lt": 0xBB44, "eq": 0x2222, "le": 0x3366, "gt": 0x4411, "ne": 0x5555, "ge": 0xCC33, "leg": 0x7777,
    "nan": 0x8888, "ltu": 0x33CC, "equ": 0xAAAA, "leu": 0xBBEE, "gtu": 0xCC99, "neu": 0xDDDD, "geu": 0x44BB,
    "tr": 0xFFFF, "of": 0xFF00, "cf": 0xF0F0, "ab": 0x5050, "sf": 0xCCCC, "nsf": 0x3333, "ble": 0xAFAF, "ncf": 0x0F0F,
    "nof": 0x00FF, "false": 0x0000, "true": 0xFFFF,
}  # fmt: skip


def holds(test: str, code: Value) -> Value:
    return GUARDS[test] >> (code & 15) & 1 != 0


def hardware_flags(result: Value, type: Type) -> Value:
    """Z and S. A NaN sets both."""
    if type.kind == "f":
        return ~(abs(result) > 0) * ZERO | ~(result >= 0) * SIGN
    return (result == 0) * ZERO | (bits_of(result) >> type.bits - 1) * SIGN


def simulator_flags(result: Value, type: Type) -> Value:
    """GPGPU-Sim leaves the sign out of Z. For 64 bits, its shift to the sign is undefined; x86 hosts find bit 31."""
    if type.kind == "f":
        return (result == 0) * ZERO | ((result < 0) & (type is F32)) * SIGN
    bits = bits_of(result)
    return (bits << (type.kind == "s") == 0) * ZERO | (bits >> min(type.bits, 32) - 1 & 1) * SIGN
