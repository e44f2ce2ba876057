"""Text of llc's that no assembler takes, although the bytes that llc itself emits for it are good."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.machine.registers import name_of
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Refusal

_IMAGE_DATA = re.compile(r"(\s*image_\w+ [va])\[(\d+):(\d+)]([^;]*)")


def with_special_sgprs_named(assembly: str, numbers: Sequence[int], processor: Processor) -> str:
    """Where SGPRs past the last are saved and restored. Their numbers encode special ones, such as FLAT_SCRATCH."""
    for number in numbers:
        assembly = re.sub(rf"(?<=lane_b32 )(v\d+, )?s{number}\b", rf"\g<1>{name_of(number, processor)}", assembly)
    return assembly


def with_image_data_trimmed(assembly: str, errors: Iterable[Refusal], processor: Processor) -> str:
    """An image instruction encodes only the first of its data registers, and llc may print more than dmask uses."""
    places = [each.place for each in errors if each.place and _IMAGE_DATA.match(each.place.text)]
    lines = assembly.split("\n") if places else [assembly]
    for place in places:
        lines[place.line - 1] = _trimmed(lines[place.line - 1], processor)
    return "\n".join(lines)


def _trimmed(line: str, processor: Processor) -> str:
    if found := _IMAGE_DATA.match(line):
        start, first, last, rest = found.groups()
        for shorter in (f"{start}[{first}:{end}]{rest}" for end in range(int(first), int(last))):
            with suppress(Refusal):
                instruction_set(processor).parse(shorter.strip())
                return shorter
    return line
