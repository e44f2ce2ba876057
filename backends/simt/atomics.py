"""Atomic read-modify-write operations on any `Memory`. Accesses to one cell take effect in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wavecheck.backends.simt.arrays import Numbering, distinct, run_numbers, run_starts
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import Memory, flatten
from wavecheck.backends.simt.segments import Segments
from wavecheck.backends.simt.sparse import TRIALS_APART
from wavecheck.backends.simt.terms import Value

_FEW_CHANGES = 4


@dataclass(frozen=True)
class Atomic:
    """`combine(old, *operands)` gives a cell's new value, with all of them viewed as `kind` ("u", "i" or "f")."""

    combine: Callable[..., Array]
    kind: str = "u"
    associative: bool = False

    def on_bits(self, *values: Value) -> Value:
        """As `combine`, from unsigned values to one."""
        return self.combine(*(value.view(f"{self.kind}{value.itemsize}") for value in values)).view(values[0].dtype)


def _compare_and_swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where(old == expected, new, old)


ADD = Atomic(np.add, associative=True)
SUBTRACT = Atomic(np.subtract)
AND = Atomic(np.bitwise_and, associative=True)
OR = Atomic(np.bitwise_or, associative=True)
XOR = Atomic(np.bitwise_xor, associative=True)
UNSIGNED_MIN = Atomic(np.minimum, associative=True)
UNSIGNED_MAX = Atomic(np.maximum, associative=True)
SIGNED_MIN = Atomic(np.minimum, "i", associative=True)
SIGNED_MAX = Atomic(np.maximum, "i", associative=True)
SWAP = Atomic(lambda old, new: new, associative=True)
COMPARE_AND_SWAP = Atomic(_compare_and_swap)  # operands: expected, new
INCREMENT = Atomic(lambda old, limit: np.where(old >= limit, 0, old + 1))
DECREMENT = Atomic(lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1))
FLOAT_ADD = Atomic(np.add, "f")


def apply(
    memory: Memory, owners: Array, addresses: Array, atomic: Atomic, operands: Sequence[Array], returns: bool = True
) -> Array:
    """Update memory with unsigned `operands`. With `returns`, give what each access found there."""
    unsigned = operands[0].dtype
    typed = np.dtype(f"{atomic.kind}{unsigned.itemsize}")
    shape = np.broadcast(owners, addresses, *operands).shape
    owners, addresses = flatten(owners, shape), flatten(addresses, shape)
    values = [flatten(operand, shape).view(typed) for operand in operands]
    direct = memory.words_at(owners, addresses, typed.itemsize) if isinstance(memory, Buffers | Segments) else None
    if direct and not returns and isinstance(atomic.combine, np.ufunc):
        atomic.combine.at(direct[0].view(typed), direct[1], *values)
        return values[0].view(unsigned).reshape(shape)
    cells, examples = _number_cells(np.zeros(1, np.intp), direct[1]) if direct else _number_cells(owners, addresses)
    owners, addresses = owners[examples], addresses[examples]
    try:
        state = memory.load(owners, addresses, unsigned.itemsize)[0].view(typed).copy()
        if not returns and isinstance(atomic.combine, np.ufunc):
            atomic.combine.at(state, cells, *values)
            found = values[0]
        elif len(state) == len(cells) or atomic is COMPARE_AND_SWAP:
            found = _change_by_change(atomic, state, cells, values)
        else:
            found = _in_order(atomic, state, cells, values)
        memory.store(owners, addresses, [state.view(unsigned)])
    except Fault as error:
        raise Fault(error.kind, f"atomic {error.message}", int(examples[error.index or 0])) from None
    return found.view(unsigned).reshape(shape)


def _number_cells(owners: Array, addresses: Array) -> tuple[Array, Array]:
    """For each access the number of its cell, and for each cell one of its accesses."""
    offsets = addresses - addresses.min()
    span = int(offsets.max()) + 1
    if span * (int(owners.max()) + 1) > 16 * len(addresses) + 4096:
        keys = addresses.astype(np.uint64) + owners.astype(np.uint64) * TRIALS_APART
        starts = run_starts(keys)
        runs = run_numbers(starts, len(keys))
        if len(distinct(keys[starts])) == len(starts):  # as where each wave has a cell, or each lane
            return runs, starts
        cells, examples = Numbering().of(keys[starts])
        return cells[runs], starts[examples]
    keys = owners * span + offsets.astype(np.intp)
    table = np.full(int(keys.max()) + 1, -1)
    table[keys] = np.arange(len(keys))
    used = np.flatnonzero(table >= 0)
    examples = table[used]
    table[used] = np.arange(len(used))
    return table[keys], examples


