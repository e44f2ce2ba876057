"""The assembler's main loop.

It makes one pass. The few things whose size depends on later text ask for an `estimate`, and the source is
assembled again until every estimate holds.
"""

import re
from collections.abc import Callable
from functools import partial

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.mc import resolve
from wavecheck.backends.mc.assembler import Assembler, AssemblerTarget, AssemblyOptions, suggestion
from wavecheck.backends.mc.directives import DIRECTIVES, UNSUPPORTED
from wavecheck.backends.mc.directives.conditions import CONDITIONALS
from wavecheck.backends.mc.directives.debug import DebugInfo
from wavecheck.backends.mc.directives.macros import expand_macro
from wavecheck.backends.mc.directives.symbols import assign
from wavecheck.backends.mc.expressions import error_at
from wavecheck.backends.mc.fixups import PlacedFixup
from wavecheck.backends.mc.lexer import IDENTIFIER, STRING, Lines, unquote_name
from wavecheck.backends.mc.limits import MAX_PASSES
from wavecheck.backends.mc.objects import ObjectFile
from wavecheck.backends.mc.parser import Operands

_HEAD = re.compile(rf"({IDENTIFIER}|{STRING}|[0-9]{{1,18}})\s*(:(?!:)|=(?!=))?\s*")


def assemble(
    text: str | Lines, path: str, make_target: Callable[[Assembler], AssemblerTarget], options: AssemblyOptions
) -> ObjectFile:
    estimates: list[int] = []
    for _ in range(MAX_PASSES):
        assembler = _Pass(text, path, make_target, options, estimates)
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


class _Pass(Assembler):
    """One reading of the source."""

    def run(self) -> None:
        if self.listing:
            self.listing.clear()
        for text, value in self.options.definitions.items():
            self.symbols[text].value = value
        debug = DebugInfo()
        self._directives = {**DIRECTIVES, **debug.directives(), **self.target.directives}
        self.target.start()
        self._read_source()
        if self.conditions and not self.stopped:
            self.report(InputError("unmatched .ifs or .elses", self.conditions[-1].place))
        self.attempt(self.target.finish)
        self.attempt(lambda: debug.finish(self))
        resolve.settle_variables(self)
        for task in self.tasks:
            work, self.place, self.owner = task
            self.attempt(partial(resolve.resolve_fixup, self, work) if isinstance(work, PlacedFixup) else work)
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
                continue
            self.place = Place(path, number, len(line) - len(text) + 1, line)
            self.expression_start = 0
            try:
                self._statement(without_comment(text).rstrip())
            except (Refusal, RecursionError) as error:
                self.report(error)
                if self.stopped:
                    return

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
            expand_macro(self, word, Operands(self, text, head.end()))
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
