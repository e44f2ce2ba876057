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
from traits import with_traits

from wavecheck.backends.amdgpu.isa.table import TABLE, meets
from wavecheck.backends.amdgpu.processors import Processor, find_processor

# One processor for each distinct instruction set.
PROBED = (
    "gfx600 gfx700 gfx803 gfx810 gfx900 gfx904 gfx906 gfx908 gfx90a gfx942 gfx950 gfx9-generic gfx9-4-generic gfx1010 "
    "gfx1011 gfx1013 gfx1030 gfx1100 gfx1150 gfx1200"
)
FAMILIES = list(dict.fromkeys(find_processor(name).family for name in PROBED.split()))
ENCODINGS = (
    *("SOP1", "SOP2", "SOPK", "SOPC", "SOPP", "SMEM", "VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "VOP3PX2", "VOPD", "DS"),
    *("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF", "MIMG", "VSAMPLE", "EXP", "VINTRP", "VINTERP", "LDSDIR"),
)
HEADER = f"""\
# The AMDGPU instructions. Written by scripts/isa/derive_table.py from llvm-mc 22; table.py explains the notation.
#
# ENCODING operand:type ... ; forms and modifiers
#   operation  number ...  [features]  families=mnemonic,alias  ; traits
families                         {"".join(f"{family:>6}" for family in FAMILIES)}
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
    "image-insts": "^image",
    "extended-image-insts": "^image",
    "gfx10_a-encoding": "^image",
    "salu-float": "^s_",
    "bitop3-insts": "bitop3",
    "permlane16-swap": "permlane16_swap",
    "permlane32-swap": "permlane32_swap",
    "prng-inst": "prng",
    "dot12-insts": "v_dot2_f32_bf16",
    "dot13-insts": "v_dot2c_f32_bf16",
    "mai-insts": "",
    "gfx90a-insts": "",
    "gfx940-insts": "",
    "gfx950-insts": "",
    "gfx10-3-insts": "",
}


@dataclass
class Row:
    operation: str
    encoding: str
    slots: Slots
    signature: str
    facts: Facts = field(default_factory=dict)
    families: dict[str, tuple[int, tuple[str, ...]]] = field(default_factory=dict)  # its number and its names
    processors: set[Processor] = field(default_factory=set)

    def absorb(self, processor: Processor, description: Description, names: tuple[str, ...]) -> bool:
        """Adds one processor's opcode, unless it contradicts the row."""
        entry = (description.number, names)
        if (
            (self.encoding, self.slots, self.signature)
            != (description.encoding, description.slots, description.signature)
            or self.families.get(processor.family, entry) != entry
            or any(self.facts.get(fact, holds) != holds for fact, holds in description.facts.items())
        ):
            return False
        self.facts |= description.facts
        self.families[processor.family] = entry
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
                rows[operation].append(Row(operation, description.encoding, description.slots, description.signature))
                rows[operation][-1].absorb(processor, description, names)
    return itertools.chain(*rows.values())


def needs(row: Row, processors: list[Processor]) -> list[str] | None:
    """The fewest features that tell the row's processors from the others of their families."""
    features = [feature for feature, names in FEATURES.items() if re.search(names, row.operation)]
    terms = features + [f"!{feature}" for feature in features]
    peers = [processor for processor in processors if processor.family in row.families]
    for size in range(3):
        for chosen in itertools.combinations(terms, size):
            if {processor for processor in peers if meets(processor, chosen)} == row.processors:
                return list(chosen)
    return None


def row_lines(row: Row, processors: list[Processor]) -> Iterator[str]:
    features = needs(row, processors)
    if features is None:
        if len(row.families) == 1:
            sys.exit(f"no feature fits {row.operation} on {sorted(each.name for each in row.processors)}")
        for family, entry in row.families.items():
            members = {processor for processor in row.processors if processor.family == family}
            part = Row(row.operation, row.encoding, row.slots, row.signature, row.facts, {family: entry}, members)
            yield from row_lines(part, processors)
        return
    numbers = "".join(f"{row.families.get(family, '-')[0]:>6}" for family in FAMILIES)
    spellings = defaultdict(list)
    for family, (_, names) in row.families.items():
        if names != (row.operation,):
            spellings[",".join(names)].append(family)
    notes = [f"[{','.join(features)}]"] * bool(features)
    notes += [f"{','.join(families)}={names}" for names, families in spellings.items()]
    yield with_traits(f"    {row.operation:<29}{numbers}  {' '.join(notes)}".rstrip())


def table_text() -> str:
    processors = [find_processor(name) for name in PROBED.split()]
    groups = defaultdict(list)
    for row in sorted(probe(processors), key=lambda row: ENCODINGS.index(row.encoding)):
        groups[row.signature or signature(row.operation, row.encoding, row.slots, row.facts)] += row_lines(
            row, processors
        )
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
