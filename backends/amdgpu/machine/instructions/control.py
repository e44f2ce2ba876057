"""Branches, calls, waits, barriers and hardware registers."""

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, VCC
from wavecheck.backends.amdgpu.machine import layout, mode
from wavecheck.backends.amdgpu.machine.binding import Reader, Site, defines
from wavecheck.backends.amdgpu.machine.registers import HIDDEN_FLAT_SCRATCH, TRAP_STATUS, uniform
from wavecheck.backends.amdgpu.machine.wave_set import BARRIER, END, Action, Fork, Jump, WaveSet
from wavecheck.backends.integers import signed
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.terms import known, possibly, recording

_DEBUG_TRAP = 3
_HARDWARE_MODE, _HARDWARE_MEMORY_BASES = 1, 15
_HARDWARE_IDS = (4, 23, 24)
_HARDWARE_STORAGE = {3: TRAP_STATUS, 20: HIDDEN_FLAT_SCRATCH, 21: HIDDEN_FLAT_SCRATCH + 1}
_HARDWARE_CHIPLET = 20  # on gfx942
_HARDWARE_SHADER_CYCLES = 29  # 20 bits of them; on gfx12 all 32, with the high ones in the next register
_HARDWARE_SCHEDULING = 26  # on gfx12
_MEMORY_BASES = layout.SHARED_APERTURE >> 48 << 16 | layout.PRIVATE_APERTURE >> 48


@defines(
    "s_nop s_sleep s_sleep_var s_wakeup s_setprio s_version s_clause s_delay_alu v_nop v_clrexcp v_pipeflush ds_nop"
)
@defines("s_sendmsg s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm s_atc_probe s_atc_probe_buffer")
@defines("s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user")
@defines("s_inst_prefetch s_set_inst_prefetch_distance s_buffer_prefetch_data s_icache_inv s_gl1_inv")
@defines("s_prefetch_inst s_prefetch_inst_pc_rel s_prefetch_data s_prefetch_data_pc_rel")
@defines("s_dcache_inv s_dcache_inv_vol s_dcache_wb s_dcache_wb_vol s_dcache_discard s_dcache_discard_x2")
@defines("buffer_wbinvl1 buffer_wbinvl1_vol buffer_wbinvl1_sc buffer_inv buffer_invl2 buffer_wbl2")
@defines("buffer_gl0_inv buffer_gl1_inv global_inv global_wb global_wbinv s_barrier_signal")
@defines("s_waitcnt s_waitcnt_vmcnt s_waitcnt_vscnt s_waitcnt_lgkmcnt s_waitcnt_expcnt s_waitcnt_depctr")
@defines("s_wait_loadcnt s_wait_storecnt s_wait_samplecnt s_wait_bvhcnt s_wait_expcnt s_wait_dscnt s_wait_kmcnt")
@defines("s_wait_loadcnt_dscnt s_wait_storecnt_dscnt s_wait_alu s_wait_event s_wait_idle")
def do_nothing(site: Site) -> Action:
    """Hints, and what only a debugger or the host would notice. Waits and cache control matter only to checkers."""
    return lambda waves: None


@defines("s_endpgm s_endpgm_saved s_endpgm_ordered_ps_done")
def end(site: Site) -> Action:
    return lambda waves: END


@defines("s_barrier s_barrier_wait")
def barrier(site: Site) -> Action:
    """Where the barrier is split, waves meet at the wait."""
    return lambda waves: BARRIER


@defines("s_barrier_signal_isfirst")
def signal_and_ask(site: Site) -> Action:
    """SCC is set in the first wave of its work-group to arrive. Waves that do not ask are taken to come later."""
    barrier_id = site.word_readers(site.instruction.operands[0])[0]

    def run(waves: WaveSet) -> None:
        if known(barrier_id(waves) & 0xFFFF) != 0xFFFF:
            raise site.unsupported("for a named barrier")
        numbers, arrivals, groups = waves.numbers[:, 0], waves.batch.arrivals, waves.batch.group_of_wave
        most = np.zeros(groups.max() + 1, np.int64)
        np.maximum.at(most, groups, arrivals)
        arrivals[numbers] += 1
        ahead = np.flatnonzero(arrivals[numbers] > most[groups[numbers]])
        is_first = np.zeros((len(numbers), 1), np.bool_)
        is_first[ahead[np.unique(groups[numbers[ahead]], return_index=True)[1]]] = True
        waves.registers.set_scc(is_first)

    return run


@defines("s_alloc_vgpr")
def allocate_vgprs(site: Site) -> Action:
    """Every wave has all of them anyway, so SCC tells of success."""
    return lambda waves: waves.registers.set_scc(uniform(True, np.bool_))


@defines("s_{how}", how=("trap", "code_end", "sethalt", "sendmsghalt"))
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


