"""Turns an opcode and its operands into bytes and fixups."""

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler
from wavecheck.backends.mc.expressions import Expression, evaluate
from wavecheck.backends.mc.fixups import Fixup
from wavecheck.backends.mc.objects import Section
from wavecheck.backends.mc.resolve import is_local_to
from wavecheck.backends.vortex.assembler.operands import specifier_of
from wavecheck.backends.vortex.assembler.relocations import FIELD_FIXUPS
from wavecheck.backends.vortex.isa.fields import FIELDS
from wavecheck.backends.vortex.isa.names import ZERO
from wavecheck.backends.vortex.isa.opcodes import STANDARD, Instruction, Opcode, encode
from wavecheck.backends.vortex.isa.printer import format_instruction

_OPPOSITES = {"beq": "bne", "bne": "beq", "blt": "bge", "bge": "blt", "bltu": "bgeu", "bgeu": "bltu"}


class Emitter:
    def __init__(self, assembler: Assembler) -> None:
        self.assembler = assembler
        self.high_parts: dict[tuple[Section, int], Fixup] = {}  # the fixup of each `auipc`, for `%pcrel_lo` to find

    def __call__(self, name: str, **operands: Expression) -> None:
        self.emit(STANDARD[name], operands)

    def emit(self, opcode: Opcode, operands: dict[str, Expression]) -> None:
        assembler = self.assembler
        if opcode.name in _OPPOSITES and not assembler.listing and self._is_far(target := operands["near"]):
            self.emit(STANDARD[_OPPOSITES[opcode.name]], operands | {"near": 8})
            self("jal", rd=ZERO, far=target)
            return
        numbers = {name: value for name, value in operands.items() if isinstance(value, int)}
        symbolic = {name: value for name, value in operands.items() if name not in numbers}
        fixups = [Fixup(0, FIELD_FIXUPS[name, specifier_of(value)].kind, value) for name, value in symbolic.items()]
        if fixups and opcode.name in ("lui", "auipc"):
            if fixups[0].kind.pc_relative != (opcode.name == "auipc"):
                raise InputError(f"{opcode.name} cannot take %{specifier_of(fixups[0].expression)}")
            if opcode.name == "auipc":
                self.high_parts[assembler.section, len(assembler.section.data)] = fixups[0]
        text = format_instruction(Instruction(opcode, numbers), spelled=symbolic) if assembler.listing else ""
        assembler.emit_instruction(encode(opcode, **numbers).to_bytes(4, "little"), text, fixups)

    def _is_far(self, target: Expression) -> bool:
        """Whether a branch must hop over a jump: its target is out of reach, or only the linker knows it."""
        if isinstance(target, int):
            return False
        section = self.assembler.section
        offset = len(section.data)

        def measure(was_far: int) -> int:
            value = evaluate(target)
            if was_far or value is None or value.plus is None:
                return was_far
            reach = FIELDS["near"].values
            distance = value.plus.offset + value.constant - offset
            return not (is_local_to(value.plus, section) and reach.start <= distance < reach.stop)

        return bool(self.assembler.estimate(0, measure))
