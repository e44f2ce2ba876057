"""Requests to shared hardware, hints, writes to MODE, and matrix products that no manual defines."""

from contextlib import suppress

import numpy as np

from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInPlayer
from wavecheck.backends.amdgpu.abi.stand_ins.operands import dwords_in, one_register, read_all
from wavecheck.backends.amdgpu.isa.model import M0, Kind
from wavecheck.backends.amdgpu.machine.binding import Reader, Site
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.instructions.vector_memory import global_address
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.simt.sparse import Array


def message(site: Site, lanes: StandInPlayer) -> Action:
    number = site.instruction.operands[-1].value & 0xFFFF if site.instruction.operands else None
    name = site.operation if number is None else f"{site.operation} {number}"
    operands = [one_register(M0)] * (site.operation in ("s_sendmsg", "s_sendmsghalt", "s_ttracedata"))
    if (site.operation, number) == ("s_sendmsg", names.DEALLOCATE_VGPRS) and site.processor.has("gfx11-insts"):
        return lambda waves: None
    return _request_of_wave(site, lanes, names.MESSAGES, name, operands)


def _request_of_wave(site: Site, lanes: StandInPlayer, channel: str, name: str, operands: list[Reader]) -> Action:
    """An effect whose answer, if it has one, goes to SGPRs."""

    def run(waves: WaveSet) -> None:
        keys = lanes.perform(waves, channel, name, read_all(waves, operands)).max(axis=1, keepdims=True)
        if site.has("sdst"):
            words = lanes.drawn(waves, keys.repeat(waves.shape[1], axis=1), site.operand("sdst").dwords)
            for register, word in enumerate(words, site.register("sdst")):
                waves.write(register, word[:, :1].copy())

    return run


def named_barrier(site: Site, lanes: StandInPlayer) -> Action | None:
    operand, bits = site.instruction.operands[-1], names.BARRIER_NUMBER
    if operand.kind is Kind.SGPR:
        bits |= names.BARRIER_MEMBERS * (not site.has("sdst"))
    elif not (names.is_named_barrier(operand.value) or site.has("sdst")):
        return None
    read = site.reader_of(operand)
    return _request_of_wave(site, lanes, names.BARRIERS, site.operation, [lambda waves: read(waves) & bits])


def wave_sync(site: Site, lanes: StandInPlayer) -> Action:
    values = dwords_in(site, "addr")

    def run(waves: WaveSet) -> None:
        resource = (waves.registers[M0] >> 16) + site.modifier("offset") & 63
        lanes.perform(waves, names.GDS, site.operation, [*read_all(waves, values), resource])

    return run


def ordered_count(site: Site, lanes: StandInPlayer) -> Action:
    name, operands = f"{site.operation} offset:{site.modifier('offset')}", [site.reader("addr"), one_register(M0)]
    return lambda waves: lanes.give(
        waves, lanes.perform(waves, names.GDS, name, read_all(waves, operands)), site, "vdst"
    )


def stream_out(site: Site, lanes: StandInPlayer) -> Action:
    name, value = f"{site.operation} offset:{site.modifier('offset')}", site.reader("data0")
    return lambda waves: lanes.give(waves, lanes.perform(waves, names.GDS, name, [value(waves)]), site, "vdst")


def ray_stack(site: Site, lanes: StandInPlayer) -> Action:
    name, operands = f"{site.operation} offset:{site.modifier('offset')}", dwords_in(site, "addr", "data0", "data1")

    def run(waves: WaveSet) -> None:
        keys = lanes.perform_by_lane(waves, names.RAY_STACKS, name, read_all(waves, operands))
        lanes.give(waves, keys, site, "vdst", "addr")

    return run


def _halves(address: Array) -> list[Array]:
    return [address.astype(np.uint32), (address >> 32).astype(np.uint32)]


def ordered_add(site: Site, lanes: StandInPlayer) -> Action:
    address, data = global_address(site), dwords_in(site, "vdata")

    def run(waves: WaveSet) -> None:
        operands = [*_halves(address(waves)), *read_all(waves, data)]
        keys = lanes.perform_by_lane(waves, names.ORDERED_ADDS, site.operation, operands)
        lanes.give(waves, keys, site, *["vdst"] * site.has("vdst"))

    return run


def hint(site: Site, lanes: StandInPlayer) -> Action:
    operands = [site.reader_of(each) for each in site.instruction.operands]

    def run(waves: WaveSet) -> None:
        lanes.ask(waves, site.operation, [each & 0xFFFF for each in read_all(waves, operands)])

    return run


def wait(site: Site, lanes: StandInPlayer, *counters: str | None) -> Action:
    """Each counter has a byte, the last the lowest."""
    named, counts = [*filter(None, counters)], site.operand("simm16").value
    emptied = [counter for byte, counter in enumerate(reversed(named)) if not counts >> 8 * byte & 0xFF]

    def run(waves: WaveSet) -> None:
        for counter in emptied:
            lanes.ask(waves, f"s_wait_{counter} 0", [])

    return run


def prefetch(site: Site, lanes: StandInPlayer) -> Action:
    """The length is the low five bits of a sum (RDNA4 manual, S_PREFETCH_DATA)."""
    offset, length = np.array(site.operand("offset").value), site.reader("soffset")
    base, descriptor = site.reader("sbase", 2), dwords_in(site, "sbase")

    def run(waves: WaveSet) -> None:
        if len(descriptor) == 4:
            place = [*read_all(waves, descriptor), offset.astype(np.uint32)]
        else:
            place = _halves(base(waves) + offset.astype(np.uint64))
        lanes.ask(waves, site.operation, [*place, length(waves) + site.operand("sdata").value & 31])

    return run


def allocate_vgprs(site: Site, lanes: StandInPlayer) -> Action:
    """It succeeds in some trials."""
    count = site.reader("src0")

    def run(waves: WaveSet) -> None:
        keys = lanes.ask(waves, site.operation, [count(waves)]).max(axis=1, keepdims=True)
        (word,) = lanes.drawn(waves, keys.repeat(waves.shape[1], axis=1))
        waves.registers.set_scc(word[:, :1] & 1 == 1)

    return run


def mode_change(site: Site, lanes: StandInPlayer) -> Action:
    change = bind(site)

    def run(waves: WaveSet) -> Jump:
        jump = change(waves)
        lanes.ask(waves, names.MODE, [uniform(waves.mode)])
        return jump

    return run


def matrix_product(site: Site, lanes: StandInPlayer) -> Action:
    cbsz, abid, blgp = map(site.modifier, ("cbsz", "abid", "blgp"))
    if not abid >> cbsz:
        with suppress(Unsupported):  # where cbsz groups more blocks than there are
            return bind(site)
    name, operands = names.undefined_product(site.operation, cbsz, abid, blgp), dwords_in(site, "src0", "src1", "src2")
    return lambda waves: lanes.give(waves, lanes.ask(waves, name, read_all(waves, operands)), site, "vdst")
