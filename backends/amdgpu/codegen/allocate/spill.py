"""Keeps groups out of registers: each instruction that needs one gets a short-lived copy.

A VGPR goes to a word of the frame. An SGPR goes to one lane of a VGPR, which frame.py chooses.
"""

import heapq
from collections import defaultdict

from wavecheck.backends.amdgpu.codegen.allocate.groups import RegisterGroup, RegisterGroups
from wavecheck.backends.amdgpu.codegen.allocate.liveness import Range
from wavecheck.backends.amdgpu.codegen.mir import FRAME_BASE, Bank, MachineFunction, MachineInstr, Register, copy, fresh
from wavecheck.backends.amdgpu.codegen.select.memory import frame_word
from wavecheck.backends.amdgpu.codegen.target import MAX_SCRATCH_OFFSET, Subtarget


def spill(
    function: MachineFunction, victims: list[RegisterGroup], groups: RegisterGroups, ranges: dict[Register, Range]
) -> None:
    slots = _share_slots(function, [word for group in victims for word in group.words], ranges)
    for block in function.blocks:
        code: list[MachineInstr] = []
        for instruction in block.instructions:
            reads = dict.fromkeys(register for register in instruction.read() if register in slots)
            writes = [register for register in instruction.written() if register in slots]
            if not reads and not writes:
                code.append(instruction)
                continue
            stand_ins = _stand_ins([*reads, *writes], groups)
            instruction.rename(stand_ins)
            for register in reads:
                code += _transfer(function.target, "load", stand_ins[register], slots[register], groups)
            code.append(instruction)
            for register in writes:
                code += _transfer(function.target, "store", stand_ins[register], slots[register], groups)
        block.instructions = code


def _share_slots(
    function: MachineFunction, words: list[Register], ranges: dict[Register, Range]
) -> dict[Register, int]:
    """A word may take the slot of one whose life is over before its own begins."""
    taken: list[tuple[int, int]] = []  # a heap of slots, by the point at which each is free again
    slots = {}
    for word in sorted((each for each in words if ranges[each]), key=lambda each: ranges[each][0]):
        if taken and taken[0][0] <= ranges[word][0]:
            _, slot = heapq.heappop(taken)
        elif word.bank is Bank.SCALAR:
            slot, function.spill_lanes = function.spill_lanes, function.spill_lanes + 1
        else:
            slot, function.spilled_vgprs = function.frame.allocate(4), function.spilled_vgprs + 1
        heapq.heappush(taken, (ranges[word][-1], slot))
        slots[word] = slot
    return slots


def _stand_ins(words: list[Register], groups: RegisterGroups) -> dict[Register, Register]:
    """New registers for the words, standing to each other as the words do."""
    positions: dict[RegisterGroup, list[int]] = defaultdict(list)
    for word in words:
        positions[groups[word]].append(groups[word].words.index(word))
    stand_ins: dict[Register, Register] = {}
    for group, used in positions.items():
        alignment = group.alignment if min(used) < max(used) else 1
        span = group.words[min(used) // alignment * alignment : max(used) + 1]
        temporary = groups.add(RegisterGroup(list(fresh(span[0].bank, len(span))), alignment, is_temporary=True))
        stand_ins.update(zip(span, temporary.words, strict=True))
    return stand_ins


def _transfer(
    target: Subtarget, direction: str, register: Register, slot: int, groups: RegisterGroups
) -> list[MachineInstr]:
    if register.bank is Bank.SCALAR:
        defs, uses = ([register], []) if direction == "load" else ([], [register])
        return [MachineInstr(f"{direction}_lane", [*defs], [*uses, slot])]
    if slot <= MAX_SCRATCH_OFFSET:
        return [frame_word(target, direction, register, None, FRAME_BASE, slot)]
    index = groups.add(RegisterGroup([Register(Bank.VECTOR)], is_temporary=True)).words[0]
    return [copy(index, slot), frame_word(target, direction, register, index, FRAME_BASE, 0)]
