"""How each kind of instruction acts on a wave set. What ALU instructions compute is in `alu`."""

from wavecheck.backends.amdgpu.machine import mode
from wavecheck.backends.amdgpu.machine.alu import find_operation
from wavecheck.backends.amdgpu.machine.binding import Site, find_binder
from wavecheck.backends.amdgpu.machine.instructions import (  # noqa: F401 (importing a module registers its binders)
    control,
    cross_lane,
    indexing,
    lds,
    matrix,
    packed,
    scalar,
    scalar_memory,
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
    if binder := find_binder(site.operation):
        return settled(binder(site)) if site.operation.startswith("v_") else binder(site)
    operation = find_operation(site.operation)
    if operation is None:
        raise site.unsupported()
    if instruction.opcode.encoding.startswith("SOP"):
        return scalar.bind_arithmetic(site, operation)
    return (packed.bind_packed if operation.packed else vector.bind_arithmetic)(site, operation)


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
