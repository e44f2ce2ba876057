"""Instructions that move values between lanes, or between a lane and an SGPR."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine.binding import Reader, Site, defines
from wavecheck.backends.amdgpu.machine.lanes import LaneMask
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.cross_lane import lane_numbers, read_lane, scatter, shuffle
from wavecheck.backends.simt.terms import Value


@defines("v_readlane_b32")
def read_chosen_lane(site: Site) -> Action:
    source, lane, target = site.reader("src0"), site.reader("src1"), site.register("vdst")
    last = np.array(site.processor.wave_size - 1, np.uint32)
    return lambda waves: waves.write(target, shuffle(source(waves), lane(waves) & last))


@defines("v_readfirstlane_b32")
def read_first_lane(site: Site) -> Action:
    source, target = site.reader("src0"), site.register("vdst")
    return lambda waves: waves.write(target, read_lane(source(waves), waves.lanes.first))


@defines("v_writelane_b32")
def write_lane(site: Site) -> Action:
    source, lane, target = site.reader("src0"), site.reader("src1"), site.register("vdst")
    numbers, last = lane_numbers(site.processor.wave_size), site.processor.wave_size - 1
    return lambda waves: waves.write(
        target, np.where(numbers == lane(waves) & last, source(waves), waves.registers[target])
    )


@defines("v_swap_b32")
def swap(site: Site) -> Action:
    return lambda waves: exchange(waves, site.register("vdst"), site.register("src0"))


def exchange(waves: WaveSet, one: int, other: int) -> None:
    first, second = waves.registers[one], waves.registers[other]
    waves.write_active(one, second)
    waves.write_active(other, first)


@defines("v_swap_b16")
def swap_halves(site: Site) -> Action:
    places = [(site.register(slot), 16 * (site.operand(slot).half or 0)) for slot in ("vdst", "src0")]

    def run(waves: WaveSet) -> None:
        halves = [waves.registers[register] >> shift & 0xFFFF for register, shift in places]
        for (register, shift), half in zip(places, reversed(halves), strict=True):
            waves.write_active(register, waves.registers[register] & 0xFFFF_0000 >> shift | half << shift)

    return run


def _fetch(
    waves: WaveSet, values: Value, lanes: Value, fetches_inactive: int, reads_zero: int
) -> tuple[Value, LaneMask]:
    """What each lane gets from the one that it names, and the lanes that are to write it."""
    values, written = shuffle(values, lanes), waves.lanes
    if fetches_inactive or written.full:
        return values, written
    valid = shuffle(written.active, lanes)
    return (values * valid, written) if reads_zero else (values, written.where(valid))


@defines("v_permlane{across}16{per_lane}_b32", across={"": 0, "x": 16}, per_lane={"": False, "_var": True})
def permute_rows(site: Site, across: int, per_lane: bool) -> Action:
    """Each lane's choice is in its own VGPR, or else is one of the nibbles of two scalars."""
    source, low, high = (site.reader(slot) for slot in ("src0", "src1", "src1" if per_lane else "src2"))
    numbers, target, op_sel = lane_numbers(site.processor.wave_size), site.register("vdst"), site.modifier("op_sel")
    rows, shifts = numbers & 0x30 ^ across, (numbers & 7) * 4

    def run(waves: WaveSet) -> None:
        choices = low(waves) if per_lane else np.where(numbers & 8, high(waves), low(waves)) >> shifts
        waves.write_active(target, *_fetch(waves, source(waves), rows | choices & 15, op_sel & 1, op_sel & 2))

    return run


