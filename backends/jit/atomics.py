"""Compiled atomics. Lanes take effect in their order."""

import numpy as np

from wavecheck.backends.jit.function import Fields, HostFunction, HostVariable, word
from wavecheck.backends.jit.logs import is_watched
from wavecheck.backends.simt.cross_lane import ballot, lane_bit, shuffle
from wavecheck.backends.simt.effects import RecordedAccess
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Term, as_term


def update(
    code: HostFunction, worker: Fields, site: Fields, access: RecordedAccess, offsets: Term, values: Term
) -> None:
    """For one that is located. At `values` go those that the lanes find, and after them lie their operands.

    A NaN stops no wave here: which of two stays depends on the order of waves anyway.
    """
    assert access.combine
    dtype, host, left = UNSIGNED[access.size], site["host"], HostVariable(code, site["mask"])
    operands = [values + (1 + index) * code.lanes * access.size for index in range(len(access.data))]
    with code.when(left.value != 0):
        with code.when(is_watched(code, worker, site)):
            code.call("log", worker.address, site.address, site["log"], offsets, 0)
        if len(operands) > 1:
            _skip_failures(code, access, host, offsets, values, operands, left)
    with code.loop() as end:
        code.jump_if((mask := left.value) == 0, end)
        lane = code.lowest(mask)
        old = code.load(host, offset := code.load(offsets, 4 * lane, np.uint32), dtype)
        new = access.combine(old, *(code.load(place, lane * access.size, dtype) for place in operands))
        code.store(host, offset, as_term(new))
        code.store(values, lane * access.size, old)
        left.value = mask & mask - 1


def _skip_failures(
    code: HostFunction,
    access: RecordedAccess,
    host: Term,
    offsets: Term,
    found: Term,
    operands: list[Term],
    left: HostVariable,
) -> None:
    """Where all lanes compare and swap at one address, few change it. Go straight from each that does to the next."""
    assert access.combine
    dtype, offset = UNSIGNED[access.size], code.load(offsets, 4 * code.lowest(left.value), np.uint32)
    elsewhere = ballot(code.load(offsets, 0, np.uint32, varies=True) != offset, code.lanes) & left.value
    with code.when(elsewhere == 0), code.loop() as end:
        code.jump_if((mask := left.value) == 0, end)
        old, active = code.load(host, offset, dtype), lane_bit(mask.astype(UNSIGNED[code.lanes // 8]))
        code.store(found, 0, np.where(active, old, code.load(found, 0, dtype, varies=True)))  # type: ignore[arg-type]
        new = access.combine(old, *(code.load(place, 0, dtype, varies=True) for place in operands))
        changing = word(ballot(new != old, code.lanes)) & mask
        with code.when(changing != 0):
            code.store(host, offset, shuffle(new, code.lowest(changing)))
        left.value = mask & ~(changing ^ changing - 1)
