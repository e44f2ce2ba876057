"""What a running program can do wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from wavecheck.backends.errors import Place, diagnostic


class FaultKind(StrEnum):
    BOUNDS = "out-of-bounds access"
    ALIGNMENT = "misaligned access"
    WAIT = "missing wait"
    HAZARD = "missing wait states"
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
    """A fault of the program that ran, as opposed to a refusal to run it. Commands exit with 1.

    A memory or an instruction raises it before it changes anything. The scheduler fills in who and where.
    """

    kind: FaultKind
    message: str
    index: int | None = None  # which of the accesses, waves or blocks that ran together; None for all of them
    lane: int | None = None  # within that wave or block
    who: str = ""  # as in `kernel saxpy, work-group (2, 0, 0), wave 1, lane 7`
    instruction: str = ""
    address: int | None = None  # of the instruction
    place: Place | None = None  # of the instruction's line of assembly
    origins: Sequence[Place] = ()  # the line that it was compiled from, then each call through which that was inlined

    def __str__(self) -> str:
        place = self.place or next(reversed(self.origins), None)
        lines = [diagnostic("error", f"{self.kind}: {self.message}", place and place._replace(text=""))]
        if self.who:
            lines.append(f"  in {self.who}")
        if self.instruction:
            lines.append(f"  at {self.instruction}")
        if self.origins and (self.place or len(self.origins) > 1):
            lines += [f"  compiled from {self.origins[0]}", *(f"  inlined at {each}" for each in self.origins[1:])]
        return "\n".join(lines)