def _change_by_change(atomic: Atomic, state: Array, cells: Array, values: list[Array]) -> Array:
    """As `_in_order`, and quicker where few accesses change a cell. Each round makes the next change of every cell."""
    bits, found = f"u{state.itemsize}", state[cells]
    before, later = found, np.arange(len(cells))
    for _ in range(_FEW_CHANGES):
        after = atomic.combine(before, *values).astype(state.dtype, copy=False)
        changes = (after.view(bits) != before.view(bits)).nonzero()[0][::-1]  # so that the first of a cell wins
        firsts = np.full(len(state), len(cells))
        firsts[cells[changes]], state[cells[changes]] = changes, after[changes]
        rest = (np.arange(len(cells)) > firsts[cells]).nonzero()[0]
        if not rest.size:
            return found
        cells, later, values = cells[rest], later[rest], [value[rest] for value in values]
        before = found[later] = state[cells]
    numbers, examples = Numbering().of(cells)
    contended = state[cells[examples]]
    found[later] = _in_order(atomic, contended, numbers, values)
    state[cells[examples]] = contended
    return found


def _in_order(atomic: Atomic, state: Array, cells: Array, values: list[Array]) -> Array:
    """Apply the accesses to `state`, and return what each found."""
    order = cells.astype(np.min_scalar_type(len(state))).argsort(kind="stable")
    counts = np.bincount(cells)
    starts = counts.cumsum() - counts
    values = [value[order] for value in values]
    if atomic.associative:
        after = _scan(atomic, state, starts, counts, values[0])
    elif isinstance(atomic.combine, np.ufunc) and len(state) < counts.max():
        runs = (np.append(first, run) for first, run in zip(state, np.split(values[0], starts[1:]), strict=True))
        after = np.concatenate([atomic.combine.accumulate(run, dtype=state.dtype)[1:] for run in runs])
    else:
        after = _take_turns(atomic, state, starts, counts, values)
    before = np.roll(after, 1)
    before[starts] = state
    state[:] = after[starts + counts - 1]
    found = np.empty_like(before)
    found[order] = before
    return found


def _scan(atomic: Atomic, state: Array, starts: Array, counts: Array, values: Array) -> Array:
    """The cell's value after each access, by doubling. The accesses are sorted by cell."""
    ranks = np.arange(len(values)) - starts.repeat(counts)
    values[starts] = atomic.combine(state, values[starts])
    for level in range(int(counts.max() - 1).bit_length()):
        reach = 1 << level
        values[reach:] = np.where(
            ranks[reach:] >= reach, atomic.combine(values[:-reach], values[reach:]), values[reach:]
        )
    return values


def _take_turns(atomic: Atomic, state: Array, starts: Array, counts: Array, values: list[Array]) -> Array:
    """The cell's value after each access. In each round, every cell goes on to the next access that changes it."""
    bits = f"u{state.itemsize}"
    after = np.empty_like(values[0])
    current, positions, ends = state.copy(), starts.copy(), starts + counts
    window = 1  # how far to look ahead; it grows while accesses change nothing, as failed compare-and-swaps do
    while len(positions):
        ahead = np.minimum(positions[:, None] + np.arange(window), ends[:, None] - 1)
        results = atomic.combine(current[:, None], *(value[ahead] for value in values)).astype(state.dtype, copy=False)
        changes = results.view(bits) != current.view(bits)[:, None]
        changes[:, -1] = True
        rows, columns = np.arange(len(ahead)), changes.argmax(axis=1)
        after[ahead] = current[:, None]
        current, positions = results[rows, columns], ahead[rows, columns]
        after[positions] = current
        window = min(4 * int(columns.max()) + 2, max(len(after) // len(ahead), 1))
        unfinished = positions + 1 < ends
        current, positions, ends = current[unfinished], positions[unfinished] + 1, ends[unfinished]
    return after
