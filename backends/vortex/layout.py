"""Links objects as Vortex's own linker script does."""

from bisect import bisect_right
from collections.abc import Sequence

from wavecheck.backends.errors import InputError
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc.link import Image, Placement, link
from wavecheck.backends.mc.objects import ET_REL, SHF_TLS, SHF_WRITE, SHT_NOBITS, ObjectFile, Section
from wavecheck.backends.vortex.assembler.relocations import RELOCATION_NUMBERS, RELOCATION_TYPES
from wavecheck.backends.vortex.assembler.target import RiscvTarget

IMAGE_BASE = 0x80000000
STACK_TOP = 0x6FFFF000
_PAGE, _GP_REACH = 0x1000, 0x800

_READ_ONLY = ("init", "text", "fini", "rodata")
_ARRAYS = ("preinit_array", "init_array", "fini_array")
_WRITABLE = ("tdata", "tbss", *_ARRAYS, "data", "got", "sdata", "sbss", "bss")


def _output_section(section: Section) -> str:
    stem = section.name[1:].partition(".")[0]
    if stem in (*_READ_ONLY, *_WRITABLE):
        return stem
    if stem == "srodata":
        return "sdata"
    if section.flags & SHF_TLS:
        return "tbss" if section.type == SHT_NOBITS else "tdata"
    if section.flags & SHF_WRITE:
        return "bss" if section.type == SHT_NOBITS else "data"
    return "text" if section.executable else "rodata"


def _priority(section: Section) -> int:
    """Constructors run by the number that ends their section's name, and those with none last."""
    digits = section.name.rpartition(".")[2]
    return int(digits) if _output_section(section) in _ARRAYS and digits.isdecimal() else 1 << 16


def _lay_out(sections: Sequence[Section], address: int) -> Placement:
    addresses, start, end = {}, {}, {}
    for output in (*_READ_ONLY, *_WRITABLE):
        members = sorted((section for section in sections if _output_section(section) == output), key=_priority)
        address += _PAGE * (output == _WRITABLE[0])
        start[output] = address = align_up(address, max((member.alignment for member in members), default=1))
        for member in members:
            addresses[member] = address = align_up(address, member.alignment)
            address += len(member.data)
        end[output] = address
    image_end = align_up(address, 4)
    if image_end >> 32:
        raise InputError("the program does not fit in 32 bits of addresses")
    pointer = min(start["sdata"] + _GP_REACH, max(start["data"] + _GP_REACH, image_end - _GP_REACH))
    provided = {
        **dict.fromkeys(("__global_pointer$", "__global_pointer"), pointer),
        **dict.fromkeys(("_edata", "edata", "__bss_start"), end["sdata"]),
        **dict.fromkeys(("_end", "end", "__BSS_END__"), image_end),
        **{f"__{name}_start": start[name] for name in (*_ARRAYS, "tdata", "tbss")},
        **{f"__{name}_end": end[name] for name in (*_ARRAYS, "tdata", "tbss")},
        **{f"__{name}_size": end[name] - start[name] for name in ("tdata", "tbss")},
        "__tbss_offset": start["tbss"] - start["tdata"],
        "__stack_top": STACK_TOP,
    }
    return Placement(addresses, provided)


def _trim_padding(file: ObjectFile, section: Section) -> None:
    """An assembler that expects relaxation pads for the worst case, and leaves the linker to cut what is too much."""
    data, starts, removed = bytearray(), [0], [0]  # from each start on, so many bytes are gone
    for offset, kind, _, padding in sorted(section.relocations, key=lambda relocation: relocation.offset):
        if kind == RELOCATION_NUMBERS["ALIGN"] and padding and starts[-1] <= offset <= len(section.data) - padding:
            data += section.data[starts[-1] : offset]
            needed = min(-len(data) % (1 << padding.bit_length()), padding)
            data += bytes(needed % 4) + RiscvTarget.nop * (needed // 4)
            starts.append(offset + padding)
            removed.append(starts[-1] - len(data))
    if len(starts) == 1:
        return

    def moved(offset: int) -> int:
        return offset - removed[bisect_right(starts, offset) - 1]

    section.data = data + section.data[starts[-1] :]
    section.relocations = [each._replace(offset=moved(each.offset)) for each in section.relocations]
    for symbol in file.symbols:
        if symbol.section is section:
            symbol.value, symbol.size = moved(symbol.value), moved(symbol.value + symbol.size) - moved(symbol.value)


def link_program(objects: Sequence[ObjectFile]) -> Image:
    for file in objects:
        for section in file.sections if file.type == ET_REL else ():
            _trim_padding(file, section)
    return link(objects, RELOCATION_TYPES, IMAGE_BASE, _lay_out)
