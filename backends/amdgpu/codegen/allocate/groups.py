"""Words that one operand reads or writes together must be in consecutive registers. They form a group."""

from dataclasses import dataclass

from wavecheck.backends.amdgpu.codegen.mir import (
    Bank,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    Registers,
    copy,
    fresh,
    registers_in,
)
from wavecheck.backends.amdgpu.codegen.target import Subtarget


@dataclass(eq=False, slots=True)
class RegisterGroup:
    words: list[Register]
    alignment: int = 1
    is_temporary: bool = False  # made by a spill, so that spilling it would not help


def alignment_of(words: Registers, target: Subtarget) -> int:
    if len(words) == 1:
        return 1
    return target.vgpr_alignment if words[0].bank is Bank.VECTOR else 2 if len(words) == 2 else 4


class RegisterGroups(dict[Register, RegisterGroup]):
    """The group of each virtual register. One that no operand ties to others is a group of its own."""

    def __missing__(self, register: Register) -> RegisterGroup:
        return self.add(RegisterGroup([register]))

    def add(self, group: RegisterGroup) -> RegisterGroup:
        for word in group.words:
            self[word] = group
        return group

    def hold_together(self, words: Registers, target: Subtarget) -> bool:
        """Whether the words are, or can become, a run of one group."""
        if not any(word in self for word in words) and len(set(words)) == len(words):
            self.add(RegisterGroup(list(words), alignment_of(words, target)))
            return True
        group = self.get(words[0])
        if group is None:
            return False
        start, alignment = group.words.index(words[0]), alignment_of(words, target)
        return (
            tuple(group.words[start : start + len(words)]) == words
            and start % alignment == 0
            and alignment <= group.alignment
        )


def form_groups(function: MachineFunction) -> RegisterGroups:
    """A word that two operands want in different company is copied."""
    groups = RegisterGroups()

    def tie(operand: Operand, code: list[MachineInstr]) -> Operand:
        if not isinstance(operand, tuple) or len(operand) == 1:
            return operand
        words = tuple(registers_in([operand]))
        if words[0].number >= 0 or groups.hold_together(words, function.target):
            return operand
        copies = fresh(words[0].bank, len(words))
        groups.hold_together(copies, function.target)
        code += map(copy, copies, words)
        return copies

    for instruction in function.instructions():
        for result in instruction.defs:
            tie(result, [])
    for block in function.blocks:
        code: list[MachineInstr] = []
        for instruction in block.instructions:
            tied = {use: tie(use, code) for use in dict.fromkeys(instruction.uses)}  # equal sources must stay equal
            instruction.uses = [tied[use] for use in instruction.uses]
            code.append(instruction)
        block.instructions = code
    return groups
