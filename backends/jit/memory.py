"""The functions by which compiled code reaches memory. Each access is checked against a window, so guest code never
touches the host's own memory.

An access is first located, which changes nothing and may fail. That turns each lane's address into a uint32 offset,
in place. Then it is performed.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from wavecheck.backends.jit.function import Fields, HostFunction, HostVariable, word
from wavecheck.backends.jit.logs import add_entry, is_watched, log_of
from wavecheck.backends.jit.structures import ENTRY, SITE, SPACE, WAVE, WINDOW, WORKER, Logs
from wavecheck.backends.simt.cross_lane import ballot, lane_bit, lane_numbers
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Term, Value

_PART = 16  # lanes. Those of a wave often fall into runs of this many, of which each has a simple pattern


def functions(lanes: int) -> Iterator[HostFunction]:
    yield from (_find(lanes), _look_for_garbage(lanes), _locate_once(lanes), _locate(lanes, 4), _locate(lanes, 8))
    for size in UNSIGNED:
        for action in ("load", "store"):
            yield from (_perform(action, size, lanes), _move_part(action, size))
    yield _commit(lanes)


def _function(name: str, more_parameters: int, lanes: int) -> tuple[HostFunction, Fields, Fields, list[Term]]:
    """Its first parameters are the worker and the site."""
    code = HostFunction(name, 2 + more_parameters, lanes)
    return code, Fields(code, WORKER, code.parameters[0]), Fields(code, SITE, code.parameters[1]), code.parameters[2:]


# Locating


def _find(lanes: int) -> HostFunction:
    """Tell a site of the window that has an address, if any has."""
    code, worker, site, (address,) = _function("find", 1, lanes)
    space = Fields(code, SPACE, worker["spaces"] + site["space"] * SPACE.itemsize)
    with code.each(space["windows"], space["windows_end"], WINDOW.itemsize) as each:
        window = Fields(code, WINDOW, each)
        with code.when(address - window["first"] < window["readable"]):
            length: Value = np.where(site["writes"] != 0, window["writable"], window["readable"])
            site["starts"] = length + 1 - np.minimum(site["size"] * site["count"], length + 1)
            site["first"], site["base"], site["is_journaled"] = window["first"], window["host"], window["is_journaled"]
            for name in ("group_stride", "lane_stride", "garbage"):
                site[name] = space[name]
            window["is_written"] |= site["writes"]
    code.finish()
    return code


def _aim(code: HostFunction, worker: Fields, site: Fields, address: Term) -> Value:
    """Set the site's `host`. The result is whether it may begin at the address."""
    with code.when(address - site["first"] >= site["starts"]):
        code.call("find", worker.address, site.address, address)
    wave = Fields(code, WAVE, worker["wave"])
    column = np.where(site["lane_stride"] == 0, 0, wave["number"] * (4 * code.lanes))
    site["host"] = site["base"] + wave["group"] * site["group_stride"] + column
    return address - site["first"] < site["starts"]


def _may_meet_garbage(worker: Fields, site: Fields) -> Value:
    return (site["garbage"] != 0) & (worker["has_looked_for_garbage"] == 0)


def _look_for_garbage(lanes: int) -> HostFunction:
    """At a work-group's first load from its own memory. Most have filled that by then."""
    code, worker, site, _ = _function("look_for_garbage", 0, lanes)
    garbage, size = site["garbage"] + site["host"] - site["base"], site["starts"] + site["size"] * site["count"] - 1
    with code.each(0, size, 4 * lanes) as start:
        inside = lane_numbers(lanes) * 4 + start.astype(np.uint32) < size.astype(np.uint32)
        now, then = (code.load_lanes(each, start, inside, np.uint32) for each in (site["host"], garbage))
        worker["has_used_garbage"] |= ballot((now == then) & inside, lanes) != 0
    worker["has_looked_for_garbage"] = 1
    code.finish()
    return code


def _locate_once(lanes: int) -> HostFunction:
    """For a load at one address. The result is the host's address, or else 0."""
    code, worker, site, (address, mask) = _function("locate_once", 2, lanes)
    is_good = _aim(code, worker, site, address) & (site["is_journaled"] == 0)
    with code.when(is_good & (mask != 0)):
        with code.when(is_watched(code, worker, site)):
            (log := log_of(code, worker, site["log"]))["may_race"] |= site["may_race"]
            add_entry(code, worker, log, site["number"], mask, address)
        with code.when(_may_meet_garbage(worker, site)):
            code.call("look_for_garbage", worker.address, site.address)
    code.finish(np.select([mask == 0, is_good], [worker["spare"], site["host"] + address - site["first"]], word(0)))
    return code


