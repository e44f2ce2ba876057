"""The `.cfi_llvm_*` directives, which say in which lanes a register is saved. The expressions follow MCDwarf.cpp."""

from collections.abc import Callable, Sequence

from wavecheck.backends.mc.leb128 import encode_leb128

_EXPRESSION = 0x10
_SWAP, _REGISTER_0, _REGISTER, _PIECE, _DEREFERENCE, _BIT_PIECE = b"\x16", 0x50, b"\x90", b"\x93", b"\x94", b"\x9d"
_OFFSET, _REGISTER_AT_ENTRY, _SELECT_BITS = b"\xe9\x05", b"\xe9\x07", b"\xe9\x0c"  # DW_OP_LLVM_user, and which


def _operation(opcode: bytes, *operands: int) -> bytes:
    return opcode + b"".join(map(encode_leb128, operands))


def _register(number: int) -> bytes:
    return bytes([_REGISTER_0 + number]) if number < 32 else _operation(_REGISTER, number)


def _piece(register: int, bits: int) -> bytes:
    return _register(register) + (_operation(_BIT_PIECE, bits, 0) if bits % 8 else _operation(_PIECE, bits // 8))


def _by_mask(lane_bits: int, mask: int, mask_bits: int) -> bytes:
    loaded = _operation(_REGISTER_AT_ENTRY, mask) + _DEREFERENCE + bytes([mask_bits // 8 & 0xFF])
    return loaded + _operation(_SELECT_BITS, lane_bits, mask_bits)


def _in_pair(_: int, low: int, low_bits: int, high: int, high_bits: int) -> bytes:
    return _piece(low, low_bits) + _piece(high, high_bits)


def _in_lanes(_: int, *places: int) -> bytes:
    match places:
        case register, lane, bits if bits % 8 == 0:
            return _register(register) + _operation(_OFFSET, lane * bits // 8)
    triples = zip(places[::3], places[1::3], places[2::3], strict=True)
    return b"".join(_register(each) + _operation(_BIT_PIECE, bits, lane * bits) for each, lane, bits in triples)


def _in_memory(saved: int, lane_bits: int, mask: int, mask_bits: int, offset: int) -> bytes:
    return _register(saved) + _SWAP + _operation(_OFFSET, offset % (1 << 64)) + _by_mask(lane_bits, mask, mask_bits)


def _in_vector(saved: int, holder: int, lane_bits: int, mask: int, mask_bits: int) -> bytes:
    return _register(saved) + _register(holder) + _by_mask(lane_bits, mask, mask_bits)


LOCATIONS: dict[str, Callable[..., bytes]] = {
    "llvm_register_pair": _in_pair,
    "llvm_vector_registers": _in_lanes,
    "llvm_vector_offset": _in_memory,
    "llvm_vector_register_mask": _in_vector,
}


def saved_in(name: str, arguments: Sequence[int]) -> bytes:
    location = LOCATIONS[name](*arguments)
    return _operation(bytes([_EXPRESSION]), arguments[0], len(location)) + location
