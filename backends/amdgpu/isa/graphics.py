"""The immediates of exports and interpolation: `mrt0`, `attr3.y` and `p10`."""

import re
from functools import cache

from wavecheck.backends.amdgpu.isa.cursor import OperandCursor
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

# Each is a name, its number, and where it holds.
_TARGETS = (
    *((f"mrt{n}", n, "") for n in range(8)),
    ("mrtz", 8, ""),
    ("null", 9, "gfx6-10"),
    *((f"pos{n}", 12 + n, "") for n in range(4)),
    ("pos4", 16, "gfx10+"),
    ("prim", 20, "gfx10+"),
    *((f"dual_src_blend{n}", 21 + n, "gfx11+") for n in range(2)),
    *((f"param{n}", 32 + n, "gfx6-10") for n in range(32)),
)
_UNNAMED_TARGET = re.compile(r"invalid_target_(6[0-3]|[1-5]?[0-9])\b")  # llc prints what the IR asks for
_ATTRIBUTE = re.compile(r"attr([0-9]{1,9})\.([xyzw])(?![\w.$])")
_CHANNELS = "xyzw"
_LAST_ATTRIBUTE = 32
_PARAMETERS = ("p10", "p20", "p0")


@cache
def export_targets(processor: Processor) -> dict[int, str]:
    return {number: name for name, number, when in _TARGETS if holds_on(processor, when)}


def read_target(processor: Processor, cursor: OperandCursor) -> int:
    if unnamed := cursor.match(_UNNAMED_TARGET):
        return int(unnamed[1])
    start = cursor.position
    number = _TARGETS[cursor.choice([name for name, _, _ in _TARGETS], "exp target")][1]
    if number not in export_targets(processor):
        raise error_at(start, "exp target is not supported on this GPU")
    return number


def format_target(processor: Processor, value: int) -> str:
    return export_targets(processor).get(value, f"invalid_target_{value}")


def read_attribute(processor: Processor, cursor: OperandCursor) -> int:
    found = cursor.match(_ATTRIBUTE)
    if not found:
        raise cursor.error("invalid interpolation attribute")
    if int(found[1]) > _LAST_ATTRIBUTE:
        raise error_at(found.start(), "out of bounds interpolation attribute number")
    return int(found[1]) << 2 | _CHANNELS.index(found[2])


def format_attribute(processor: Processor, value: int) -> str:
    return f"attr{value >> 2}.{_CHANNELS[value & 3]}"


def read_parameter(processor: Processor, cursor: OperandCursor) -> int:
    return cursor.choice(_PARAMETERS, "interpolation slot")


def format_parameter(processor: Processor, value: int) -> str:
    return _PARAMETERS[value] if value < len(_PARAMETERS) else f"invalid_param_{value}"
