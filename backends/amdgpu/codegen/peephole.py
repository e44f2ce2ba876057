"""Turns copies into moves, drops those that change nothing, and joins neighbours that one instruction can do."""

from wavecheck.backends.amdgpu.codegen.constants import inline_text, is_inline
from wavecheck.backends.amdgpu.codegen.mir import (
    SCC,
    Bank,
    Effect,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    Word,
    is_vector,
    operand_of,
    words_of,
)
from wavecheck.backends.integers import signed


def clean_up(function: MachineFunction) -> None:
    for block in function.blocks:
        code: list[MachineInstr] = []
        for instruction in _without_repeats(block.instructions):
            joined = code and (_wide_move(code[-1], instruction) or _save_exec(function, code[-1], instruction))
            if joined:
                code[-1] = joined
            else:
                code.append(instruction)
        block.instructions = [_move(each) if each.op == "copy" else each for each in code]


def _without_repeats(code: list[MachineInstr]) -> list[MachineInstr]:
    """Leave out a copy or a scalar comparison whose result is still there from last time."""
    holds: dict[Register, tuple[str, list[Operand]]] = {}
    readers: dict[Register, list[Register]] = {}
    kept = []
    for instruction in code:
        written, recipe = instruction.written(), (instruction.op, instruction.uses)
        is_simple = instruction.op == "copy" or (written == [SCC] and instruction.effect is Effect.NONE)
        if is_simple and holds.get(written[0]) == recipe:
            continue
        kept.append(instruction)
        if instruction.effect is Effect.BOUNDARY:
            holds, readers = {}, {}
            continue
        for register in written if holds else ():
            for stale in (register, *readers.pop(register, ())):
                holds.pop(stale, None)
        if is_simple:
            holds[written[0]] = recipe
            for register in instruction.read():
                readers.setdefault(register, []).append(written[0])
    return kept


def _is_pair(low: Operand, high: Operand) -> bool:
    if not (isinstance(low, Register) and isinstance(high, Register)):
        return False
    return low.bank is Bank.SCALAR and low.number % 2 == 0 and high.number == low.number + 1


def _wide_move(first: MachineInstr, second: MachineInstr) -> MachineInstr | None:
    if first.op != "copy" or second.op != "copy" or not _is_pair(first.defs[0], second.defs[0]):
        return None
    sources: tuple[Word, ...] = words_of(first.uses[0]) + words_of(second.uses[0])
    source = sources if _is_pair(*sources) else inline_text(sources)
    if source is None or max(first.effect, second.effect) > Effect.NONE:
        return None
    return MachineInstr("s_mov_b64", [words_of(first.defs[0]) + words_of(second.defs[0])], [source])


def _save_exec(function: MachineFunction, first: MachineInstr, second: MachineInstr) -> MachineInstr | None:
    mask_op, exec_mask = function.target.mask_op, operand_of(function.exec)
    saves = first.op == mask_op("s_mov") and first.uses == [exec_mask]
    if (
        not saves
        or second.op != mask_op("s_and")
        or words_of(second.defs[0]) != function.exec
        or second.uses[0] != exec_mask
    ):
        return None
    fused = MachineInstr(mask_op("s_and_saveexec"), first.defs, second.uses[1:], Effect.BOUNDARY)
    fused.implicit_defs, fused.implicit_uses = (SCC, *function.exec), function.exec
    return fused


def _move(instruction: MachineInstr) -> MachineInstr:
    source = instruction.uses[0]
    instruction.op = "v_mov_b32" if is_vector(instruction.defs[0]) else "s_mov_b32"
    if (
        instruction.op == "s_mov_b32"
        and isinstance(source, int)
        and not is_inline(source)
        and signed(source, 32) == signed(source, 16)
    ):
        instruction.op, instruction.uses = "s_movk_i32", [f"{source & 0xFFFF:#x}"]
    return instruction
