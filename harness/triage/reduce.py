"""Shrinks IR while a fault of the same kind stays, by delta debugging over each kind of edit in turn.

`verify` reports a mismatch only on inputs for which the IR is defined, and no edit brings in `undef` or `poison`.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from wavecheck.backends.errors import Place, Unsupported
from wavecheck.backends.ir.reader import read_module
from wavecheck.harness.triage.draft import Draft, Unreadable, read_draft
from wavecheck.harness.triage.edits import EDITS, Edit, edited
from wavecheck.harness.triage.faults import Case, CompilerOutcome, shows
from wavecheck.harness.triage.tidy import remove_unused_entities

Item = TypeVar("Item")


class Reducer:
    """`case` is always the smallest one so far, so the work may be stopped at any time."""

    def __init__(
        self, case: Case, fault: CompilerOutcome, on_attempt: Callable[["Reducer", bool], None] | None = None
    ) -> None:
        self.fault, self.stage = fault, "reading"
        self._on_attempt = on_attempt
        self._failed: set[tuple[str, str | None]] = set()
        self.case, self.draft = self._read(case)
        self.original_size = self.draft.instruction_count

    def _read(self, case: Case) -> tuple[Case, Draft]:
        module = read_module(case.source, case.path, case.options.triple or None)
        case = replace(case, options=replace(case.options, triple=case.options.triple or module.triple))
        for text in (case.source, module.text):
            with contextlib.suppress(Unreadable):
                draft = read_draft(text, module)
                if shows(rewritten := replace(case, source=str(draft)), self.fault):
                    return rewritten, draft
        raise Unsupported("the fault goes away when the IR is written out again", Place(case.path))

    def run(self) -> None:
        before = None
        while before != self.case.source:
            before = self.case.source
            self._remove_functions()
            for edit in EDITS:
                for name in list(self.draft.definitions):
                    self._edit(edit, name)
            self.stage = "declarations"
            self._halve(lambda: self.draft.others, self._without_others)

    def accepts(self, draft: Draft, function: str | None = None) -> bool:
        """Take the draft if it is smaller and shows the fault."""
        tidy = draft.copy()
        remove_unused_entities(tidy)
        case = replace(self.case, source=str(tidy), function=function or self.case.function)
        size, best = (draft.instruction_count, len(case.source)), (self.draft.instruction_count, len(self.case.source))
        if size >= best or (case.source, case.function) in self._failed:
            return False
        if is_better := shows(case, self.fault):
            self.case, self.draft = case, tidy
        else:
            self._failed.add((case.source, case.function))
        if self._on_attempt:
            self._on_attempt(self, is_better)
        return is_better

    def _halve(self, listed: Callable[[], Sequence[Item]], apply: Callable[[list[Item]], Draft], most: int = 0) -> None:
        """Try all the items at once, then halves, and so on down to single ones."""
        items = list(listed())
        size = most or len(items)
        while size and items:
            start = 0
            while start < len(items):
                if self.accepts(apply(items[start : start + size])):
                    items, start = list(listed()), 0 if most else start
                else:
                    start += size
            size = min((size + 1) // 2, len(items)) if size > 1 else 0

    def _edit(self, edit: Edit, name: str) -> None:
        self.stage = edit.name
        self._halve(
            lambda: list(edit.changes(self.draft, self.draft.definitions[name])),
            lambda changes: edited(self.draft, name, changes),
            most=0 if edit.combines else 1,
        )

    def _remove_functions(self) -> None:
        self.stage = "functions"
        for mentioned in (False, True):
            self._halve(partial(self._bystanders, mentioned), self._without_functions)
        subject = f"@{self.case.function}"
        for name in self._bystanders(True) if subject in self.draft.definitions else ():  # the fault may be a callee's
            draft = self._without_functions([subject])
            draft.definitions[name].make_external()
            if self.accepts(draft, name[1:].strip('"')):
                return self._remove_functions()
        return None

    def _bystanders(self, mentioned: bool) -> list[str]:
        return [
            name
            for name, definition in self.draft.definitions.items()
            if name[1:].strip('"') != self.case.function and self.draft.is_mentioned(definition) == mentioned
        ]

    def _without_functions(self, names: list[str]) -> Draft:
        draft = self.draft.copy()
        draft.others += [draft.definitions.pop(name).declaration for name in names]
        return draft

    def _without_others(self, others: list[str]) -> Draft:
        """Declarations stay, though LLVM 19 and later do without those of intrinsics."""
        draft = self.draft.copy()
        draft.others = [each for each in draft.others if each not in others or each.startswith("declare")]
        return draft
