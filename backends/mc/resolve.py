"""The end of assembly: fixups become bytes or relocations, and names become the object's symbols."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from wavecheck.backends.errors import InputError
from wavecheck.backends.mc.assembler import Assembler
from wavecheck.backends.mc.expressions import (
    Name,
    RelocatableValue,
    SymbolReference,
    absolute_value,
    evaluate,
    names_in,
)
from wavecheck.backends.mc.fixups import DATA, PC_RELATIVE_4, PendingRelocation, PlacedFixup
from wavecheck.backends.mc.objects import (
    SHF_MERGE,
    SHN_ABS,
    Binding,
    Relocation,
    Section,
    Symbol,
    SymbolType,
)


def settle_variables(assembler: Assembler) -> None:
    assembler.owner = ""
    for name in _dependencies_first(assembler.symbols.in_order):
        assembler.place = name.place or assembler.place
        assembler.attempt(partial(_settle, name))


def _dependencies_first(names: Iterable[Name]) -> Iterator[Name]:
    """The variables that are not yet numbers, in an order that keeps long chains of them from recursing."""
    seen: set[Name] = set()
    stack: list[tuple[Name | None, Iterator[Name]]] = [(None, iter(names))]
    while stack:
        for name in stack[-1][1]:
            if name.value is not None and not isinstance(name.value, int) and name not in seen:
                seen.add(name)
                stack.append((name, names_in(name.value)))
                break
        else:
            if finished := stack.pop()[0]:
                yield finished


def _settle(name: Name) -> None:
    try:
        value = evaluate(SymbolReference(name))
    except (InputError, RecursionError):
        name.value = 0  # reported once, here
        raise
    if value and (base := value.plus) and base.section and not value.minus and not value.specifier:
        # An alias becomes a label in its own right, so that relocations go by its own binding.
        name.section, name.offset, name.value = base.section, base.offset + value.constant, None
        name.size = name.size or base.size
        name.type = name.type or (SymbolType.NOTYPE if base.type == SymbolType.SECTION else base.type)


def is_local_to(name: Name | None, section: Section) -> bool:
    """Whether the distance to a name is known, and no linker can change it."""
    return name is not None and name.section is section and not name.binding and name.type != SymbolType.OS_SPECIFIC


def resolve_fixup(assembler: Assembler, fixup: PlacedFixup) -> None:
    section, offset, kind, expression = fixup
    value = evaluate(expression)
    if value is None:
        raise InputError("expected relocatable expression")
    for name in filter(None, (value.plus, value.minus)):
        if name.temporary and not name.defined:
            named = assembler.symbols.current.get(name.text) is name
            raise InputError(f"undefined temporary symbol '{name.text}'" if named else "directional label undefined")
    if assembler.target.resolve_specially(fixup, value):
        return
    pc_relative = kind.pc_relative
    if value.minus:
        if not value.minus.defined:
            raise InputError(f"symbol '{value.minus.text}' can not be undefined in a subtraction expression")
        if value.minus.section is not section or pc_relative:
            raise InputError("cannot represent a difference across sections")
        value, pc_relative = value._replace(constant=value.constant + offset - value.minus.offset, minus=None), True
    if value.absolute:
        patch(assembler, fixup, value.constant)
    elif pc_relative and value.plus and is_local_to(value.plus, section) and not value.specifier:
        patch(assembler, fixup, value.plus.offset + value.constant - offset)
    else:
        add_relocation(assembler, fixup, assembler.target.relocation_type(kind, value, pc_relative), value)


def patch(assembler: Assembler, fixup: PlacedFixup, number: int) -> None:
    section, offset, kind, _ = fixup
    span, bits = slice(offset, offset + kind.size), 8 * kind.size
    if kind.name not in _PLAIN_KINDS:
        number = assembler.target.patch(kind, int.from_bytes(section.data[span], "little"), number)
    elif not -(1 << bits - 1) <= number < 1 << bits:
        raise InputError(f"value {number} does not fit in {bits} bits")
    section.data[span] = (number % (1 << bits)).to_bytes(kind.size, "little")


_PLAIN_KINDS = {kind.name for kind in (*DATA.values(), PC_RELATIVE_4)}


def add_relocation(assembler: Assembler, fixup: PlacedFixup, relocation_type: int, value: RelocatableValue) -> None:
    name, addend, target = value.plus, value.constant, assembler.target
    if name and name.value is not None:  # a variable, which its specifier kept from being evaluated
        aliased = evaluate(SymbolReference(name))
        if aliased and aliased.plus and not aliased.minus:
            name, addend = aliased.plus, addend + aliased.constant
    if name and name.section and _can_use_section(name, addend) and not target.needs_symbol(relocation_type):
        name, addend = assembler.sections.symbols[name.section], addend + name.offset
    if name:
        name.relocated = True
    if not target.stores_addends:
        patch(assembler, fixup, addend)
    stored = addend if target.stores_addends else None
    assembler.relocations.append(PendingRelocation(fixup.section, fixup.offset, relocation_type, name, stored))


def _can_use_section(name: Name, addend: int) -> bool:
    assert name.section
    merged = name.section.flags & SHF_MERGE and addend  # the linker finds a merged piece by the symbol alone
    return not name.binding and not merged and name.type not in (SymbolType.TLS, SymbolType.OS_SPECIFIC)


def build_symbols(assembler: Assembler) -> None:
    result = assembler.object
    symbols: dict[Name, Symbol] = {}

    def add(name: Name) -> None:
        if symbol := _symbol_for(name):
            symbols[name] = symbol

    assembler.owner = ""
    for name in assembler.symbols.in_order:
        if name.relocated or name.binding or not name.temporary:
            assembler.place = name.place or assembler.place
            assembler.attempt(partial(add, name))
    result.symbols = [Symbol(file, type=SymbolType.FILE, special_index=SHN_ABS) for file in assembler.files]
    result.symbols += sorted(symbols.values(), key=lambda symbol: symbol.binding != Binding.LOCAL)
    for section, offset, kind, target, addend in assembler.relocations:
        section.relocations.append(Relocation(offset, kind, symbols.get(target) if target else None, addend))
    if assembler.address_significant is not None:
        result.address_significant = [symbols[name] for name in assembler.address_significant if name in symbols]


def _symbol_for(name: Name) -> Symbol | None:
    offset, special_index = name.offset, name.special_index
    if isinstance(name.value, int):
        offset, special_index = name.value, SHN_ABS
    elif name.value is not None:
        value = evaluate(SymbolReference(name))
        if value is None or value.minus:
            raise InputError(f"the value of '{name.text}' could not be evaluated")
        if value.plus:
            return None  # an alias of an undefined symbol, which stands in for it
        offset, special_index = value.constant, SHN_ABS
    size = absolute_value(name.size)
    if size is None:
        raise InputError(f"the size of '{name.text}' is not an absolute expression")
    binding = name.binding
    if binding is None:
        binding = Binding.LOCAL if name.section or special_index == SHN_ABS else Binding.GLOBAL
    return Symbol(name.text, name.section, offset % _WORD, size % _WORD, binding, name.type, name.other, special_index)


_WORD = 1 << 64
