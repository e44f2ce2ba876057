"""Arithmetic on Python's integers that layouts and encodings share."""


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def signed(bits: int, width: int) -> int:
    """The number in two's complement that has the same low bits."""
    return (bits + (1 << width - 1)) % (1 << width) - (1 << width - 1)
