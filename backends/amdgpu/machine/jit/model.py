"""What the scheduler must know of compiled code, without the cost of importing the compiler."""

from enum import IntEnum
from typing import NamedTuple

from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.scheduler import Position
from wavecheck.backends.amdgpu.machine.state import BatchState, Scoreboards
from wavecheck.backends.simt.segments import Segments

MOST_INSTRUCTIONS = 8192
ENDS_PATH = ("s_endpgm", "s_branch", "s_setpc", "s_code_end")


class Unproved(Exception):
    """Only the interpreter can check the code."""


class Kernel(NamedTuple):
    """All that its translation depends on, besides the code."""

    start: Position
    forbidden: int  # the set of registers beyond its budget
    has_scratch: bool

    @classmethod
    def of(cls, batch: BatchState, entry: int) -> "Kernel":
        assert isinstance(batch.scratch, Segments)
        return cls(Position(entry, batch.mode), batch.forbidden, batch.scratch.size > 0)


class State(IntEnum):
    ENDED = 0
    AT_BARRIER = 1
    READY = 2
    STUCK = 3  # its next instruction is for the interpreter


class Stopped(NamedTuple):
    state: State
    position: Position
    scoreboards: Scoreboards


def reachable(code: Code, start: Position) -> dict[int, Step]:
    """By address. It follows branches but not calls, and gives up soon after `MOST_INSTRUCTIONS`."""
    steps: dict[int, Step] = {}
    pending = [start.pc]
    while pending and len(steps) <= MOST_INSTRUCTIONS:
        block = [] if (address := pending.pop()) in steps else code.block(address, start.mode)
        steps.update((step.address, step) for step in block)
        if block and (last := block[-1]).instruction:
            pending += [] if last.target is None else [last.target]
            pending += [] if last.instruction.opcode.operation.startswith(ENDS_PATH) else [last.next]
    return steps
