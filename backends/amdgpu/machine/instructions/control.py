"""Branches, calls, waits, barriers and hardware registers."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, VCC
from wavecheck.backends.amdgpu.machine import layout, mode
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, binds
from wavecheck.backends.amdgpu.machine.registers import HIDDEN_FLAT_SCRATCH, TRAP_STATUS, uniform
from wavecheck.backends.amdgpu.machine.wave_set import BARRIER, END, Action, Fork, Jump, WaveSet
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array

_DEBUG_TRAP = 3
_HARDWARE_MODE, _HARDWARE_MEMORY_BASES = 1, 15
_HARDWARE_IDS = (4, 23, 24)
_HARDWARE_STORAGE = {3: TRAP_STATUS, 20: HIDDEN_FLAT_SCRATCH, 21: HIDDEN_FLAT_SCRATCH + 1}
_HARDWARE_CHIPLET = 20  # on gfx942
_HARDWARE_SHADER_CYCLES = 29
_MEMORY_BASES = layout.SHARED_APERTURE >> 48 << 16 | layout.PRIVATE_APERTURE >> 48


@binds(
    r"(?:s_(?:nop|sleep|wakeup|setprio|version|clause|delay_alu|inst_prefetch|set_inst_prefetch_distance|icache_inv"
    r"|(?:inc|dec)perflevel|ttracedata\w*|wait\w+|cbranch_cdbg\w+|sendmsg"
    r"|dcache_\w+|gl1_inv|atc_probe\w*)|v_(?:nop|clrexcp|pipeflush)|ds_nop"
    r"|buffer_(?:gl[01]_inv|wbinvl1\w*|inv|invl2|wbl2)|global_(?:inv|wb|wbinv))"
)
def do_nothing(site: Site) -> Action:
    """Hints, and what only a debugger or the host would notice. Waits and cache control matter only to checkers."""
    return lambda waves: None


@binds(r"s_endpgm\w*")
def end(site: Site) -> Action:
    return lambda waves: END


@binds("s_barrier")
def barrier(site: Site) -> Action:
    return lambda waves: BARRIER


@binds("s_(trap|code_end|sethalt|sendmsghalt)")
def stop(site: Site, how: str) -> Action:
    code = site.operand("simm16").value if site.has("simm16") else 0
    if (how, code) in (("trap", _DEBUG_TRAP), ("sethalt", 0)):
        return do_nothing(site)

    def run(waves: WaveSet) -> None:
        if how == "trap":
            raise Fault(FaultKind.TRAP, f"the wave raised trap {code}")
        if how == "code_end":
            raise Fault(FaultKind.ILLEGAL, "the wave has run past the end of the code")
        if not waves.batch.resumes_halted_waves:
            raise Fault(FaultKind.DEADLOCK, "the wave halts, and nothing will resume it")

    return run


@binds("v_illegal")
def reject(site: Site) -> Action:
    def run(waves: WaveSet) -> None:
        raise Fault(FaultKind.ILLEGAL, "the wave has reached v_illegal, a word of zeros")

    return run


def _distance(site: Site) -> int:
    return site.instruction.size + 4 * ((site.operand("simm16").value + 0x8000 & 0xFFFF) - 0x8000)


@binds("s_branch")
def branch(site: Site) -> Action:
    distance = _distance(site)
    return lambda waves: waves.pc + distance


@binds("s_cbranch_(scc|vcc|exec)([01]|n?z)")
def branch_if(site: Site, source: str, test: str) -> Action:
    mask, if_set, distance = {"vcc": VCC, "exec": EXEC}.get(source), test in ("1", "nz"), _distance(site)

    def run(waves: WaveSet) -> Jump:
        values = waves.registers.scc() if mask is None else waves.read_mask(mask)
        count = bool(values.item()) if values.size == 1 else np.count_nonzero(values)
        if 0 < count < len(values):
            idle = waves.pc + (4 if if_set else distance) if mask == EXEC else None
            return Fork(
                values[:, 0].astype(np.bool_) if if_set else np.logical_not(values[:, 0]), waves.pc + distance, idle
            )
        return waves.pc + distance if bool(count) == if_set else None

    return run


@binds("s_(getpc|setpc|swappc|call)_b64")
def jump_and_link(site: Site, form: str) -> Action:
    link = site.register("sdst") if site.has("sdst") else NULL
    address = site.reader("src0", 2) if site.has("src0") else None
    distance, size = _distance(site) if form == "call" else None, site.instruction.size

    def run(waves: WaveSet) -> Jump:
        targets = address(waves) if address else None
        waves.write(link, uniform(waves.pc + size, np.uint64))
        if targets is None:
            return None if distance is None else waves.pc + distance
        return targets if (targets != targets.item(0)).any() else int(targets.item(0))

    return run


def _clock(waves: WaveSet) -> Array:
    """It rises with every reading, so that a loop which waits for time to pass ends."""
    waves.batch.clock += 64
    return uniform(waves.batch.clock, np.uint64)


@binds("s_(memtime|memrealtime|sendmsg_rtn_b32|sendmsg_rtn_b64)")
def ask_the_system(site: Site, question: str) -> Action:
    """Of the messages, one asks for the time and the others for ids, which are arbitrary."""
    target, dtype = site.register("sdst"), np.uint32 if question.endswith("b32") else np.uint64
    return lambda waves: waves.write(target, _clock(waves).astype(dtype))


def _hardware_field(site: Site) -> tuple[int, int, int]:
    """The register's id, and the field's offset and mask."""
    immediate = site.operand("simm16").value
    offset = immediate >> 6 & 31
    return immediate & 63, offset, (2 << (immediate >> 11 & 31)) - 1 << offset & 0xFFFF_FFFF


@binds("s_getreg_b32")
def read_hardware_register(site: Site) -> Action:
    number, offset, mask = _hardware_field(site)
    readers: dict[int, Reader] = {
        _HARDWARE_MODE: lambda waves: uniform(waves.mode),
        _HARDWARE_MEMORY_BASES: lambda waves: uniform(_MEMORY_BASES),
        _HARDWARE_SHADER_CYCLES: lambda waves: _clock(waves).astype(np.uint32) & 0xF_FFFF,
        **dict.fromkeys(_HARDWARE_IDS, lambda waves: uniform(0)),
        **dict.fromkeys(_HARDWARE_STORAGE, lambda waves: waves.registers[_HARDWARE_STORAGE[number]]),
    }
    if site.processor.has("gfx940-insts"):
        readers[_HARDWARE_CHIPLET] = readers[_HARDWARE_IDS[0]]
    if number not in readers:
        raise site.unsupported(f"for hardware register {number}")
    read, target = readers[number], site.register("sdst")
    return lambda waves: waves.write(target, (read(waves) & mask) >> offset)


@binds("s_setreg_(?:imm32_)?b32")
def write_hardware_register(site: Site) -> Action:
    number, offset, mask = _hardware_field(site)
    source = site.reader("imm32" if site.has("imm32") else "src0")
    if number == _HARDWARE_MODE:
        return lambda waves: change_mode(site, waves, mask, waves.same(source(waves) << offset & mask))
    if number not in _HARDWARE_STORAGE:
        raise site.unsupported(f"for hardware register {number}")
    target, others = _HARDWARE_STORAGE[number], mask ^ 0xFFFF_FFFF
    return lambda waves: waves.write(target, waves.registers[target] & others | source(waves) << offset & mask)


@binds("s_(round|denorm)_mode")
def set_float_mode(site: Site, field: str) -> Action:
    shift = mode.DENORMALS_SHIFT if field == "denorm" else 0
    bits = (site.operand("simm16").value & 15) << shift
    return lambda waves: change_mode(site, waves, 15 << shift, bits)


def change_mode(site: Site, waves: WaveSet, mask: int, bits: int) -> Jump:
    """It jumps to the next instruction, which makes the scheduler fetch that as bound for the new mode."""
    waves.mode = waves.mode & ~mask | bits
    return waves.pc + site.instruction.size
