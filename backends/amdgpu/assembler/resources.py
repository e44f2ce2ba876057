"""How registers are counted, and the functions that say so in expressions: `max(f.num_vgpr, 32)`."""

import operator
from functools import partial, reduce

from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc.lexer import TargetFunction

_CACHE_LINE = 128
_LLVM_GFX8, _LLVM_GFX10 = 7, 9  # as `occupancy` numbers generations


def extra_sgprs(processor: Processor, vcc: int, flat_scratch: int, xnack: int) -> int:
    """The SGPRs that special registers take, after the numbered ones."""
    if processor.sgpr_file and (flat_scratch or processor.has("architected-flat-scratch")):
        return 6 if processor.has("gfx8-insts") else 4
    return 4 if processor.has("gfx8-insts") and processor.sgpr_file and xnack else 2 if vcc else 0


def most_prefetched(processor: Processor) -> int:
    """The lines of the instruction cache that a descriptor can ask for."""
    return 255 if processor.has("gfx12-insts") else 63


def _total_vgprs(processor: Processor, agprs: int, vgprs: int) -> int:
    return align_up(vgprs, 4) + agprs if processor.has("gfx90a-insts") and agprs else max(agprs, vgprs)


def _align_to(value: int, alignment: int) -> int:
    if alignment <= 0:
        raise InputError("alignto needs a positive alignment")
    return align_up(value, alignment)


def _occupancy(most: int, granule: int, file_size: int, generation: int, waves: int, sgprs: int, vgprs: int) -> int:
    if sgprs:
        steps = (80, 88, 100) if generation >= _LLVM_GFX8 else (48, 56, 64, 72, 80)
        waves = min(waves, most if generation >= _LLVM_GFX10 else 10 - sum(sgprs > step for step in steps))
    if vgprs > 0:
        waves = min(waves, most, most if vgprs < granule else max(file_size // _align_to(vgprs, granule), 1))
    return waves


def functions(processor: Processor) -> dict[str, TargetFunction]:
    return {
        "max": TargetFunction(lambda *values: max(values)),
        "or": TargetFunction(lambda *values: reduce(operator.or_, values)),
        "alignto": TargetFunction(_align_to, 2),
        "extrasgprs": TargetFunction(partial(extra_sgprs, processor), 3),
        "totalnumvgprs": TargetFunction(partial(_total_vgprs, processor), 2),
        "instprefsize": TargetFunction(lambda size: min(-(-size // _CACHE_LINE), most_prefetched(processor)), 1),
        "occupancy": TargetFunction(_occupancy, 7),
    }
