"""What the sources of a vector instruction allow: changing places, float modifiers, and a literal."""

from collections.abc import Sequence

from wavecheck.backends.amdgpu.codegen.constants import inline_text
from wavecheck.backends.amdgpu.codegen.mir import MachineInstr, definition_of, operand_of, registers_in, words_of
from wavecheck.backends.amdgpu.codegen.target import Forms
from wavecheck.backends.amdgpu.isa.model import Slot, Type

SIGN_BITS = {Type.F16: 1 << 15, Type.F32: 1 << 31, Type.F64: 1 << 31}  # in the top word

_SYMMETRIC = [
    *(
        "v_add_u32",
        "v_add_co_u32",
        "v_addc_co_u32",
        "v_and_b32",
        "v_or_b32",
        "v_xor_b32",
        "v_mul_u32_u24",
        "v_mul_i32_i24",
    ),
    *(f"v_{stem}_{type}" for stem in ("min", "max") for type in ("i32", "u32", "f32", "f16")),
    *(f"v_{stem}_{type}" for stem in ("add", "mul") for type in ("f32", "f16")),
]
_MIRRORED = {"lt": "gt", "le": "ge", "nlt": "ngt", "nle": "nge"} | {
    relation: relation for relation in ("eq", "ne", "lg", "o", "u", "neq", "nlg")
}
_PAIRS = [
    *((op, op) for op in _SYMMETRIC),
    *((f"v_sub_{type}", f"v_subrev_{type}") for type in ("u32", "co_u32", "f32", "f16")),
    ("v_subb_co_u32", "v_subbrev_co_u32"),
    *(
        (f"v_cmp_{a}_{type}", f"v_cmp_{b}_{type}")
        for a, b in _MIRRORED.items()
        for type in ("i32", "u32", "f32", "f16")
    ),
]
# For each operation, the one that does the same with its first two sources exchanged.
SWAPPED = {first: second for pair in _PAIRS for first, second in (pair, pair[::-1])}


def take_float_modifiers(instruction: MachineInstr, slots: Sequence[Slot]) -> None:
    """A float source can be negated or made absolute on its way in."""
    for index, slot in enumerate(slots if instruction.op != "v_cndmask_b32" else ()):
        if "neg" in slot.input_modifiers and slot.type in SIGN_BITS:
            (*low, top), sign = words_of(instruction.uses[index]), SIGN_BITS[slot.type]
            if (flip := definition_of(top, "xor")) and flip.uses[1] == sign:
                instruction.negated |= 1 << index
                top = words_of(flip.uses[0])[0]
            if "abs" in slot.input_modifiers and (clear := definition_of(top, "and")) and clear.uses[1] == sign - 1:
                instruction.absolute |= 1 << index
                top = words_of(clear.uses[0])[0]
            instruction.uses[index] = operand_of((*low, top))


def can_be_short(instruction: MachineInstr, forms: Forms) -> bool:
    """Before gfx10, only the 32-bit encoding has a literal. It has no modifiers, no mask but VCC, and a VGPR second."""
    if forms.short is None or instruction.negated or instruction.absolute:
        return False
    results = zip(instruction.defs, forms.general.slots, strict=False)
    if any(slot.type is Type.MASK and registers_in([mask])[0].number < 0 for mask, slot in results):
        return False
    first, *others = instruction.uses
    return not others or not (others[0] == first or inline_text(words_of(others[0]), forms.sources[1].type))
