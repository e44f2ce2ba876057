"""What a running program can do wrong."""

from dataclasses import dataclass
from enum import StrEnum

from wavecheck.backends.errors import Place, diagnostic


class FaultKind(StrEnum):
    BOUNDS = "out-of-bounds access"
    ALIGNMENT = "misaligned access"
    WAIT = "missing wait"
    REGISTER = "register out of range"
    RACE = "data race"
    UNWRITTEN = "dependence on unwritten state"
    DIVERGENCE = "divergence error"
    DEADLOCK = "deadlock"
    STEP_LIMIT = "endless loop"
    ILLEGAL = "illegal instruction"
    TRAP = "trap"


@dataclass(eq=False)
class Fault(Exception):
    """A fault of the program that ran, as opposed to a refusal to run it. Commands exit with 1."""

    kind: FaultKind
    message: str
    who: str = ""  # as in `kernel saxpy, work-group (2, 0, 0), wave 1, lane 7`
    instruction: str = ""
    address: int | None = None  # of the instruction
    place: Place | None = None  # of the instruction's line of assembly
    origin: Place | None = None  # of the line that it was compiled from

    def __str__(self) -> str:
        place = self.place or self.origin
        lines = [diagnostic("error", f"{self.kind}: {self.message}", place and place._replace(text=""))]
        if self.who:
            lines.append(f"  in {self.who}")
        if self.instruction:
            lines.append(f"  at {self.instruction}")
        if self.place and self.origin:
            lines.append(f"  compiled from {self.origin}")
        return "\n".join(lines)


class BadAccess(Exception):
    """One of many simultaneous accesses is wrong. The interpreter knows whose it was, and makes a `Fault` of it."""

    def __init__(self, message: str, index: int, kind: FaultKind = FaultKind.BOUNDS) -> None:
        super().__init__(message)
        self.message = message
        self.index = index  # into the flattened broadcast of owners and addresses
        self.kind = kind
