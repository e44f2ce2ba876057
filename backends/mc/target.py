"""What a target adds to the shared assembler."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from wavecheck.backends.mc.expressions import Value
from wavecheck.backends.mc.fixups import FixupKind, PlacedFixup
from wavecheck.backends.mc.lexer import Syntax
from wavecheck.backends.mc.objects import ObjectFile
from wavecheck.backends.mc.parser import Operands

if TYPE_CHECKING:
    from wavecheck.backends.mc.assembler import Assembler

Directive: TypeAlias = Callable[["Assembler", Operands], None]


class DwarfConventions(NamedTuple):
    instruction_size: int  # the unit of addresses in line tables
    data_alignment: int
    return_address: int
    stack_pointer: int | None = None  # where the CFA starts
    registers: Mapping[str, int] = {}


class Target(ABC):
    """One is made for each pass over a source, and may keep state."""

    syntax: Syntax
    directives: Mapping[str, Directive]
    dwarf: DwarfConventions
    nop: bytes  # pads code
    placeholder: bytes  # an illegal instruction, which stands in for a line that did not assemble
    lists_files: bool = True  # `.file "name"` makes a symbol
    sorts_symbols: bool = False  # by name; otherwise they go by first mention
    stores_addends: bool = True  # in SHT_RELA records; otherwise in the relocated bytes

    def __init__(self, assembler: Assembler) -> None:
        self.assembler = assembler

    @abstractmethod
    def new_object(self, path: str) -> ObjectFile:
        """An empty object with the target's header."""

    @abstractmethod
    def start(self) -> None:
        """Called before the first statement."""

    @abstractmethod
    def finish(self) -> None:
        """Called after the last statement, before fixups are resolved."""

    @abstractmethod
    def assemble_instruction(self, text: str) -> None:
        """Parse one statement, and hand its code to `assembler.emit_instruction`."""

    @abstractmethod
    def patch(self, kind: FixupKind, old: int, value: int) -> int:
        """The bytes of an instruction's field with a value put in."""

    @abstractmethod
    def relocation_type(self, kind: FixupKind, value: Value, pc_relative: bool) -> int:
        """The relocation for a fixup that is left to the linker."""

    @abstractmethod
    def needs_symbol(self, relocation_type: int) -> bool:
        """Whether a local symbol must be named, where its section and offset would not do."""

    def resolve_specially(self, fixup: PlacedFixup, value: Value) -> bool:
        """Deal with a fixup to which the common rules do not apply. False leaves it to them."""
        return False
