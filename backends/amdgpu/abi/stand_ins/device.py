"""Messages, global wave sync, hints, writes to MODE, and matrix products that no manual defines."""

from wavecheck.backends.amdgpu.abi.stand_ins.lanes import StandInLanes
from wavecheck.backends.amdgpu.abi.stand_ins.operands import dwords_in, one_register, read_all
from wavecheck.backends.amdgpu.isa.model import M0
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.registers import uniform
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.ir.evaluator import amdgcn_names as names


def message(site: Site, lanes: StandInLanes) -> Action:
    number = site.instruction.operands[-1].value & 0xFFFF if site.instruction.operands else None
    name = site.operation if number is None else f"{site.operation} {number}"
    operands = [one_register(M0)] * (site.operation in ("s_sendmsg", "s_sendmsghalt", "s_ttracedata"))
    if (site.operation, number) == ("s_sendmsg", names.DEALLOCATE_VGPRS) and site.processor.has("gfx11-insts"):
        return lambda waves: None

    def run(waves: WaveSet) -> None:
        keys = lanes.perform(waves, names.MESSAGES, name, read_all(waves, operands)).max(axis=1, keepdims=True)
        if site.has("sdst"):
            words = lanes.drawn(waves, keys.repeat(waves.shape[1], axis=1), site.operand("sdst").dwords)
            for register, word in enumerate(words, site.register("sdst")):
                waves.write(register, word[:, :1].copy())

    return run


def wave_sync(site: Site, lanes: StandInLanes) -> Action:
    values = dwords_in(site, "addr")

    def run(waves: WaveSet) -> None:
        resource = (waves.registers[M0] >> 16) + site.modifier("offset") & 63
        lanes.perform(waves, names.GDS, site.operation, [*read_all(waves, values), resource])

    return run


def ordered_count(site: Site, lanes: StandInLanes) -> Action:
    name, operands = f"{site.operation} offset:{site.modifier('offset')}", [site.reader("addr"), one_register(M0)]

    def run(waves: WaveSet) -> None:
        keys = lanes.perform(waves, names.GDS, name, read_all(waves, operands))
        waves.write_active(site.register("vdst"), lanes.drawn(waves, keys)[0])

    return run


def hint(site: Site, lanes: StandInLanes) -> Action:
    name = " ".join([site.operation, *(str(each.value & 0xFFFF) for each in site.instruction.operands)])

    def run(waves: WaveSet) -> None:
        lanes.ask(waves, name, [])

    return run


def mode_change(site: Site, lanes: StandInLanes) -> Action:
    change = bind(site)

    def run(waves: WaveSet) -> Jump:
        jump = change(waves)
        lanes.ask(waves, names.MODE, [uniform(waves.mode)])
        return jump

    return run


def matrix_product(site: Site, lanes: StandInLanes) -> Action:
    cbsz, abid, blgp = map(site.modifier, ("cbsz", "abid", "blgp"))
    if not abid >> cbsz:
        return bind(site)
    name, operands = names.undefined_product(site.operation, cbsz, abid, blgp), dwords_in(site, "src0", "src1", "src2")

    def run(waves: WaveSet) -> None:
        words = lanes.drawn(waves, lanes.ask(waves, name, read_all(waves, operands)), site.operand("vdst").dwords)
        for register, word in enumerate(words, site.register("vdst")):
            waves.write_active(register, word)

    return run
