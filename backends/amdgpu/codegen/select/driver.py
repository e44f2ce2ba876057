"""Selects each instruction in turn, last first, so that one whose readers have absorbed it can be left out."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.convention import CALL, TRAP
from wavecheck.backends.amdgpu.codegen.mir import (
    M0,
    ONES,
    RETURN_ADDRESS,
    SCC,
    SGPRS,
    SP,
    Bank,
    Block,
    Effect,
    Function,
    Instruction,
    Register,
    copy,
    registers_in,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.select import arithmetic, conditions, memory
from wavecheck.backends.amdgpu.codegen.select.control import Control
from wavecheck.backends.amdgpu.codegen.select.selector import Selector


def select_instructions(function: Function) -> None:
    s = Selector(function)
    control = Control(s)
    selected: dict[Block, list[Instruction]] = {}
    for block in reversed(function.blocks):
        backwards: list[Instruction] = []
        control.leave(block)
        _collect(s, backwards)
        for instruction in reversed(block.instructions):
            if instruction.op == "restore_stack" and not _may_free_stack(function, instruction.detail, block):
                continue
            is_needed = instruction.effect > Effect.READS or any(map(s.is_needed, instruction.written()))
            if is_needed and instruction.op not in ("phi", "branch"):
                _rule_for(instruction.op)(s, instruction)
                _collect(s, backwards)
        control.enter(block)
        _collect(s, backwards)
        selected[block] = backwards[::-1]
    for block, code in selected.items():
        block.instructions = code
    _open_lds(function)


def _may_free_stack(function: Function, saving: Block | None, restoring: Block) -> bool:
    """Not if lanes have begun to wait since the pointer was saved: they may still need what lies above it."""
    if not restoring.waiting:
        return True
    if saving is None or saving.loop is not restoring.loop:
        return False
    between = function.blocks[saving.index : restoring.index]
    return all(successor.index <= restoring.index for block in between for successor in block.successors)


def _collect(s: Selector, backwards: list[Instruction]) -> None:
    for instruction in reversed(s.code):
        s.needed.update(instruction.read())
        backwards.append(instruction)
    s.code = []


def _rule_for(op: str) -> Callable[[Selector, Instruction], None]:
    if op in RULES:
        return RULES[op]
    if op.startswith(("cmp_", "v_cmp_")):
        return conditions.compare
    return _vector_instruction if op.startswith("v_") else _as_it_stands


def _vector_instruction(s: Selector, instruction: Instruction) -> None:
    defs = [
        s.mask(each) if isinstance(each, Register) and each.bank is Bank.MASK else each for each in instruction.defs
    ]
    s.vector(instruction.op, defs, *instruction.uses).modifiers = instruction.modifiers


def _as_it_stands(s: Selector, instruction: Instruction) -> None:
    if instruction.op.startswith("ds_"):
        instruction.uses = [s.vgprs(use) for use in instruction.uses]
    s.code.append(instruction)


def _address(s: Selector, instruction: Instruction) -> None:
    instruction.implicit_defs = (SCC,)
    s.code.append(instruction)


def _call(s: Selector, instruction: Instruction) -> None:
    call = s.emit(CALL, [RETURN_ADDRESS], [s.sgprs(instruction.uses[0])], Effect.BOUNDARY)
    call.implicit_uses, call.implicit_defs = instruction.implicit_uses, (M0, *instruction.implicit_defs)


def _trap(s: Selector, instruction: Instruction) -> None:
    number, queue = instruction.uses
    if s.target.generation == 8 and number == TRAP:  # the handler wants the queue, and does not return
        s.code += map(copy, SGPRS[:2], words_of(queue))
    s.emit("s_trap", [], [number], Effect.BOUNDARY)


def _restore_stack(s: Selector, instruction: Instruction) -> None:
    s.emit("copy", [SP], instruction.uses, Effect.ORDERED)


def _inline_asm(s: Selector, instruction: Instruction) -> None:
    """An operand that is tied to a result is first copied into it."""
    for position, tie in enumerate(instruction.detail.ties):
        if tie is not None:
            result = registers_in([instruction.defs[tie]])
            s.code += map(copy, result, words_of(instruction.uses[position]))
            instruction.uses[position] = instruction.defs[tie]
    s.code.append(instruction)


def _open_lds(function: Function) -> None:
    """On gfx8, M0 limits LDS addresses. Set it at the start, and again after whatever overwrites it."""
    if any(M0 in each.implicit_uses for each in function.instructions()):
        for block in function.blocks:
            code = [copy(M0, ONES)] if block.index == 0 else []
            for instruction in block.instructions:
                code.append(instruction)
                if M0 in instruction.implicit_defs or (instruction.op == "asm" and M0 in instruction.read()):
                    code.append(copy(M0, ONES))
            block.instructions = code


RULES: dict[str, Callable[[Selector, Instruction], None]] = {
    **arithmetic.RULES,
    **conditions.RULES,
    **memory.RULES,
    "address": _address,
    "call": _call,
    "trap": _trap,
    "restore_stack": _restore_stack,
    "asm": _inline_asm,
}