def _locate(lanes: int, address_size: int) -> HostFunction:
    """The result is whether all active lanes are in bounds."""
    code, worker, site, (place, mask, reads) = _function(f"locate{address_size}", 3, lanes)
    dtype, is_good, site["mask"] = UNSIGNED[address_size], HostVariable(code, word(1)), mask
    with code.when(mask != 0):
        is_good.value = _aim(code, worker, site, word(code.load(place, code.lowest(mask) * address_size, dtype)))
        offsets = code.load(place, 0, dtype, varies=True) - site["first"].astype(dtype)
        is_good.value &= _none(code, offsets >= site["starts"].astype(dtype), mask)
        code.store(place, 0, offsets := offsets.astype(np.uint32))
        with code.when((stride := site["lane_stride"].astype(np.uint32)) != 0):
            unaligned = offsets & np.minimum(site["size"], 4).astype(np.uint32) - 1 != 0
            is_good.value &= _none(code, unaligned, mask)
            code.store(place, 0, (offsets >> 2) * stride + (offsets & 3) + lane_numbers(lanes) * 4)
            worker["has_used_garbage"] |= reads
        with code.when(_may_meet_garbage(worker, site) & (is_good.value != 0)):
            worker["has_used_garbage"] |= site["writes"] & ~((site["size"] >= 4) & _none(code, offsets & 3 != 0, mask))
            with code.when(reads != 0):
                code.call("look_for_garbage", worker.address, site.address)
        with code.when(site["is_journaled"] != 0):
            journal = log_of(code, worker, Logs.JOURNAL.value)
            is_good.value &= journal["row"] < journal["end"]
    code.finish(is_good.value)
    return code


def _none(code: HostFunction, conditions: Term, mask: Term) -> Value:
    return ballot(conditions, code.lanes) & mask == 0


# Performing


def _perform(action: str, size: int, lanes: int) -> HostFunction:
    """Between memory and the values at an address: all lanes' first elements, then their second, and so on."""
    code, worker, site, (offsets, values) = _function(f"{action}{size}", 2, lanes)
    log = partial(code.call, "log", worker.address, site.address)
    with code.when((mask := site["mask"]) != 0):
        with code.when(is_watched(code, worker, site)):
            log(site["log"], offsets, values if action == "store" else 0)
        step, host = np.where(site["lane_stride"] == 0, size, site["lane_stride"]), site["host"]
        is_journaled = site["is_journaled"] != 0
        with code.each(0, np.where(is_journaled & (action == "store"), 0, site["count"])) as element:
            start, own = host + element * step, values + element * (lanes * size)
            with code.skippable() as done:
                _move_pattern(code, action, size, start, offsets, mask, own, done)
                for lane in range(0, lanes, _PART):
                    with code.when((part := mask >> lane & (1 << _PART) - 1) != 0):
                        code.call(f"{action}{size}_part", start, offsets + 4 * lane, part, own + size * lane)
        with code.when(is_journaled):
            log(Logs.JOURNAL, offsets, values)
    code.finish()
    return code


def _move_part(action: str, size: int) -> HostFunction:
    code = HostFunction(f"{action}{size}_part", 4, _PART)
    host, offsets, mask, values = code.parameters
    with code.skippable() as done:
        _move_pattern(code, action, size, host, offsets, mask, values, done)
        _move_lanes(code, action, size, host, code.load(offsets, 0, np.uint32, varies=True), mask, values)
    code.finish()
    return code


def _move_pattern(
    code: HostFunction, action: str, size: int, host: Term, offsets: Term, mask: Term, values: Term, done: str
) -> None:
    """It goes on at `done` if the lanes' elements lie side by side, or if they all load one."""
    lane = code.lowest(mask)
    first, each = code.load(offsets, 4 * lane, np.uint32), code.load(offsets, 0, np.uint32, varies=True)
    in_line = first + (lane_numbers(code.lanes) - lane.astype(np.uint32)) * size
    with code.when(_none(code, each != in_line, mask), then=done):
        _move_lanes(code, action, size, host, first - lane * size, mask, values)
    if action == "load":
        with code.when(_none(code, each != first, mask), then=done):
            code.store(values, 0, code.spread(code.load(host, first, UNSIGNED[size])))


def _move_lanes(
    code: HostFunction, action: str, size: int, host: Term, offsets: Term, mask: Term, values: Term
) -> None:
    active = lane_bit(mask.astype(UNSIGNED[code.lanes // 8]))
    if action == "load":
        code.store(values, 0, code.load_lanes(host, offsets, active, UNSIGNED[size]))
    else:
        code.store_lanes(host, offsets, active, code.load(values, 0, UNSIGNED[size], varies=True))


def _commit(lanes: int) -> HostFunction:
    """`commit(worker, first entry, end of the entries)` performs a journal's accesses. The result is the first load
    that now finds other values, or else the end. Each store leaves what it overwrites in the journal."""
    code = HostFunction("commit", 3, lanes)
    worker = Fields(code, WORKER, code.parameters[0])
    with code.each(code.parameters[1], code.parameters[2], ENTRY.itemsize) as each:
        entry, found = Fields(code, ENTRY, each), worker["spare"]
        site, values = Fields(code, SITE, worker["sites"] + entry["site"] * SITE.itemsize), entry["row"] + 4 * lanes
        site["host"], site["mask"], site["is_journaled"] = entry["first"], entry["mask"], 0
        for size, dtype in UNSIGNED.items():
            with code.when(site["size"] == size):
                code.call(f"load{size}", worker.address, site.address, entry["row"], found)
                with code.when(site["writes"] != 0):
                    code.call(f"store{size}", worker.address, site.address, entry["row"], values)
                    code.copy(values, found, site["count"] * (lanes * size))
                with code.each(0, site["count"] * (lanes * size), lanes * size) as start:
                    now, then = (code.load(place, start, dtype, varies=True) for place in (found, values))
                    code.finish_if(~_none(code, now != then, entry["mask"]), each)
    code.finish(code.parameters[2])
    return code
