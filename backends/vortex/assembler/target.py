"""What RISC-V adds to the shared assembler."""

import re
from functools import partial

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.mc import resolve
from wavecheck.backends.mc.assembler import Assembler, AssemblerTarget, DwarfConventions, suggestion
from wavecheck.backends.mc.directives.data import integers
from wavecheck.backends.mc.expressions import RelocatableValue, error_at, evaluate
from wavecheck.backends.mc.fixups import FixupKind, PlacedFixup
from wavecheck.backends.mc.lexer import Syntax
from wavecheck.backends.mc.objects import EM_RISCV, ObjectFile, SymbolType
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.vortex.assembler.attributes import COMPRESSING, NO_COMPRESSION, Attributes
from wavecheck.backends.vortex.assembler.emit import Emitter
from wavecheck.backends.vortex.assembler.operands import fit
from wavecheck.backends.vortex.assembler.pseudo import GLOBAL_ADDRESS, LOCAL_ADDRESS, PSEUDOS, Pseudo
from wavecheck.backends.vortex.assembler.relocations import FIELD_FIXUPS, FIXUPS_BY_KIND, RELOCATION_NUMBERS, SPECIFIERS
from wavecheck.backends.vortex.isa.forms import WRITTEN_FORMS, Form
from wavecheck.backends.vortex.isa.names import FLOAT_NUMBERS, INTEGER_NUMBERS, RA, SP
from wavecheck.backends.vortex.isa.opcodes import STANDARD, Opcode

_MNEMONIC = re.compile(r"[\w.$?]+")
_FORMAT = re.compile(r"(r4|sb|uj|[risbuj])\s")
_PC_RELATIVE_HIGH = FIELD_FIXUPS["upper", "pcrel_hi"].kind
_SINGLE_FLOAT_ABI = 0x2  # in the ELF header's flags

# The operands of `.insn`, by its format.
_R4 = "opcode, funct3, funct2, rd, rs1, rs2, fs3"
_FORMATS = {
    "r": ("opcode, funct3, funct7, rd, rs1, rs2", _R4),
    "r4": (_R4,),
    "i": ("opcode, funct3, rd, rs1, imm", "opcode, funct3, rd, imm(rs1)"),
    "s": ("opcode, funct3, rs2, offset(rs1)",),
    **dict.fromkeys(("b", "sb"), ("opcode, funct3, rs1, rs2, near",)),
    "u": ("opcode, rd, upper",),
    **dict.fromkeys(("j", "uj"), ("opcode, rd, far",)),
    "0x4,": ("word",),
}
_IGNORED_OPTIONS = ("norvc", "relax", "norelax", "exact", "noexact")  # we neither compress nor relax


