"""Emits machine instructions, and moves each operand to where the instruction can read it."""

from collections import Counter
from collections.abc import Sequence

from wavecheck.backends.amdgpu.codegen.constants import inline_text, is_inline
from wavecheck.backends.amdgpu.codegen.mir import (
    SCC,
    Bank,
    Effect,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    Registers,
    Word,
    copy,
    definition_of,
    fresh,
    is_vector,
    operand_of,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.select.sources import SWAPPED, can_be_short, take_float_modifiers
from wavecheck.backends.amdgpu.isa.model import Slot, Type
from wavecheck.backends.amdgpu.isa.rules import constant_bus_limit

# Of the scalar operations that are selected, those that do not write SCC, and those that read it.
KEEPS_SCC = {"s_mov_b32", "s_mov_b64", "s_cselect_b32", "s_cselect_b64", "s_mul_i32", "s_mul_hi_u32", "s_mul_hi_i32"}
KEEPS_SCC |= {"s_brev_b32", "s_ff1_i32_b32", "s_flbit_i32_b32", "s_sext_i32_i8", "s_sext_i32_i16"}
READS_SCC = {"s_addc_u32", "s_subb_u32", "s_cselect_b32", "s_cselect_b64"}


class Selector:
    def __init__(self, function: MachineFunction) -> None:
        self.function, self.target = function, function.target
        self.code: list[MachineInstr] = []
        self.needed: set[Register] = set()  # by the code selected so far, which is all that follows
        self.use_counts = Counter(register for each in function.instructions() for register in each.read())
        self._masks: dict[Register, Registers] = {}

    def emit(
        self,
        op: str,
        defs: Sequence[Operand] = (),
        uses: Sequence[Operand] = (),
        effect: Effect = Effect.NONE,
        modifiers: str = "",
    ) -> MachineInstr:
        self.code.append(MachineInstr(op, list(defs), list(uses), effect, modifiers))
        return self.code[-1]

    def is_needed(self, register: Register) -> bool:
        return (self._masks.get(register, (register,))[0] if register.bank is Bank.MASK else register) in self.needed

    def sole_source(self, operand: Operand, op: str) -> MachineInstr | None:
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

    def scalar(self, op: str, result: Operand | None, *sources: Operand) -> MachineInstr:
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
        instruction.implicit_defs = () if op in KEEPS_SCC else (SCC,)
        instruction.implicit_uses = (SCC,) if op in READS_SCC else ()
        return instruction

    def on_masks(self, stem: str, result: Operand, *sources: Operand) -> MachineInstr:
        return self.scalar(self.target.mask_op(stem), result, *sources)

    # The vector unit

    def vector(self, op: str, defs: Sequence[Operand], *operands: Operand, reads_vcc: bool = False) -> MachineInstr:
        """Only one source may be a scalar register or a literal, or two on gfx10: they share the constant bus."""
        sources = list(operands)
        if op in SWAPPED and is_vector(sources[0]) and not is_vector(sources[1]):
            op, sources[:2] = SWAPPED[op], sources[1::-1]
        forms, instruction = self.target.forms(op), MachineInstr(op, list(defs), sources)
        take_float_modifiers(instruction, forms.sources)
        processor = self.target.processor
        bus = [source for source, slot in zip(sources, forms.sources, strict=True) if slot.type is Type.MASK]
        room = constant_bus_limit(processor, op) - reads_vcc
        placed: dict[tuple[Operand, Type], Operand] = {}  # v_div_scale needs equal sources to be in one place
        for index, slot in enumerate(forms.sources):
            key = sources[index], slot.type
            if slot.type is not Type.MASK and key not in placed:
                takes_literal = processor.has("vop3-literal") or (index == 0 and can_be_short(instruction, forms))
                placed[key] = self._place(sources[index], slot, bus, room, takes_literal)
            sources[index] = placed.get(key, sources[index])
        instruction.implicit_uses = self.function.vcc if reads_vcc else ()
        self.code.append(instruction)
        return instruction

    def _place(self, source: Operand, slot: Slot, bus: list[Operand], room: int, takes_literal: bool) -> Operand:
        if isinstance(source, int) and slot.type is Type.F16:
            source &= 0xFFFF
        if text := inline_text(words_of(source), slot.type):
            return text
        if is_vector(source) or len(bus) >= room:
            return self.vgprs(source)
        is_literal = isinstance(source, int) and takes_literal and not any(isinstance(each, str) for each in bus)
        bus.append(f"{source:#x}" if is_literal else self.sgprs(source))
        return bus[-1]
