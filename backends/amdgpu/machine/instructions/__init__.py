"""How each kind of instruction acts on a wave set. What ALU instructions compute is in `alu`."""

from wavecheck.backends.amdgpu.isa.model import Kind
from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.alu import OPERATIONS
from wavecheck.backends.amdgpu.machine.binding import BINDERS, Site
from wavecheck.backends.amdgpu.machine.instructions import (  # noqa: F401 (importing a module registers its binders)
    buffers,
    control,
    cross_lane,
    indexing,
    lds,
    matrix,
    packed,
    scalar,
    scalar_memory,
    scaled,
    vector,
    vector_memory,
    wave_sync,
)
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet, settled


def bind(site: Site) -> Action:
    """Raises `Unsupported`, with the mnemonic, for an instruction that we lack."""
    instruction = site.instruction
    if instruction.dual:
        return _bind_dual(site)
    if site.mode & mode.GPR_INDEXING and instruction.opcode.encoding.startswith("VOP"):
        return indexing.bind_indexed(site, bind)
    if binder := BINDERS.get(site.operation):
        return settled(binder(site)) if instruction.opcode.encoding.startswith("VOP") else binder(site)
    definition = OPERATIONS.get(site.operation)
    if definition is None:
        raise site.unsupported()
    if instruction.opcode.encoding.startswith("SOP") or (
        definition.result and instruction.operands[0].kind == Kind.SGPR
    ):
        return scalar.bind_arithmetic(site, definition)
    return (packed.bind_packed if definition.packed else vector.bind_arithmetic)(site, definition)


def _bind_dual(site: Site) -> Action:
    """VOPD: both halves read before either writes."""
    assert site.instruction.dual
    halves = site.instruction._replace(dual=None), site.instruction.dual
    first, second = (bind(Site(site.processor, site.mode, half)) for half in halves)
    target = site.register("vdst")

    def run(waves: WaveSet) -> None:
        registers = waves.registers
        old = registers[target]
        first(waves)
        new, registers[target] = registers[target], old
        second(waves)
        registers[target] = new

    return run
