"""Where operands lie in an instruction word. Each field is declared once, for encoding and decoding."""

from enum import Enum, auto
from typing import NamedTuple

from wavecheck.backends.errors import InputError


class Kind(Enum):
    INTEGER = auto()  # a register
    FLOAT = auto()
    NUMBER = auto()
    TARGET = auto()  # a distance from the instruction
    CSR = auto()
    ROUNDING = auto()
    FENCE = auto()


class Piece(NamedTuple):
    value_bit: int
    word_bit: int
    width: int


class Field:
    def __init__(self, kind: Kind, *pieces: tuple[int, int, int], signed: bool = False) -> None:
        self.kind = kind
        self.pieces = [Piece(*piece) for piece in pieces]
        bits = max(piece.value_bit + piece.width for piece in self.pieces)
        lowest = -(1 << bits - 1) if signed else 0
        self.values = range(lowest, lowest + (1 << bits), 1 << min(piece.value_bit for piece in self.pieces))
        self.mask = self._scatter(-1)

    def _scatter(self, value: int) -> int:
        return sum((value >> source & (1 << width) - 1) << target for source, target, width in self.pieces)

    def insert(self, word: int, value: int) -> int:
        if value not in self.values:
            raise InputError(self.requirement)
        return word & ~self.mask | self._scatter(value)

    def extract(self, word: int) -> int:
        value = sum((word >> source & (1 << width) - 1) << target for target, source, width in self.pieces)
        return value if value < self.values.stop else value - 2 * self.values.stop

    @property
    def requirement(self) -> str:
        what = "an integer" if self.values.step == 1 else f"a multiple of {self.values.step} bytes"
        return f"immediate must be {what} in the range [{self.values[0]}, {self.values[-1]}]"


FIELDS = {
    "rd": Field(Kind.INTEGER, (0, 7, 5)),
    "rs1": Field(Kind.INTEGER, (0, 15, 5)),
    "rs2": Field(Kind.INTEGER, (0, 20, 5)),
    "fd": Field(Kind.FLOAT, (0, 7, 5)),
    "fs1": Field(Kind.FLOAT, (0, 15, 5)),
    "fs2": Field(Kind.FLOAT, (0, 20, 5)),
    "fs3": Field(Kind.FLOAT, (0, 27, 5)),
    "imm": Field(Kind.NUMBER, (0, 20, 12), signed=True),
    "offset": Field(Kind.NUMBER, (0, 7, 5), (5, 25, 7), signed=True),
    "upper": Field(Kind.NUMBER, (0, 12, 20)),
    "shift": Field(Kind.NUMBER, (0, 20, 5)),
    "small": Field(Kind.NUMBER, (0, 15, 5)),
    "near": Field(Kind.TARGET, (1, 8, 4), (5, 25, 6), (11, 7, 1), (12, 31, 1), signed=True),
    "far": Field(Kind.TARGET, (1, 21, 10), (11, 20, 1), (12, 12, 8), (20, 31, 1), signed=True),
    "csr": Field(Kind.CSR, (0, 20, 12)),
    "rm": Field(Kind.ROUNDING, (0, 12, 3)),
    "before": Field(Kind.FENCE, (0, 24, 4)),
    "after": Field(Kind.FENCE, (0, 20, 4)),
    # Only `.insn` spells these out.
    "opcode": Field(Kind.NUMBER, (0, 0, 7)),
    "funct2": Field(Kind.NUMBER, (0, 25, 2)),
    "funct3": Field(Kind.NUMBER, (0, 12, 3)),
    "funct7": Field(Kind.NUMBER, (0, 25, 7)),
    "word": Field(Kind.NUMBER, (0, 0, 32)),
}


def high_part(value: int) -> int:
    """What `lui` or `auipc` takes, so that adding the signed `low_part` gives the value."""
    return (value + 0x800) >> 12 & 0xFFFFF


def low_part(value: int) -> int:
    return (value + 0x800 & 0xFFF) - 0x800
