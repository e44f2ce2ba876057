"""Selects comparisons and what reads them. A mask may hold anything in the bits of lanes that are off."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.constants import is_inline
from wavecheck.backends.amdgpu.codegen.lower.simplify import COMPARISONS, MASK_LOGIC
from wavecheck.backends.amdgpu.codegen.mir import (
    TRUE,
    MachineInstr,
    Operand,
    Register,
    copy,
    definition_of,
    is_vector,
    registers_in,
)
from wavecheck.backends.amdgpu.codegen.select.selector import Selector

INTEGER_COMPARISONS = {
    f"cmp_{relation}_{type}": f"v_cmp_{relation}_{type}"
    for relation in COMPARISONS
    for type in ("i32", "u32", "i64", "u64")
}
SCALAR_COMPARISONS = {
    **{
        f"cmp_{relation}_{type}": f"s_cmp_{relation}_{type}"
        for relation in ("eq", "lt", "le", "gt", "ge")
        for type in ("i32", "u32")
    },
    "cmp_ne_u32": "s_cmp_lg_u32",
    "cmp_ne_i32": "s_cmp_lg_i32",
    "cmp_eq_u64": "s_cmp_eq_u64",
    "cmp_ne_u64": "s_cmp_lg_u64",
}


def _is_scalar_comparison(instruction: MachineInstr) -> bool:
    return instruction.op in SCALAR_COMPARISONS and not any(map(is_vector, instruction.uses))


def set_scc(s: Selector, condition: Operand) -> None:
    """From a mask that is the same in all active lanes. SCC does not last, so a comparison is made again."""
    source = condition.definition if isinstance(condition, Register) else None
    if source and _is_scalar_comparison(source):
        s.scalar(SCALAR_COMPARISONS[source.op], None, *source.uses)
    else:
        s.on_masks("s_and", s.new_mask(), s.mask(condition), s.function.exec)


def compare(s: Selector, instruction: MachineInstr) -> None:
    result = s.mask(instruction.defs[0])
    if _is_scalar_comparison(instruction):
        set_scc(s, instruction.defs[0])
        s.on_masks("s_cselect", result, "-1", "0")
        return
    op = INTEGER_COMPARISONS.get(instruction.op, instruction.op)
    if not s.target.processor.has("vop3-literal") and any(
        isinstance(use, int) and not is_inline(use) for use in instruction.uses
    ):
        s.vector(op, [s.function.vcc], *instruction.uses)  # the encoding that has a literal
        s.code += [copy(word, half) for word, half in zip(registers_in([result]), s.function.vcc, strict=True)]
    else:
        s.vector(op, [result], *instruction.uses)


def _select(s: Selector, instruction: MachineInstr) -> None:
    (result,), (condition, if_true, if_false) = instruction.defs, instruction.uses
    if is_vector(result):
        s.vector("v_cndmask_b32", [result], if_false, if_true, s.mask(condition))
    else:
        set_scc(s, condition)
        s.scalar("s_cselect_b32", result, if_true, if_false)


def _logic(s: Selector, instruction: MachineInstr) -> None:
    stem, (left, right) = instruction.op.replace("mask", "s"), instruction.uses
    for first, second in ((left, right), (right, left)) if stem != "s_xor" else ():
        if (inverse := definition_of(second, "mask_xor")) and inverse.uses[1] == TRUE:
            stem, left, right = f"{stem}n2", first, inverse.uses[0]
            break
    s.on_masks(stem, s.mask(instruction.defs[0]), s.mask(left), s.mask(right))


def _ballot(s: Selector, instruction: MachineInstr) -> None:
    s.on_masks("s_and", instruction.defs[0], s.mask(instruction.uses[0]), s.function.exec)


RULES: dict[str, Callable[[Selector, MachineInstr], None]] = {
    "select": _select,
    **dict.fromkeys(INTEGER_COMPARISONS, compare),
    **dict.fromkeys(MASK_LOGIC, _logic),
    "ballot": _ballot,
}
