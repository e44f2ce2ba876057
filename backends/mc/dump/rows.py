"""The rows of which hex dumps are made."""

from collections.abc import Iterator

_PRINTABLE = bytes(code if 32 <= code < 127 else ord(".") for code in range(256))


def printable(data: bytes) -> str:
    return data.translate(_PRINTABLE).decode()


def hex_rows(data: bytes, start: int = 0) -> Iterator[tuple[int, str, str]]:
    """For each 16 bytes: their address, four groups of digits, and their text."""
    for offset in range(0, len(data), 16):
        row = data[offset : offset + 16]
        yield start + offset, row.hex(" ", -4).ljust(35), printable(row)
