"""Rewrites finished code while tracking some state along every path of the wave."""

from collections.abc import Callable
from typing import Protocol, Self, TypeVar

from wavecheck.backends.amdgpu.codegen.mir import MachineBlock, MachineFunction, MachineInstr


class PathState(Protocol):
    def copy(self) -> Self: ...

    def absorb(self, other: Self) -> bool:
        """Where paths meet. Returns whether that has changed anything."""


State = TypeVar("State", bound=PathState)


def rewrite(
    function: MachineFunction, start: State, visit: Callable[[State, MachineInstr], list[MachineInstr]]
) -> None:
    """`visit` updates the state, and returns the code that replaces the instruction."""
    blocks = function.blocks
    entering: dict[MachineBlock, State] = {blocks[0]: start}
    rewritten: dict[MachineBlock, list[MachineInstr]] = {}

    def flow(state: State, block: MachineBlock) -> bool:
        if block in entering:
            return entering[block].absorb(state)
        entering[block] = state.copy()
        return False

    index = 0
    while index < len(blocks):
        block, index = blocks[index], index + 1
        state, code = entering.setdefault(block, start.copy()).copy(), []
        for instruction in block.instructions:
            code += visit(state, instruction)
            if instruction.destination and flow(state, instruction.destination):
                index = min(index, instruction.destination.index)
        if block is not blocks[-1] and not (code and code[-1].op == "s_branch"):
            flow(state, blocks[block.index + 1])
        rewritten[block] = code
    for block, code in rewritten.items():
        block.instructions = code
