"""Follows the machine code's accesses, to check that each volatile one outside the stack happens once and in order.

Code may split an access, and make plain ones in between. A volatile access at an undefined pointer goes *anywhere*.
The code then uses whatever some register holds, so we recognize that access and keep it away from memory.
"""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from wavecheck.backends.ir.evaluator.interface import PLAIN, VolatileAccess, is_volatile
from wavecheck.backends.ir.evaluator.semantics.volatiles import WIDEST_LOAD
from wavecheck.backends.simt.arrays import any_in_rows, count_in_rows
from wavecheck.backends.simt.sparse import Array, Cells, SparseMemory
from wavecheck.backends.trials import MachineAccess, Space
from wavecheck.harness.verify.differences import Difference
from wavecheck.harness.verify.reference import Reference
from wavecheck.harness.verify.schedule import Schedule
from wavecheck.harness.verify.strays import EXTRA_LOADS

MISSING = "a volatile access is missing or wrong"
REPEATED = "a volatile access is repeated or out of order"
WRONG_VALUE = "wrong value stored at an undefined pointer"
_ANY_SPACE = -1


def _with_some_bits(access: VolatileAccess) -> VolatileAccess:
    """The code may leave out a store of nothing but undefined bits."""
    rows = access.pinned.any(axis=1)
    return access._replace(**{name: getattr(access, name)[rows] for name in ("threads", "addresses", "data", "pinned")})


def with_pieces_merged(reference: Reference) -> Reference | None:
    """All pieces of a wide load from an undefined pointer have one address, so one may serve for the others."""

    def merged(access: VolatileAccess) -> VolatileAccess:
        if access.is_store or not access.is_anywhere or access.data.shape[1] <= WIDEST_LOAD:
            return access
        return access._replace(data=access.data[:, :WIDEST_LOAD], pinned=access.pinned[:, :WIDEST_LOAD])

    given = reference.outcome.volatile_accesses
    accesses = list(map(merged, given))
    is_changed = any(map(operator.is_not, accesses, given))
    return replace(reference, outcome=replace(reference.outcome, volatile_accesses=accesses)) if is_changed else None


def _describe(access: VolatileAccess, row: int) -> str:
    value = int.from_bytes(access.data[row], "little")
    action = f"stores {value:#x} to" if access.is_store else "loads from"
    place = "an undefined address" if access.is_anywhere else f"{access.memory} {access.addresses[row]:#x}"
    return f"line {access.instruction.line} {action} {place}"


