"""The table of instructions, and the decoder."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.vortex.isa.fields import FIELDS
from wavecheck.backends.vortex.isa.names import ROUNDING_NAMES

# Each row: major opcode, operands, and mnemonics with what sets them apart: funct3[/funct7[/rs2[/rd]]], in hex.
_STANDARD = """
37 | rd, upper             | lui=0
17 | rd, upper             | auipc=0
6f | rd, far               | jal=0
67 | rd, imm(rs1)          | jalr=0
63 | rs1, rs2, near        | beq=0 bne=1 blt=4 bge=5 bltu=6 bgeu=7
03 | rd, imm(rs1)          | lb=0 lh=1 lw=2 lbu=4 lhu=5
23 | rs2, offset(rs1)      | sb=0 sh=1 sw=2
13 | rd, rs1, imm          | addi=0 slti=2 sltiu=3 xori=4 ori=6 andi=7
13 | rd, rs1, shift        | slli=1 srli=5 srai=5/20
33 | rd, rs1, rs2          | add=0 sub=0/20 sll=1 slt=2 sltu=3 xor=4 srl=5 sra=5/20 or=6 and=7
33 | rd, rs1, rs2          | mul=0/1 mulh=1/1 mulhsu=2/1 mulhu=3/1 div=4/1 divu=5/1 rem=6/1 remu=7/1
33 | rd, rs1, rs2          | czero.eqz=5/7 czero.nez=7/7
0f | before, after         | fence=0
0f |                       | fence.tso=0/41/13 fence.i=1
73 |                       | ecall=0 ebreak=0/0/1 unimp=1/60 wfi=0/8/5 mret=0/18/2
73 | rd, csr, rs1          | csrrw=1 csrrs=2 csrrc=3
73 | rd, csr, small        | csrrwi=5 csrrsi=6 csrrci=7
07 | fd, imm(rs1)          | flw=2
27 | fs2, offset(rs1)      | fsw=2
43 | fd, fs1, fs2, fs3, rm | fmadd.s=0
47 | fd, fs1, fs2, fs3, rm | fmsub.s=0
4b | fd, fs1, fs2, fs3, rm | fnmsub.s=0
4f | fd, fs1, fs2, fs3, rm | fnmadd.s=0
53 | fd, fs1, fs2, rm      | fadd.s=0 fsub.s=0/4 fmul.s=0/8 fdiv.s=0/c
53 | fd, fs1, rm           | fsqrt.s=0/2c
53 | fd, fs1, fs2          | fsgnj.s=0/10 fsgnjn.s=1/10 fsgnjx.s=2/10 fmin.s=0/14 fmax.s=1/14
53 | rd, fs1, fs2          | fle.s=0/50 flt.s=1/50 feq.s=2/50
53 | rd, fs1, rm           | fcvt.w.s=0/60 fcvt.wu.s=0/60/1
53 | fd, rs1, rm           | fcvt.s.w=0/68 fcvt.s.wu=0/68/1
53 | rd, fs1               | fmv.x.w=0/70 fclass.s=1/70
53 | fd, rs1               | fmv.w.x=0/78
"""
_VORTEX1 = """
6b | rs1                   | tmc=0 split=2
6b | rs1, rs2              | wspawn=1 barrier=4
6b |                       | join=3
"""
_VORTEX2 = """
0b | rs1                   | tmc=0 join=3
0b | rs1, rs2              | wspawn=1 bar=4 pred=5 pred.n=5/0/0/1
0b | rd, rs1               | split=2 split.n=2/0/1
0b | rd, rs1               | vote.all=0/1 vote.any=1/1 vote.uni=2/1 vote.ballot=3/1
0b | rd, rs1, rs2          | shfl.up=4/1 shfl.down=5/1 shfl.bfly=6/1 shfl.idx=7/1
"""


class Opcode(NamedTuple):
    name: str
    syntax: str  # the operands, as names of fields
    word: int  # with all operands zero
    fixed: int  # the bits that no operand covers
    dialect: str  # empty for plain RISC-V


class Instruction(NamedTuple):
    opcode: Opcode
    operands: dict[str, int]


def field_names(syntax: str) -> list[str]:
    return re.findall(r"\w+", syntax)


def _read(table: str, dialect: str) -> Iterator[Opcode]:
    for row in table.strip().splitlines():
        major, syntax, entries = (column.strip() for column in row.split("|"))
        fixed = 0xFFFFFFFF - sum(FIELDS[name].mask for name in field_names(syntax))
        for entry in entries.split():
            name, _, codes = entry.partition("=")
            minor = sum(int(code, 16) << bit for code, bit in zip(codes.split("/"), (12, 25, 20, 7), strict=False))
            yield Opcode(name, syntax, int(major, 16) | minor, fixed, dialect)


OPCODES = [*_read(_STANDARD, ""), *_read(_VORTEX1, "vortex1"), *_read(_VORTEX2, "vortex2")]
STANDARD = {opcode.name: opcode for opcode in OPCODES if not opcode.dialect}


def decode(word: int) -> Instruction | None:
    """The two dialects use different major opcodes, so a word has one meaning."""
    opcode = next((opcode for opcode in OPCODES if word & opcode.fixed == opcode.word), None)
    if opcode is None:
        return None
    operands = {name: FIELDS[name].extract(word) for name in field_names(opcode.syntax)}
    return Instruction(opcode, operands) if operands.get("rm", 0) in ROUNDING_NAMES else None


def encode(opcode: Opcode, /, **operands: int) -> int:
    word = opcode.word
    for name, value in operands.items():
        word = FIELDS[name].insert(word, value)
    return word
