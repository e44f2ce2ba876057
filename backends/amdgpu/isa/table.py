"""Reads instructions.txt, the one table of instructions.

A signature heads the rows that share it:

    VOP2 vdst.h:b32 -|src0.h|:f16 -|src1.h|:f16 ; e64 sdwa sdwa-omod dpp e64-dpp clamp omod
        v_add_f16       -    -   31   31   50   50   50
        v_mul_f16       -    -   34   34   53   53   53

A row has the operation and its opcode number in each family that the table's first paragraph names. It may add
`[features]` that a processor must have (or `!` lack), and `families=mnemonic,alias,...` where those do not simply spell
it as the operation. After a semicolon come its traits, which scripts/isa/traits.py explains.

An operand is `name:type` or `name:type:accepts`. `-|name|`, `-name` and `sext(name)` show the input modifiers that it
takes, and `.h` that it is half a register where there is true16. The type is a `model.Type`, `b` and a width, two
widths for wave64 and wave32 (`b64/128`), a count such as `f64x4`, or the syntax of an immediate. `accepts` is given
where `default_accepts` does not hold:

    v a s   a VGPR, an AGPR, a scalar register
    i l     an inline constant, a literal
    n m     null alone, M0 alone
    k       a constant that is always the literal

and the forms add: `h` half a VGPR, `u` only VGPRs under 128, `d` lds_direct, `o` the word `off`, `c` VCC alone,
`x` a tuple that need not be aligned.

After the semicolon come the modifiers that it takes (`always-` if it must have one), and these:

    e64 sdwa dpp e64-dpp   its other forms, on processors that have them
    sdwa-omod              its SDWA form takes omod
    returns                an atomic that also has a form with a destination
    only-halves            its `.h` operands cannot be written as whole registers
    accumulates            it reads its destination
    reads-vcc reads-m0     an input that the syntax does not show
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wavecheck.backends.amdgpu.processors import Processor

TABLE = Path(__file__).with_name("instructions.txt")
_FAMILY_RANGE = re.compile(r"gfx(\d+)(?:-(\d+)|(\+))?")


class Row(NamedTuple):
    """A row as it holds for one processor."""

    operation: str
    names: tuple[str, ...]  # the mnemonic, then its aliases
    number: int
    encoding: str
    operands: tuple[str, ...]
    flags: frozenset[str]
    traits: str


def default_accepts(encoding: str, name: str) -> str:
    if name.startswith("src"):
        return "vsil" if encoding.startswith("VOP") else "s" if encoding == "SOPK" else "sil"
    if name == "soffset":
        return "si"
    return "s" if name.startswith("s") else "v"


def meets(processor: Processor, features: Iterable[str]) -> bool:
    return all(processor.has(feature.lstrip("!")) != feature.startswith("!") for feature in features)


def holds_on(processor: Processor, when: str) -> bool:
    """For tables of encodings and names. `when` is empty for always, a feature, or families: gfx7, gfx6-9, gfx10+."""
    if families := _FAMILY_RANGE.fullmatch(when):
        first, last, onwards = families.groups()
        return int(first) <= int(processor.family[3:]) <= (99 if onwards else int(last or first))
    return not when or processor.has(when)


def read_rows(processor: Processor) -> Iterator[Row]:
    """The rows that a processor has."""
    preamble, *groups = TABLE.read_text(encoding="ascii").split("\n\n")
    families = preamble.splitlines()[-1].split()[1:]
    column, first_note = families.index(processor.family) + 1, len(families) + 1
    for group in groups:
        signature, *lines = group.splitlines()
        heading, _, flag_list = signature.partition(";")
        encoding, *operands = heading.split()
        shared = encoding, tuple(operands), frozenset(flag_list.split())
        for line in lines:
            text, _, traits = line.partition(";")
            cells = text.split()
            if cells[column] != "-" and (names := _names(processor, cells[0], cells[first_note:])):
                yield Row(cells[0], names, int(cells[column]), *shared, traits)


@cache
def _meets_note(processor: Processor, note: str) -> bool:
    return meets(processor, note[1:-1].split(","))


def _names(processor: Processor, operation: str, notes: list[str]) -> tuple[str, ...]:
    """What the processor calls an operation; nothing if it lacks the row's features."""
    for note in notes:
        if note[0] == "[":
            if not _meets_note(processor, note):
                return ()
        elif processor.family in note:
            return tuple(note.partition("=")[2].split(","))
    return (operation,)
