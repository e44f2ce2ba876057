"""The counters that s_waitcnt waits for."""

from functools import cache

from wavecheck.backends.amdgpu.isa.fields import Field
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor

_COUNTERS = {
    "gfx6-8": {"vmcnt": "3:0", "expcnt": "6:4", "lgkmcnt": "11:8"},
    "gfx9": {"vmcnt": "15:14,3:0", "expcnt": "6:4", "lgkmcnt": "11:8"},
    "gfx10": {"vmcnt": "15:14,3:0", "expcnt": "6:4", "lgkmcnt": "13:8"},
    "gfx11+": {"vmcnt": "15:10", "expcnt": "2:0", "lgkmcnt": "9:4"},
}


@cache
def waitcnt_fields(processor: Processor) -> dict[str, Field]:
    counters = next(counters for when, counters in _COUNTERS.items() if holds_on(processor, when))
    return {name: Field(bits) for name, bits in counters.items()}


def waitcnt_limits(processor: Processor) -> dict[str, int]:
    """The largest count of each, which does not wait."""
    return unpack_waitcnt(processor, 0xFFFF)


def unpack_waitcnt(processor: Processor, immediate: int) -> dict[str, int]:
    return {name: field.extract(immediate) for name, field in waitcnt_fields(processor).items()}
