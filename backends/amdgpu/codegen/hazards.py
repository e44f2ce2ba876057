"""Inserts s_nop, and waits on dependency counters, where the table of hazards asks for them.

A function leaves no hazard open for its caller or its callee, except that a caller waits for results to be forwarded.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from wavecheck.backends.amdgpu.codegen import dataflow
from wavecheck.backends.amdgpu.codegen.convention import CALL, CALLEE_SAVED, STACK_POINTERS
from wavecheck.backends.amdgpu.codegen.emit.instructions import Printer
from wavecheck.backends.amdgpu.codegen.mir import (
    FIRST_VGPR,
    Effect,
    MachineFunction,
    MachineInstr,
    Register,
    registers_in,
)
from wavecheck.backends.amdgpu.hazards.facts import SCALARS, VGPRS
from wavecheck.backends.amdgpu.hazards.rdna import SHADER_HAZARDS
from wavecheck.backends.amdgpu.hazards.rules import LONGEST_WAIT
from wavecheck.backends.amdgpu.hazards.tracker import Roles, Tracker, Violation, rule_book
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind, Opcode, Operand
from wavecheck.backends.amdgpu.isa.units import Unit
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Refusal

LONGEST_NOP = 8
FORWARDING = 2  # the wait states after which any VALU instruction can read a plain VALU result
INSIDE = 1  # stands for the address of a line of the same inline asm, between whose lines nothing can be put


def avoid_hazards(function: MachineFunction) -> None:
    hazards = {each: None for each in rule_book(function.target.processor).hazards if each not in SHADER_HAZARDS}
    if hazards:
        start = Tracker(hazards)
        if not function.is_kernel:
            start.assume_unknown_past()
        dataflow.rewrite(function, start, _Hazards(function).visit)


@lru_cache(maxsize=1 << 13)
def _roles(processor: Processor, line: str) -> Roles:
    return rule_book(processor).roles(instruction_set(processor).parse(line))


@lru_cache(maxsize=1 << 13)
def _arithmetic_roles(processor: Processor, opcode: Opcode, operands: tuple[tuple[int, int], ...]) -> Roles:
    """Quicker than by way of text. Each operand is its first register and their number, which is 0 for a constant."""
    decoded = tuple(
        Operand(Kind.VGPR, first - FIRST_VGPR, count) if first >= FIRST_VGPR else Operand(Kind.SGPR, first, count)
        for first, count in operands
    )
    return rule_book(processor).roles(Instruction(opcode, decoded, opcode.modifiers, 0))


def _set_of(registers: Iterable[Register]) -> int:
    return sum({1 << register.number for register in registers})


LASTING_SGPRS = _set_of(CALLEE_SAVED | STACK_POINTERS) & SCALARS


class _Hazards:
    def __init__(self, function: MachineFunction) -> None:
        self.target, self.processor, self.printer = function.target, function.target.processor, Printer(function, 0)

    def visit(self, tracker: Tracker, instruction: MachineInstr) -> list[MachineInstr]:
        lines, code = self._lines(instruction), list[MachineInstr]()
        while tracker.open and (remedy := self._remedy(tracker, instruction, lines)):
            assert len(code) < LONGEST_WAIT, f"`{remedy}` does not end its hazard"
            op, _, operands = remedy.partition(" ")
            code.append(MachineInstr(op, uses=[operands] if operands else [], effect=Effect.BOUNDARY))
            tracker.step(_roles(self.processor, remedy))
        for roles in lines:
            tracker.step(roles)
        if instruction.op == CALL:
            self._come_back(tracker, _set_of(instruction.implicit_defs) & VGPRS)
        return [*code, instruction]

    def _lines(self, instruction: MachineInstr) -> list[Roles]:
        if instruction.op == "address":  # only the assembler can read a relocation
            lines = self.printer.lines(replace(instruction, uses=["symbol"]))[0]
            return [_roles(self.processor, re.sub(r"symbol@.*", "0", line)) for line in lines]
        unit = self.target.unit(instruction.op)
        if not instruction.modifiers and (unit is Unit.VALU or (unit is Unit.SALU and instruction.defs)):
            runs = [registers_in([each]) for each in (*instruction.defs, *instruction.uses)]
            operands = tuple([(run[0].number if run else 0, len(run)) for run in runs])
            return [_arithmetic_roles(self.processor, self.printer.encoding(instruction), operands)]
        found = []
        for line in self.printer.lines(instruction)[0]:
            with suppress(Refusal):  # inline asm has labels, directives and comments too
                found.append(_roles(self.processor, line.partition(";")[0].strip()))
        return found

    def _remedy(self, tracker: Tracker, instruction: MachineInstr, lines: list[Roles]) -> str:
        """One instruction that must come first, if any."""
        leaves = instruction.op in (CALL, "s_setpc_b64")
        violations = list(tracker.violations(lines[0])) if lines else []
        if leaves or len(lines) > 1:
            ahead = tracker.copy()
            for roles in lines:
                violations += (each for each in ahead.violations(roles) if each.trail.addresses[-1] != INSIDE)
                ahead.step(roles, INSIDE * (not leaves))
            violations += self._left_open(ahead, instruction) if leaves else ()
        for hazard in (each.hazard for each in violations if each.hazard.remedy):
            return hazard.remedy
        missing = max(((each.needed or 0) - each.trail.distance for each in violations), default=0)
        return f"s_nop {min(missing, LONGEST_NOP) - 1}" if missing else ""

    def _left_open(self, tracker: Tracker, jump: MachineInstr) -> list[Violation]:
        if jump.op == CALL:
            tracker.step(_roles(self.processor, "s_nop 0"))  # for the wait with which a function starts
        live = LASTING_SGPRS | _set_of(jump.implicit_uses)
        return [
            each
            for each in tracker.unsettled(_roles(self.processor, "v_nop").facts)
            if each.hazard.remedy or each.registers & live & (SCALARS if (each.needed or 0) <= FORWARDING else live)
        ]

    def _come_back(self, tracker: Tracker, results: int) -> None:
        """The callee may have written the results just before it returned."""
        move = _roles(self.processor, "v_mov_b32 v0, 0")
        tracker.step(replace(move, opens=[(stage, results) for stage, _ in move.opens if results]))
        tracker.step(_roles(self.processor, "s_setpc_b64 s[30:31]"))
        tracker.assume_unknown_past()
