"""The occupancy and the registers that a function asks for, as LLVM's AMDGPUSubtarget.cpp reads its attributes."""

from typing import NamedTuple

from wavecheck.backends.amdgpu.occupancy import MAX_GROUP_SIZE
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.ir.model import GRAPHICS_CONVENTIONS, Function


class OccupancyRequest(NamedTuple):
    """What a function's attributes ask for. One that is absent or makes no sense has its default."""

    group_sizes: tuple[int, int]
    waves: tuple[int, int]  # the fewest and the most on a SIMD
    vgprs: int | None
    sgprs: int | None


def _numbers(function: Function, attribute: str) -> list[int]:
    try:
        return [int(word, 0) for word in function.attributes[attribute].split(",")]
    except (KeyError, ValueError):
        return []


def request_of(function: Function, processor: Processor) -> OccupancyRequest:
    match _numbers(function, "amdgpu-flat-work-group-size"):
        case [low, high] if 0 < low <= high <= MAX_GROUP_SIZE:
            sizes = low, high
        case _:
            sizes = 1, processor.wave_size if function.convention in GRAPHICS_CONVENTIONS else MAX_GROUP_SIZE
    match [*_numbers(function, "amdgpu-waves-per-eu"), processor.max_waves]:
        case [fewest, most, *_] if 0 < fewest <= (most or processor.max_waves) <= processor.max_waves:
            waves = fewest, most or processor.max_waves
        case _:
            waves = 1, processor.max_waves
    vgprs, sgprs = (next(iter(_numbers(function, f"amdgpu-num-{kind}")), 0) or None for kind in ("vgpr", "sgpr"))
    return OccupancyRequest(sizes, waves, vgprs, sgprs)
