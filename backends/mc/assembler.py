"""The assembler's main loop, and the state that directives and targets work on.

It makes one pass. The few things whose size depends on later text ask for an `estimate`, and the source is
assembled again until every estimate holds.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.mc import resolve
from wavecheck.backends.mc.directives import DIRECTIVES, UNSUPPORTED
from wavecheck.backends.mc.directives.conditions import CONDITIONALS, Condition
from wavecheck.backends.mc.directives.debug import DebugInfo
from wavecheck.backends.mc.directives.macros import Macros
from wavecheck.backends.mc.directives.sections import Sections
from wavecheck.backends.mc.directives.symbols import assign
from wavecheck.backends.mc.expressions import Binary, Expression, Name, Reference, error_at
from wavecheck.backends.mc.fixups import DATA, Fixup, FixupKind, PlacedFixup
from wavecheck.backends.mc.lexer import IDENTIFIER, STRING, Lines, unquote_name
from wavecheck.backends.mc.limits import MAX_OBJECT_BYTES, MAX_PASSES, MAX_REPEATED_ERRORS, LimitError
from wavecheck.backends.mc.listing import Listing
from wavecheck.backends.mc.objects import SHF_EXECINSTR, SHF_TLS, SHT_NOBITS, ObjectFile, Section, SymbolType
from wavecheck.backends.mc.parser import Operands
from wavecheck.backends.mc.source import Source
from wavecheck.backends.mc.symbols import SymbolTable
from wavecheck.backends.mc.target import Target

_HEAD = re.compile(rf"({IDENTIFIER}|{STRING}|[0-9]{{1,18}})\s*(:(?!:)|=(?!=))?\s*")
_LONGEST_QUOTE = 2000  # a longer line is left out of its error


@dataclass
class Options:
    keep_going: bool = False  # collect errors in the object, and assemble the rest
    listing: Listing | None = None  # receives the text that llvm-mc would print
    include_folders: Sequence[str] = ()
    definitions: Mapping[str, int] = field(default_factory=dict)


class Task(NamedTuple):
    """Work that waits for the end of the source, with the statement that it belongs to."""

    work: Callable[[], None]
    place: Place
    owner: str


def assemble(text: str | Lines, path: str, make_target: Callable[[Assembler], Target], options: Options) -> ObjectFile:
    estimates: list[int] = []
    for _ in range(MAX_PASSES):
        assembler = Assembler(text, path, make_target, options, estimates)
        assembler.run()
        if assembler.measurements == estimates or assembler.stopped:
            break
        estimates = assembler.measurements
    else:
        raise InputError(f"the layout does not settle in {MAX_PASSES} passes", Place(path))
    if assembler.stopped:
        assembler.object.broken.clear()  # no part of it can be trusted
    if assembler.object.errors and not options.keep_going:
        raise assembler.object.errors[0]
    return assembler.object


class Assembler:
    def __init__(
        self,
        text: str | Lines,
        path: str,
        make_target: Callable[[Assembler], Target],
        options: Options,
        estimates: list[int],
    ) -> None:
        self.options, self.listing = options, options.listing
        self.symbols = SymbolTable()
        self.target = make_target(self)
        self.syntax = self.target.syntax
        self.object = self.target.new_object(path)
        self.source = Source(path, self.syntax.split(text, path) if isinstance(text, str) else text)
        self.sections = Sections(self)
        self.section: Section = self.sections.get(".text")
        self.macros = Macros()
        self.debug = DebugInfo()
        self.conditions: list[Condition] = []
        self.skipping = False
        self.place = Place(path)
        self.expression_start = 0  # the offset in the statement of the last one that was read
        self.owner = ""  # the function or variable being assembled
        self.files: list[str] = []
        self.address_significant: list[Name] | None = None
        self.relocations: list[resolve.PendingRelocation] = []
        self.stopped = False
        self.measurements: list[int] = []
        self._estimates = estimates
        self._tasks: list[Task] = []
        self._directives = {**DIRECTIVES, **self.target.directives}
        self._markers = (f"{self.syntax.comment * 2}#ASMSTART", f"{self.syntax.comment * 2}#ASMEND")
        self._owner_start: tuple[Section, int] | None = None
        self._reported: set[tuple[str, Place]] = set()
        self._reserved_bytes = self._repeated_errors = 0

    def run(self) -> None:
        if self.listing:
            self.listing.clear()
        for text, value in self.options.definitions.items():
            self.symbols[text].value = value
        self.target.start()
        self._read_source()
        if self.conditions and not self.stopped:
            self.report(InputError("unmatched .ifs or .elses", self.conditions[-1].place))
        self.attempt(self.target.finish)
        self.attempt(lambda: self.debug.finish(self))
        resolve.settle_variables(self)
        for task in self._tasks:
            work, self.place, self.owner = task
            self.attempt(work)
        resolve.build_symbols(self)

    def _read_source(self) -> None:
        comment_starts = (self.syntax.comment, "#", "//")
        without_comment = self.syntax.without_comment
        for path, number, line in self.source:
            text = line.lstrip()
            if not text:
                if self.listing and not self.skipping:
                    self.listing.add("")
                continue
            if text.startswith(comment_starts):
                if text.startswith(self._markers) and not self.skipping:
                    self._mark_inline_asm(text)
                continue
            self.place = Place(path, number, len(line) - len(text) + 1, line)
            self.expression_start = 0
            try:
                self._statement(without_comment(text).rstrip())
            except (Refusal, RecursionError) as error:
                self.report(error)
                if self.stopped:
                    return

    def _mark_inline_asm(self, comment: str) -> None:
        section = self.section
        marks = section.inline_asm if comment.startswith(self._markers[0]) else section.inline_asm_ends
        marks.append(len(section.data))

    def _statement(self, text: str) -> None:
        place, start = self.place, 0
        while (head := _HEAD.match(text, start)) and head[2] == ":":
            if not self.skipping:
                word, symbols = head[1], self.symbols
                self.define(symbols.numeric_label(int(word)) if word.isdigit() else symbols[unquote_name(word)])
            if (start := head.end()) == len(text):
                return
            self.place = place._replace(column=place.column + start)
        if start:
            text = text[start:]
            head = _HEAD.match(text)
        word = head[1] if head else ""
        if self.skipping and word.lower() not in CONDITIONALS:
            return
        if not head or word[0].isdigit():
            raise error_at(0, "unexpected token at start of statement")
        if head[2]:
            assign(self, unquote_name(word), Operands(self, text, head.end()))
        elif word in self.macros.defined and not self.skipping:
            self.macros.expand(self, word, Operands(self, text, head.end()))
        elif word[0] == ".":
            self._directive(word, Operands(self, text, head.end()))
        else:
            self._instruction(text)

    def _directive(self, word: str, operands: Operands) -> None:
        directive = self._directives.get(word.lower())
        if directive is None:
            if UNSUPPORTED.fullmatch(word):
                raise Unsupported(f"the directive {word} is not supported")
            raise error_at(0, f"unknown directive{suggestion(word, self._directives)}")
        directive(self, operands)
        operands.expect_end()

    def _instruction(self, text: str) -> None:
        try:
            self.target.assemble_instruction(text)
        except Refusal:
            self.section.places[len(self.section.data)] = self.place
            self.section.data += self.target.placeholder
            raise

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

    def later(self, work: Callable[[], None]) -> None:
        """Do something once all symbols are defined. Its errors are reported at the last expression that was read."""
        self._tasks.append(Task(work, self.locate(Place("", 0, self.expression_start + 1)), self.owner))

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
        return Binary("+", Reference(self.sections.symbols[section]), offset)

    @contextmanager
    def length_prefix(self) -> Iterator[None]:
        """Put the 32-bit size of what is emitted meanwhile in front of it."""
        data = self.section.data
        data += bytes(4)
        start = len(data)
        yield
        data[start - 4 : start] = (len(data) - start).to_bytes(4, "little")

    def emit(self, data: bytes) -> None:
        section = self.section
        if self.debug.pending_row:
            self.debug.add_row(self)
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
            self.later(lambda: resolve.resolve_fixup(self, fixup))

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
