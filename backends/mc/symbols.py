"""The assembler's table of names."""

from collections import Counter
from collections.abc import Iterable

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.expressions import Expression, Name, names_in
from wavecheck.backends.mc.objects import Section, SymbolType

TEMPORARY_PREFIX = ".L"


class SymbolTable:
    def __init__(self) -> None:
        self.current: dict[str, Name] = {}
        self.in_order: list[Name] = []  # by first mention, as the object file lists them
        self._awaited_labels: dict[int, Name] = {}  # what `1f` means
        self._last_labels: dict[int, Name] = {}  # what `1b` means
        self._unlisted: dict[str, Name] = {}
        self._counts: Counter[str] = Counter()

    def __getitem__(self, text: str) -> Name:
        """The name, which is created undefined if it is new."""
        return self.current.get(text) or self._create(text)

    def _create(self, text: str) -> Name:
        name = self._unlisted.pop(text) if text in self._unlisted else Name(text, text.startswith(TEMPORARY_PREFIX))
        self.current[text] = name
        self.in_order.append(name)
        return name

    def unlisted(self, text: str) -> Name:
        """The name, which gets into the object only if something else mentions it."""
        return self.current.get(text) or self._unlisted.setdefault(text, Name(text))

    def relist(self, start: int, expressions: Iterable[Expression]) -> None:
        """List the names from an index on as if only the expressions, in this order, had mentioned them."""
        recent = {name for name in self.in_order[start:] if self.current.get(name.text) is name}
        self.in_order[start:] = [name for name in self.in_order[start:] if name not in recent]
        for name in recent:
            self._unlisted[name.text] = self.current.pop(name.text)
        for expression in expressions:
            for name in names_in(expression):
                if name in recent and name.text not in self.current:
                    self._create(name.text)

    def fresh(self, stem: str = "tmp") -> Name:
        while (text := f"{TEMPORARY_PREFIX}{stem}{self._counts[stem]}") in self.current:
            self._counts[stem] += 1
        self._counts[stem] += 1
        name = Name(text, temporary=True)  # not in `current`: the source may use the same spelling later
        self.in_order.append(name)
        return name

    def for_section(self, section: Section) -> Name:
        """A section's own symbol, which its name means in expressions."""
        name = self.current.get(section.name)
        if name is None or name.defined:
            name = Name(section.name)
            self.current.setdefault(section.name, name)
            self.in_order.append(name)
        name.temporary, name.section, name.type = True, section, SymbolType.SECTION
        return name

    def predefine(self, text: str, value: int) -> Name:
        name = self.current[text] = Name(text, temporary=True, value=value)
        return name

    def assign(self, name: Name, value: Expression) -> None:
        """Set a variable. What was assembled with its old value keeps that value."""
        if name.section or name.special_index:
            raise InputError(f"redefinition of '{name.text}'")
        if name.value is not None:
            old, name = name, self._create(name.text)
            name.binding, name.type, name.other = old.binding, old.type, old.other
            old.temporary, old.binding = True, None
        name.value = value

    def numeric_label(self, number: int) -> Name:
        """The name for `number:`, which is being defined."""
        self._last_labels[number] = self.label_after(number)
        return self._awaited_labels.pop(number)

    def label_before(self, number: int) -> Name | None:
        return self._last_labels.get(number)

    def label_after(self, number: int) -> Name:
        if number not in self._awaited_labels:
            self._awaited_labels[number] = self.fresh()
        return self._awaited_labels[number]
