"""AMDGPU's part of the assembler: instructions, target directives and relocations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from wavecheck.backends.amdgpu.assembler import hsa_kernel, kernel_code, relocations, resources
from wavecheck.backends.amdgpu.assembler.identity import (
    CODE_OBJECT_VERSIONS,
    TargetId,
    fill_header,
    full_target_id,
)
from wavecheck.backends.amdgpu.assembler.notes import METADATA_BLOCKS, NT_ISA_NAME, Notes
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Instruction, Kind
from wavecheck.backends.amdgpu.processors import Processor, operating_system
from wavecheck.backends.errors import InputError
from wavecheck.backends.mc import resolve
from wavecheck.backends.mc.assembler import Assembler, AssemblerTarget, DwarfConventions
from wavecheck.backends.mc.directives.data import read_alignment
from wavecheck.backends.mc.directives.symbols import declare_common
from wavecheck.backends.mc.expressions import Expression, RelocatableValue, error_at, is_expression
from wavecheck.backends.mc.fixups import Fixup, FixupKind, PlacedFixup
from wavecheck.backends.mc.lexer import Syntax
from wavecheck.backends.mc.objects import EM_AMDGPU, ObjectFile, SymbolType
from wavecheck.backends.mc.parser import Operands

_CACHED_LINES = 1 << 16


class Configuration(NamedTuple):
    processor: Processor
    triple: str
    code_object_version: int = CODE_OBJECT_VERSIONS[-1]  # until the source says otherwise
    checks_target_id: bool = True  # a source that names another target is an error


class _Encoded(NamedTuple):
    data: bytes
    text: str
    fixups: Sequence[Fixup]
    register_ends: tuple[int, int]  # one past the highest VGPR, and SGPR, that it names


@cache
def syntax_for(processor: Processor) -> Syntax:
    return Syntax(
        comment=";",
        verbatim=METADATA_BLOCKS + r"(?s:.*?)(?:\.end_(?P=block_name)|\Z)",
        suffix_specifiers=frozenset(relocations.SPECIFIERS),
        common_takes_bytes=False,
        functions=resources.functions(processor),
    )


@cache
def _known_lines(processor: Processor, with_text: bool) -> dict[str, _Encoded]:
    """Instructions that name no symbol. Compilers print the same ones again and again."""
    return {}


class AmdgpuTarget(AssemblerTarget):
    dwarf = DwarfConventions(instruction_size=4, data_alignment=4, return_address=16)
    nop = (0xBF80_0000).to_bytes(4, "little")
    placeholder = b"\xff" * 4
    lists_files = False

    def __init__(self, configuration: Configuration, assembler: Assembler) -> None:
        super().__init__(assembler)
        self.processor, self.triple, self.code_object_version, self._checks_target_id = configuration
        self.system = operating_system(self.triple)
        self.syntax = syntax_for(self.processor)
        self.stores_addends = self.system == "amdhsa"
        self._isa = instruction_set(self.processor)
        self._known = _known_lines(self.processor, assembler.listing is not None)
        self._read_a_symbol = False
        self._counters = (
            (".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr")
            if self.system == "amdhsa"
            else (".kernel.vgpr_count", ".kernel.sgpr_count")
        )
        self._notes = notes = Notes(assembler, loaded=self.system == "amdhsa")
        self.directives = {
            ".amdgcn_target": self._target_id,
            ".amd_amdgpu_isa": self._isa_name,
            ".amdhsa_code_object_version": self._code_object_version,
            ".amdhsa_kernel": self._kernel,
            ".amdgpu_lds": self._lds,
            ".amdgpu_hsa_kernel": self._kernel_symbol,
            ".amd_kernel_code_t": partial(kernel_code.define_header, processor=self.processor),
            ".amdgpu_metadata": notes.hsa_metadata,
            ".amdgpu_pal_metadata": notes.pal_metadata,
            ".amd_amdgpu_pal_metadata": notes.pal_registers,
            ".amd_amdgpu_hsa_metadata": notes.v2_metadata,
            ".hsa_code_object_version": self._v2_version,
            ".hsa_code_object_isa": partial(notes.v2_isa, self.processor.version),
        }

    def new_object(self, path: str) -> ObjectFile:
        return ObjectFile(path, EM_AMDGPU, bits=64)

    def start(self) -> None:
        symbols = self.assembler.symbols
        if self.system == "amdhsa":
            versions = [f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping")]
        else:
            versions = [f".option.machine_version_{part}" for part in ("major", "minor", "stepping")]
        for text, value in zip((*versions, *self._counters), (*self.processor.version, 0, 0), strict=True):
            symbols.predefine(text, value)
        self.assembler.section.alignment = 4
        if self.system == "amdhsa":
            self.assembler.show('\t.amdgcn_target "{}"', full_target_id(self.triple, self.processor))

    def finish(self) -> None:
        fill_header(self.assembler.object, self.system, self.processor, self.code_object_version)

    # Instructions

    def assemble_instruction(self, text: str) -> None:
        data, shown, fixups, register_ends = self._known.get(text) or self._encode(text)
        self.assembler.emit_instruction(data, shown, fixups)
        names = self.assembler.symbols.current
        for counter, end in zip(self._counters, register_ends, strict=True):
            name = names[counter]
            if type(name.value) is int and name.value < end:
                name.value, name.settled = end, None

    def _encode(self, text: str) -> _Encoded:
        isa, self._read_a_symbol = self._isa, False
        instruction = isa.parse(text, self._read_expression)
        shown = isa.format(instruction) if self.assembler.listing else ""
        fixups = [_fixup(*each) for each in isa.fixups(instruction)] if self._read_a_symbol else []
        encoded = _Encoded(isa.encode(instruction), shown, fixups, self._register_ends(instruction))
        if not self._read_a_symbol:
            if len(self._known) == _CACHED_LINES:
                self._known.clear()
            self._known[text] = encoded
        return encoded

    def _read_expression(self, text: str, offset: int, primary: bool = False) -> tuple[Expression, int]:
        self._read_a_symbol = True
        operands = Operands(self.assembler, text, offset)
        return operands.folded(primary), operands.position

    def _register_ends(self, instruction: Instruction) -> tuple[int, int]:
        vgprs = sgprs = 0
        for operand in instruction.operands + (instruction.dual.operands if instruction.dual else ()):
            if operand.kind is Kind.VGPR:
                vgprs = max(vgprs, operand.value + operand.dwords)
            elif operand.kind is Kind.SGPR and operand.value < self.processor.addressable_sgprs:
                sgprs = max(sgprs, operand.value + operand.dwords)
        return vgprs, sgprs

    def patch(self, kind: FixupKind, old: int, value: int) -> int:
        return relocations.branch_field(value) if kind is relocations.BRANCH else value

    def resolve_specially(self, fixup: PlacedFixup, value: RelocatableValue) -> bool:
        if fixup.kind is relocations.BRANCH:
            if value.absolute:
                raise InputError("a branch takes a label, or a number that is known at this point")
            resolve.patch(self.assembler, fixup, 0)  # one that is left to the linker branches to itself till then
        return False

    def relocation_type(self, kind: FixupKind, value: RelocatableValue, pc_relative: bool) -> int:
        return relocations.relocation_type(kind, value, pc_relative)

    def needs_symbol(self, relocation_type: int) -> bool:
        return relocations.RELOCATION_TYPES[relocation_type].uses_got

    # Directives

    def _read_target_id(self, operands: Operands) -> str:
        """Check the target that the source names, and return ours."""
        start, text = operands.position, operands.text_string()
        ours, theirs = full_target_id(self.triple, self.processor), TargetId.parse(text)
        if self._checks_target_id and not (theirs and theirs.names(self.system, self.processor)):
            raise error_at(start, f"target id {text} does not match the specified target id {ours}")
        if theirs and theirs.old_style and self.code_object_version > 3:
            self.code_object_version = 3
        return ours

    def _target_id(self, assembler: Assembler, operands: Operands) -> None:
        self._read_target_id(operands)
        assembler.show("")

    def _isa_name(self, assembler: Assembler, operands: Operands) -> None:
        name = self._read_target_id(operands)
        self._notes.add("AMD", NT_ISA_NAME, name.encode)
        assembler.show('\t.amd_amdgpu_isa "{}"\n', name)

    def _code_object_version(self, assembler: Assembler, operands: Operands) -> None:
        self.code_object_version = operands.bounded(CODE_OBJECT_VERSIONS[0], CODE_OBJECT_VERSIONS[-1], "the version")
        assembler.show("\t.amdhsa_code_object_version {}\n", self.code_object_version)

    def _v2_version(self, assembler: Assembler, operands: Operands) -> None:
        self._notes.v2_version(assembler, operands)
        self.code_object_version = 2

    def _kernel(self, assembler: Assembler, operands: Operands) -> None:
        if self.system != "amdhsa":
            assembler.source.take_body((), (".end_amdhsa_kernel",))
            raise InputError(f".amdhsa_kernel needs the triple amdgcn-amd-amdhsa, not {self.triple}")
        hsa_kernel.define_kernel(assembler, operands, self.processor, self.code_object_version)

    def _kernel_symbol(self, assembler: Assembler, operands: Operands) -> None:
        name = assembler.symbols[operands.loose_name()]
        name.type = SymbolType.OS_SPECIFIC
        for counter in self._counters:
            assembler.symbols.predefine(counter, 0)
        assembler.show("\t.amdgpu_hsa_kernel {}\n", name)

    def _lds(self, assembler: Assembler, operands: Operands) -> None:
        name = assembler.symbols.unlisted(operands.loose_name())
        operands.expect(",")
        size = operands.bounded(0, self.processor.lds_bytes, "size")
        alignment = read_alignment(operands, lowest=1) if operands.accept(",") else 4
        declare_common(name, size, alignment, relocations.SHN_AMDGPU_LDS)
        assembler.show("\t.amdgpu_lds {}, {}, {}", name, size, alignment)


def _fixup(offset: int, kind: str, expression: object) -> Fixup:
    assert is_expression(expression)
    return Fixup(offset, relocations.BRANCH if kind == "branch" else relocations.literal_kind(expression), expression)