@defines("v_permlane{distance}_swap_b32", distance=(16, 32))
def swap_rows(site: Site, distance: int) -> Action:
    """The odd runs of `distance` lanes in the first register change places with the even ones in the second."""
    first, second, numbers = site.register("vdst"), site.register("src0"), lane_numbers(site.processor.wave_size)
    is_odd, rules = numbers & distance != 0, (site.modifier("fi"), site.modifier("bound_ctrl"))

    def run(waves: WaveSet) -> None:
        leaving = np.where(is_odd, waves.registers[first], waves.registers[second])
        values, written = _fetch(waves, leaving, numbers ^ distance, *rules)
        waves.write_active(first, values, written.where(is_odd))
        waves.write_active(second, values, written.where(~is_odd))

    return run


@defines("v_permlane64_b32")
def swap_wave_halves(site: Site) -> Action:
    if site.processor.wave_size == 32:
        return lambda waves: None
    source, target, lanes = site.reader("src0"), site.register("vdst"), lane_numbers(site.processor.wave_size) ^ 32
    return lambda waves: waves.write_active(target, shuffle(source(waves), lanes))


def _through_lds_unit(site: Site, permute: Reader) -> Action:
    target = site.register("vdst")
    return lambda waves: waves.write_active(target, permute(waves))


def _from_active_lanes(waves: WaveSet, values: Value, lanes: Value) -> Value:
    return shuffle(values if waves.lanes.full else values * waves.lanes.active, lanes)


def _addressed_lanes(site: Site) -> Reader:
    """On some processors each half of a wave64 permutes within itself."""
    address, offset = site.reader("addr"), site.modifier("offset")
    reach = 63 if site.processor.has("wave-wide-bpermute") else 31
    reach &= site.processor.wave_size - 1
    halves = lane_numbers(site.processor.wave_size) & (63 ^ reach)
    return lambda waves: (address(waves) + offset) >> 2 & reach | halves


@defines("ds_bpermute_b32")
def pull(site: Site) -> Action:
    lanes, source = _addressed_lanes(site), site.reader("data0")
    return _through_lds_unit(site, lambda waves: _from_active_lanes(waves, source(waves), lanes(waves)))


@defines("ds_bpermute_fi_b32")
def pull_from_any(site: Site) -> Action:
    lanes, source = _addressed_lanes(site), site.reader("data0")
    return _through_lds_unit(site, lambda waves: shuffle(source(waves), lanes(waves)))


@defines("ds_permute_b32")
def push(site: Site) -> Action:
    lanes, source, size = _addressed_lanes(site), site.reader("data0"), site.processor.wave_size

    return _through_lds_unit(site, lambda waves: scatter(source(waves), lanes(waves), waves.lanes.active, size))


@defines("ds_swizzle_b32")
def swizzle(site: Site) -> Action:
    pattern, lane = site.modifier("offset"), np.arange(site.processor.wave_size)[None, :]
    choose: Callable[[int, Value], Value] = _swizzle_by_masks
    if pattern >= 0xC000 and site.processor.has("gfx9-insts"):
        choose = _swizzle_for_fft if pattern >= 0xE000 else _swizzle_by_rotation
    elif pattern & 0x8000:
        choose = _swizzle_in_quads
    lanes, source = lane & 32 | choose(pattern, lane & 31), site.reader("addr")
    return _through_lds_unit(site, lambda waves: _from_active_lanes(waves, source(waves), lanes))


def _swizzle_by_masks(pattern: int, lane: Value) -> Value:
    return (lane & pattern | pattern >> 5 & 31) ^ pattern >> 10 & 31


def _swizzle_in_quads(pattern: int, lane: Value) -> Value:
    return lane & ~3 | pattern >> 2 * (lane & 3) & 3


def _swizzle_by_rotation(pattern: int, lane: Value) -> Value:
    kept, count = pattern & 31, (pattern >> 5 & 31) * (-1 if pattern & 0x400 else 1)
    return lane & kept | (lane + count) & ~kept & 31


def _swizzle_for_fft(pattern: int, lane: Value) -> Value:
    kept, mirrored = pattern & 31, sum((lane >> bit & 1) << 4 - bit for bit in range(5))
    return mirrored >> kept.bit_count() | lane & kept
