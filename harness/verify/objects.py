"""Where llc wrote an object, its assembly is what is executed. That judges the object if their code is the same."""

import re
from collections.abc import Sequence
from dataclasses import replace

from wavecheck.backends.errors import Refusal
from wavecheck.backends.mc.architecture import Selection, architecture_for
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.elf_reader import read_elf
from wavecheck.backends.mc.objects import ObjectFile
from wavecheck.harness.toolchain import CompileOptions
from wavecheck.harness.verify.records import Record

DIFFERS = "the object that llc wrote, whose bytes are not those of its assembly"


def held_to_object(records: Sequence[Record], data: bytes, assembly: str, options: CompileOptions) -> list[Record]:
    stated = re.search(r'\.amdgcn_target ".*?-(gfx[^"]*)"', assembly)  # functions' attributes may have set its modes
    selection = Selection(options.triple, stated[1] if stated else options.mcpu, options.mattr)
    try:
        theirs = _contents(read_elf(data, "<llc's object>"))
        ours = _contents(architecture_for(selection).assemble(assembly, "<llc output>", selection, AssemblyOptions()))
    except Refusal as refusal:
        gaps = {record.name: f"the object that llc wrote: {refusal.message}" for record in records}
    else:
        differing = {name for name, content in ours.items() if theirs.get(name) != content}
        gaps = {name.removesuffix(".kd"): DIFFERS for name in differing}
    return [
        replace(record, unchecked=[*record.unchecked, gaps[record.name]])
        if record.verdict == "verified" and record.name in gaps
        else record
        for record in records
    ]


def _contents(file: ObjectFile) -> dict[str, bytearray]:
    """The bytes of each function, and of each kernel's descriptor."""
    return {
        each.name: each.section.data[each.value : each.value + each.size]
        for each in file.symbols
        if each.section and each.size
    }