@defines("v_illegal")
def reject(site: Site) -> Action:
    def run(waves: WaveSet) -> None:
        raise Fault(FaultKind.ILLEGAL, "the wave has reached v_illegal, a word of zeros")

    return run


def _distance(site: Site) -> int:
    return site.instruction.size + 4 * signed(site.operand("simm16").value, 16)


@defines("s_branch")
def branch(site: Site) -> Action:
    distance = _distance(site)
    return lambda waves: waves.pc + distance


@defines("s_cbranch_scc{if_set}", mask=None, if_set={0: False, 1: True})
@defines("s_cbranch_{mask}{if_set}", mask={"vcc": VCC, "exec": EXEC}, if_set={"z": False, "nz": True})
def branch_if(site: Site, mask: int | None, if_set: bool) -> Action:
    distance = _distance(site)

    def run(waves: WaveSet) -> Jump:
        values = waves.registers.scc() if mask is None else waves.read_mask(mask)
        if (value := known(values)) is None:
            taken = values != 0 if if_set else values == 0
            if possibly(taken) and possibly(~taken):
                idle = waves.pc + (4 if if_set else distance) if mask == EXEC else None
                return Fork(taken if recording(taken) else taken[:, 0], waves.pc + distance, idle)
            value = values.item(0)
        return waves.pc + distance if bool(value) == if_set else None

    return run


@defines("s_{form}_b64", form=("getpc", "setpc", "swappc", "call"))
def jump_and_link(site: Site, form: str) -> Action:
    link = site.register("sdst") if site.has("sdst") else NULL
    address = site.reader("src0", 2) if site.has("src0") else None
    distance, size = _distance(site) if form == "call" else None, site.instruction.size

    def run(waves: WaveSet) -> Jump:
        targets = address(waves) if address else None
        waves.write(link, uniform(waves.pc + size, np.uint64))
        if targets is None:
            return None if distance is None else waves.pc + distance
        jump: Jump = targets if recording(targets) or (targets != targets.item(0)).any() else int(targets.item(0))
        return jump

    return run


def _clock(waves: WaveSet) -> Array:
    """It rises with every reading, so that a loop which waits for time to pass ends."""
    waves.batch.clock += 64
    return uniform(waves.batch.clock, np.uint64)


@defines("s_memtime s_memrealtime s_sendmsg_rtn_b32 s_sendmsg_rtn_b64")
def ask_the_system(site: Site) -> Action:
    """Of the messages, one asks for the time and the others for ids, which are arbitrary."""
    target, dtype = site.register("sdst"), np.uint32 if site.operand("sdst").dwords == 1 else np.uint64
    return lambda waves: waves.write(target, _clock(waves).astype(dtype))


def _hardware_field(site: Site) -> tuple[int, int, int]:
    """The register's id, and the field's offset and mask."""
    immediate = site.operand("simm16").value
    offset = immediate >> 6 & 31
    return immediate & 63, offset, (2 << (immediate >> 11 & 31)) - 1 << offset & 0xFFFF_FFFF


@defines("s_getreg_b32")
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
    if site.processor.has("gfx12-insts"):
        readers[_HARDWARE_SHADER_CYCLES] = lambda waves: _clock(waves).astype(np.uint32)
        readers[_HARDWARE_SHADER_CYCLES + 1] = lambda waves: (_clock(waves) >> 32).astype(np.uint32)
    if number not in readers:
        raise site.unsupported(f"for hardware register {number}")
    read, target = readers[number], site.register("sdst")
    return lambda waves: waves.write(target, (read(waves) & mask) >> offset)


@defines("s_setreg_b32 s_setreg_imm32_b32")
def write_hardware_register(site: Site) -> Action:
    number, offset, mask = _hardware_field(site)
    source = site.reader("imm32" if site.has("imm32") else "src0")
    if number == _HARDWARE_MODE:
        return lambda waves: change_mode(site, waves, mask, waves.same(source(waves) << offset & mask))
    if number == _HARDWARE_SCHEDULING and site.processor.has("gfx12-insts"):
        return do_nothing(site)
    if number not in _HARDWARE_STORAGE:
        raise site.unsupported(f"for hardware register {number}")
    target, others = _HARDWARE_STORAGE[number], mask ^ 0xFFFF_FFFF
    return lambda waves: waves.write(target, waves.registers[target] & others | source(waves) << offset & mask)


@defines("s_{shift}_mode", shift={"round": 0, "denorm": mode.DENORMALS_SHIFT})
def set_float_mode(site: Site, shift: int) -> Action:
    bits = (site.operand("simm16").value & 15) << shift
    return lambda waves: change_mode(site, waves, 15 << shift, bits)


def change_mode(site: Site, waves: WaveSet, mask: int, bits: int) -> Jump:
    """It jumps to the next instruction, which makes the scheduler fetch that as bound for the new mode."""
    waves.mode = waves.mode & ~mask | bits
    return waves.pc + site.instruction.size
