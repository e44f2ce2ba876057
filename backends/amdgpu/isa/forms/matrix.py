"""The forms of the matrix instructions of CDNA."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from wavecheck.backends.amdgpu.isa.forms.slots import changed_slot, listed, with_fixed, with_slot, with_trait, zeros
from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.isa.table import Row

_FORMAT_DWORDS = (8, 8, 6, 6, 4, 8, 8, 8)  # of 32 elements in fp8, bf8, fp6, bf6 or fp4; the others are reserved


def matrix_forms(row: Row, plain: Opcode) -> Iterator[Opcode]:
    slots = tuple(changed_slot(slot, accepts=slot.accepts.replace("l", "")) for slot in plain.slots)
    form = replace(plain, slots=slots, modifiers=listed(row, "op_sel", "op_sel_hi", "cbsz", "abid", "blgp"))
    if row.encoding == "VOP3PX2":
        form = replace(form, encoding="VOP3P", variant=row.encoding, fixed={"abid": 1})
    if "neg" in row.flags:
        yield with_trait(replace(form, modifiers={**form.modifiers, **zeros("blgp")}), "negates")
    elif plain.has("any-format"):
        for (cbsz, a), (blgp, b) in itertools.product(enumerate(_FORMAT_DWORDS), repeat=2):
            yield with_fixed(with_slot(with_slot(form, "src0", dwords=a), "src1", dwords=b), cbsz=cbsz, blgp=blgp)
    else:
        yield form
