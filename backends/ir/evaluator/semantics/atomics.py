"""Atomic read-modify-write operations.

The IR does not order the threads that hit one address. If their operations commute, memory still ends
up in one state, and only the old values that they get are open. Otherwise the trial is dropped.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.encoding import decode, encode
from wavecheck.backends.ir.evaluator.formats import format_of
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, operation
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.memory import Located
from wavecheck.backends.ir.evaluator.semantics import contention, floats
from wavecheck.backends.ir.evaluator.semantics.accesses import accesses
from wavecheck.backends.ir.evaluator.semantics.contention import Contenders, Update
from wavecheck.backends.ir.evaluator.semantics.float_functions import EXTREMA
from wavecheck.backends.ir.evaluator.semantics.integer_functions import COMBINERS
from wavecheck.backends.ir.evaluator.semantics.integers import bitwise_and, compared
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of
from wavecheck.backends.ir.evaluator.semantics.vectors import selected
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, choose, union, wrap
from wavecheck.backends.simt.sparse import Array


def _from_bits(function: Callable[[Array, Array], Array]) -> Update:
    return lambda old, value: Elements.of(old.width, function(old.bits, value.bits)).open_where(any_open(old, value))


def _nand(old: Elements, value: Elements) -> Elements:
    both = bitwise_and(old, value)
    return Elements(old.width, wrap(~both.bits, old.width), both.open)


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


def _float_update(name: str, type: types.Type, old: Elements, value: Elements) -> Elements:
    """The floating-point environment of an atomic need not be the thread's, so denormals may be flushed."""
    operands = (each.floats(format_of(type)).or_flushed() for each in (old, value))
    return Elements.of_floats(_FLOAT_UPDATES[name](*operands).or_flushed())


def _contend(
    frame: Frame,
    name: str,
    update: Update,
    type: types.Type,
    access: Located,
    contenders: Contenders,
    old: Elements,
    values: list[Elements],
) -> tuple[Elements, Elements]:
    """What memory ends up with, and what a thread may find in it."""
    if name in contention.MERGES and old.width <= 64:
        return contention.commuting(contenders, name, update, old, values[0])
    if name in ("fadd", "fsub"):
        start, addend = (each.floats(format_of(type)) for each in (old, values[0]))
        return contention.summed(contenders, start, addend if name == "fadd" else -addend)
    frame.run.threads.stop(access.threads[contenders.dissenters(values)], "atomics whose order matters")
    return contention.repeated(contenders, update, old, *values)


class AtomicPlace(NamedTuple):
    space: int
    pointer: Elements
    align: int
    mask: Array  # the threads that access it


def _first_operand(frame: Frame, pointer: Elements) -> AtomicPlace:
    return AtomicPlace(space_of(frame.operand_type(0)), pointer, max(frame.instruction.align, 1), frame.active)


def _modify(
    frame: Frame, name: str, update: Update, type: types.Type, place: AtomicPlace, *operands: Elements
) -> Elements:
    """Update memory, and give the old values. LLVM leaves those beyond the end of a buffer open."""
    run, result = frame.run, Elements(operands[-1].width, operands[-1].bits[:, :1] & 0).open_where(~NOWHERE)
    for access in accesses(frame, place.space, place.pointer, frame.layout.store_size(type), place.align, place.mask):
        values, contenders = (
            [operand.of_threads(access.threads) for operand in operands],
            Contenders(access.cells.starts[:, 0]),
        )
        contended = contenders.sizes > 1
        if contended.any():  # the threads on one address act as one, which no other may have touched
            access = access._replace(who=np.where(contended[0], run.memory.new_contender_id(), access.who))
        old = decode(frame.layout, type, run.memory.read(access))
        assert isinstance(old, Elements)
        new = update(old, *values)
        if contended.any() and run.environment.pair_order and name in _INTEGER_UPDATES:
            new, old = _in_turn(frame, update, access, contenders, old, values)
        elif contended.any():
            final, seen = _contend(frame, name, update, type, access, contenders, old, values)
            new, old = choose(contended, final.of_threads(contenders.first), new), choose(contended, seen, old)
        run.memory.write(access, encode(frame.layout, run.address_map, type, new, len(access.threads)))
        mine, places = run.threads.scatter(access.threads)
        result = choose(mine[None], old.of_threads(places), result)
    return result


