"""Joins loads of neighbouring words into one wider load."""

from collections import defaultdict

from wavecheck.backends.amdgpu.codegen.mir import (
    CONSTANT,
    GLOBAL,
    LOCAL,
    Effect,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    MemOperand,
    Operand,
    Register,
    split_offset,
)

WIDEST = {CONSTANT: 4, GLOBAL: 4, LOCAL: 2}  # in words
FEW_SGPRS = 16  # with fewer, a wide load might find no registers
REACH = 64  # how many instructions a load may move up, its result taking a register all the way


def merge_loads(function: MachineFunction) -> None:
    for block in function.blocks:
        merged: set[MachineInstr] = set()
        for run in _neighbours(block) if function.budget.sgprs >= FEW_SGPRS else ():
            _merge(run, merged)
        if merged:
            block.instructions = [instruction for instruction in block.instructions if instruction not in merged]


def _neighbours(block: MachineBlock) -> list[list[tuple[int, MachineInstr]]]:
    """Loads that share a base and have no write between them, each with its offset, in the order of the code."""
    runs: dict[tuple[Operand, MemOperand, int], list[tuple[int, MachineInstr]]] = defaultdict(list)
    starts: dict[tuple[Operand, MemOperand], int] = {}
    last_write = -1
    for position, instruction in enumerate(block.instructions):
        access = instruction.access
        if instruction.effect > Effect.READS:
            last_write = position
        elif instruction.op == "load" and access and access.space in WIDEST and access.size >= 4:
            base, offset = split_offset(instruction.uses[0])
            kind = (base, access._replace(size=4, align=4))
            if kind not in starts or starts[kind] < max(last_write, position - REACH):
                starts[kind] = position
            runs[*kind, starts[kind]].append((offset, instruction))
    return [run for run in runs.values() if len(run) > 1]


def _merge(run: list[tuple[int, MachineInstr]], merged: set[MachineInstr]) -> None:
    """A load takes over the later ones that continue it."""
    at_offset = {offset: (rank, load) for rank, (offset, load) in enumerate(run)}
    for rank, (offset, load) in enumerate(run):
        words: list[Register] = load.written()
        while load not in merged and (found := at_offset.get(offset + 4 * len(words))):
            following = found[1].written()
            if found[0] < rank or found[1] in merged or len(words) + len(following) > WIDEST[load.memory.space]:
                break
            merged.add(found[1])
            words += following
            load.defs, load.access = [tuple(words)], load.memory._replace(size=4 * len(words))
            for word in following:
                word.definition = load
