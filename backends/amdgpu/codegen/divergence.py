"""Finds which values may differ between lanes, where lanes may have to wait, and which register file holds each value.

The wave always runs the earliest block that any lane has reached. The lanes that are bound for later blocks wait there.
So a branch on a divergent value makes lanes wait, and a phi is divergent if lanes can reach it at different times.
This needs no structured control flow and duplicates no code. A branch on a uniform value stays scalar, even inside
divergent code. A value that leaves a divergent loop goes to a VGPR, so that each lane keeps that of its own last turn.
"""

from functools import partial

from wavecheck.backends.amdgpu.codegen.mir import (
    CONSTANT,
    FLAT,
    GLOBAL,
    LOCAL,
    ONES,
    PRIVATE,
    Bank,
    Effect,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    Register,
    Word,
    define,
    first_of,
    substitute,
)
from wavecheck.backends.amdgpu.codegen.select.arithmetic import has_scalar_form

ONE_FOR_THE_WAVE = frozenset(("first_lane", "read_lane", "ballot", "asm"))  # an asm's constraints say otherwise


def find_divergence(function: MachineFunction) -> None:
    analysis = _Analysis(function)
    analysis.run()
    _copy_out_of_loops(function, analysis)


class _Analysis:
    def __init__(self, function: MachineFunction) -> None:
        self.function = function
        self.homes = {
            register: block
            for block in function.blocks
            if block.loop
            for instruction in block.instructions
            for register in instruction.written()
            if register.number < 0
        }
        self.unclobbered = _loads_before_any_write(function)
        self.changes = 0

    def run(self) -> None:
        """Each loop settles before what follows it is looked at."""
        blocks, index, changes_at_header = self.function.blocks, 0, {}
        while index < len(blocks):
            block = blocks[index]
            changes_at_header[block] = self.changes
            for instruction in block.instructions:
                self._classify(block, instruction)
            self._follow_edges(block)
            loop = block.loop
            is_unsettled = loop and block is loop.latch and changes_at_header[loop.header] != self.changes
            index = loop.header.index if loop and is_unsettled else index + 1

    def outlives_turn(self, register: Register, block: MachineBlock) -> bool:
        """Whether the block sees the value after a loop that lanes leave in different turns."""
        loop = self.homes[register].loop if register in self.homes else None
        while loop and block not in loop:
            if loop.divergent:
                return True
            loop = loop.parent
        return False

    def _classify(self, block: MachineBlock, instruction: MachineInstr) -> None:
        op, reads = instruction.op, instruction.read()
        if op in ONE_FOR_THE_WAVE:
            return
        if op == "phi":
            sources = zip(instruction.uses, instruction.origins, strict=True)
            divergent = any(
                origin.waiting >> block.index & 1 or (isinstance(use, Register) and self._differs(use, origin))
                for use, origin in sources
            )
        else:
            divergent = any(self._differs(register, block) for register in reads)
            divergent |= op == "atomic" or (op == "load" and instruction.memory.space in (PRIVATE, FLAT))
        is_vector = (
            divergent or any(register.bank is Bank.VECTOR for register in reads) or not self._can_be_scalar(instruction)
        )
        for register in instruction.written():
            if register.number < 0:
                if divergent and not register.divergent:
                    register.divergent = True
                    self.changes += 1
                if is_vector and register.bank is Bank.SCALAR:
                    register.bank = Bank.VECTOR
                    self.changes += 1

    def _differs(self, register: Register, block: MachineBlock) -> bool:
        return register.divergent or (register in self.homes and self.outlives_turn(register, block))

    def _can_be_scalar(self, instruction: MachineInstr) -> bool:
        if instruction.op != "load":
            return has_scalar_form(self.function.target, instruction)
        access = instruction.memory  # the scalar cache does not see what vector instructions write
        is_stable = access.invariant or instruction in self.unclobbered
        return is_stable and access.space in (GLOBAL, CONSTANT) and access.size >= 4

    def _follow_edges(self, block: MachineBlock) -> None:
        targets = [1 << successor.index for successor in block.successors]
        splits = len(targets) > 1 and isinstance(block.condition, Register) and self._differs(block.condition, block)
        for bound in [sum(targets)] if splits else targets:
            self._go_to_first(block.waiting | bound)
        if block.waiting:
            self._go_to_first(block.waiting)  # the block is skipped if it has no lanes
        for successor in block.successors:
            loop = block.loop
            while loop and successor not in loop:
                others_stay = block.waiting and first_of(block.waiting) <= loop.latch.index
                if (splits or others_stay) and not loop.divergent:
                    loop.divergent = True
                    self.changes += 1
                loop = loop.parent

    def _go_to_first(self, blocks: int) -> None:
        first, others = self.function.blocks[first_of(blocks)], blocks & blocks - 1
        if others & ~first.waiting:
            first.waiting |= others
            self.changes += 1


def _loads_before_any_write(function: MachineFunction) -> set[MachineInstr]:
    """When a kernel starts, all caches agree with memory."""
    loads: set[MachineInstr] = set()
    in_this_loop: list[MachineInstr] = []
    for block in function.blocks if function.is_kernel else ():
        if block.loop is None:
            loads.update(in_this_loop)
            in_this_loop = []
        for instruction in block.instructions:
            if instruction.op == "load" and instruction.effect <= Effect.READS:
                (in_this_loop.append if block.loop else loads.add)(instruction)
            elif _may_publish(instruction):
                return loads
    return loads


def _may_publish(instruction: MachineInstr) -> bool:
    """Whether global memory may look different afterwards."""
    if instruction.op in ("load", "store"):
        access = instruction.memory
        return access.scope is not None or (instruction.op == "store" and access.space not in (LOCAL, PRIVATE))
    return instruction.effect > Effect.READS and instruction.op not in ("branch", "copy")


def _copy_out_of_loops(function: MachineFunction, analysis: _Analysis) -> None:
    """A lane that has left a loop needs the value of its own last turn, which only a VGPR keeps."""
    kept: dict[Register, Register] = {}

    def outside(block: MachineBlock, code: list[MachineInstr], register: Register) -> Word:
        if not analysis.outlives_turn(register, block):
            return register
        word = kept.setdefault(register, Register(Bank.VECTOR, zeros=register.zeros, divergent=True))
        if register.bank is not Bank.MASK:
            return word
        mask = Register(Bank.MASK, divergent=True)
        code.append(define("cmp_ne_u32", mask, [word, 0]))
        return mask

    if not any(loop.divergent for loop in function.loops):
        return
    for block in function.blocks:
        code: list[MachineInstr] = []
        for instruction in block.instructions:
            places = instruction.origins if instruction.op == "phi" else [block] * len(instruction.uses)
            instruction.uses = [
                substitute(use, partial(outside, place, code))
                for use, place in zip(instruction.uses, places, strict=True)
            ]
            code.append(instruction)
        block.instructions = code
    for register, word in kept.items():
        is_mask = register.bank is Bank.MASK
        keep = define("select", word, [register, ONES, 0]) if is_mask else define("copy", word, [register])
        analysis.homes[register].append_before_branch([keep])
