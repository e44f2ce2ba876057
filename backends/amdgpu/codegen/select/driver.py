"""Selects each instruction in turn, last first, so that one whose readers have absorbed it can be left out."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.convention import CALL, TRAP
from wavecheck.backends.amdgpu.codegen.mir import (
    M0,
    ONES,
    PSEUDO_OPERATIONS,
    RETURN_ADDRESS,
    SCC,
    SGPRS,
    SP,
    Bank,
    Effect,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    Register,
    copy,
    registers_in,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.select import arithmetic, conditions, memory
from wavecheck.backends.amdgpu.codegen.select.control import Control
from wavecheck.backends.amdgpu.codegen.select.selector import Selector
from wavecheck.backends.amdgpu.isa.units import Unit


def select_instructions(function: MachineFunction) -> None:
    s = Selector(function)
    control = Control(s)
    selected: dict[MachineBlock, list[MachineInstr]] = {}
    for block in reversed(function.blocks):
        backwards: list[MachineInstr] = []
        control.leave(block)
        _collect(s, backwards)
        for instruction in reversed(block.instructions):
            if instruction.op == "restore_stack" and not _may_free_stack(function, instruction, block):
                continue
            is_needed = instruction.effect > Effect.READS or any(map(s.is_needed, instruction.written()))
            if is_needed and instruction.op not in ("phi", "branch"):
                RULES.get(instruction.op, _machine_instruction)(s, instruction)
                _collect(s, backwards)
        control.enter(block)
        _collect(s, backwards)
        selected[block] = backwards[::-1]
    for block, code in selected.items():
        block.instructions = code
    _open_lds(function)


def _may_free_stack(function: MachineFunction, restore: MachineInstr, restoring: MachineBlock) -> bool:
    """Not if lanes have begun to wait since the pointer was saved: they may still need what lies above it."""
    if not restoring.waiting:
        return True
    if not restore.origins or restore.origins[0].loop is not restoring.loop:
        return False
    between = function.blocks[restore.origins[0].index : restoring.index]
    return all(successor.index <= restoring.index for block in between for successor in block.successors)


def _collect(s: Selector, backwards: list[MachineInstr]) -> None:
    for instruction in reversed(s.code):
        s.needed.update(instruction.read())
        backwards.append(instruction)
    s.code = []


def _machine_instruction(s: Selector, instruction: MachineInstr) -> None:
    """Lowering has chosen it already."""
    if instruction.op not in PSEUDO_OPERATIONS:
        s.target.require(instruction.op)
    if s.target.is_vector_comparison(instruction.op):
        conditions.compare(s, instruction)
    elif s.target.unit(instruction.op) is Unit.VALU:
        _vector_instruction(s, instruction)
    else:
        if s.target.unit(instruction.op) is Unit.LDS:
            instruction.uses = [s.vgprs(use) for use in instruction.uses]
        s.code.append(instruction)


def _vector_instruction(s: Selector, instruction: MachineInstr) -> None:
    defs = [
        s.mask(each) if isinstance(each, Register) and each.bank is Bank.MASK else each for each in instruction.defs
    ]
    s.vector(instruction.op, defs, *instruction.uses).modifiers = instruction.modifiers


def _address(s: Selector, instruction: MachineInstr) -> None:
    instruction.implicit_defs = (SCC,)
    s.code.append(instruction)


def _call(s: Selector, instruction: MachineInstr) -> None:
    call = s.emit(CALL, [RETURN_ADDRESS], [s.sgprs(instruction.uses[0])], Effect.BOUNDARY)
    call.implicit_uses, call.implicit_defs = instruction.implicit_uses, (M0, *instruction.implicit_defs)


def _trap(s: Selector, instruction: MachineInstr) -> None:
    number, queue = instruction.uses
    if not s.target.processor.has("doorbell-id") and number == TRAP:  # the handler wants the queue, and does not return
        s.code += map(copy, SGPRS[:2], words_of(queue))
    s.emit("s_trap", [], [number], Effect.BOUNDARY)


def _restore_stack(s: Selector, instruction: MachineInstr) -> None:
    s.emit("copy", [SP], instruction.uses, Effect.ORDERED)


def _inline_asm(s: Selector, instruction: MachineInstr) -> None:
    """An operand that is tied to a result is first copied into it."""
    assert instruction.template
    for position, tie in enumerate(instruction.template.ties):
        if tie is not None:
            result = registers_in([instruction.defs[tie]])
            s.code += map(copy, result, words_of(instruction.uses[position]))
            instruction.uses[position] = instruction.defs[tie]
    s.code.append(instruction)


def _open_lds(function: MachineFunction) -> None:
    """On gfx8, M0 limits LDS addresses. Set it at the start, and again after whatever overwrites it."""
    if any(M0 in each.implicit_uses for each in function.instructions()):
        for block in function.blocks:
            code = [copy(M0, ONES)] if block.index == 0 else []
            for instruction in block.instructions:
                code.append(instruction)
                if M0 in instruction.implicit_defs or (instruction.op == "asm" and M0 in instruction.read()):
                    code.append(copy(M0, ONES))
            block.instructions = code


RULES: dict[str, Callable[[Selector, MachineInstr], None]] = {
    **arithmetic.RULES,
    **conditions.RULES,
    **memory.RULES,
    "address": _address,
    "call": _call,
    "trap": _trap,
    "restore_stack": _restore_stack,
    "asm": _inline_asm,
}