class RiscvTarget(AssemblerTarget):
    syntax = Syntax(
        comment="#",
        separator=";",
        suffix_specifiers=frozenset({"plt"}),
        prefix_specifiers=SPECIFIERS,
        align_takes_bytes=False,
        data_directives=(".byte", ".half", ".word", ".quad"),
    )
    dwarf = DwarfConventions(1, -4, RA, SP, INTEGER_NUMBERS | {name: 32 + n for name, n in FLOAT_NUMBERS.items()})
    nop = STANDARD["addi"].word.to_bytes(4, "little")
    placeholder = STANDARD["unimp"].word.to_bytes(4, "little")

    def __init__(self, assembler: Assembler, dialect: str, hard_float: bool) -> None:
        super().__init__(assembler)
        self._dialect, self._hard_float = dialect, hard_float
        self._emit, self._attributes = Emitter(assembler), Attributes()
        self._position_independent = [False]  # a stack, for `.option push`
        self.directives = {
            **{name: partial(integers, size) for name, size in ((".half", 2), (".word", 4), (".dword", 8))},
            ".attribute": self._attributes.read,
            ".insn": self._insn,
            ".option": self._option,
        }

    def new_object(self, path: str) -> ObjectFile:
        return ObjectFile(path, EM_RISCV, 32, _SINGLE_FLOAT_ABI * self._hard_float)

    def start(self) -> None:
        self.assembler.section.alignment = 4

    def finish(self) -> None:
        self._attributes.emit(self.assembler)

    def assemble_instruction(self, text: str) -> None:
        written = _MNEMONIC.match(text)
        if not written:
            raise error_at(0, "unexpected token at start of statement")
        form, values = fit(Operands(self.assembler, text, written.end()), self._forms(written[0].lower()))
        if isinstance(form, Form):
            copies = {copy: values[source] for copy, source in form.copies.items()}
            self._emit.emit(form.opcode, values | form.constants | copies)
        else:
            (GLOBAL_ADDRESS if self._goes_through_got(written[0], form) else form).expand(self._emit, **values)

    def _goes_through_got(self, mnemonic: str, form: Pseudo) -> bool:
        return self._position_independent[-1] and form is LOCAL_ADDRESS and mnemonic.lower() == "la"

    def _forms(self, mnemonic: str) -> list[Form | Pseudo]:
        known = WRITTEN_FORMS.get(mnemonic, [])
        forms = [*(form for form in known if form.opcode.dialect in ("", self._dialect)), *PSEUDOS.get(mnemonic, ())]
        if forms:
            return forms
        if known:
            dialects = " or ".join(dict.fromkeys(f"-mcpu={form.opcode.dialect}" for form in known))
            raise error_at(0, f"'{mnemonic}' needs {dialects}")
        raise error_at(0, f"unrecognized instruction mnemonic{suggestion(mnemonic, [*WRITTEN_FORMS, *PSEUDOS])}")

    def _insn(self, assembler: Assembler, operands: Operands) -> None:
        named = operands.match(_FORMAT)
        if not named and "," in operands.text:
            if operands.absolute() != 4:
                raise Unsupported("only instructions of 4 bytes are supported")
            operands.expect(",")
        name = named[1] if named else "0x4,"
        shown = {"sb": "b", "uj": "j"}.get(name, name)
        opcode, values = fit(operands, [Opcode(f".insn {shown}", each, 0, 0, "") for each in _FORMATS[name]], True)
        major = values.get("opcode", values.get("word"))
        if not isinstance(major, int) or major & 3 != 3:
            raise InputError("the two low bits of a 4-byte instruction must be set")
        self._emit.emit(opcode, values)

    def _option(self, assembler: Assembler, operands: Operands) -> None:
        start, option = operands.position, operands.identifier()
        stack = self._position_independent
        if option == "push":
            stack.append(stack[-1])
        elif option == "pop":
            if len(stack) == 1:
                raise error_at(start, ".option pop with no .option push")
            stack.pop()
        elif option in ("pic", "nopic"):
            stack[-1] = option == "pic"
        elif option == "rvc" or (option == "arch" and COMPRESSING & set(re.findall(r"\+(\w+)", operands.text))):
            raise Unsupported(NO_COMPRESSION)
        elif option == "arch":
            operands.rest()
        elif option not in _IGNORED_OPTIONS:
            assembler.warn(f"unknown option '{option}'", start)
        assembler.show("\t.option\t{}", operands.text[start:])

    def patch(self, kind: FixupKind, old: int, value: int) -> int:
        return FIXUPS_BY_KIND[kind].insert(old, value)

    def relocation_type(self, kind: FixupKind, value: RelocatableValue, pc_relative: bool) -> int:
        if kind in FIXUPS_BY_KIND:
            number = FIXUPS_BY_KIND[kind].relocation
            if number is None:
                raise InputError("operand must be a constant, or a symbol with %lo, %pcrel_lo or %tprel_lo")
            if value.plus and value.specifier.startswith(("tprel", "tls")):
                value.plus.type = SymbolType.TLS
            return number
        name = f"{8 * kind.size}{'_PCREL' * pc_relative}"
        if name not in RELOCATION_NUMBERS or value.specifier:
            raise InputError(f"no relocation can put this value in {8 * kind.size} bits")
        return RELOCATION_NUMBERS[name]

    def needs_symbol(self, relocation_type: int) -> bool:
        return True  # a linker that relaxes moves code within a section

    def resolve_specially(self, fixup: PlacedFixup, value: RelocatableValue) -> bool:
        if value.minus:
            return self._relocate_difference(fixup, value)
        known = self._known_value(fixup, value)
        if known is not None:
            resolve.patch(self.assembler, fixup, known)
        return known is not None

    def _known_value(self, fixup: PlacedFixup, value: RelocatableValue) -> int | None:
        """The value of a `%specifier(…)` that the linker cannot change."""
        name, section = value.plus, fixup.section
        if value.specifier in ("hi", "lo") and not name:
            return value.constant
        if value.specifier == "pcrel_hi" and name and resolve.is_local_to(name, section):
            return name.offset + value.constant - fixup.offset
        if value.specifier == "pcrel_lo":
            high = self._emit.high_parts.get((name.section, name.offset)) if name and name.section else None
            if not (name and name.section and high):
                raise InputError("could not find corresponding %pcrel_hi")
            if high.kind == _PC_RELATIVE_HIGH and (target := evaluate(high.expression)):
                return self._known_value(PlacedFixup(name.section, name.offset, high.kind, high.expression), target)
        return None

    def _relocate_difference(self, fixup: PlacedFixup, value: RelocatableValue) -> bool:
        """Data that holds `a - b` gets one relocation that adds, and one that subtracts."""
        assert value.minus
        if fixup.kind in FIXUPS_BY_KIND or value.minus.type == SymbolType.SECTION:
            return False
        for operation, term in (("ADD", value._replace(minus=None)), ("SUB", RelocatableValue(0, value.minus))):
            resolve.add_relocation(self.assembler, fixup, RELOCATION_NUMBERS[f"{operation}{8 * fixup.kind.size}"], term)
        return True
