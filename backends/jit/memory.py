"""The functions by which compiled code reaches memory. Each access is checked against a window, so guest code never
touches the host's own memory.

An access is first located, which changes nothing and may fail. That turns each lane's address into a uint32 offset,
in place. Then it is performed.
"""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.jit.builder import Builder, Record, Variable, word
from wavecheck.backends.jit.structures import ENTRY, NO_ROW, SITE, WAVE, WAVE_BARRIER, WINDOW, WORKER
from wavecheck.backends.simt.cross_lane import ballot, lane_bit, lane_numbers
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Term, Value

_PART = 16  # lanes. Those of a wave often fall into runs of this many, of which each has a simple pattern


def functions(lanes: int) -> Iterator[Builder]:
    yield from (_locate_once(lanes), _log(lanes), _log_wave_barrier(lanes))
    for size in (4, 8):
        yield _locate(lanes, size)
    for size in UNSIGNED:
        for action in ("load", "store"):
            yield from (_move(action, size, lanes), _move_part(action, size))


def _find(code: Builder, worker: Record, site: Record, address: Term, writes: Value) -> tuple[Term, Term]:
    """Note the window that has an address, if any has. The result is its first address, and how many may be used."""

    def holds(window: Record) -> Value:
        return address - window["first"] < window["readable"]

    with (
        code.when(~holds(Record(code, WINDOW, site["window"]))),
        code.each(site["windows"], site["windows_end"], WINDOW.itemsize) as each,
        code.when(holds(Record(code, WINDOW, each))),
    ):
        site["window"] = each
    window, wave = Record(code, WINDOW, site["window"]), Record(code, WAVE, worker["wave"])
    column = np.where(site["lane_stride"] == 0, 0, wave["number"] * (4 * code.lanes))
    site["host"] = window["host"] + wave["group"] * site["group_stride"] + column
    length: Value = np.where(writes, window["writable"], window["readable"])
    room, extent = length + 1, site["size"] * site["count"]
    return window["first"], room - np.minimum(extent, room)


def _locate_once(lanes: int) -> Builder:
    """For a load at one address. The result is the host's address, or else 0."""
    code = Builder("locate_once", 4, lanes)
    worker, site = Record(code, WORKER, code.parameters[0]), Record(code, SITE, code.parameters[1])
    address, mask = code.parameters[2:]
    first, starts = _find(code, worker, site, address, writes=False)
    is_inside = address - first < starts
    with code.when(is_inside & (mask != 0) & _is_logged(code, worker, site)):
        add_entry(code, worker, site["number"], mask, address, NO_ROW, 1)
    code.finish(np.select([mask == 0, is_inside], [worker["spare"], site["host"] + address - first], word(0)))
    return code


def _locate(lanes: int, address_size: int) -> Builder:
    """The result is whether all active lanes are in bounds."""
    code = Builder(f"locate{address_size}", 5, lanes)
    worker, site = Record(code, WORKER, code.parameters[0]), Record(code, SITE, code.parameters[1])
    (place, mask, writes), dtype = code.parameters[2:], UNSIGNED[address_size]
    site["mask"] = mask
    is_good = Variable(code, word(1))
    with code.when(mask != 0):
        example = word(code.load(place, code.lowest(mask) * address_size, dtype))
        first, starts = _find(code, worker, site, example, writes != 0)
        offsets = code.load(place, 0, dtype, varies=True) - first.astype(dtype)
        is_good.value = (example - first < starts) & _none(code, offsets >= starts.astype(dtype), mask)
        code.store(place, 0, offsets := offsets.astype(np.uint32))
        with code.when((stride := site["lane_stride"].astype(np.uint32)) != 0):
            unaligned = offsets & np.minimum(site["size"], 4).astype(np.uint32) - 1 != 0
            is_good.value &= _none(code, unaligned, mask)
            code.store(place, 0, (offsets >> 2) * stride + (offsets & 3) + lane_numbers(lanes) * 4)
    code.finish(is_good.value)
    return code


def _none(code: Builder, conditions: Term, mask: Term) -> Value:
    return ballot(conditions, code.lanes) & mask == 0


