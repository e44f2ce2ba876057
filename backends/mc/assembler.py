"""The state that directives and targets work on, and what a target adds to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.mc.expressions import Binary, Expression, Name, RelocatableValue, SymbolReference, error_at
from wavecheck.backends.mc.fixups import DATA, Fixup, FixupKind, PendingRelocation, PlacedFixup
from wavecheck.backends.mc.lexer import Lines, Syntax
from wavecheck.backends.mc.limits import MAX_OBJECT_BYTES, MAX_REPEATED_ERRORS, LimitError
from wavecheck.backends.mc.listing import Listing
from wavecheck.backends.mc.objects import SHF_EXECINSTR, SHF_TLS, SHT_NOBITS, ObjectFile, Section, SymbolType
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.mc.sections import Sections
from wavecheck.backends.mc.source import Macros, OpenCondition, SourceStack
from wavecheck.backends.mc.symbols import SymbolTable

Directive: TypeAlias = Callable[["Assembler", Operands], None]

_LONGEST_QUOTE = 2000  # a longer line is left out of its error


@dataclass
class AssemblyOptions:
    keep_going: bool = False  # collect errors in the object, and assemble the rest
    listing: Listing | None = None  # receives the text that llvm-mc would print
    include_folders: Sequence[str] = ()
    definitions: Mapping[str, int] = field(default_factory=dict)


class Task(NamedTuple):
    """Work that waits for the end of the source, with the statement that it belongs to."""

    work: Callable[[], None] | PlacedFixup
    place: Place
    owner: str


class DwarfConventions(NamedTuple):
    instruction_size: int  # the unit of addresses in line tables
    data_alignment: int
    return_address: int
    stack_pointer: int | None = None  # where the CFA starts
    registers: Mapping[str, int] = {}


class AssemblerTarget(ABC):
    """What a target adds to the shared assembler. One is made for each pass over a source, and may keep state."""

    syntax: Syntax
    directives: Mapping[str, Directive]
    dwarf: DwarfConventions
    nop: bytes  # pads code
    placeholder: bytes  # an illegal instruction, which stands in for a line that did not assemble
    lists_files: bool = True  # `.file "name"` makes a symbol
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
    def relocation_type(self, kind: FixupKind, value: RelocatableValue, pc_relative: bool) -> int:
        """The relocation for a fixup that is left to the linker."""

    @abstractmethod
    def needs_symbol(self, relocation_type: int) -> bool:
        """Whether a local symbol must be named, where its section and offset would not do."""

    def resolve_specially(self, fixup: PlacedFixup, value: RelocatableValue) -> bool:
        """Deal with a fixup to which the common rules do not apply. False leaves it to them."""
        return False


class Assembler:
    def __init__(
        self,
        text: str | Lines,
        path: str,
        make_target: Callable[[Assembler], AssemblerTarget],
        options: AssemblyOptions,
        estimates: list[int],
    ) -> None:
        self.options, self.listing = options, options.listing
        self.symbols = SymbolTable()
        self.target = make_target(self)
        self.syntax = self.target.syntax
        self.object = self.target.new_object(path)
        self.source = SourceStack(path, self.syntax.split(text, path) if isinstance(text, str) else text)
        self.sections = Sections(self.object, self.symbols)
        self.section: Section = self.sections.get(".text")
        self.macros = Macros()
        self.before_next_bytes: Callable[[], None] | None = None
        self.conditions: list[OpenCondition] = []
        self.skipping = False
        self.place = Place(path)
        self.expression_start = 0  # the offset in the statement of the last one that was read
        self.owner = ""  # the function or variable being assembled
        self.files: list[str] = []
        self.address_significant: list[Name] | None = None
        self.relocations: list[PendingRelocation] = []
        self.stopped = False
        self.measurements: list[int] = []
        self._estimates = estimates
        self.tasks: list[Task] = []
        self._has_announced_section = False
        self._owner_start: tuple[Section, int] | None = None
        self._reported: set[tuple[str, Place]] = set()
        self._reserved_bytes = self._repeated_errors = 0

    def block(self, closer: str) -> Iterator[Operands]:
        """The statements up to a closing directive, for a directive that reads them itself."""
        opening = self.place
        for line, number in zip(*self.source.take_body((), (closer,)), strict=True):
            indented = line.lstrip()
            if text := self.syntax.without_comment(indented).rstrip():
                self.place = Place(opening.path, number, len(line) - len(indented) + 1, line)
                yield Operands(self, text)
        self.place, self.expression_start = opening, 0

    # Diagnostics

    def locate(self, place: Place | None) -> Place:
        """A full place, from one that at most has a column in the current statement."""
        if place and place.path:
            return place
        return self.place._replace(column=self.place.column + max(place.column - 1, 0)) if place else self.place

    def report(self, error: Refusal | RecursionError) -> None:
        if isinstance(error, RecursionError):
            error = LimitError("expression is too long, or its variables are nested too deeply")
        place = self.locate(error.place)
        located = type(error)(error.message, place._replace(text="") if len(place.text) > _LONGEST_QUOTE else place)
        if self.owner:
            self.object.broken.setdefault(self.owner, located)
        if (error.message, place) in self._reported:  # once is enough, however often a repetition meets it
            self._repeated_errors += 1
        else:
            self._reported.add((error.message, place))
            self.object.errors.append(located)
        self.stopped = self.stopped or isinstance(error, LimitError) or self._repeated_errors > MAX_REPEATED_ERRORS

    def warn(self, message: str, offset: int = 0) -> None:
        warning = (message, self.locate(Place("", 0, offset + 1)))
        if warning not in self._reported:
            self._reported.add(warning)
            self.object.warnings.append(warning)

    def attempt(self, work: Callable[[], None]) -> None:
        try:
            if not self.stopped:
                work()
        except (Refusal, RecursionError) as error:
            self.report(error)

    def later(self, work: Callable[[], None] | PlacedFixup) -> None:
        """Do something once all symbols are defined. Its errors are reported at the last expression that was read."""
        self.tasks.append(Task(work, self.locate(Place("", 0, self.expression_start + 1)), self.owner))

    def estimate(self, first_guess: int, measure: Callable[[int], int]) -> int:
        """A number that depends on later text. `measure` is given the estimate, and finds the truth, at the end."""
        index = len(self.measurements)
        if index >= len(self._estimates):
            self._estimates.append(first_guess)
        estimate = self._estimates[index]
        self.measurements.append(estimate)
        self.later(lambda: self.measurements.__setitem__(index, measure(estimate)))
        return estimate

    # Output

    def show(self, template: str, *values: object) -> None:
        """Add a line to the listing. It is formatted only if there is one."""
        if self.listing:
            self.listing.add(template.format(*values))

    def switch_to(self, section: Section) -> None:
        if self.listing and (section is not self.section or not self._has_announced_section):
            self.listing.add(self.sections.directive_for(section))
            self._has_announced_section = True
        self.sections.previous, self.section = self.section, section

    @contextmanager
    def aside(self, section: Section | str) -> Iterator[Section]:
        """Emit into another section for a while, with nothing added to the listing."""
        saved = self.section, self.listing
        if section is not self.section:
            self.section = self.sections.get(section) if isinstance(section, str) else self.sections.add(section)
        self.listing = None
        try:
            yield self.section
        finally:
            self.section, self.listing = saved

    def define(self, name: Name) -> None:
        if name.defined:
            raise error_at(0, f"symbol '{name.text}' is already defined")
        section = self.section
        name.section, name.offset, name.place = section, len(section.data), self.place
        if section.flags & SHF_TLS:
            name.type = SymbolType.TLS
        if (name.type or name.binding) and not name.temporary and self._owner_start != (section, name.offset):
            self.owner, self._owner_start = name.text, (section, name.offset)
        self.show("{}:", name)

    def here(self, stem: str = "tmp") -> Name:
        name = self.symbols.fresh(stem)
        self.define(name)
        return name

    def address_in(self, section: Section, offset: int) -> Expression:
        return Binary("+", SymbolReference(self.sections.symbols[section]), offset)

    @contextmanager
    def length_prefix(self) -> Iterator[None]:
        """Put the 32-bit size of what is emitted meanwhile in front of it."""
        data = self.section.data
        data += bytes(4)
        start = len(data)
        yield
        data[start - 4 : start] = (len(data) - start).to_bytes(4, "little")

    def begin_bytes(self) -> None:
        waiting, self.before_next_bytes = self.before_next_bytes, None
        if waiting:
            waiting()

    def emit(self, data: bytes) -> None:
        section = self.section
        if self.before_next_bytes:
            self.begin_bytes()
        if section.flags & SHF_EXECINSTR:
            section.places[len(section.data)] = self.place
        elif section.type == SHT_NOBITS and any(data):
            raise InputError(f"SHT_NOBITS section '{section.name}' cannot have non-zero bytes")
        section.data += data

    def reserve(self, size: int) -> None:
        """Account for bytes that cost the source next to nothing."""
        self._reserved_bytes += size
        if self._reserved_bytes > MAX_OBJECT_BYTES:
            raise LimitError(f"the object grows past the limit of {MAX_OBJECT_BYTES} bytes")

    def fill(self, pattern: bytes, count: int) -> None:
        self.reserve(len(pattern) * count)
        if count and any(pattern):
            self.emit(pattern * count)
        else:
            self.section.data += bytes(len(pattern) * count)

    def emit_value(self, expression: Expression, size: int) -> None:
        if isinstance(expression, int):
            self.emit((expression % (1 << 8 * size)).to_bytes(size, "little"))
        else:
            self.add_fixup(0, DATA[size], expression)
            self.emit(bytes(size))

    def add_fixup(self, offset: int, kind: FixupKind, expression: Expression) -> None:
        """Call it before emitting the bytes that `offset` counts into."""
        fixup = PlacedFixup(self.section, len(self.section.data) + offset, kind, expression)
        if self.section.type == SHT_NOBITS:
            raise InputError(f"SHT_NOBITS section '{self.section.name}' cannot have fixups")
        if not self.options.listing:
            self.later(fixup)

    def emit_instruction(self, data: bytes, text: str, fixups: Sequence[Fixup] = ()) -> None:
        """`text` is needed only where there is a listing."""
        for fixup in fixups:
            self.add_fixup(*fixup)
        self.emit(data)
        if self.listing:
            self.listing.add_instruction(text, data, fixups, self.syntax.comment)


def suggestion(word: str, known: Iterable[str]) -> str:
    """`, did you mean: …?` for a misspelt word, or nothing."""
    from difflib import get_close_matches  # slow to import, and needed only for errors

    close = get_close_matches(word, list(known), n=1, cutoff=0.8)
    return f", did you mean: {close[0]}?" if close else ""
