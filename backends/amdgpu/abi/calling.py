"""The calling conventions of functions that are called, as LLVM's AMDGPUCallingConv.td has them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.abi import releases
from wavecheck.backends.amdgpu.abi.implicit import INPUTS, KERNEL_ID, QUEUE
from wavecheck.backends.amdgpu.abi.releases import Convention, Inreg
from wavecheck.backends.amdgpu.isa.model import EXEC
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR, flat_scratch
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Attributes

ORDINARY = ("ccc", "fastcc", "coldcc")
GFX, WHOLE_WAVE = "amdgpu_gfx", "amdgpu_gfx_whole_wave"
CHAINS = ("amdgpu_cs_chain", "amdgpu_cs_chain_preserve")
FIRST_CHAIN_VGPR = 8
_GFX_SAVED_SGPRS = frozenset((*range(4, 30), releases.STACK_POINTER, releases.FRAME_POINTER, *range(64, 106)))


class CallingConvention(NamedTuple):
    name: str
    sgprs: Sequence[int]  # for `inreg` arguments
    vgprs: Sequence[int]  # for the others
    result_vgprs: int
    saved: frozenset[int]  # what a function gives back as it found it
    scratch_descriptor: Sequence[int]  # empty where scratch is reached through flat instructions

    @property
    def is_ordinary(self) -> bool:
        """It has implicit inputs, copies `byval` arguments, and puts booleans and surplus `inreg`s in VGPRs."""
        return self.name in ORDINARY


def calling_convention(
    name: str, release: Convention, processor: Processor, attributes: Attributes, *, flat: bool, passes_queue: bool
) -> CallingConvention:
    """`attributes` are the callee's, and `flat` tells how scratch is reached."""
    descriptor = () if flat else range(48, 52) if name in CHAINS else releases.SCRATCH_DESCRIPTOR
    if name in CHAINS:
        return CallingConvention(
            name, range(105), range(VGPR + FIRST_CHAIN_VGPR, VGPR + 255), 0, frozenset(), descriptor
        )
    if name in (GFX, WHOLE_WAVE):
        sgprs = _GFX_SAVED_SGPRS if release.gfx_saves_arguments else release.saved_sgprs
        return CallingConvention(
            name, range(4, 30), range(VGPR, VGPR + 32), 136, _saved(sgprs, release, processor, descriptor), descriptor
        )
    if name not in ORDINARY:
        raise Unsupported(f"calling convention {name}")
    taken = set(descriptor)
    for each in (*INPUTS, KERNEL_ID) if release.inreg is Inreg.FREE_SGPRS else ():
        if each.waiver not in attributes and (each != QUEUE or passes_queue):
            taken.update(range(each.fixed_sgpr, each.fixed_sgpr + each.dwords))
    free = [] if release.inreg is Inreg.VGPRS else [register for register in range(30) if register not in taken]
    saved = _saved(release.saved_sgprs, release, processor, descriptor)
    return CallingConvention(name, free, range(VGPR, VGPR + release.argument_vgprs), 32, saved, descriptor)


@cache
def _saved(
    sgprs: frozenset[int], release: Convention, processor: Processor, descriptor: Sequence[int]
) -> frozenset[int]:
    saved = {each for each in sgprs if each < processor.addressable_sgprs} | {
        VGPR + each for each in release.saved_vgprs
    }
    if processor.has("gfx90a-insts"):
        saved |= {AGPR + each for each in release.saved_agprs}
    if processor.has("flat-address-space"):
        saved |= {flat_scratch(processor), flat_scratch(processor) + 1}
    return frozenset(saved.union(range(EXEC, EXEC + processor.wave_size // 32), descriptor))