def _in_turn(
    frame: Frame, update: Update, access: Located, contenders: Contenders, old: Elements, values: list[Elements]
) -> tuple[Elements, Elements]:
    """What memory ends with and what each thread sees, if two go in the order that the environment chose."""
    run, contended, places = frame.run, contenders.sizes[0] > 1, np.arange(len(access.threads))
    run.threads.stop(
        access.threads[(contenders.sizes[0] > 2) | contended & run.has_contended[access.threads]], "contention"
    )
    run.has_contended[access.threads[contended]] = True
    ends = [contenders.first, contenders.over(np.maximum, places[None])[0]]
    earlier, later = ends[:: run.environment.pair_order]
    seen = choose((places == earlier)[None], old, update(old, *values).of_threads(earlier))
    return update(seen, *values).of_threads(later), seen


def _strict(update: Update) -> Update:
    return lambda old, value: update(old, value).poison_where(union((old.poison, value.poison)))


def update_at(frame: Frame, place: AtomicPlace, name: str, type: types.Type, value: Elements) -> Elements:
    """`name` is an operation of `atomicrmw`."""
    if name == "xchg":
        return _modify(frame, name, lambda old, new: new, type, place, value)
    if name not in _INTEGER_UPDATES and name not in _FLOAT_UPDATES:
        raise Unsupported(f"atomicrmw {name}")
    update = _strict(_INTEGER_UPDATES.get(name) or partial(_float_update, name, type))
    return _modify(frame, name, update, type, place, value)


def exchange_if_equal(
    frame: Frame, place: AtomicPlace, type: types.Type, expected: Elements, new: Elements
) -> Elements:
    def update(old: Elements, wanted: Elements, replacement: Elements) -> Elements:
        return selected(compared("eq", old, wanted), replacement, old)

    return _modify(frame, "cmpxchg", update, type, place, expected, new)


@operation("atomicrmw")
def read_modify_write(frame: Frame, pointer: Elements, value: Elements) -> Elements:
    return update_at(frame, _first_operand(frame, pointer), frame.instruction.operation, frame.operand_type(1), value)


@operation("cmpxchg")
def compare_exchange(frame: Frame, pointer: Elements, expected: Elements, new: Elements) -> Datum:
    """A weak exchange may fail for no reason, but does not on any target that we model."""
    old = exchange_if_equal(frame, _first_operand(frame, pointer), frame.operand_type(1), expected, new)
    return old, compared("eq", old, expected).poison_where(union((old.poison, expected.poison)))


def _update_by_intrinsic(name: str, frame: Frame, pointer: Elements, value: Elements) -> Elements:
    type = frame.operand_type(1)
    return update_at(
        frame, _first_operand(frame, pointer)._replace(align=frame.layout.store_size(type)), name, type, value
    )


for _space in ("global", "flat"):
    operation(f"llvm.amdgcn.{_space}.atomic.fmin.num")(partial(_update_by_intrinsic, "fmin"))
    operation(f"llvm.amdgcn.{_space}.atomic.fmax.num")(partial(_update_by_intrinsic, "fmax"))
operation("llvm.amdgcn.global.atomic.csub")(partial(_update_by_intrinsic, "usub_sat"))
operation("llvm.amdgcn.atomic.cond.sub.u32")(partial(_update_by_intrinsic, "usub_cond"))


def _count_lanes(name: str, frame: Frame, pointer: Elements, _: Elements) -> Elements:
    """The wave adds or subtracts the number of its active lanes, and all of them get the old value."""
    if frame.run.address_map.spaces[space_of(frame.operand_type(0))].part:
        raise Unsupported("a counter in GDS, whose address LLVM puts where M0 holds a size")
    threads, arrived, active = frame.run.threads, frame.arrived, frame.active
    leader = frame.leaders
    frame.require_uniform(pointer)
    count = Elements.of(32, threads.across_wave(np.add, active.astype(np.int64)))
    frame.arrived = active & (leader == np.arange(threads.count))
    old = _modify(frame, name, _strict(COMBINERS[name]), types.I32, _first_operand(frame, pointer), count)
    frame.arrived = arrived
    return old.of_threads(leader)


operation("llvm.amdgcn.ds.append")(partial(_count_lanes, "add"))
operation("llvm.amdgcn.ds.consume")(partial(_count_lanes, "sub"))
