"""The `format` of typed buffer instructions: a data and a number format, which gfx10 merges into one number."""

from functools import cache

from wavecheck.backends.amdgpu.isa.cursor import Cursor, error_at
from wavecheck.backends.amdgpu.processors import Processor

DEFAULT_FORMAT = 1
_DATA = "INVALID 8 16 8_8 32 16_16 10_11_11 11_11_10 10_10_10_2 2_10_10_10 8_8_8_8 32_32 16_16_16_16 32_32_32 32_32_32_32 RESERVED_15".split()  # noqa
_NUMBERS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")
# For each data format in turn, the number formats that it has a merged format with.
_MERGED = {
    10: "- 012345 0123457 012345 457 0123457 0123457 0123457 012345 012345 012345 457 0123457 457 457",
    11: "- 012345 0123457 012345 457 0123457 7 7 0145 012345 012345 457 0123457 457 457",
}


@cache
def _merged_formats(generation: int) -> list[tuple[int, int]]:
    rows = enumerate(_MERGED[generation].split())
    return [(0, 0)] + [(data, int(number)) for data, numbers in rows if data for number in numbers]


def _merged_names(generation: int) -> list[str]:
    pairs = _merged_formats(generation)[1:]
    return ["BUF_FMT_INVALID"] + [f"BUF_FMT_{_DATA[data]}_{_NUMBERS[number]}" for data, number in pairs]


def read_format(processor: Processor, cursor: Cursor) -> int:
    if not cursor.accept("["):
        return cursor.bounded(0, 127, "format")
    start, generation = cursor.position, processor.generation
    if generation >= 10 and cursor.next_word().startswith("BUF_FMT_"):
        value = cursor.choice(_merged_names(generation), "format")
    else:
        data, number = _read_pair(cursor)
        if generation >= 10 and (data, number) not in _merged_formats(generation):
            raise error_at(start, "unsupported format")
        value = _merged_formats(generation).index((data, number)) if generation >= 10 else data | number << 4
    cursor.expect("]")
    return value


def _read_pair(cursor: Cursor) -> tuple[int, int]:
    unread = {"DATA": _DATA, "NUM": list(_NUMBERS)}
    values = {"DATA": DEFAULT_FORMAT, "NUM": 0}
    while True:
        part = "DATA" if cursor.next_word().startswith("BUF_DATA") else "NUM"
        values[part] = cursor.choice([f"BUF_{part}_FORMAT_{name}" for name in unread.pop(part, [])], "format")
        if not cursor.accept(","):
            return values["DATA"], values["NUM"]


def format_format(processor: Processor, value: int) -> str:
    if processor.generation >= 10:
        names = _merged_names(processor.generation)
        return f"[{names[value]}]" if value < len(names) else str(value)
    data, number = value & 15, value >> 4
    parts = [f"BUF_DATA_FORMAT_{_DATA[data]}"] * (data != DEFAULT_FORMAT)
    parts += [f"BUF_NUM_FORMAT_{_NUMBERS[number]}"] * bool(number)
    return f"[{','.join(parts)}]"
