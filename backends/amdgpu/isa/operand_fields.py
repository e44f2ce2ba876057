"""One operand in the bits of an instruction: its source code or register number, and its flags."""

from functools import cache, lru_cache

from wavecheck.backends.amdgpu.isa import constants, fields, registers
from wavecheck.backends.amdgpu.isa.constants import LITERAL
from wavecheck.backends.amdgpu.isa.immediates import describe_version
from wavecheck.backends.amdgpu.isa.model import LDS_DIRECT, M0, NULL, VCC, Kind, Operand, Slot
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.integers import signed

_FIRST_CONSTANT = 128
_FIRST_VGPR = 256
_FLAGS = {"h": "half", "va": "acc", "vo": "enable"}  # by what a slot accepts


class OperandFields:
    """`decode` takes the bits under `mask`, and the literal word if there is one."""

    def __init__(self, processor: Processor, slot: Slot, layout: fields.Layout, name: str) -> None:
        self._processor, self._slot, self._field = processor, slot, layout.get(name)
        flags = [*slot.input_modifiers.split(), *(flag for letters, flag in _FLAGS.items() if letters in slot.accepts)]
        self._flags = {flag: layout[f"{name}_{flag}"] for flag in flags if f"{name}_{flag}" in layout}
        self.mask = fields.mask_of(filter(None, (self._field, *self._flags.values())))
        self.encode = lru_cache(maxsize=4096)(self._encode)
        self.decode = lru_cache(maxsize=4096)(self._decode)

    def _encode(self, operand: Operand) -> int:
        if self._field is None or operand.kind is Kind.OFF:
            return 0
        bits = self._field.insert(self._code_of(operand))
        values = operand._asdict() | {"acc": operand.kind is Kind.AGPR, "enable": True}
        for flag, field in self._flags.items():
            bits |= field.insert(bool(values[flag]))
        return bits

    def _code_of(self, operand: Operand) -> int:
        """A field that holds only VGPRs is too narrow for _FIRST_VGPR, and drops it."""
        match operand.kind:
            case Kind.VGPR | Kind.AGPR:
                return _FIRST_VGPR + operand.value
            case Kind.SGPR:
                return registers.scalar_code(self._processor, operand.value)
            case Kind.SYMBOLIC:
                return 0 if self._slot.syntax else LITERAL
        return operand.code if operand.kind is Kind.CONSTANT else operand.value

    def _decode(self, bits: int, literal: int = 0) -> Operand | None:
        slot, field = self._slot, self._field
        if field is None:
            if "k" in slot.accepts:
                return constants.literal_constant(slot, literal)
            return Operand(Kind.SGPR, VCC, slot.dwords) if "c" in slot.accepts else Operand(Kind.OFF)
        code = field.extract(bits)
        if slot.syntax:
            return self._immediate(code, field.width)
        flags = {flag: bool(each.extract(bits)) for flag, each in self._flags.items()}
        if not flags.get("enable", True):
            return Operand(Kind.OFF)
        if code >= _FIRST_VGPR or (field.width < 9 and not set("snm") & set(slot.accepts)):
            operand = self._vector(code % _FIRST_VGPR, flags)
        else:
            operand = self._constant(code, literal) or self._scalar(code)
        if operand is None or (operand.kind is not Kind.CONSTANT and not registers.find_name(self._processor, operand)):
            return None
        return operand._replace(neg=flags.get("neg", False), abs=flags.get("abs", False), sext=flags.get("sext", False))

    def _immediate(self, code: int, width: int) -> Operand:
        if self._slot.syntax == "version":
            return Operand(Kind.IMMEDIATE, code, expression=describe_version(code))
        is_signed = self._slot.syntax == "offset" and self._processor.smem_offsets.start < 0
        return Operand(Kind.IMMEDIATE, signed(code, width) if is_signed else code)

    def _vector(self, number: int, flags: dict[str, bool]) -> Operand | None:
        accepts = self._slot.accepts
        if "half" in flags:
            return Operand(Kind.VGPR, number % 128 if "u" in accepts else number, half=int(flags["half"]))
        if flags.get("acc") or ("a" in accepts and "v" not in accepts):
            return Operand(Kind.AGPR, number, self._slot.dwords)
        is_taken = "v" in accepts and (number < 128 or "u" not in accepts)
        return Operand(Kind.VGPR, number, self._slot.dwords) if is_taken else None

    def _constant(self, code: int, literal: int) -> Operand | None:
        slot = self._slot
        if code == LITERAL:
            constant = constants.literal_constant(slot, literal) if "l" in slot.accepts else None
        else:
            constant = constants.inline_constant(slot, code) if "i" in slot.accepts else None
        return constant and constants.as_disassembled(slot, constant)

    def _scalar(self, code: int) -> Operand | None:
        slot, number = self._slot, registers.scalar_code(self._processor, code)
        if code == LDS_DIRECT:
            return Operand(Kind.SPECIAL, code) if "d" in slot.accepts else None
        if "s" not in slot.accepts and {NULL: "n", M0: "m"}.get(number, "s") not in slot.accepts:
            return None
        operand = Operand(Kind.SGPR if code < _FIRST_CONSTANT else Kind.SPECIAL, number, slot.dwords)
        if registers.fits_any_width(operand):
            return operand
        return operand._replace(value=number & -registers.scalar_alignment(slot.dwords))  # the low bits are unused


@cache
def operand_fields(processor: Processor, slot: Slot, encoding: str, extension: str, prefix: str) -> OperandFields:
    return OperandFields(
        processor, slot, fields.layout(processor, encoding, extension), slot.field and prefix + slot.field
    )
