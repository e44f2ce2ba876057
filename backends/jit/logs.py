"""The functions by which compiled code writes its logs."""

from collections.abc import Iterator

import numpy as np

from wavecheck.backends.jit.function import Fields, HostFunction
from wavecheck.backends.jit.structures import ENTRY, LOG, NO_ROW, SITE, WAVE, WAVE_BARRIER, WORKER, Logs, Timing
from wavecheck.backends.simt.terms import Value


def functions(lanes: int) -> Iterator[HostFunction]:
    yield from (_log(lanes), _log_wave_barrier(lanes))


def log_of(code: HostFunction, worker: Fields, number: Value) -> Fields:
    return Fields(code, LOG, worker["logs"] + number * LOG.itemsize)


def is_watched(code: HostFunction, worker: Fields, site: Fields) -> Value:
    return (Fields(code, WAVE, worker["wave"])["is_watched"] != 0) & (site["log"] != Logs.NONE.value)


def _log(lanes: int) -> HostFunction:
    """`log(worker, site, which log, offsets, values or 0)`, for an access that is located."""
    code = HostFunction("log", 5, lanes)
    worker, site = Fields(code, WORKER, code.parameters[0]), Fields(code, SITE, code.parameters[1])
    number, offsets, values = code.parameters[2:]
    log, is_journal = log_of(code, worker, number), number == Logs.JOURNAL.value
    row, size = log["row"], np.where(values == 0, 0, site["size"] * site["count"])
    code.copy(row, offsets, 4 * lanes)
    with code.when(size != 0):
        code.copy(row + 4 * lanes, values, size * lanes)
    rows = 1 + (size + 3 >> 2)
    log["row"] = row + rows * (4 * lanes)
    log["may_race"] |= site["may_race"]
    first = np.where(is_journal, site["host"], site["first"])
    add_entry(code, worker, log, site["number"], site["mask"], first, row, np.where(is_journal, 0, rows))
    code.finish()
    return code


def _log_wave_barrier(lanes: int) -> HostFunction:
    code = HostFunction("log_wave_barrier", 1, lanes)
    worker = Fields(code, WORKER, code.parameters[0])
    with code.when(Fields(code, WAVE, worker["wave"])["is_watched"] != 0):
        add_entry(code, worker, log_of(code, worker, Logs.GLOBAL.value), WAVE_BARRIER)
    code.finish()
    return code


def add_entry(
    code: HostFunction,
    worker: Fields,
    log: Fields,
    site: Value,
    mask: Value = 0,
    first: Value = 0,
    row: Value = NO_ROW,
    cost: Value = 1,
) -> None:
    """For the wave that is running, which pays for it out of its room."""
    wave, entry = Fields(code, WAVE, worker["wave"]), Fields(code, ENTRY, log["entry"])
    wave["clock"] += 1
    worker["clock"] += 1
    time = np.where(worker["timing"] == Timing.BY_WAVE.value, wave["clock"], worker["clock"])
    for name, value in zip(
        ENTRY.names or (), (site, wave["group"], wave["number"], time, mask, first, row), strict=True
    ):
        entry[name] = value
    log["entry"] = entry.address + ENTRY.itemsize
    with code.when((room := wave["room"]) <= cost):
        wave["allowed"] = wave["pause"] = 0
    wave["room"] = room - np.minimum(room, cost)
