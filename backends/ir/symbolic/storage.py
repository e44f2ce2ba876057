"""The work-item's memories, and the rules that an access must keep for the IR to be defined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

from wavecheck.backends.accesses import Access, Interference, barrier
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.interface import is_volatile
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen
from wavecheck.backends.ir.types import DataLayout
from wavecheck.backends.smt.addresses import Addresses
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, any_of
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
    is_kernel: bool  # its flat arguments are global


class Touch(NamedTuple):
    """An access that others can see. A volatile one to an alloca has no space, and an offset for its address."""

    instruction: model.Instruction
    access: Access
    origin: model.Value | None
    is_invariant: bool
    is_ordered: bool  # the code must make it once, in its turn
    is_atomic: bool  # and whole


class Fence(NamedTuple):
    happens: Formula
    instruction: model.Instruction
    touches_before: int


class Request(NamedTuple):
    """What an instruction asks of memory."""

    instruction: model.Instruction
    reached: Formula
    pointer: Element
    space: int
    size: int
    inside: Formula = TRUE  # its buffer. Otherwise nothing is accessed


def cell_of(element: Element) -> Cell:
    return element.bits, element.poison, element.open


def allows(expected: Cell, actual: Cell) -> Formula:
    """The code's cell is just a byte."""
    bits, poison, open = expected
    return Element(bits, poison, open).allows(*actual)


def _undefined_in(pointer: Element, space: int) -> str:
    """The memory of an undefined pointer, if no frame lies there."""
    is_undefined = pointer.poison is TRUE or pointer.open.value == (1 << pointer.open.width) - 1
    return {1: GLOBAL, 3: LOCAL}.get(space, "") if is_undefined else ""


def _undefined(address: Formula) -> Cell:
    return cell_of(Element.undefined(8))


