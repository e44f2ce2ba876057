"""Rewrites finished code while tracking, along every path of the wave, how long ago some things happened.

Where paths meet, the youngest counts.
"""

from collections.abc import Callable, Hashable
from typing import TypeVar

from wavecheck.backends.amdgpu.codegen.mir import MachineBlock, MachineFunction, MachineInstr

Key = TypeVar("Key", bound=Hashable)


def rewrite(function: MachineFunction, visit: Callable[[dict[Key, int], MachineInstr], list[MachineInstr]]) -> None:
    """`visit` updates the ages, and returns the code that replaces the instruction."""
    blocks = function.blocks
    entering: dict[MachineBlock, dict[Key, int]] = {blocks[0]: {}}
    rewritten: dict[MachineBlock, list[MachineInstr]] = {}

    def flow(ages: dict[Key, int], block: MachineBlock) -> bool:
        known = entering.setdefault(block, dict(ages))
        younger = {key: age for key, age in ages.items() if age < known.get(key, age + 1)}
        known.update(younger)
        return bool(younger)

    index = 0
    while index < len(blocks):
        block, index = blocks[index], index + 1
        ages, code = dict(entering.setdefault(block, {})), []
        for instruction in block.instructions:
            code += visit(ages, instruction)
            if instruction.destination and flow(ages, instruction.destination):
                index = min(index, instruction.destination.index)
        if block is not blocks[-1] and not (code and code[-1].op == "s_branch"):
            flow(ages, blocks[block.index + 1])
        rewritten[block] = code
    for block, code in rewritten.items():
        block.instructions = code