class ExpectedVolatiles:
    """For one run of `threads`, which are indices into the reference's trials."""

    def __init__(self, reference: Reference, threads: Array, memories: Mapping[Space, SparseMemory]) -> None:
        self._trial, self._threads, self._memories = reference.trials.trial, threads, memories
        given, count = reference.outcome.volatile_accesses, len(self._trial)
        self._wanted = wanted = [_with_some_bits(each) for each in given if is_volatile(each.instruction)]
        self._schedule = Schedule([each.threads for each in wanted], count)

        def by_entry(values: list[int], last: int = 0) -> Array:
            return np.asarray(np.array([*values, last], np.int64)[self._schedule.record])

        # Entry -1 stands for none, and has no bytes.
        self._space = by_entry(
            [list(Space).index(Space(each.memory)) if each.memory else _ANY_SPACE for each in wanted]
        )
        self._is_store = by_entry([each.is_store for each in wanted], -1)
        self._is_anywhere = by_entry([each.is_anywhere for each in wanted]) != 0
        self._size = by_entry([each.data.shape[1] for each in wanted])
        self._address = np.concatenate([*(each.addresses for each in wanted), np.zeros(1, np.uint64)])
        self._first_byte = self._size.cumsum() - self._size
        self._data = np.concatenate([*(each.data.ravel() for each in wanted), np.zeros(1, np.uint8)])
        self._pinned = np.concatenate([*(each.pinned.ravel() for each in wanted), np.zeros(1, np.uint8)])
        self._missing = self._pinned != 0
        self._missing_count = np.concatenate([*(count_in_rows(each.pinned != 0) for each in wanted), [0]])
        self._bytes_for_anywhere = np.zeros(count, np.int64)  # that each thread may still store at any address
        self._stores_anywhere = [each for each in given if each.is_anywhere and each.is_store and each.threads.size]
        for each in self._stores_anywhere:
            self._bytes_for_anywhere[each.threads] += each.data.shape[1]
        self._outcome, self.unchecked = reference.outcome, set[str]()
        self._before = np.cumsum([0, *(is_volatile(each.instruction) for each in given)])
        self._in_frame: list[tuple[MachineAccess, Array]] = []  # with how many entries each thread had done
        self._surplus: list[Difference] = []
        self._optional = np.zeros(count, np.intp)  # by thread: the stores that were made and need not have been

    def observe(self, access: MachineAccess) -> Array | None:
        threads = self._threads[access.threads]
        entries = self._schedule.due(threads)
        if access.space == Space.PRIVATE and self._outcome.stack_accesses:
            self._in_frame.append((access, self._schedule.done[threads]))
        fits = (self._is_store[entries] == access.is_store) & access.may_be_volatile
        fits &= (self._space[entries] == list(Space).index(access.space)) | (self._space[entries] == _ANY_SPACE)
        placed, anywhere = (np.where(fits & (self._is_anywhere[entries] == kind), entries, -1) for kind in (0, 1))
        offsets = (access.addresses - self._address[placed]).astype(np.int64)
        met = self._meet(access, threads, placed, offsets)
        if not met.all() and (diverted := self._divert(access, threads, anywhere)) is not None:
            return diverted
        if not met.all() and self._wanted and not self._surplus:
            self._look_for_repeats(access, threads, ~met)
        return None

    def _bytes(self, entries: Array, offsets: Array, size: int) -> Cells:
        """Where the entries' bytes are from some offsets on. Any outside them are the spare one at the end."""
        if ((offsets >= 0) & (offsets <= self._size[entries] - size)).all():
            return Cells((self._first_byte[entries] + offsets)[:, None], size)
        columns = offsets[:, None] + np.arange(size)
        inside = (columns >= 0) & (columns < self._size[entries, None])
        return Cells(np.where(inside, self._first_byte[entries, None] + columns, len(self._data) - 1), 1)

    def _supplied(self, access: MachineAccess, cells: Cells) -> Array:
        """For each row of the access, how many missing bytes it has; none unless it agrees with them all."""
        counts = count_in_rows(cells.get(self._missing))
        if access.is_store:
            counts *= ~any_in_rows((access.data ^ cells.get(self._data)) & cells.get(self._pinned) != 0)
        return counts

    def _meet(self, access: MachineAccess, threads: Array, entries: Array, offsets: Array) -> Array:
        """Take the access as a piece of each entry that it agrees with, and tell which those are."""
        if (entries < 0).all():
            return np.zeros(len(entries), bool)
        cells = self._bytes(entries, offsets, access.data.shape[1])
        counts = self._supplied(access, cells)
        met = counts > 0
        self._missing_count[entries[met]] -= counts[met]
        Cells(cells.starts.compress(met, axis=0), cells.piece).fill(self._missing, False)
        self._schedule.advance(threads[met & (self._missing_count[entries] == 0)])
        return np.asarray(met)

    def _best_offsets(self, access: MachineAccess, entries: Array) -> Array:
        """A piece that goes anywhere shows by its value alone which part it is."""
        size = access.data.shape[1]

        def merit(offset: int) -> tuple[int, int]:
            counts = self._supplied(access, self._bytes(entries, np.full(len(entries), offset), size))
            return int(np.count_nonzero(counts)), int(counts.sum())

        choices = range(0, max(int(self._size[entries].max()) - size, 0) + 1, min(size, 4))
        return np.full(len(entries), max(choices, key=merit) if len(choices) > 1 else 0)

    def _divert(self, access: MachineAccess, threads: Array, entries: Array) -> Array | None:
        """The data of an access that goes anywhere. One that the IR or the frame accounts for is left alone."""
        size = access.data.shape[1]
        if access.is_store and (self._bytes_for_anywhere[threads] >= size).all():
            met = self._meet(access, threads, entries, self._best_offsets(access, entries))
            is_wanted = met.all() or (self._pieces(threads, access.data) >= 0).all()
            is_own = access.is_own and access.space != Space.GLOBAL  # what the launch set up is never stored to
            if is_own or self._is_in_ir(access, threads, by_value=bool(is_wanted)):
                return None
            self._bytes_for_anywhere[threads] -= size
            self._account_for(threads[~met], access.data[~met])
            return access.data
        if access.is_store or (entries < 0).any() or access.is_own or self._is_in_ir(access, threads, by_value=False):
            return None
        places = self._first_byte[entries, None] + np.arange(size) % self._size[entries, None]
        self._meet(access, threads, entries, self._best_offsets(access, entries))
        return np.asarray(self._data[places])

    def _pieces(self, threads: Array, data: Array) -> Array:
        """By thread: how many pinned bytes a piece of some store to anywhere has in common with the data, or -1."""
        found, size = np.full(len(threads), -1), data.shape[1]
        for store in self._stores_anywhere:
            rows = np.minimum(store.threads.searchsorted(threads), len(store.threads) - 1)
            for start in range(0, store.data.shape[1] - size + 1, min(size, 4)):
                wanted, pinned = (each[rows, start : start + size] for each in (store.data, store.pinned))
                agrees = (store.threads[rows] == threads) & ~any_in_rows((wanted ^ data) & pinned != 0)
                found = np.maximum(found, np.where(agrees, count_in_rows(pinned != 0), -1))
            if (found > 0).all():
                break
        return found

    def _account_for(self, threads: Array, data: Array) -> None:
        """A store that went anywhere and was not due: it is plain, or its bits are undefined."""
        common = self._pieces(threads, data)
        self._optional[threads] += common > 0
        for row in np.flatnonzero(common < 0)[:1]:
            complaint = f"machine code stores {int.from_bytes(data[row], 'little'):#x} at a stray address, IR does not"
            self._surplus.append(
                Difference(WRONG_VALUE, int(self._trial[threads[row]]), int(threads[row]), [complaint])
            )

    def _located(self, access: MachineAccess, threads: Array) -> tuple[SparseMemory, Cells, Array]:
        """The IR's memory, the access's bytes in it, and whether the IR touches each in the same way."""
        memory = self._memories[access.space]
        cells = memory.locate(self._trial[threads], access.addresses, access.data.shape[1])
        return memory, cells, cells.get(memory.plane("written" if access.is_store else "read"))

    def _is_in_ir(self, access: MachineAccess, threads: Array, *, by_value: bool) -> bool:
        memory, cells, touched = self._located(access, threads)
        if not access.is_store and self._wanted:  # it was not due, so no volatile load accounts for it
            touched = touched & cells.get(memory.plane(PLAIN[False]))
        if by_value and ((cells.get(memory.data) ^ access.data) & ~cells.get(memory.plane("open", np.uint8))).any():
            return False
        return bool(any_in_rows(touched).all())

    def _look_for_repeats(self, access: MachineAccess, threads: Array, unmet: Array) -> None:
        memory, cells, touched = self._located(access, threads)
        only_volatile = ~any_in_rows(~touched | cells.get(memory.plane(PLAIN[access.is_store])))
        for row in np.flatnonzero(unmet & only_volatile & access.may_be_volatile)[:1]:
            if not access.is_store and (self._outcome.reads_anywhere or self._outcome.may_load_more):
                self.unchecked.add(EXTRA_LOADS)
                return
            action = f"stores {int.from_bytes(access.data[row], 'little'):#x} to" if access.is_store else "loads from"
            due = self._next(threads[row]) or "it has no volatile access left"
            lines = [f"machine code {action} {access.space} {access.addresses[row]:#x}", f"in the IR, {due}"]
            self._surplus.append(Difference(REPEATED, int(self._trial[threads[row]]), int(threads[row]), lines))

    def _next(self, thread: int) -> str:
        entry, schedule = self._schedule.due(np.array([thread]))[0], self._schedule
        return _describe(self._wanted[schedule.record[entry]], schedule.row[entry]) if entry >= 0 else ""

    def turn_of(self, thread: int, position: int) -> int:
        """How many of the IR's volatile accesses outside the stack a thread has made, before one of them all."""
        return sum(thread in each.threads for each in self._wanted[: self._before[position]])

    def turns_in_frame(self, index: int) -> set[tuple[bool, int, int]]:
        """Whether the code stores, each private address, and the turn. `index` is a place among the threads."""
        return {
            (access.is_store, (int(access.addresses[row]) & 0xFFFF_FFFF) + byte, int(done[row]))
            for access, done in self._in_frame
            for row in np.flatnonzero(access.threads == index)
            for byte in range(access.data.shape[1])
        }

    @property
    def knows_turns(self) -> bool:
        """If not, another access may have been taken for a volatile one."""
        return not self._is_anywhere.any() and not any(map(self._has_plain_twin, self._wanted))

    def _has_plain_twin(self, access: VolatileAccess) -> bool:
        memory = self._memories[Space(access.memory)]
        cells = memory.locate(self._trial[access.threads], access.addresses, access.data.shape[1])
        return bool(cells.get(memory.plane(PLAIN[access.is_store])).any())

    @property
    def compared(self) -> Array:
        """By thread."""
        return np.asarray(self._schedule.done + self._optional)

    def differences(self) -> Iterator[Difference]:
        for thread in self._threads[self._schedule.due(self._threads) >= 0][:1].tolist():
            complaint = f"{self._next(thread)}, and the machine code does not, or not in that order"
            yield Difference(MISSING, int(self._trial[thread]), thread, [complaint])
        yield from (replace(each, is_surplus=True) for each in self._surplus)
