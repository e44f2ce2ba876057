"""DWARF's variable-length integers."""


def encode_leb128(number: int, signed: bool = False) -> bytes:
    if not signed:
        number %= 1 << 64
    bits = (~number if number < 0 else number).bit_length() + signed
    count = max(-(-bits // 7), 1)
    return bytes(number >> 7 * index & 0x7F | 0x80 * (index < count - 1) for index in range(count))
