"""`llvm-mc --disassemble`: machine code that is written as a list of bytes."""

import re
from collections.abc import Iterator

from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.mc.architecture import Disassembler
from wavecheck.backends.mc.listing import Listing
from wavecheck.backends.mc.parser import parse_integer

_TOKEN = re.compile(r"#.*|[][]|[^][\s,#]+")
_INVALID = "invalid instruction encoding"


class ByteList:
    """Bytes run on from line to line. Those between `[` and `]` stand alone, and must all decode."""

    def __init__(self, text: str, path: str) -> None:
        self._lines, self._path = text.split("\n"), path
        self.errors: list[Refusal] = []
        self.warnings: list[tuple[str, Place]] = []

    def _place(self, line: int, column: int) -> Place:
        return Place(self._path, line + 1, column + 1, self._lines[line])

    def _runs(self) -> Iterator[tuple[bytes, list[tuple[int, int]], bool]]:
        """Each run of bytes, with their lines and columns, and whether it is in brackets."""
        data, positions, bracketed = bytearray(), list[tuple[int, int]](), False
        values: dict[str, int | None] = {}
        for number, line in enumerate(self._lines):
            for token in _TOKEN.finditer(line):
                word, position = token[0], (number, token.start())
                if word in "[]":
                    if bracketed == (word == "["):
                        message = "nested atomic blocks make no sense" if bracketed else "no atomic block is open"
                        self.errors.append(InputError(message, self._place(*position)))
                    yield bytes(data), positions, bracketed
                    data, positions, bracketed = bytearray(), [], word == "["
                elif word[0] != "#":
                    if word not in values:
                        values[word] = _byte(word)
                    if (value := values[word]) is None:
                        self.errors.append(InputError("invalid input token", self._place(*position)))
                        break
                    data.append(value)
                    positions.append(position)
        yield bytes(data), positions, bracketed
        if bracketed:
            self.errors.append(InputError("unclosed atomic block", Place(self._path, len(self._lines))))

    def disassemble(self, disassembler: Disassembler, listing: Listing) -> None:
        for data, positions, bracketed in self._runs():
            offset = 0
            while offset < len(data):
                window = data[offset : offset + disassembler.longest]
                if decoded := disassembler.decode(window):
                    listing.add_instruction(decoded.text, decoded.encoding, (), disassembler.comment)
                elif bracketed:
                    self.errors.append(InputError(_INVALID, self._place(*positions[offset])))
                    break
                else:
                    self.warnings.append((_INVALID, self._place(*positions[offset])))
                offset += decoded.size if decoded else disassembler.invalid_size(window)


def _byte(word: str) -> int | None:
    try:
        value = parse_integer(word, 0)
    except InputError:
        return None
    return value if value < 256 else None
