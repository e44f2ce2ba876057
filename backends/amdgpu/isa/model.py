"""What an instruction is: an `Opcode` from the table, the `Operand` in each of its `Slot`s, and its modifiers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    """What an operand is, and so what its `value` means."""

    SGPR = 0  # the number in the scalar file, which also holds VCC, M0, EXEC and the others below
    VGPR = 1  # the register number
    AGPR = 2
    SPECIAL = 3  # a read-only source, from SHARED_BASE to LDS_DIRECT
    CONSTANT = 4  # an inline constant or a literal: the unsigned bits that the instruction sees
    IMMEDIATE = 5  # the integer in a field of its own; signed for branches and scalar memory offsets
    OFF = 6  # an address operand that is left out
    SYMBOLIC = 7  # an expression that only layout or linking can resolve


# Numbers in the scalar file. They are the same on every processor: the codec swaps M0 and NULL from gfx11.
FLAT_SCRATCH = 102  # on gfx8 and gfx9; see `Processor.flat_scratch_sgpr`
XNACK_MASK = 104
VCC = 106
TTMP = 108  # 108 to 123; before gfx9 the first four are tba and tma
M0 = 124
NULL = 125
EXEC = 126

SHARED_BASE, SHARED_LIMIT, PRIVATE_BASE, PRIVATE_LIMIT, POPS_EXITING_WAVE_ID = range(235, 240)
VCCZ, EXECZ, SCC, LDS_DIRECT = range(251, 255)


class Operand(NamedTuple):
    """One operand, with its input modifiers."""

    kind: Kind
    value: int = 0
    dwords: int = 1  # how many registers
    half: int | None = None  # 0 for `v0.l`, 1 for `v0.h`
    neg: bool = False
    abs: bool = False
    sext: bool = False
    code: int = 0  # for a constant, its source code in the encoding: 128 to 248 inline, 255 literal
    literal: int = 0  # for a literal, the word that follows the instruction; see also `as_disassembled`
    lit: bool = False  # a literal that is written `lit(...)`, so that it does not become an inline constant
    expression: object = None  # for a symbolic operand, what the expression reader gave


class Type(Enum):
    """How a slot reads constants. Wide data and addresses are BITS."""

    BITS = "b"  # a 64-bit slot zero-extends its literal
    I16 = "i16"
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    I64 = "i64"  # sign-extends its literal
    F64 = "f64"  # the literal is the high word
    V2I16 = "v2i16"
    V2F16 = "v2f16"
    V2F16_SPLAT = "v2f16splat"  # an inline real fills both halves
    V2BF16 = "v2bf16"
    V2B32 = "v2b32"  # a constant is 32 bits, with a zero high word
    MASK = "mask"  # one bit for each lane: 1 or 2 SGPRs


@dataclass(frozen=True, eq=False)
class Slot:
    """The place for one operand.

    Names, by encoding (each opcode has those that it needs, in the order of its assembly syntax):

    - SOP*: sdst, src0, src1, simm16, imm32 (always a literal). SOPK compares and s_setreg read `src0`.
    - SMEM: sdst (loads), sdata (stores, atomics), sbase, soffset (an SGPR or an IMMEDIATE; with both, the
      immediate is the modifier `offset`). The immediate counts in units of `Processor.smem_offsets.step`.
    - VOP*: vdst, sdst (a compare's result or a carry-out, even where it is spelt `vcc`), src0, src1, src2 (also the
      carry-in or select mask). The constant of madmk is src1 and that of madak is src2. v_readlane's SGPR is `vdst`.
    - DS: vdst, addr, data0, data1.
    - FLAT, GLOBAL, SCRATCH: vdst, vaddr, vdata, saddr. Either address may be OFF.
    - MUBUF, MTBUF: vdst (loads), vdata (stores, atomics; with `glc` an atomic returns there), vaddr, srsrc, soffset.
    - MIMG: vdst or vdata, vaddr (then vaddr1, vaddr2, ... where the address is a list), srsrc, ssamp.
    - EXP: target, src0 to src3, each of which may be OFF. With `compr`, src0 is also src1, and src2 is src3.
    - Interpolation: vdst, src1, attr (four times the attribute plus the channel), src2. VINTERP is like VOP3.
    - Scaled matrix instructions add scale0 and scale1.
    """

    name: str
    type: Type
    dwords: int  # registers that it spans on this processor, in this wave size
    accepts: str  # letters, listed in table.py
    field: str = ""  # where the encoding keeps it; empty for `vcc` and other operands that are only spelt
    input_modifiers: str = ""  # "neg abs", "neg" or "sext"
    folded_modifiers: str = ""  # those that it has no bits for, but can apply to a constant
    syntax: str = ""  # for an immediate: how it is read and printed
    has_inverse_2pi: bool = True  # among its inline constants

    @property
    def is_destination(self) -> bool:
        return self.name in ("vdst", "sdst")


@dataclass(frozen=True, eq=False)
class Opcode:
    """One encodable form of an instruction on one processor."""

    # The name of what it does, the same on every processor: gfx9's mnemonic, or else that of the first generation to
    # have it. So gfx8's v_add_u32 is v_add_co_u32, gfx10's v_add_nc_u32 is v_add_u32, gfx11's ds_load_b32 is
    # ds_read_b32, and gfx8's v_mad_f16 is v_mad_legacy_f16. Matrix instructions go by gfx942's names.
    operation: str
    mnemonic: str  # as this processor spells it, with no suffix
    suffix: str  # "", "_e32", "_e64", "_sdwa", "_dpp" or "_e64_dpp", as printed
    # SOP1 SOP2 SOPC SOPK SOPP SMEM VOP1 VOP2 VOPC VOP3 VOP3P VOPD DS FLAT GLOBAL SCRATCH MUBUF MTBUF MIMG EXP VINTRP
    # VINTERP LDSDIR, whatever the processor's manual calls them.
    # The 64-bit form of a VOP1, VOP2 or VOPC instruction is VOP3. Matrix instructions are VOP3P.
    encoding: str
    extension: str  # "", "sdwa", "dpp" or "dpp8"
    number: int
    slots: tuple[Slot, ...]
    modifiers: Mapping[str, int] = field(default_factory=dict)  # each that it takes, with its default
    fixed: Mapping[str, int] = field(default_factory=dict)  # fields that select this form, such as `offen`
    # The table's; "optional-vcc" (VCC may go unwritten); "negates" (blgp is written `neg`);
    # "only-decoded" (it names halves, which are not written without the feature real-true16).
    traits: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()  # the modifiers that must be written
    variant: str = ""  # its layout, if the encoding has several: VSAMPLE, VOP3PX2
    moved: Mapping[str, str] = field(default_factory=dict)  # the field of a modifier that is not in its usual one

    @property
    def layout(self) -> str:
        return self.variant or self.encoding

    def has(self, trait: str) -> bool:
        return trait in self.traits

    def __repr__(self) -> str:
        return f"<{self.encoding} {self.mnemonic}{self.suffix}>"


class Instruction(NamedTuple):
    """An instruction, parsed or decoded.

    `modifiers` has every modifier that the opcode takes, defaults too, as the integer in its field:

    - clamp, omod (1 is x2, 2 is x4, 3 is /2)
    - op_sel, op_sel_hi, neg_lo, neg_hi: bit n is for source n, and op_sel's bit 3 for the destination. A true16
      operand's bit repeats its `half`. The mix instructions keep neg and abs in their operands.
    - dst_sel, src0_sel, src1_sel (0-3 a byte, 4-5 a word, 6 all), dst_unused (0 pad, 1 sext, 2 preserve)
    - dpp_ctrl, row_mask, bank_mask, bound_ctrl, fi, dpp8 (three bits a lane)
    - cbsz, abid, blgp (on gfx942's f64 matrix instructions, blgp's bits negate A, B and C)
    - offset (sign-extended where it is signed), offset0, offset1, gds, offen, idxen, lds, tfe, format
    - addr64, bitop3, byte_sel, index_key
    - glc (gfx942's sc0), slc (nt), scc (sc1), dlc; from gfx12 th, and scope (0 CU, 1 SE, 2 device, 3 system)
    - dmask, dim, unorm, da, r128, a16, d16, lwe; done, compr, vm, row_en; high, and the waits of interpolation
    """

    opcode: Opcode
    operands: tuple[Operand, ...]  # one for each slot
    modifiers: Mapping[str, int]
    size: int  # in bytes, with the literal
    dual: "Instruction | None" = None  # VOPD's Y half. Each half's `operation` is the plain one: v_mov_b32

    def operand(self, name: str) -> Operand | None:
        """The operand in the slot of that name, if the opcode has one."""
        for slot, operand in zip(self.opcode.slots, self.operands, strict=True):
            if slot.name == name:
                return operand
        return None

    @property
    def returns_old_value(self) -> bool:
        """For an atomic on memory."""
        return bool(self.modifiers.get("glc") or self.modifiers.get("th", 0) & 1)

    @property
    def destinations(self) -> list[tuple[Slot, Operand]]:
        return [pair for pair in zip(self.opcode.slots, self.operands, strict=True) if pair[0].is_destination]

    @property
    def sources(self) -> list[tuple[Slot, Operand]]:
        """The inputs in order. An accumulator (v_mac, v_fmac, v_dot2c) comes last, as if it were src2."""
        pairs = [pair for pair in zip(self.opcode.slots, self.operands, strict=True) if not pair[0].is_destination]
        return pairs + self.destinations[:1] if self.opcode.has("accumulates") else pairs


class SymbolicField(NamedTuple):
    """A field that is left zero for a symbolic operand."""

    offset: int  # from the start of the instruction
    kind: str  # "literal": 32 bits. "branch": 16 bits, (target - the instruction's end) / 4
    expression: object
