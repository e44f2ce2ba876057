"""Memory as the code sees it, and what it must leave there."""

from collections.abc import Callable, Iterator
from functools import partial

from wavecheck.backends.accesses import Access, Interference
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.ir.symbolic.storage import Storage, allows
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, all_of, any_of, bytes_of, concat, constant
from wavecheck.backends.smt.memory import Cell, SymbolicMemory
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.trials import Space

_PAGE_BITS = 12
_BYTES_A_GOAL = 8  # so that one float is not proved byte by byte


class CodesMemory:
    """Where the IR has undefined pointers, an access that is at none of its addresses is taken for one of those."""

    def __init__(
        self,
        expected: Storage,
        premises: Premises,
        first_byte: Callable[[str, Formula], Formula],
        is_read_only: Callable[[Space, int], bool],
    ) -> None:
        def first_cell(space: str, address: Formula) -> Cell:
            return (first_byte(space, address),)

        self._expected, self._premises, self._is_read_only = expected, premises, is_read_only
        self._memories = {space: SymbolicMemory(partial(first_cell, space)) for space in expected.memories}
        self._interference = Interference(expected.interference.watched)
        self._bases = {_base(each.access) for each in expected.touches}
        self._kinds = {(each.access.act, *_base(each.access)) for each in expected.touches}
        self.accesses: list[Access] = []

    def is_constant(self, access: Access) -> bool:
        """Whether it is to the launch's records or to the code's own tables."""
        address = None if access.address is None else access.address.value
        return address is not None and self._is_read_only(Space(access.space), address)

    def is_traced(self, access: Access) -> bool:
        """Whether its address is plainly one of the IR's, give or take a constant."""
        return _base(access) in self._bases

    def _placed(self, access: Access) -> Access:
        assert access.address is not None
        address = self._expected.addresses.simplified(access.space, access.address, access.happens)
        access, anywhere = access._replace(address=address), access._replace(address=None)
        is_own = (access.act, *_base(access)) in self._kinds or (access.is_scalar and self.is_constant(access))
        strays = (access.act, *_base(anywhere)) in self._kinds and not is_own
        return anywhere if strays else access

    def aim(self, access: Access, executes: Formula) -> None:
        if access.happens is not FALSE and self._placed(access).address is None:
            self._premises.assume(~executes | access.happens)

    def access(self, access: Access, change: Callable[[Formula], Formula] | None = None) -> Formula:
        access, found = self._placed(access), constant(0, 8 * access.size)
        memory, address = self._memories[access.space], access.address
        if access.act is not Act.STORE:
            access = access._replace(changes=self._interference.changes(access))
            read = memory.initial if self.is_constant(access) else memory.read
            old = (constant(0, 8) if address is None else read(address + at)[0] for at in range(access.size))
            found = concat(*map(Formula.__xor__, old, access.changes))
        if change:
            access = access._replace(stored=[(byte,) for byte in bytes_of(change(found))])
        if change and address is not None:
            memory.write(access.happens, address, access.stored)
        self.accesses.append(access)
        return found

    def overwrite(self, space: Space, happens: Formula, address: Formula, data: Formula) -> None:
        self._memories[space].write(happens, address, [(byte,) for byte in bytes_of(data)])

    def final_goals(self, room: range, frame: range, lds: range) -> Iterator[Formula]:
        """The code stores just where the IR does, but for its own frame, and leaves what the IR does."""

        def may_store(space: str, address: Formula) -> Formula:
            if (is_own := address.within(frame) & ~address.within(room) if space == Space.PRIVATE else FALSE) is TRUE:
                return TRUE
            exists = address.within(lds) if space == Space.LOCAL else TRUE
            return is_own | exists & self._expected.memories[space].is_written(address)

        if self._memories[Space.LOCAL].stores and self._expected.has_allocas:
            raise Unsupported("an alloca may have been moved into LDS")
        for space, actual in self._memories.items():
            expected = self._expected.memories[space]
            yield from _grouped(~happens | may_store(space, address) for happens, address, _ in actual.stores)
            yield from _grouped(
                ~happens | allows(expected.read(address), actual.read(address))
                for happens, address in dict.fromkeys(each[:2] for each in expected.stores)
            )

    def page_goals(self) -> Iterator[Formula]:
        """The code reads no global page that the IR leaves alone."""
        touched = [span for each in self._expected.touches if (span := _global_span(each.access))]
        for load in self.accesses:
            if load.act is Act.LOAD and not self.is_constant(load) and (span := _global_span(load)):
                for end in span[1:]:
                    covered = any_of(happens for happens, first, last in touched if _lies_between(first, end, last))
                    near = (at & one[_PAGE_BITS:].equals(end[_PAGE_BITS:]) for at, *ends in touched for one in ends)
                    yield TRUE if covered is TRUE else ~load.happens | covered | any_of(near)


def _base(access: Access) -> tuple[object, ...]:
    return (access.space,) if access.address is None else (access.space, access.address.split()[0])


def _grouped(goals: Iterator[Formula]) -> Iterator[Formula]:
    listed = list(goals)
    return (all_of(listed[start : start + _BYTES_A_GOAL]) for start in range(0, len(listed), _BYTES_A_GOAL))


def _global_span(access: Access) -> tuple[Formula, Formula, Formula] | None:
    """Its condition, and its first and last addresses."""
    if access.space != Space.GLOBAL or access.address is None:
        return None
    return access.happens, access.address, access.address + (access.size - 1)


def _lies_between(first: Formula, address: Formula, last: Formula) -> bool:
    """Plainly, that is."""
    offset = (address - first).value
    return offset is not None and offset <= (last - first).sample
