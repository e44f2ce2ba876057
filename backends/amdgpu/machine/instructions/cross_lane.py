"""Instructions that move values between lanes, or between a lane and an SGPR."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.register_file import join
from wavecheck.backends.amdgpu.machine.scoreboard import Queue
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.masks import Array, collapse
from wavecheck.backends.simt.memory import expand


def from_lanes(values: Array, lanes: Array) -> Array:
    """`values[wave, lanes[wave, n]]`, for operands that broadcast."""
    if values.shape[1] == 1:
        return values
    if lanes.size == 1:
        return values[:, lanes.item(), None]
    if len(lanes) == 1:
        return values.take(lanes.ravel(), axis=1)
    if len(values) == 1:
        return values.take(lanes)
    return values.take(lanes + _row_starts(values.shape))


@lru_cache(maxsize=8)
def _row_starts(shape: tuple[int, int]) -> Array:
    return np.arange(shape[0])[:, None] * shape[1]


def _lane_numbers(site: Site) -> Array:
    return np.arange(site.processor.wave_size, dtype=np.uint32)[None, :]


@binds("v_readlane_b32")
def read_lane(site: Site) -> Action:
    source, lane, target = site.reader("src0"), site.reader("src1"), site.register("vdst")
    last = site.processor.wave_size - 1
    mask = np.array(last, np.uint32)

    def run(waves: WaveSet) -> None:
        values, lanes = source(waves), lane(waves)
        if lanes.size == 1 and values.shape[1] > 1:
            waves.write(target, values[:, lanes.item() & last, None])
        else:
            waves.write(target, from_lanes(values, np.bitwise_and(lanes, mask)))

    return run


@binds("v_readfirstlane_b32")
def read_first_lane(site: Site) -> Action:
    source, target = site.reader("src0"), site.register("vdst")
    return lambda waves: waves.write(target, collapse(from_lanes(source(waves), waves.lanes.first)))


@binds("v_writelane_b32")
def write_lane(site: Site) -> Action:
    source, lane, target = site.reader("src0"), site.reader("src1"), site.register("vdst")
    numbers, last = _lane_numbers(site), site.processor.wave_size - 1

    def run(waves: WaveSet) -> None:
        waves.write(target, np.where(numbers == lane(waves) & last, source(waves), waves.registers[target]))

    return run


@binds("v_swap_b32")
def swap(site: Site) -> Action:
    return lambda waves: exchange(waves, site.register("vdst"), site.register("src0"))


def exchange(waves: WaveSet, one: int, other: int) -> None:
    first, second = waves.registers[one], waves.registers[other]
    waves.write_active(one, second)
    waves.write_active(other, first)


@binds("v_swap_b16")
def swap_halves(site: Site) -> Action:
    places = [(site.register(slot), 16 * (site.operand(slot).half or 0)) for slot in ("vdst", "src0")]

    def run(waves: WaveSet) -> None:
        halves = [waves.registers[register] >> shift & 0xFFFF for register, shift in places]
        for (register, shift), half in zip(places, reversed(halves), strict=True):
            waves.write_active(register, waves.registers[register] & 0xFFFF_0000 >> shift | half << shift)

    return run


@binds("v_permlane(x?)16_b32")
def permute_rows(site: Site, across: str) -> Action:
    source, low, high, target = site.reader("src0"), site.reader("src1"), site.reader("src2"), site.register("vdst")
    numbers = _lane_numbers(site)
    rows, shifts = numbers & 0x30 ^ (16 if across else 0), (numbers & 15) * 4
    fetches_inactive, reads_zero = site.modifier("op_sel") & 1, site.modifier("op_sel") & 2

    def run(waves: WaveSet) -> None:
        lanes = rows | (join(low(waves), high(waves)) >> shifts & 15).astype(np.uint32)
        values, written = from_lanes(source(waves), lanes), waves.lanes
        if not (fetches_inactive or written.full):
            valid = from_lanes(written.active, lanes)
            values, written = (values * valid, written) if reads_zero else (values, written.where(valid))
        waves.write_active(target, values, written)

    return run


@binds("v_permlane64_b32")
def swap_wave_halves(site: Site) -> Action:
    if site.processor.wave_size == 32:
        return lambda waves: None
    source, target, lanes = site.reader("src0"), site.register("vdst"), _lane_numbers(site) ^ 32
    return lambda waves: waves.write_active(target, from_lanes(source(waves), lanes))


def _through_lds_unit(site: Site, permute: Reader) -> Action:
    target, written = site.register("vdst"), site.register_set("vdst")

    def run(waves: WaveSet) -> None:
        waves.write_active(target, permute(waves))
        waves.issue(Queue.LDS, written)

    return run


def _from_active_lanes(waves: WaveSet, values: Array, lanes: Array) -> Array:
    return from_lanes(values if waves.lanes.full else values * waves.lanes.active, lanes)


def _addressed_lanes(site: Site) -> Reader:
    """From gfx10 on, each half of a wave64 permutes within itself."""
    address, offset = site.reader("addr"), site.modifier("offset")
    reach = 31 if site.processor.generation >= 10 else 63
    halves = _lane_numbers(site) & (63 ^ reach)
    return lambda waves: (address(waves) + offset) >> 2 & reach | halves


@binds("ds_bpermute_b32")
def pull(site: Site) -> Action:
    lanes, source = _addressed_lanes(site), site.reader("data0")
    return _through_lds_unit(site, lambda waves: _from_active_lanes(waves, source(waves), lanes(waves)))


@binds("ds_permute_b32")
def push(site: Site) -> Action:
    lanes, source = _addressed_lanes(site), site.reader("data0")

    def permute(waves: WaveSet) -> Array:
        values = np.zeros(waves.shape, np.uint32)
        targets = expand(lanes(waves), waves.shape) + _row_starts(waves.shape)
        values.ravel()[waves.lanes.take(targets)] = waves.lanes.take(source(waves))
        return values

    return _through_lds_unit(site, permute)


@binds("ds_swizzle_b32")
def swizzle(site: Site) -> Action:
    pattern, lane = site.modifier("offset"), np.arange(site.processor.wave_size)[None, :]
    choose: Callable[[int, Array], Array] = _swizzle_by_masks
    if pattern >= 0xC000 and site.processor.generation >= 9:
        choose = _swizzle_for_fft if pattern >= 0xE000 else _swizzle_by_rotation
    elif pattern & 0x8000:
        choose = _swizzle_in_quads
    lanes, source = lane & 32 | choose(pattern, lane & 31), site.reader("addr")
    return _through_lds_unit(site, lambda waves: _from_active_lanes(waves, source(waves), lanes))


def _swizzle_by_masks(pattern: int, lane: Array) -> Array:
    return np.asarray((lane & pattern | pattern >> 5 & 31) ^ pattern >> 10 & 31)


def _swizzle_in_quads(pattern: int, lane: Array) -> Array:
    return np.asarray(lane & ~3 | pattern >> 2 * (lane & 3) & 3)


def _swizzle_by_rotation(pattern: int, lane: Array) -> Array:
    kept, count = pattern & 31, (pattern >> 5 & 31) * (-1 if pattern & 0x400 else 1)
    return np.asarray(lane & kept | (lane + count) & ~kept & 31)


def _swizzle_for_fft(pattern: int, lane: Array) -> Array:
    kept, mirrored = pattern & 31, sum((lane >> bit & 1) << 4 - bit for bit in range(5))
    return np.asarray(mirrored >> kept.bit_count() | lane & kept)
