"""Atomic read-modify-write operations.

The IR does not order the threads that hit one address. If the operation commutes, memory still ends
up in one state, and only the old values that the threads get are open. Otherwise the trial is dropped.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.encoding import decode, encode
from wavecheck.backends.ir.evaluator.formats import format_of
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, operation
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.memory import Access, Bytes
from wavecheck.backends.ir.evaluator.semantics import floats
from wavecheck.backends.ir.evaluator.semantics.float_functions import EXTREMA
from wavecheck.backends.ir.evaluator.semantics.integer_functions import COMBINERS
from wavecheck.backends.ir.evaluator.semantics.integers import bitwise_and, compared
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of
from wavecheck.backends.ir.evaluator.semantics.vectors import selected
from wavecheck.backends.ir.evaluator.values import Datum, Lanes, stretch, union, wrap
from wavecheck.backends.simt.sparse import Array

Update = Callable[..., Lanes]  # the new value, from the old one and the operands


def _from_bits(function: Callable[[Array, Array], Array]) -> Update:
    return lambda old, value: Lanes.of(old.width, function(old.bits, value.bits)).open_where(any_open(old, value))


def _nand(old: Lanes, value: Lanes) -> Lanes:
    both = bitwise_and(old, value)
    return Lanes(old.width, wrap(~both.bits, old.width), both.open)


_INTEGER_UPDATES: dict[str, Update] = {
    **COMBINERS,
    "min": COMBINERS["smin"],
    "max": COMBINERS["smax"],
    "nand": _nand,
    "uinc_wrap": _from_bits(lambda old, limit: np.where(old >= limit, 0, old + 1)),
    "udec_wrap": _from_bits(lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1)),
    "usub_cond": _from_bits(lambda old, value: np.where(old >= value, old - value, old)),
    "usub_sat": _from_bits(lambda old, value: np.where(old >= value, old - value, 0)),
}
_FLOAT_UPDATES: dict[str, Callable[[Interval, Interval], Interval]] = {
    "fadd": floats.add,
    "fsub": lambda old, value: floats.add(old, -value),
    "fmin": EXTREMA["minnum"],
    "fmax": EXTREMA["maxnum"],
    "fminimum": EXTREMA["minimum"],
    "fmaximum": EXTREMA["maximum"],
}
# How to merge the operands of several threads into one with the same effect.
_MERGES: dict[str, np.ufunc] = {"add": np.add, "sub": np.add, "and": np.bitwise_and, "or": np.bitwise_or}
_MERGES |= {"xor": np.bitwise_xor, "min": np.minimum, "umin": np.minimum, "max": np.maximum, "umax": np.maximum}


def _float_update(name: str, type: types.Type, old: Lanes, value: Lanes) -> Lanes:
    """The floating-point environment of an atomic need not be the thread's, so denormals may be flushed."""
    operands = (each.floats(format_of(type)).or_flushed() for each in (old, value))
    return Lanes.of_floats(_FLOAT_UPDATES[name](*operands).or_flushed())


def _merged(name: str, operand: Lanes, group: Array) -> Lanes:
    """For each access, the operands of all in its group as one."""
    order, shape = group.argsort(kind="stable"), (1, len(group))
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))

    def over_group(merge: np.ufunc, array: Array) -> Array:
        return np.asarray(merge.reduceat(stretch(array, shape)[:, order], starts, axis=1)[:, group])

    numbers = operand.signed() if name in ("min", "max") else operand.bits
    merged = Lanes.of(operand.width, over_group(_MERGES[name], numbers))
    return merged.poison_where(over_group(np.logical_or, operand.is_open))


def _modify(frame: Frame, name: str, update: Update, type: types.Type, pointer: Lanes, *operands: Lanes) -> Lanes:
    """Update memory for the active threads, and give the old values."""
    run, layout, size = frame.run, frame.layout, frame.layout.store_size(type)
    olds, unordered = Bytes.blank(run.threads.count, size), np.zeros(run.threads.count, bool)
    space = space_of(frame.operand_type(0))
    for access in run.memory.resolve(
        space, pointer, np.flatnonzero(frame.active), size, max(frame.instruction.align, 1)
    ):
        values = [operand.of_threads(access.threads) for operand in operands]
        _, first, group, counts = np.unique(access.indices[:, 0], True, True, True)
        contended = counts[group] > 1
        if contended.any():
            access = _share(frame, name, access, contended, first[group])
            values = [_merged(name, values[0], group)] if name in _MERGES else values
        found = run.memory.read(access)
        old = decode(layout, type, found)
        assert isinstance(old, Lanes)
        run.memory.write(access, encode(layout, run.address_map, type, update(old, *values), len(group)))
        unordered[access.threads] = contended
        for whole, part in zip(olds, found, strict=True):
            whole[access.threads] = part
    result = decode(layout, type, olds)
    assert isinstance(result, Lanes)
    return result.open_where(unordered[None])


def _share(frame: Frame, name: str, access: Access, contended: Array, first: Array) -> Access:
    """Let the threads on one address act as one, which no other may have touched."""
    if name not in _MERGES and name != "xchg":  # exchanges of different values show up as racing stores
        frame.run.threads.stop(access.threads[first != np.arange(len(first))], "atomics whose order matters")
    return access._replace(who=np.where(contended[:, None], frame.run.memory.new_crowd(), access.who))


def _strict(update: Update) -> Update:
    return lambda old, value: update(old, value).poison_where(union((old.poison, value.poison)))


@operation("atomicrmw")
def read_modify_write(frame: Frame, pointer: Lanes, value: Lanes) -> Lanes:
    name, type = frame.instruction.operation, frame.operand_type(1)
    if name == "xchg":
        return _modify(frame, name, lambda old, new: new, type, pointer, value)
    if name not in _INTEGER_UPDATES and name not in _FLOAT_UPDATES:
        raise Unsupported(f"atomicrmw {name}")
    return _modify(
        frame, name, _strict(_INTEGER_UPDATES.get(name) or partial(_float_update, name, type)), type, pointer, value
    )


@operation("cmpxchg")
def compare_exchange(frame: Frame, pointer: Lanes, expected: Lanes, new: Lanes) -> Datum:
    """A weak exchange may fail for no reason, but does not on any target that we model."""

    def update(old: Lanes, wanted: Lanes, replacement: Lanes) -> Lanes:
        return selected(compared("eq", old, wanted), replacement, old)

    old = _modify(frame, "cmpxchg", update, frame.operand_type(1), pointer, expected, new)
    return old, compared("eq", old, expected).poison_where(union((old.poison, expected.poison)))


def _count_lanes(name: str, frame: Frame, pointer: Lanes, _: Lanes) -> Lanes:
    """The wave adds or subtracts the number of its active lanes, and all of them get the old value."""
    threads, arrived, active = frame.run.threads, frame.arrived, frame.active
    leader = frame.leaders
    frame.require_uniform(pointer)
    count = Lanes.of(32, threads.across_wave(np.add, active.astype(np.int64)))
    frame.arrived = active & (leader == np.arange(threads.count))
    old = _modify(frame, name, _strict(COMBINERS[name]), types.I32, pointer, count)
    frame.arrived = arrived
    return old.of_threads(leader)


operation("llvm.amdgcn.ds.append")(partial(_count_lanes, "add"))
operation("llvm.amdgcn.ds.consume")(partial(_count_lanes, "sub"))
