"""The offset of ds_swizzle_b32: `swizzle(MODE, ...)`."""

import re

from wavecheck.backends.amdgpu.isa.cursor import OperandCursor, format_list
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

_MODES = ("QUAD_PERM", "BITMASK_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE")
_QUAD_PERM, _ROTATE, _FFT = 0x8000, 0xC000, 0xE000
_LANE_BITS = 31
_MASK = re.compile(r'"([01pi]{5})"')


def _bitmask(keep: int, set_bits: int, flip: int) -> int:
    return keep | set_bits << 5 | flip << 10


def _argument(cursor: OperandCursor, lowest: int, highest: int, what: str) -> int:
    cursor.expect(",")
    return cursor.bounded(lowest, highest, what)


def _group_size(cursor: OperandCursor, lowest: int, highest: int) -> int:
    start, size = cursor.position, _argument(cursor, lowest, highest, "group size")
    if size.bit_count() != 1:
        raise error_at(start, "group size must be a power of two")
    return size


def _read_mask(cursor: OperandCursor) -> int:
    cursor.expect(",")
    found = cursor.match(_MASK)
    if not found:
        raise cursor.error("expected a 5-character mask")
    return _bitmask(*(int("".join("01"[each in chosen] for each in found[1]), 2) for chosen in ("pi", "1", "i")))


def read_swizzle(processor: Processor, cursor: OperandCursor) -> int:
    """What follows `swizzle(`."""
    match _MODES[cursor.choice(_MODES if processor.has("gfx9-insts") else _MODES[:-2], "swizzle mode")]:
        case "QUAD_PERM":
            value = _QUAD_PERM + sum(_argument(cursor, 0, 3, "lane id") << 2 * lane for lane in range(4))
        case "BITMASK_PERM":
            value = _read_mask(cursor)
        case "BROADCAST":
            size = _group_size(cursor, 2, 32)
            value = _bitmask(32 - size, _argument(cursor, 0, size - 1, "lane id"), 0)
        case "SWAP":
            value = _bitmask(_LANE_BITS, 0, _group_size(cursor, 1, 16))
        case "REVERSE":
            value = _bitmask(_LANE_BITS, 0, _group_size(cursor, 2, 32) - 1)
        case "FFT":
            value = _FFT | _argument(cursor, 0, _LANE_BITS, "FFT swizzle")
        case _:
            value = _ROTATE | _argument(cursor, 0, 1, "direction") << 10 | _argument(cursor, 0, 31, "rotation") << 5
    cursor.expect(")")
    return value


def format_swizzle(processor: Processor, value: int) -> str:
    if value >= _ROTATE and processor.has("gfx9-insts"):
        mode = f"FFT,{value & _LANE_BITS}" if value >= _FFT else f"ROTATE,{value >> 10 & 1},{value >> 5 & _LANE_BITS}"
    elif value >> 8 == _QUAD_PERM >> 8:
        mode = f"QUAD_PERM,{format_list(value, 4, 2)[1:-1]}"
    elif value & _QUAD_PERM:
        return str(value)
    else:
        mode = _format_bitmask(*(value >> shift & _LANE_BITS for shift in (0, 5, 10)))
    return f"swizzle({mode})"


def _format_bitmask(keep: int, set_bits: int, flip: int) -> str:
    if (keep, set_bits) == (_LANE_BITS, 0) and flip.bit_count() == 1:
        return f"SWAP,{flip}"
    if (keep, set_bits) == (_LANE_BITS, 0) and flip and (flip + 1).bit_count() == 1:
        return f"REVERSE,{flip + 1}"
    size = 32 - keep
    if size > 1 and size.bit_count() == 1 and set_bits < size and not flip:
        return f"BROADCAST,{size},{set_bits}"
    from_zero, from_one = set_bits ^ flip, (keep | set_bits) ^ flip
    letters = ("0pi1"[(from_zero >> bit & 1) << 1 | from_one >> bit & 1] for bit in range(4, -1, -1))
    return f'BITMASK_PERM,"{"".join(letters)}"'
