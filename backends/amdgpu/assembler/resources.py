"""The functions that count resources in expressions: `max(f.num_vgpr, 32)`."""

import operator
from functools import partial, reduce

from wavecheck.backends.amdgpu.occupancy import extra_sgprs, total_vgprs, waves_in_sgpr_file
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc.lexer import TargetFunction

_CACHE_LINE = 128
_LLVM_GFX8, _LLVM_GFX10 = 7, 9  # as `occupancy` numbers generations


def most_prefetched(processor: Processor) -> int:
    """The lines of the instruction cache that a descriptor can ask for."""
    return 255 if processor.has("gfx12-insts") else 63


def _align_to(value: int, alignment: int) -> int:
    if alignment <= 0:
        raise InputError("alignto needs a positive alignment")
    return align_up(value, alignment)


def _occupancy(most: int, granule: int, file_size: int, generation: int, waves: int, sgprs: int, vgprs: int) -> int:
    if sgprs:
        sgpr_file = 800 if generation >= _LLVM_GFX8 else 512
        waves = min(waves, most if generation >= _LLVM_GFX10 else waves_in_sgpr_file(sgpr_file, sgprs))
    if vgprs > 0:
        waves = min(waves, most, most if vgprs < granule else max(file_size // _align_to(vgprs, granule), 1))
    return waves


def functions(processor: Processor) -> dict[str, TargetFunction]:
    return {
        "max": TargetFunction(lambda *values: max(values)),
        "or": TargetFunction(lambda *values: reduce(operator.or_, values)),
        "alignto": TargetFunction(_align_to, 2),
        "extrasgprs": TargetFunction(partial(extra_sgprs, processor), 3),
        "totalnumvgprs": TargetFunction(lambda agprs, vgprs: total_vgprs(processor, vgprs, agprs), 2),
        "instprefsize": TargetFunction(lambda size: min(-(-size // _CACHE_LINE), most_prefetched(processor)), 1),
        "occupancy": TargetFunction(_occupancy, 7),
    }
