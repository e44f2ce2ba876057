"""Derives backends/amdgpu/isa/instructions.txt from what llvm-mc 22 prints, accepts and refuses.

    python scripts/isa/derive_table.py           rewrites the table
    python scripts/isa/derive_table.py --check   fails if the table differs from what llvm-mc gives

Set LLVM_MC to use another binary than `llvm-mc-22`.
"""

import argparse
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from describe import Description, Slots, describe
from naming import Operations, find_aliases
from signatures import Facts, signature

from wavecheck.backends.amdgpu.isa.table import GENERATIONS, TABLE, meets
from wavecheck.backends.amdgpu.processors import PROCESSORS, Processor

# One processor for each distinct instruction set.
PROBED = "gfx803 gfx810 gfx900 gfx904 gfx906 gfx908 gfx90a gfx942 gfx1010 gfx1011 gfx1030 gfx1100"
ENCODINGS = "SOP1 SOP2 SOPK SOPC SOPP SMEM VOP1 VOP2 VOPC VOP3 VOP3P VOPD DS FLAT GLOBAL SCRATCH MUBUF MTBUF"
HEADER = """\
# The AMDGPU instructions. Written by scripts/isa/derive_table.py from llvm-mc 22; table.py explains the notation.
#
# ENCODING operand:type ... ; forms and modifiers
#   operation                     gfx8 gfx9 gfx10 gfx11  [features]  generations=mnemonic,alias
"""

# Several features may fit the same processors. These say which to try first for which operations.
FEATURES = {
    "unpacked-d16-vmem": "format_d16",
    "mad-mix-insts": "mad_mix",
    "fma-mix-insts": "fma_mix",
    "mad-mac-f32-insts": r"v_ma[cd]\w*_f32",
    "scalar-stores": "s_.*store|s_dcache_wb",
    "scalar-atomics": "s_.*atomic|s_dcache_discard",
    "ds-src2-insts": "src2",
    "gds": "ds_ordered",
    "dl-insts": "v_fmac_f32|v_xnor",
    "dot1-insts": "v_dot._i32_i[48]",
    "dot2-insts": "v_dot2_.32_[iu]16",
    "dot3-insts": "v_dot8c",
    "dot4-insts": "v_dot2c_i32",
    "dot5-insts": "v_dot2c_f32",
    "dot6-insts": "v_dot4c",
    "dot7-insts": "v_dot._u32_u[48]",
    "dot10-insts": "v_dot2_f32_f16",
    "pk-fmac-f16-inst": "v_pk_fmac",
    "packed-fp32-ops": "v_pk_.*32",
    "fmacf64-inst": "v_fmac_f64",
    "xf32-insts": "xf32",
    "fp8-conversion-insts": "v_cvt.*[fb][pf]8",
    "fp8-insts": "[fb][pf]8",
    "atomic-fadd-no-rtn-insts": "(global|buffer)_atomic_(add_f32|pk_add_f16)",
    "flat-atomic-fadd-f32-inst": "flat_atomic_add_f32",
    "mai-insts": "",
    "gfx90a-insts": "",
    "gfx940-insts": "",
    "gfx10-3-insts": "",
}


@dataclass
class Row:
    operation: str
    encoding: str
    slots: Slots
    facts: Facts = field(default_factory=dict)
    generations: dict[int, tuple[int, tuple[str, ...]]] = field(default_factory=dict)  # its number and its names
    processors: set[Processor] = field(default_factory=set)

    def absorb(self, processor: Processor, description: Description, names: tuple[str, ...]) -> bool:
        """Adds one processor's opcode, unless it contradicts the row."""
        entry = (description.number, names)
        if (
            (self.encoding, self.slots) != (description.encoding, description.slots)
            or self.generations.get(processor.generation, entry) != entry
            or any(self.facts.get(fact, holds) != holds for fact, holds in description.facts.items())
        ):
            return False
        self.facts |= description.facts
        self.generations[processor.generation] = entry
        self.processors.add(processor)
        return True


def probe(processors: list[Processor]) -> Iterator[Row]:
    described = {processor: describe(processor) for processor in processors}
    everyone = list(itertools.chain(*described.values()))
    aliases = {processor: find_aliases(processor, own, everyone) for processor, own in described.items()}
    operations = Operations(described, aliases)
    rows: dict[str, list[Row]] = defaultdict(list)
    for processor, descriptions in described.items():
        for description in descriptions:
            operation = operations.name(processor, description.mnemonic)
            names = (description.mnemonic, *aliases[processor].get(description.mnemonic, ()))
            if not any(row.absorb(processor, description, names) for row in rows[operation]):
                rows[operation].append(Row(operation, description.encoding, description.slots))
                rows[operation][-1].absorb(processor, description, names)
    return itertools.chain(*rows.values())


def needs(row: Row, processors: list[Processor]) -> list[str] | None:
    """The fewest features that tell the row's processors from the others of their generations."""
    features = [feature for feature, names in FEATURES.items() if re.search(names, row.operation)]
    terms = features + [f"!{feature}" for feature in features]
    peers = [processor for processor in processors if processor.generation in row.generations]
    for size in range(3):
        for chosen in itertools.combinations(terms, size):
            if {processor for processor in peers if meets(processor, chosen)} == row.processors:
                return list(chosen)
    return None


def row_lines(row: Row, processors: list[Processor]) -> Iterator[str]:
    features = needs(row, processors)
    if features is None:
        if len(row.generations) == 1:
            sys.exit(f"no feature fits {row.operation} on {sorted(each.name for each in row.processors)}")
        for generation, entry in row.generations.items():
            members = {processor for processor in row.processors if processor.generation == generation}
            part = Row(row.operation, row.encoding, row.slots, row.facts, {generation: entry}, members)
            yield from row_lines(part, processors)
        return
    numbers = "".join(f"{row.generations.get(generation, '-')[0]:>5}" for generation in GENERATIONS)
    spellings = defaultdict(list)
    for generation, (_, names) in row.generations.items():
        if names != (row.operation,):
            spellings[",".join(names)].append(str(generation))
    notes = [f"[{','.join(features)}]"] * bool(features)
    notes += [f"{','.join(generations)}={names}" for names, generations in spellings.items()]
    yield f"    {row.operation:<29}{numbers}  {' '.join(notes)}".rstrip()


def table_text() -> str:
    processors = [PROCESSORS[name] for name in PROBED.split()]
    groups = defaultdict(list)
    for row in sorted(probe(processors), key=lambda row: ENCODINGS.split().index(row.encoding)):
        groups[signature(row.operation, row.encoding, row.slots, row.facts)] += row_lines(row, processors)
    return HEADER + "".join("\n" + "\n".join([heading, *lines]) + "\n" for heading, lines in groups.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    text = table_text()
    if is_check:
        return text != TABLE.read_text()
    TABLE.write_text(text)
    return 0


if __name__ == "__main__":
    sys.exit(main())
