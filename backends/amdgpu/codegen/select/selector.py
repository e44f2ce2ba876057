"""Emits machine instructions, and moves each operand to where the instruction can read it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from wavecheck.backends.amdgpu.codegen.constants import inline_text, is_inline
from wavecheck.backends.amdgpu.codegen.mir import (
    SCC,
    Bank,
    Effect,
    Function,
    Instruction,
    Operand,
    Register,
    Registers,
    Word,
    Words,
    copy,
    definition_of,
    fresh,
    is_vector,
    operand_of,
    registers_in,
    words_of,
)
from wavecheck.backends.amdgpu.isa.model import Slot, Type

KEEPS_SCC = ("s_mov", "s_mul", "s_cselect", "s_brev", "s_ff1", "s_flbit", "s_sext")
READS_SCC = ("s_addc", "s_subb", "s_cselect")
SIGN_BITS = {Type.F16: 1 << 15, Type.F32: 1 << 31, Type.F64: 1 << 31}  # in the top word
ONE_SCALAR_SOURCE = ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64")  # even on gfx10

_MIRRORED = {
    "lt": "gt",
    "le": "ge",
    "nlt": "ngt",
    "nle": "nge",
    **{name: name for name in ["eq", "ne", "lg", "o", "u", "neq", "nlg"]},
}
_SYMMETRIC = (
    "add_u32 add_co_u32 addc_co_u32 and_b32 or_b32 xor_b32 mul_u32_u24 mul_i32_i24 min_i32 max_i32 min_u32 max_u32"
)
_SYMMETRIC += " add_f32 mul_f32 min_f32 max_f32 add_f16 mul_f16 min_f16 max_f16"
_REVERSED = [(f"v_{name}", f"v_{name}") for name in _SYMMETRIC.split()]
_REVERSED += [(f"v_sub_{type}", f"v_subrev_{type}") for type in ("u32", "co_u32", "f32", "f16")]
_REVERSED += [("v_subb_co_u32", "v_subbrev_co_u32")]
_REVERSED += [
    (f"v_cmp_{a}_{type}", f"v_cmp_{b}_{type}") for a, b in _MIRRORED.items() for type in ("i32", "u32", "f32", "f16")
]
# For each operation, the one that does the same with its first two sources exchanged.
SWAPPED = {first: second for pair in _REVERSED for first, second in (pair, pair[::-1])}


class Selector:
    def __init__(self, function: Function) -> None:
        self.function, self.target = function, function.target
        self.code: list[Instruction] = []
        self.needed: set[Register] = set()  # by the code selected so far, which is all that follows
        self.use_counts = Counter(register for each in function.instructions() for register in each.read())
        self._masks: dict[Register, Registers] = {}

    def emit(
        self,
        op: str,
        defs: Sequence[Operand] = (),
        uses: Sequence[Operand] = (),
        effect: Effect = Effect.NONE,
        detail: Any = None,
        modifiers: str = "",
    ) -> Instruction:
        self.code.append(Instruction(op, list(defs), list(uses), effect, detail, modifiers))
        return self.code[-1]

    def is_needed(self, register: Register) -> bool:
        return (self._masks.get(register, (register,))[0] if register.bank is Bank.MASK else register) in self.needed

    def sole_source(self, operand: Operand, op: str) -> Instruction | None:
        """The `op` that makes the operand, if nothing else reads its result."""
        found = definition_of(operand, op)
        return found if found and all(self.use_counts[register] == 1 for register in found.written()) else None

    # Operands

    def mask(self, operand: Operand) -> Operand:
        """The SGPRs that stand for a generic mask."""
        if not isinstance(operand, Register):
            return "-1" if operand else "0"
        if operand not in self._masks:
            self._masks[operand] = self.new_mask()
        return self._masks[operand]

    def new_mask(self) -> Registers:
        return fresh(Bank.SCALAR, self.target.mask_words)

    def in_bank(self, bank: Bank, word: Word) -> Register:
        if isinstance(word, Register) and word.bank is bank:
            return word
        moved = Register(bank)
        self.code.append(copy(moved, word))
        return moved

    def vgprs(self, operand: Operand) -> Operand:
        return operand_of(tuple([self.in_bank(Bank.VECTOR, word) for word in words_of(operand)]))

    def sgprs(self, operand: Operand) -> Operand:
        return operand_of(tuple([self.in_bank(Bank.SCALAR, word) for word in words_of(operand)]))

    # The scalar unit

    def scalar(self, op: str, result: Operand | None, *sources: Operand) -> Instruction:
        uses: list[Operand] = []
        literal = None
        for source in sources:
            if isinstance(source, tuple):
                source = inline_text(source, Type.BITS) or self.sgprs(source)
            elif isinstance(source, int) and not is_inline(source):
                literal = source if literal is None else literal
                source = source if source == literal else self.sgprs(source)
            uses.append(source)
        instruction = self.emit(op, [] if result is None else [result], uses)
        instruction.implicit_defs = () if op.startswith(KEEPS_SCC) else (SCC,)
        instruction.implicit_uses = (SCC,) if op.startswith(READS_SCC) else ()
        return instruction

    def on_masks(self, stem: str, result: Operand, *sources: Operand) -> Instruction:
        return self.scalar(self.target.mask_op(stem), result, *sources)

    # The vector unit

    def vector(self, op: str, defs: Sequence[Operand], *operands: Operand, reads_vcc: bool = False) -> Instruction:
        """Only one source may be a scalar register or a literal, or two on gfx10."""
        sources = list(operands)
        if op in SWAPPED and is_vector(sources[0]) and not is_vector(sources[1]):
            op, sources[:2] = SWAPPED[op], sources[1::-1]
        forms, instruction = self.target.forms(op), Instruction(op, list(defs))
        for index, slot in enumerate(forms.sources):
            if "neg" in slot.input_modifiers and slot.type in SIGN_BITS and op != "v_cndmask_b32":
                sources[index] = _take_modifiers(instruction, index, slot, sources[index])
        is_wide_bus = self.target.generation >= 10
        bus: list[object] = [
            source for source, slot in zip(sources, forms.sources, strict=True) if slot.type is Type.MASK
        ]
        room = 1 + (is_wide_bus and op not in ONE_SCALAR_SOURCE) - reads_vcc
        # Before gfx10, only the 32-bit encoding has a literal. It takes no modifiers, and no mask but VCC.
        takes_literal = is_wide_bus or (
            forms.short is not None
            and not (instruction.negated or instruction.absolute)
            and all(
                registers_in([mask])[0].number >= 0
                for mask, slot in zip(defs, forms.general.slots, strict=False)
                if slot.type is Type.MASK
            )
            and not (len(sources) > 1 and inline_text(words_of(sources[1]), forms.sources[1].type))
        )
        for index, (source, slot) in enumerate(zip(sources, forms.sources, strict=True)):
            if slot.type is not Type.MASK:
                source = self._place(source, slot, bus, room, takes_literal and (is_wide_bus or index == 0))
            instruction.uses.append(source)
        instruction.implicit_uses = self.function.vcc if reads_vcc else ()
        self.code.append(instruction)
        return instruction

    def _place(self, source: Operand, slot: Slot, bus: list[object], room: int, takes_literal: bool) -> Operand:
        if is_vector(source) or "s" not in slot.accepts:
            return self.vgprs(source)
        if isinstance(source, int) and slot.type is Type.F16:
            source &= 0xFFFF
        if text := inline_text(words_of(source), slot.type):
            return text
        if source not in bus and len(bus) >= room:
            return self.vgprs(source)
        if (
            isinstance(source, int)
            and takes_literal
            and not any(isinstance(other, int) and other != source for other in bus)
        ):
            placed: Operand = f"{source:#x}"
        else:
            placed = source = self.sgprs(source)
        if source not in bus:
            bus.append(source)
        return placed


def _take_modifiers(instruction: Instruction, index: int, slot: Slot, source: Operand) -> Operand:
    """A float source can be negated or made absolute on its way in."""
    *low, top = words_of(source)
    sign = SIGN_BITS[slot.type]
    if (flip := definition_of(top, "xor")) and flip.uses[1] == sign:
        instruction.negated |= 1 << index
        top = words_of(flip.uses[0])[0]
    if "abs" in slot.input_modifiers and (clear := definition_of(top, "and")) and clear.uses[1] == sign - 1:
        instruction.absolute |= 1 << index
        top = words_of(clear.uses[0])[0]
    words: Words = (*low, top)
    return operand_of(words)
