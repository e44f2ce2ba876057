"""Registers chosen at run time, through M0: the movrel instructions, and gfx8's and gfx9's indexing mode.

An index that is out of range reads the first register, as on hardware: compilers index speculatively.
To write there is a fault.
"""

from collections.abc import Callable
from functools import cache

from wavecheck.backends.amdgpu.isa.model import M0, Kind, Operand
from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.binding import WORDS, Site, defines
from wavecheck.backends.amdgpu.machine.instructions.control import change_mode
from wavecheck.backends.amdgpu.machine.instructions.cross_lane import exchange
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND, name_of, number_of, register_set
from wavecheck.backends.amdgpu.machine.wave_set import Action, Jump, WaveSet
from wavecheck.backends.simt.faults import Fault, FaultKind

_FILE_SIZES = {Kind.SGPR: 108, Kind.VGPR: 256, Kind.AGPR: 256}  # VCC follows the SGPRs, and can be reached
_INDEXED_SLOTS = {"src0": 1 << 12, "src1": 1 << 13, "src2": 1 << 14, "vdst": 1 << 15}  # their bits in M0


def _shifted_source(operand: Operand, index: int) -> Operand:
    number = (operand.value + index) % (1 << 32)
    return operand._replace(value=number if number + operand.dwords <= _FILE_SIZES[operand.kind] else 0)


def _shifted_target(waves: WaveSet, operand: Operand, index: int) -> Operand:
    shifted = operand._replace(value=(operand.value + index) % (1 << 32))
    in_file = shifted.value + shifted.dwords <= _FILE_SIZES[operand.kind]
    forbidden = 0 if waves.batch.ignores_indexing_past_budget else waves.batch.forbidden
    if not in_file or register_set(number_of(shifted), shifted.dwords) & forbidden:
        base, batch = number_of(operand), waves.batch
        message = (
            f"{name_of(base, batch.processor)} + {index} is beyond the {batch.budget.describe(base)} that the wave has"
        )
        raise Fault(FaultKind.REGISTER, message)
    return shifted


def _indices(waves: WaveSet, form: str) -> tuple[int, int]:
    """What to add to the source, and to the destination."""
    index = waves.same(waves.registers[M0])
    if form == "sd_2":
        return index & 0x3FF, index >> 16 & 0x3FF
    return index * ("s" in form), index * ("d" in form)


@defines("{unit}_movrel{form}_{dwords}", unit="sv", form=("s", "d", "sd", "sd_2"), dwords=WORDS)
def move_relative(site: Site, unit: str, form: str, dwords: int) -> Action:
    if site.instruction.opcode.extension:
        raise site.unsupported(f"with {site.instruction.opcode.extension}")
    source, target = site.operand("src0"), site.instruction.operands[0]

    def run(waves: WaveSet) -> None:
        source_index, target_index = _indices(waves, form)
        origin = _shifted_source(source, source_index) if source.kind in FIRST_OF_KIND and source_index else source
        value = site.reader_of(origin, dwords)(waves)
        write = waves.write if unit == "s" else waves.write_active
        write(number_of(_shifted_target(waves, target, target_index) if target_index else target), value)

    return run


@defines("v_swaprel_b32")
def swap_relative(site: Site) -> Action:
    def run(waves: WaveSet) -> None:
        pairs = zip((site.operand("src0"), site.operand("vdst")), _indices(waves, "sd_2"), strict=True)
        exchange(waves, *(number_of(_shifted_target(waves, *pair)) for pair in pairs))

    return run


@defines("s_set_gpr_idx_{form}", form=("on", "off", "idx", "mode"))
def control_indexing(site: Site, form: str) -> Action:
    index = site.reader("src0") if form in ("on", "idx") else None
    slots = (site.instruction.operands[-1].value & 15) << 12 if form in ("on", "mode") else None

    def run(waves: WaveSet) -> Jump:
        if index:
            waves.write(M0, waves.registers[M0] & 0xFFFF_FF00 | index(waves) & 0xFF)
        if slots is not None:
            waves.write(M0, waves.registers[M0] & 0xFFFF_0FFF | slots)
        if form in ("on", "off"):
            return change_mode(site, waves, mode.GPR_INDEXING, mode.GPR_INDEXING * (form == "on"))
        return None

    return run


def bind_indexed(site: Site, bind: Callable[[Site], Action]) -> Action:
    """A vector instruction in indexing mode is bound anew for each choice of registers that it meets."""
    instruction = site.instruction

    @cache
    def bound(operands: tuple[Operand, ...]) -> Action:
        return bind(Site(site.processor, site.mode & ~mode.GPR_INDEXING, instruction._replace(operands=operands)))

    def run(waves: WaveSet) -> Jump:
        control = waves.same(waves.registers[M0] & 0xF0FF)
        operands, index = list(instruction.operands), control & 0xFF
        for position, (slot, operand) in enumerate(zip(instruction.opcode.slots, operands, strict=True)):
            if operand.kind == Kind.VGPR and control & _INDEXED_SLOTS.get(slot.name, 0):
                is_target = slot.is_destination
                operands[position] = (
                    _shifted_target(waves, operand, index) if is_target else _shifted_source(operand, index)
                )
        return bound(tuple(operands))(waves)

    return run
