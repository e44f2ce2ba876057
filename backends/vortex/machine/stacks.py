"""Finds one thread's stack growing into another's, from how `sp` moves.

A thread's stack starts where its `sp` points once set-up is over, which is at its first frame or call.
Threads with the same `sp` are left alone: they may well run the same code on the same values.
"""

from enum import Enum, auto

import numpy as np

from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array, to_integer
from wavecheck.backends.vortex.isa.names import SP
from wavecheck.backends.vortex.isa.opcodes import Instruction
from wavecheck.backends.vortex.machine.state import Shape, Warp, make_mask

_FARTHEST_MOVE = 1 << 16  # of a copy into sp that stays on one stack


class Move(Enum):
    NEW_STACK = auto()
    PUSH = auto()
    ADJUST = auto()
    COPY = auto()  # from another register, as for `alloca` or an epilogue


def classify(instruction: Instruction, previous: Instruction | None) -> Move:
    """Of an instruction that writes sp."""
    name, operands = instruction.opcode.name, instruction.operands
    if name not in ("addi", "andi", "add", "sub", "and"):
        return Move.NEW_STACK
    if SP not in (operands["rs1"], operands.get("rs2")):
        return Move.COPY
    ends_a_constant = previous and previous.opcode.name in ("lui", "auipc") and previous.operands["rd"] == SP
    return Move.PUSH if name == "addi" and operands["imm"] < 0 and not ends_a_constant else Move.ADJUST


class Stacks:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._tops = np.zeros((shape.cores * shape.warps, shape.threads), np.uint32)  # 0 where sp was never set
        self._in_use = [0] * len(self._tops)  # a mask for each warp
        self._floors: dict[int, Array] = {}  # by warp: the next top below each stack in use

    def end_set_up(self, warp: Warp) -> None:
        if warp.mask.bits & ~self._in_use[warp.index]:
            self._in_use[warp.index] |= warp.mask.bits & to_integer(self._tops[warp.index] != 0)
            self._floors.pop(warp.index, None)

    def move(self, warp: Warp, move: Move, new: Array) -> None:
        index, mask = warp.index, warp.mask
        if move is Move.PUSH:
            self.end_set_up(warp)
        elif move is Move.NEW_STACK:
            self._in_use[index] &= ~mask.bits
        elif move is Move.COPY:
            far = np.abs((new - warp.registers[SP]).view(np.int32)) > _FARTHEST_MOVE
            self._in_use[index] &= ~(mask.bits & to_integer(far))
        if setting_up := mask.bits & ~self._in_use[index]:
            np.copyto(self._tops[index], new, where=make_mask(setting_up, warp.threads).lanes)
            self._floors.clear()
        if index not in self._floors:
            tops = np.unique(np.append(self._tops, np.uint32(0)))
            below = tops[np.maximum(tops.searchsorted(self._tops[index]) - 1, 0)]
            self._floors[index] = below * make_mask(self._in_use[index], warp.threads).lanes
        if np.count_nonzero(past := new < self._floors[index]) and (past := past & mask.lanes).any():
            thread = int(past.argmax())
            raise Fault(FaultKind.BOUNDS, self._describe(warp, thread, int(new[thread])), thread)

    def _describe(self, warp: Warp, thread: int, sp: int) -> str:
        top, floor = int(self._tops[warp.index, thread]), int(self._floors[warp.index][thread])
        victim_warp, victim = np.argwhere(self._tops == floor)[0]
        other = f"{self._shape.name_warp(victim_warp)}, thread {victim}"
        return (
            f"the stack of thread {thread} grows into the stack of {other}: "
            f"it takes {top - sp} bytes from {top:#x} down, and has room for {top - floor}"
        )
