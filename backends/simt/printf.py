"""The format strings of a device's `printf`."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

_CONVERSION = re.compile(rb"%([-+ #0]*\d{0,4}(?:\.\d{0,4})?)(hh|h|ll|l|z|j|t|)([diouxXcspeEfFgG%])")
_INTEGER_SIZES = {b"hh": 1, b"h": 2, b"": 4, b"ll": 8, b"j": 8}  # the others are of an address's size


class Conversion(NamedTuple):
    flags: bytes
    letter: bytes
    size: int  # of its argument

    def format(self, argument: int | bytes) -> bytes:
        """A number comes as its bits."""
        spelling = b"%#" + self.flags + b"x" if self.letter == b"p" else b"%" + self.flags + self.letter
        if isinstance(argument, bytes):
            return spelling % argument
        data = argument.to_bytes(8, "little")[: 1 if self.letter == b"c" else self.size]
        if self.letter in b"eEfFgG":
            return spelling % struct.unpack("<d", data)
        return spelling % int.from_bytes(data, "little", signed=self.letter in b"di")


def split_format(template: bytes, address_size: int) -> Iterator[bytes | Conversion]:
    position = 0
    for match in _CONVERSION.finditer(template):
        (flags, length, letter), literal, position = match.groups(), template[position : match.start()], match.end()
        yield literal + b"%" * (letter == b"%")
        if letter != b"%":
            size = address_size if letter in b"sp" else _INTEGER_SIZES.get(length, address_size)
            yield Conversion(flags, letter, 8 if letter in b"eEfFgG" else size)
    yield template[position:]


def assertion_message(condition: bytes, path: bytes, line: int) -> str:
    return f"assertion `{condition.decode(errors='replace')}` failed at {path.decode(errors='replace')}:{line}"
