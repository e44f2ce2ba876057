"""The work-item's memories, and the rules that an access must keep for the IR to be defined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.symbolic.values import Element, Value
from wavecheck.backends.ir.types import DataLayout
from wavecheck.backends.smt.addresses import Addresses
from wavecheck.backends.smt.anywhere import Anywhere
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, all_of, any_of, constant, select
from wavecheck.backends.smt.memory import Cell, SymbolicMemory
from wavecheck.backends.smt.premises import Premises

GLOBAL, LOCAL, PRIVATE = "global", "local", "private"
ADDRESS_LIMIT = 1 << 47  # no host gives out a higher one
MOST_BYTES = 2048
_SPACES = {1: GLOBAL, 4: GLOBAL, 3: LOCAL, 5: PRIVATE}
_CONSTANT_SPACE = 4


@dataclass(frozen=True)
class SymbolicAddressMap:
    """Global addresses have 64 bits, and the others 32."""

    windows: Mapping[str, int]  # where local and private memory lie in the flat space
    rooms: Mapping[str, range]  # the parts of these at which pointer arguments may aim
    reserved: Sequence[range]  # global addresses of the launch's own, at which none may
    addresses: Mapping[str, int]  # of variables
    is_kernel: bool  # its flat arguments are global, and its LDS variables start undefined


class Touch(NamedTuple):
    """An access to memory that others can see."""

    happens: Formula
    space: str
    address: Formula
    size: int
    origin: model.Value | None
    is_store: bool
    is_invariant: bool


def cell_of(element: Element) -> Cell:
    return element.bits, element.poison, element.open


def _undefined_in(pointer: Element, space: int) -> str:
    """The memory of an undefined pointer, if no frame lies there."""
    is_undefined = pointer.poison is TRUE or pointer.open.value == (1 << pointer.open.width) - 1
    return {1: GLOBAL, 3: LOCAL}.get(space, "") if is_undefined else ""


def _undefined(address: Formula) -> Cell:
    return cell_of(Element.undefined(8))


class Storage:
    def __init__(
        self,
        layout: DataLayout,
        map: SymbolicAddressMap,
        premises: Premises,
        initial: Callable[[str, Formula], Formula],
    ) -> None:
        def first_cell(space: str, address: Formula) -> Cell:
            return cell_of(Element.of(initial(space, address)))

        self.layout, self.map, self._premises = layout, map, premises
        self.memories = {space: SymbolicMemory(partial(first_cell, space)) for space in (GLOBAL, LOCAL, PRIVATE)}
        self.addresses = Addresses(premises)
        self.anywhere = Anywhere()
        self.touches: list[Touch] = []
        self.volatile_stores: list[tuple[Touch, Value]] = []
        self.volatiles: list[Touch] = []  # loads and stores, in order
        self._allocas: dict[model.Value | None, tuple[SymbolicMemory, int]] = {}

    @property
    def has_allocas(self) -> bool:
        return bool(self._allocas)

    def allocate(self, alloca: model.Instruction, size: int) -> None:
        if alloca in self._allocas:
            raise Unsupported("an alloca runs more than once")
        self._allocas[alloca] = SymbolicMemory(_undefined), size

    def load(
        self,
        reached: Formula,
        pointer: Element,
        space: int,
        size: int,
        *,
        is_invariant: bool = False,
        is_volatile: bool = False,
    ) -> Value:
        if is_volatile and (name := _undefined_in(pointer, space)):
            return [Element.of(self.anywhere.load(name, reached)) for _ in range(size)]
        data = [Element.undefined(8)] * size
        is_fresh = isinstance(pointer.origin, model.Variable) and self.map.is_kernel
        for index, (happens, name, memory, address) in enumerate(self._places(reached, pointer, space, size)):
            if name:
                is_invariant |= space == _CONSTANT_SPACE
                self.touches.append(Touch(happens, name, address, size, pointer.origin, False, is_invariant))
                self.volatiles += [self.touches[-1]] * is_volatile
            elif is_volatile:
                raise Unsupported("a volatile access to an alloca")
            initial = _undefined if is_fresh and name == LOCAL else None
            cells = [memory.read(address + offset, initial) for offset in range(size)]
            if index:
                cells = [
                    tuple(map(partial(select, happens), new, cell_of(old)))
                    for new, old in zip(cells, data, strict=True)
                ]
            data = [Element(bits, poison, open) for bits, poison, open in cells]
        return data

    def store(self, reached: Formula, pointer: Element, space: int, data: Value, *, is_volatile: bool = False) -> None:
        if is_volatile and (name := _undefined_in(pointer, space)):
            self.anywhere.stores += [(name, reached, cell_of(each)) for each in data]
            return
        for happens, name, memory, address in self._places(reached, pointer, space, len(data)):
            if name:
                self.touches.append(Touch(happens, name, address, len(data), pointer.origin, True, False))
                self.volatiles += [self.touches[-1]] * is_volatile
                self.volatile_stores += [(self.touches[-1], data)] * is_volatile
            elif is_volatile:
                raise Unsupported("a volatile access to an alloca")
            memory.write(happens, address, [cell_of(each) for each in data])

    def _places(
        self, reached: Formula, pointer: Element, space: int, size: int
    ) -> list[tuple[Formula, str, SymbolicMemory, Formula]]:
        """Each memory that the access may be to, by name unless it is an alloca, with its condition and address."""
        if pointer.poison is TRUE or pointer.open.value != 0:
            raise Unsupported("an access at an undefined address")
        if sum(each.size for each in self.touches) + size > MOST_BYTES:
            raise Unsupported("too many bytes are accessed")
        self._premises.assume(~reached | ~pointer.poison)
        if pointer.is_on_stack:
            memory, length = self._allocas[pointer.origin]
            self._premises.assume(~reached | pointer.bits[:32].within(range(max(length - size + 1, 0))))
            return [(reached, "", memory, pointer.bits[:32])]
        places = []
        for name, is_there in self.spaces_of(pointer, space).items():
            if (happens := reached & is_there) is not FALSE:
                address = pointer.bits if name == GLOBAL else pointer.bits[:32]
                self._premises.assume(~happens | self._is_valid(name, address, size, pointer.origin))
                address = self.addresses.simplified(name, address, happens)
                places.append((happens, name, self.memories[name], address))
        return places

    def spaces_of(self, pointer: Element, space: int) -> dict[str, Formula]:
        if space and space not in _SPACES:
            raise Unsupported(f"address space {space}")
        if isinstance(pointer.origin, model.Variable | model.Argument):
            space = space or getattr(pointer.origin.type.scalar, "space", 0)
        if space in _SPACES or (self.map.is_kernel and isinstance(pointer.origin, model.Argument)):
            return {_SPACES.get(space, GLOBAL): TRUE}
        inside = {name: pointer.bits[32:].equals(start >> 32) for name, start in self.map.windows.items()}
        return {GLOBAL: ~any_of(inside.values()), **inside}

    def _is_valid(self, space: str, address: Formula, size: int, origin: model.Value | None) -> Formula:
        def starts_in(span: range) -> Formula:
            return address.within(range(span.start, max(span.stop - size + 1, span.start)))

        if isinstance(origin, model.Variable) and (length := self.layout.size(origin.value_type)):
            return starts_in(range(start := self.map.addresses[origin.name], start + length))
        if isinstance(origin, model.Variable):
            raise Unsupported("a variable of no size")
        if space != GLOBAL:
            return starts_in(self.map.rooms[space])
        if address.value is not None:
            return TRUE
        self._premises.doubt(~starts_in(range(1 << 16, self.map.reserved[0].start - (1 << 32))))
        is_reserved = (address.within(range(span.start - size, span.stop)) for span in self.map.reserved)
        return starts_in(range(ADDRESS_LIMIT)) & ~any_of(is_reserved)

    def assume_promises(self) -> None:
        """No store changes what is invariant, or what a `noalias` argument leads to from another pointer."""
        for store, other in product((each for each in self.touches if each.is_store), self.touches):
            if store.space == other.space and (other.is_invariant or _are_apart(store.origin, other.origin)):
                distance = other.address - store.address + (other.size - 1)
                overlaps = distance.below(constant(store.size + other.size - 1, distance.width))
                self._premises.assume(~all_of((store.happens, other.happens, overlaps)))


def _are_apart(one: model.Value | None, other: model.Value | None) -> bool:
    promises = any(isinstance(each, model.Argument) and "noalias" in each.attributes for each in (one, other))
    return promises and one is not other and None not in (one, other)
