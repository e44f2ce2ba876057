"""Assembly text as llvm-mc prints it."""

from collections.abc import Sequence
from string import ascii_uppercase

from wavecheck.backends.mc.fixups import Fixup

_COMMENT_COLUMN = 40
_HEX = [f"0x{byte:02x}" for byte in range(256)]


class Listing:
    def __init__(self, show_encoding: bool = False) -> None:
        self.show_encoding = show_encoding
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)

    def clear(self) -> None:
        self._lines.clear()

    def add(self, line: str) -> None:
        self._lines.append(line)

    def add_instruction(self, text: str, data: bytes, fixups: Sequence[Fixup], comment: str) -> None:
        if not self.show_encoding:
            self.add(f"\t{text}")
            return
        self.add(f"\t{pad_to_column(text)}{comment} encoding: [{_encoding(data, fixups)}]")
        for letter, (offset, kind, expression) in zip(ascii_uppercase, fixups, strict=False):
            details = f"fixup {letter} - offset: {offset}, value: {expression}, kind: {kind.name}"
            self.add(f"{'':{_COMMENT_COLUMN}}{comment}   {details}")


def pad_to_column(line: str, column: int = _COMMENT_COLUMN) -> str:
    return line + " " * max(column - len(line.expandtabs()), 1)


def _encoding(data: bytes, fixups: Sequence[Fixup]) -> str:
    """The bytes, with a letter for each bit or whole byte that a fixup will fill."""
    shown = [_HEX[byte] for byte in data]
    for letter, (offset, kind, _) in zip(ascii_uppercase, fixups, strict=False):
        for index in range(kind.size):
            byte, marked = data[offset + index], kind.shown_bits >> 8 * index & 0xFF
            if marked == 0xFF:
                shown[offset + index] = f"{_HEX[byte]}'{letter}'" if byte else letter
            elif marked:
                bits = (letter if marked >> bit & 1 else str(byte >> bit & 1) for bit in reversed(range(8)))
                shown[offset + index] = "0b" + "".join(bits)
    return ",".join(shown)
