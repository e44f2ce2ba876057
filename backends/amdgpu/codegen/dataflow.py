"""Rewrites finished code while tracking, along every path of the wave, how long ago some things happened."""

from collections.abc import Callable, Hashable
from typing import TypeAlias

from wavecheck.backends.amdgpu.codegen.mir import Block, Function, Instruction

Ages: TypeAlias = dict[Hashable, int]  # where paths meet, the youngest counts


def rewrite(function: Function, visit: Callable[[Ages, Instruction], list[Instruction]]) -> None:
    """`visit` updates the ages, and returns the code that replaces the instruction."""
    blocks = function.blocks
    entering: dict[Block, Ages] = {blocks[0]: {}}
    rewritten: dict[Block, list[Instruction]] = {}

    def flow(ages: Ages, block: Block) -> bool:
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
            if isinstance(instruction.detail, Block) and flow(ages, instruction.detail):
                index = min(index, instruction.detail.index)
        if block is not blocks[-1] and not (code and code[-1].op == "s_branch"):
            flow(ages, blocks[block.index + 1])
        rewritten[block] = code
    for block, code in rewritten.items():
        block.instructions = code