class Storage:
    """`synchronizes` says that the work-item may acquire, release or call out, so that others may use its bytes."""

    def __init__(
        self,
        layout: DataLayout,
        map: SymbolicAddressMap,
        premises: Premises,
        initial: Callable[[str, Formula], Formula],
        *,
        synchronizes: bool,
    ) -> None:
        def first_cell(space: str, address: Formula) -> Cell:
            return cell_of(Element.of(initial(space, address)))

        self.layout, self.map, self._premises, self._synchronizes = layout, map, premises, synchronizes
        self.memories = {space: SymbolicMemory(partial(first_cell, space)) for space in (GLOBAL, LOCAL, PRIVATE)}
        self.addresses, self.interference = Addresses(premises), Interference()
        self.touches: list[Touch] = []
        self.fences: list[Fence] = []
        self._allocas: dict[model.Value | None, tuple[SymbolicMemory, int]] = {}

    @property
    def has_allocas(self) -> bool:
        return bool(self._allocas)

    def allocate(self, alloca: model.Instruction, size: int) -> None:
        if alloca in self._allocas:
            raise Unsupported("an alloca runs more than once")
        self._allocas[alloca] = SymbolicMemory(_undefined), size

    def access(self, request: Request, act: Act, change: Callable[[Value], Value] | None = None) -> Value:
        """The bytes that it finds. A store or an atomic leaves what `change` makes of those."""
        instruction, _, pointer, space, size, _ = request
        is_invariant = space == _CONSTANT_SPACE or "invariant.load" in instruction.metadata
        found = [Element.undefined(8)] * size
        for index, (happens, name, memory, address) in enumerate(self._places(request)):
            access = Access(happens, act, name, address, size)
            is_atomic = name in (GLOBAL, LOCAL) and (act is Act.ATOMIC or bool(instruction.ordering))
            is_shared = bool(name) and self._synchronizes and not is_invariant
            if (is_ordered := is_atomic or is_shared or is_volatile(instruction)) and name:
                self.interference.watch(access)
            elif is_ordered:
                self._premises.doubt(TRUE)  # the alloca's place in the frame is guessed
            if act is not Act.STORE:
                access = access._replace(changes=self.interference.changes(access))
            old = self._read(access, memory)
            if change:
                access = access._replace(stored=[cell_of(each) for each in change(old)])
            if change and address is not None:
                memory.write(happens, address, access.stored)
            if name or is_ordered:
                self.touches.append(Touch(instruction, access, pointer.origin, is_invariant, is_ordered, is_atomic))
            found = [chosen(happens, *pair) for pair in zip(old, found, strict=True)] if index else old
        return found

    def yield_to_others(self, instruction: model.Instruction, reached: Formula) -> None:
        """A barrier or a call, which no access may pass."""
        self.touches.append(Touch(instruction, barrier(reached), None, False, True, False))

    def _read(self, access: Access, memory: SymbolicMemory) -> Value:
        if access.act is Act.STORE:
            return [Element.undefined(8)] * access.size
        if access.address is None:
            return [Element.of(each) for each in access.changes]
        self._premises.exclude(any_of(each.nonzero for each in access.changes))  # a replay has one work-item
        cells = (memory.read(access.address + at) for at in range(access.size))
        pairs = zip(cells, access.changes, strict=True)
        return [Element(bits ^ change, poison, open) for (bits, poison, open), change in pairs]

    def _places(self, request: Request) -> list[tuple[Formula, str, SymbolicMemory, Formula | None]]:
        """Each memory that the access may be to, by name unless it is an alloca, with its condition and address."""
        instruction, reached, pointer, space, size, inside = request
        reached &= inside
        if is_volatile(instruction) and (name := _undefined_in(pointer, space)):
            self._premises.exclude(TRUE)  # trials tell such accesses apart by their values, which one trial cannot
            return [(reached, name, self.memories[name], None)]
        if pointer.poison is TRUE or pointer.open.value != 0:
            raise Unsupported("an access at an undefined address")
        if sum(each.access.size for each in self.touches) + size > MOST_BYTES:
            raise Unsupported("too many bytes are accessed")
        self._premises.assume(~reached | ~pointer.poison)
        if pointer.is_on_stack:
            memory, length = self._allocas[pointer.origin]
            self._premises.assume(~reached | pointer.bits[:32].within(range(max(length - size + 1, 0))))
            return [(reached, "", memory, pointer.bits[:32])]
        places: list[tuple[Formula, str, SymbolicMemory, Formula | None]] = []
        for name, is_there in self.spaces_of(pointer, space).items():
            if (happens := reached & is_there) is not FALSE:
                address = pointer.bits if name == GLOBAL else pointer.bits[:32]
                if not space and name != GLOBAL:  # it may be a null pointer that was cast
                    self._premises.assume(~happens | pointer.bits[32:].equals(self.map.windows[name] >> 32))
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
        if address.value is not None and (space == GLOBAL or (space == PRIVATE and not self._allocas)):
            return TRUE
        if space != GLOBAL:
            return starts_in(self.map.rooms[space])
        self._premises.exclude(~starts_in(range(1 << 16, self.map.reserved[0].start - (1 << 32))))
        is_reserved = (address.within(range(span.start - size, span.stop)) for span in self.map.reserved)
        return starts_in(range(ADDRESS_LIMIT)) & ~any_of(is_reserved)

    def assume_promises(self) -> None:
        """No store changes what is invariant, or what a `noalias` argument leads to from another pointer."""
        stores = (each for each in self.touches if each.access.stored)
        for one, other in product(stores, self.touches):
            if other.is_invariant or _are_apart(one.origin, other.origin):
                self._premises.assume(~_overlap(one.access, other.access))


def _overlap(one: Access, other: Access) -> Formula:
    if one.space != other.space or not one.space or one.address is None or other.address is None:
        return FALSE
    distance = other.address - one.address + (other.size - 1)
    return one.happens & other.happens & distance.below(one.size + other.size - 1)


def _are_apart(one: model.Value | None, other: model.Value | None) -> bool:
    promises = any(isinstance(each, model.Argument) and "noalias" in each.attributes for each in (one, other))
    return promises and one is not other and None not in (one, other)
