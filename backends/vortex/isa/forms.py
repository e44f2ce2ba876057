"""The ways to write each instruction: its own syntax, and its aliases."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.vortex.isa.names import CSR_NUMBERS, INTEGER_NUMBERS, ROUNDING_NUMBERS
from wavecheck.backends.vortex.isa.opcodes import OPCODES, STANDARD, Opcode, field_names

# The first of these that fits an instruction is how it prints.
_PRINTED = """
nop              = addi zero, zero, 0
li d, n          = addi d, zero, n
mv d, a          = addi d, a, 0
not d, a         = xori d, a, -1
zext.b d, a      = andi d, a, 255
neg d, a         = sub d, zero, a
seqz d, a        = sltiu d, a, 1
snez d, a        = sltu d, zero, a
sltz d, a        = slt d, a, zero
sgtz d, a        = slt d, zero, a
beqz a, to       = beq a, zero, to
bnez a, to       = bne a, zero, to
blez a, to       = bge zero, a, to
bgez a, to       = bge a, zero, to
bltz a, to       = blt a, zero, to
bgtz a, to       = blt zero, a, to
j to             = jal zero, to
jal to           = jal ra, to
ret              = jalr zero, 0(ra)
jr a             = jalr zero, 0(a)
jalr a           = jalr ra, 0(a)
jalr d, a        = jalr d, 0(a)
jr n(a)          = jalr zero, n(a)
jalr n(a)        = jalr ra, n(a)
fence            = fence 15, 15
rdcycle d        = csrrs d, cycle, zero
rdtime d         = csrrs d, time, zero
rdinstret d      = csrrs d, instret, zero
rdcycleh d       = csrrs d, cycleh, zero
rdtimeh d        = csrrs d, timeh, zero
rdinstreth d     = csrrs d, instreth, zero
frcsr d          = csrrs d, fcsr, zero
fscsr a          = csrrw zero, fcsr, a
fscsr d, a       = csrrw d, fcsr, a
frrm d           = csrrs d, frm, zero
fsrm a           = csrrw zero, frm, a
fsrm d, a        = csrrw d, frm, a
fsrmi n          = csrrwi zero, frm, n
fsrmi d, n       = csrrwi d, frm, n
frflags d        = csrrs d, fflags, zero
fsflags a        = csrrw zero, fflags, a
fsflags d, a     = csrrw d, fflags, a
fsflagsi n       = csrrwi zero, fflags, n
fsflagsi d, n    = csrrwi d, fflags, n
csrr d, c        = csrrs d, c, zero
csrw c, a        = csrrw zero, c, a
csrs c, a        = csrrs zero, c, a
csrc c, a        = csrrc zero, c, a
csrwi c, n       = csrrwi zero, c, n
csrsi c, n       = csrrsi zero, c, n
csrci c, n       = csrrci zero, c, n
fmv.s d, a       = fsgnj.s d, a, a
fneg.s d, a      = fsgnjn.s d, a, a
fabs.s d, a      = fsgnjx.s d, a, a
"""
_ACCEPTED = """
move d, a        = addi d, a, 0
sgt d, a, b      = slt d, b, a
sgtu d, a, b     = sltu d, b, a
bgt a, b, to     = blt b, a, to
ble a, b, to     = bge b, a, to
bgtu a, b, to    = bltu b, a, to
bleu a, b, to    = bgeu b, a, to
jr a, n          = jalr zero, n(a)
jalr a, n        = jalr ra, n(a)
jalr d, a, n     = jalr d, n(a)
add d, a, n      = addi d, a, n
and d, a, n      = andi d, a, n
or d, a, n       = ori d, a, n
xor d, a, n      = xori d, a, n
sll d, a, n      = slli d, a, n
srl d, a, n      = srli d, a, n
sra d, a, n      = srai d, a, n
slt d, a, n      = slti d, a, n
sltu d, a, n     = sltiu d, a, n
csrw c, n        = csrrwi zero, c, n
csrs c, n        = csrrsi zero, c, n
csrc c, n        = csrrci zero, c, n
csrrw d, c, n    = csrrwi d, c, n
csrrs d, c, n    = csrrsi d, c, n
csrrc d, c, n    = csrrci d, c, n
fgt.s d, a, b    = flt.s d, b, a
fge.s d, a, b    = fle.s d, b, a
fmv.x.s d, a     = fmv.x.w d, a
fmv.s.x d, a     = fmv.w.x d, a
frsr d           = csrrs d, fcsr, zero
fssr a           = csrrw zero, fcsr, a
fssr d, a        = csrrw d, fcsr, a
scall            = ecall
sbreak           = ebreak
"""
_CONSTANTS = INTEGER_NUMBERS | CSR_NUMBERS


class Form(NamedTuple):
    mnemonic: str
    syntax: str  # as names of the opcode's fields
    opcode: Opcode
    constants: dict[str, int] = {}  # noqa: RUF012
    copies: dict[str, str] = {}  # a field that repeats another  # noqa: RUF012

    def fits(self, operands: dict[str, int]) -> bool:
        copied = all(operands[copy] == operands[source] for copy, source in self.copies.items())
        return copied and self.constants.items() <= operands.items()


def _read_alias(row: str) -> Form:
    (mnemonic, _, written), (name, _, meant) = (side.strip().partition(" ") for side in row.split("="))
    opcode, variables = STANDARD[name], field_names(written)
    fields: dict[str, str] = {}
    constants, copies = {}, {}
    for field, token in zip(field_names(opcode.syntax), re.findall(r"-?\w+", meant), strict=True):
        if token not in variables:
            constants[field] = _CONSTANTS[token] if token in _CONSTANTS else int(token)
        elif fields.setdefault(token, field) != field:
            copies[field] = fields[token]
    return Form(mnemonic, re.sub(r"\w+", lambda variable: fields[variable[0]], written), opcode, constants, copies)


def _own_forms(opcode: Opcode) -> Iterator[Form]:
    if opcode.syntax.endswith(", rm"):
        yield Form(opcode.name, opcode.syntax.removesuffix(", rm"), opcode, {"rm": ROUNDING_NUMBERS["dyn"]})
    yield Form(opcode.name, opcode.syntax, opcode)


_printed = [*map(_read_alias, _PRINTED.strip().splitlines()), *(form for each in OPCODES for form in _own_forms(each))]
# Vortex's own compiler writes `split.n` as `vx_split_n`.
_prefixed = [Form(f"vx_{each.name.replace('.', '_')}", each.syntax, each) for each in OPCODES if each.dialect]

PRINTED_FORMS: dict[Opcode, list[Form]] = defaultdict(list)
for _form in _printed:
    PRINTED_FORMS[_form.opcode].append(_form)

WRITTEN_FORMS: dict[str, list[Form]] = {}
for _form in (*_printed, *_prefixed, *map(_read_alias, _ACCEPTED.strip().splitlines())):
    WRITTEN_FORMS.setdefault(_form.mnemonic, []).append(_form)
