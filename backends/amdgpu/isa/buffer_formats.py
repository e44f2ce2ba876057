"""The `format` of typed buffer instructions: a data and a number format, which gfx10 merges into one number."""

from functools import cache

from wavecheck.backends.amdgpu.isa.cursor import OperandCursor
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

DEFAULT_FORMAT = 1
_DATA = "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 32_32_32 32_32_32_32 RESERVED_15".split()  # noqa
_NUMBERS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")
# For each data format in turn, the number formats that it has a merged format with.
_MERGED = {
    "gfx10": "- 012345 0123457 012345 457 0123457 0123457 0123457 012345 012345 012345 457 0123457 457 457",
    "gfx11+": "- 012345 0123457 012345 457 0123457 7 7 0145 012345 012345 457 0123457 457 457",
}


@cache
def merged_formats(processor: Processor) -> list[tuple[int, int]]:
    """The data and number format for each merged one. Empty where they are not merged."""
    rows = next((rows.split() for when, rows in _MERGED.items() if holds_on(processor, when)), [])
    return [(0, 0)] * bool(rows) + [(data, int(number)) for data, row in enumerate(rows) if data for number in row]


def _merged_names(processor: Processor) -> list[str]:
    pairs = merged_formats(processor)[1:]
    return ["BUF_FMT_INVALID"] + [f"BUF_FMT_{_DATA[data]}_{_NUMBERS[number]}" for data, number in pairs]


def read_format(processor: Processor, cursor: OperandCursor) -> int:
    if not cursor.accept("["):
        return cursor.bounded(0, 127, "format")
    start, merged = cursor.position, merged_formats(processor)
    if merged and cursor.next_word().startswith("BUF_FMT_"):
        value = cursor.choice(_merged_names(processor), "format")
    else:
        data, number = _read_pair(processor, cursor)
        if merged and (data, number) not in merged:
            raise error_at(start, "unsupported format")
        value = merged.index((data, number)) if merged else data | number << 4
    cursor.expect("]")
    return value


def _numbers(processor: Processor) -> list[str]:
    return [name if processor.has("gfx8-insts") else name.replace("RESERVED_6", "SNORM_OGL") for name in _NUMBERS]


def _read_pair(processor: Processor, cursor: OperandCursor) -> tuple[int, int]:
    unread = {"DATA": _DATA, "NUM": _numbers(processor)}
    values = {"DATA": DEFAULT_FORMAT, "NUM": 0}
    while True:
        part = "DATA" if cursor.next_word().startswith("BUF_DATA") else "NUM"
        values[part] = cursor.choice([f"BUF_{part}_FORMAT_{name}" for name in unread.pop(part, [])], "format")
        if not cursor.accept(","):
            return values["DATA"], values["NUM"]


def format_format(processor: Processor, value: int) -> str:
    if merged_formats(processor):
        names = _merged_names(processor)
        return f"[{names[value]}]" if value < len(names) else str(value)
    data, number = value & 15, value >> 4
    parts = [f"BUF_DATA_FORMAT_{_DATA[data]}"] * (data != DEFAULT_FORMAT)
    parts += [f"BUF_NUM_FORMAT_{_numbers(processor)[number]}"] * bool(number)
    return f"[{','.join(parts)}]"
