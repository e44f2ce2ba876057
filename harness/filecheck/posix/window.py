"""The stretch of input that one step of a search looks at, as sets of positions."""

from functools import cache

EVERYWHERE = -1
STEP_LIMIT = 3_000_000
_STEPS_PER_BYTE = 32
_BYTES_PER_STEP = 4096


class TooCostly(Exception):
    """A search used up its steps."""


@cache
def byte_table(members: bytes) -> bytes:
    """A `bytes.translate` table that turns members into the digit 1, and other bytes into 0."""
    return bytes(b"01"[byte in members] for byte in range(256))


class Window:
    """Part of the region `text[first:last]`. Bit i of a position set stands for the offset `base + i`.

    Where the region goes on past the window, all higher bits are set in every mask, as if those bytes matched anything.
    A result with such a bit is undecided, and calls for a wider window.
    """

    __slots__ = ("_masks", "base", "beyond", "first", "last", "size", "steps", "text")

    def __init__(self, text: bytes, first: int, last: int) -> None:
        self.text, self.first, self.last = text, first, last
        self.base = first
        self.steps = STEP_LIMIT

    def move(self, base: int, width: int) -> None:
        self.steps += (base - self.base) * _STEPS_PER_BYTE
        self.base = base
        self.size = min(width, self.last - base)
        self.beyond = EVERYWHERE << self.size if base + self.size < self.last else 0
        self._masks: dict[bytes, int] = {}

    def spend(self) -> None:
        self.steps -= 1 + self.size // _BYTES_PER_STEP
        if self.steps < 0:
            raise TooCostly

    def everywhere(self) -> int:
        return self.beyond | (2 << self.size) - 1

    def before(self, table: bytes) -> int:
        """The positions whose next byte is in a `byte_table`."""
        mask = self._masks.get(table)
        if mask is None:
            digits = self.text[self.base : self.base + self.size].translate(table)
            mask = self._masks[table] = int(digits[::-1] or b"0", 2) | self.beyond
        return mask

    def after(self, table: bytes) -> int:
        """The positions whose previous byte is in a `byte_table`."""
        carried = self.base > self.first and table[self.text[self.base - 1]] == ord("1")
        return self.before(table) << 1 | carried

    def region_start(self) -> int:
        return int(self.base == self.first)

    def region_end(self) -> int:
        return self.beyond or 1 << self.size

    def occurrences(self, literal: bytes) -> int:
        if len(literal) == 1:
            return self.before(byte_table(literal))
        digits = bytearray(b"0") * (self.size + 1)
        stop = min(self.base + self.size + len(literal), self.last)
        found = self.text.find(literal, self.base, stop)
        while found >= 0:
            digits[self.base - found - 1] = ord("1")
            found = self.text.find(literal, found + 1, stop)
        return int(digits, 2) | self.beyond