def _move(action: str, size: int, lanes: int) -> Builder:
    """Between memory and the values at an address: all lanes' first elements, then their second, and so on."""
    code = Builder(f"{action}{size}", 4, lanes)
    worker, site = Record(code, WORKER, code.parameters[0]), Record(code, SITE, code.parameters[1])
    (offsets, values), mask, host = code.parameters[2:], site["mask"], site["host"]
    with code.when(mask != 0):
        with code.when(_is_logged(code, worker, site)):
            code.call("log", worker.address, site.address, offsets, values if action == "store" else 0)
        step = np.where(site["lane_stride"] == 0, size, site["lane_stride"])
        with code.each(0, site["count"]) as element:
            start, own = host + element * step, values + element * (lanes * size)
            _move_pattern(code, action, size, start, offsets, mask, own, done := code.name())
            for lane in range(0, lanes, _PART):
                with code.when((part := mask >> lane & (1 << _PART) - 1) != 0):
                    code.call(f"{action}{size}_part", start, offsets + 4 * lane, part, own + size * lane)
            code.jump(done)
            code.label(done)
    code.finish()
    return code


def _move_part(action: str, size: int) -> Builder:
    code = Builder(f"{action}{size}_part", 4, _PART)
    host, offsets, mask, values = code.parameters
    _move_pattern(code, action, size, host, offsets, mask, values, done := code.name())
    _move_lanes(code, action, size, host, code.load(offsets, 0, np.uint32, varies=True), mask, values)
    code.jump(done)
    code.label(done)
    code.finish()
    return code


def _move_pattern(
    code: Builder, action: str, size: int, host: Term, offsets: Term, mask: Term, values: Term, done: str
) -> None:
    """It goes on at `done` if the lanes' elements lie side by side, or if they all load one."""
    with code.scope():
        lane = code.lowest(mask)
        first, each = code.load(offsets, 4 * lane, np.uint32), code.load(offsets, 0, np.uint32, varies=True)
        in_line = first + (lane_numbers(code.lanes) - lane.astype(np.uint32)) * size
        with code.when(_none(code, each != in_line, mask)):
            _move_lanes(code, action, size, host, first - lane * size, mask, values)
            code.jump(done)
            code.label(code.name())
        if action == "load":
            with code.when(_none(code, each != first, mask)):
                code.store(values, 0, code.spread(code.load(host, first, UNSIGNED[size])))
                code.jump(done)
                code.label(code.name())


def _move_lanes(code: Builder, action: str, size: int, host: Term, offsets: Term, mask: Term, values: Term) -> None:
    active = lane_bit(mask.astype(UNSIGNED[code.lanes // 8]))
    if action == "load":
        code.store(values, 0, code.load_lanes(host, offsets, active, UNSIGNED[size]))
    else:
        code.store_lanes(host, offsets, active, code.load(values, 0, UNSIGNED[size], varies=True))


# The log of watched waves


def _is_logged(code: Builder, worker: Record, site: Record) -> Value:
    return Record(code, WAVE, worker["wave"])["is_watched"] & site["is_logged"] != 0


def _log(lanes: int) -> Builder:
    """An access that is located, with the address of what it stores, if it does."""
    code = Builder("log", 4, lanes)
    worker, site = Record(code, WORKER, code.parameters[0]), Record(code, SITE, code.parameters[1])
    (offsets, values), row = code.parameters[2:], worker["row"]
    stored = np.where(values == 0, 0, site["size"] * site["count"])
    code.copy(row, offsets, 4 * lanes)
    with code.when(stored != 0):
        code.copy(row + 4 * lanes, values, stored * lanes)
    rows = 1 + (stored + 3 >> 2)
    worker["row"] = row + rows * (4 * lanes)
    add_entry(code, worker, site["number"], site["mask"], Record(code, WINDOW, site["window"])["first"], row, rows)
    code.finish()
    return code


def _log_wave_barrier(lanes: int) -> Builder:
    code = Builder("log_wave_barrier", 1, lanes)
    worker = Record(code, WORKER, code.parameters[0])
    with code.when(Record(code, WAVE, worker["wave"])["is_watched"] != 0):
        add_entry(code, worker, WAVE_BARRIER, 0, 0, NO_ROW, 1)
    code.finish()
    return code


def add_entry(code: Builder, worker: Record, site: Value, mask: Value, first: Value, row: Value, cost: Value) -> None:
    wave, entry = Record(code, WAVE, worker["wave"]), Record(code, ENTRY, worker["entry"])
    wave["clock"] += 1
    for name, value in zip(ENTRY.names or (), (site, wave.address, wave["clock"], mask, first, row), strict=True):
        entry[name] = value
    worker["entry"] = entry.address + ENTRY.itemsize
    with code.when((room := wave["room"]) <= cost):
        wave["allowed"] = wave["pause"] = 0
    wave["room"] = room - np.minimum(room, cost)
