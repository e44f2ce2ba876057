"""The bit fields of every encoding, declared once for the encoder and the decoder.

An instruction is one little-endian integer of 32, 64 or 96 bits; a literal follows it.
"""

from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import Protocol

from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor


class Field:
    """Some bits of an instruction: `25:18`, `7`, or pieces from the top down, `53,18:16`. `~` inverts a piece."""

    __slots__ = ("_inverted", "_pieces", "mask", "width")

    def __init__(self, declaration: str) -> None:
        self._pieces: list[tuple[int, int, int]] = []  # its place in the instruction and in the value, and its mask
        self._inverted = self.mask = self.width = 0
        for piece in reversed(declaration.split(",")):
            high, _, low = piece.lstrip("~").partition(":")
            position = int(low or high)
            ones = (2 << (int(high) - position)) - 1
            self._pieces.append((position, self.width, ones))
            self._inverted |= ones << position if piece.startswith("~") else 0
            self.mask |= ones << position
            self.width += ones.bit_length()

    def insert(self, value: int) -> int:
        """The bits that hold `value`, cut to the field's width."""
        bits = 0
        for position, shift, ones in self._pieces:
            bits |= (value >> shift & ones) << position
        return bits ^ self._inverted

    def extract(self, bits: int) -> int:
        bits ^= self._inverted
        value = 0
        for position, shift, ones in self._pieces:
            value |= (bits >> position & ones) << shift
        return value


class _FromOne(Field):
    """A field that holds one more than its value."""

    def insert(self, value: int) -> int:
        return super().insert(value + 1)

    def extract(self, bits: int) -> int:
        return super().extract(bits) - 1


Layout = dict[str, Field]


class Masked(Protocol):
    mask: int


def mask_of(parts: Iterable[Masked]) -> int:
    return reduce(or_, (part.mask for part in parts), 0)


_SOURCES = "src0=40:32 src1=49:41 src2=58:50 src0_neg=61 src1_neg=62 src2_neg=63 src0_abs=8 src1_abs=9 src2_abs=10"
_BUFFER = "offset=11:0 glc=14 vaddr=39:32 vdata=47:40 srsrc=52:48 soffset=63:56"
_FLAT = "op=24:18 vaddr=39:32 vdata=47:40 saddr=54:48 vdst=63:56"

# Each line is a condition (generations, or a feature) and the fields that it adds or moves. `prefix` is the leading
# bits that tell the encoding. A field `X_acc` makes operand X an AGPR, and `X_half` selects its high half.
_LAYOUTS: dict[str, dict[str, str]] = {
    "SOP1": {"": "prefix=101111101 sdst=22:16 op=15:8 src0=7:0"},
    "SOPC": {"": "prefix=101111110 op=22:16 src1=15:8 src0=7:0"},
    "SOPP": {"": "prefix=101111111 op=22:16 simm16=15:0"},
    "SOPK": {"": "prefix=1011 op=27:23 sdst=22:16 simm16=15:0"},
    "SOP2": {"": "prefix=10 op=29:23 sdst=22:16 src1=15:8 src0=7:0"},
    "SMEM": {
        "": "op=25:18 sdata=12:6 sbase=5:0 offset=52:32 soffset=63:57",
        "8": "prefix=110000 imm=17 glc=16 offset=51:32 offset_register=38:32",
        "9": "prefix=110000 imm=17 glc=16 soffset_enable=14 offset_register=38:32",
        "10": "prefix=111101 glc=16 dlc=14",
        "11": "prefix=111101 glc=14 dlc=13",
    },
    "VOP1": {"": "prefix=0111111 vdst=24:17 op=16:9 src0=8:0", "true16": "vdst_half=24 src0_half=7"},
    "VOPC": {"": "prefix=0111110 op=24:17 src1=16:9 src0=8:0", "true16": "src0_half=7 src1_half=16"},
    "VOP2": {
        "": "prefix=0 op=30:25 vdst=24:17 src1=16:9 src0=8:0",
        "true16": "vdst_half=24 src0_half=7 src1_half=16",
    },
    "VOP3P": {
        "": f"op=22:16 clamp=15 op_sel=13:11 op_sel_hi=14,60:59 neg_hi=10:8 neg_lo=63:61 vdst=7:0 {_SOURCES}",
        "8 9": "prefix=110100111",
        "10 11": "prefix=110011000",
        "mai-insts": "cbsz=10:8 abid=14:11 blgp=63:61 src0_acc=59 src1_acc=60",
        "gfx90a-insts": "vdst_acc=15 src2_acc=15",
    },
    "VOP3": {
        "": f"op=25:16 clamp=15 op_sel=14:11 sdst=14:8 vdst=7:0 omod=60:59 {_SOURCES} src0_sext=61 src1_sext=62",
        "8 9": "prefix=110100",
        "10 11": "prefix=110101",
        "true16": "src0_half=11 src1_half=12 src2_half=13 vdst_half=14",
    },
    "VOPD": {
        "vopd": "prefix=110010 op=25:22 src1=16:9 src0=8:0 vdst=63:56 y_op=21:17 y_src1=48:41 y_src0=40:32 y_vdst=55:49"
    },
    "DS": {
        "": "prefix=110110 offset=15:0 offset0=7:0 offset1=15:8 addr=39:32 data0=47:40 data1=55:48 vdst=63:56",
        "8 9": "op=24:17 gds=16",
        "10 11": "op=25:18 gds=17",
        "gfx90a-insts": "addr_acc=25 data0_acc=25 data1_acc=25 vdst_acc=25",
    },
    "FLAT": {
        "": f"prefix=110111 {_FLAT}",
        "8 9": "slc=17 glc=16 segment=15:14 lds=13 offset=12:0",
        "10": "slc=17 glc=16 segment=15:14 lds=13 dlc=12 offset=11:0",
        "11": "segment=17:16 slc=15 glc=14 dlc=13 offset=12:0 vaddr_enable=55",
        "gfx90a-insts": "scc=25 vdata_acc=55 vdst_acc=55",
        "gfx940-insts": "vaddr_enable=13",
    },
    "MUBUF": {
        "": f"prefix=111000 {_BUFFER}",
        "8 9": "op=24:18 slc=17 lds=16 idxen=13 offen=12 tfe=55",
        "10": "op=25:18 lds=16 dlc=15 idxen=13 offen=12 slc=54 tfe=55",
        "11": "op=25:18 dlc=13 slc=12 tfe=53 offen=54 idxen=55",
        "gfx90a-insts": "scc=15 vdata_acc=55",
    },
    "MTBUF": {
        "": f"prefix=111010 format=25:19 {_BUFFER}",
        "8 9": "op=18:15 idxen=13 offen=12 slc=54",
        "10": "op=53,18:16 dlc=15 idxen=13 offen=12 slc=54",
        "11": "op=18:15 dlc=13 slc=12 offen=54 idxen=55",
        "gfx90a-insts": "scc=53 vdata_acc=55",
    },
}

# SDWA and DPP put a marker in src0's field, and add a word. That word follows VOP3's two, so its fields move up by 32.
_EXTENSIONS: dict[str, dict[str, str]] = {
    "sdwa": {
        "": "src0=39:32 dst_sel=42:40 dst_unused=44:43 clamp=45 omod=47:46 src0_sel=50:48 src0_sext=51 src0_neg=52 "
        "src0_abs=53 src1_sel=58:56 src1_sext=59 src1_neg=60 src1_abs=61",
        "sdwa-scalar": "src0=~55,39:32 src1=~63,16:9",
        "sdwa-sdst": "sdst=46:40 sdst_enable=47",
    },
    "dpp": {
        "": "src0=39:32 dpp_ctrl=48:40 fi=50 bound_ctrl=51 src0_neg=52 src0_abs=53 src1_neg=54 src1_abs=55 "
        "src0_sext=52 src1_sext=54 bank_mask=59:56 row_mask=63:60",
        "true16": "src0_half=39",
    },
    "dpp8": {"": "src0=39:32 dpp8=63:40 fi=1:0", "true16": "src0_half=39"},
}
_WIDE_EXTENSIONS = {
    "dpp": {"": "src0=71:64 dpp_ctrl=80:72 fi=82 bound_ctrl=83 bank_mask=91:88 row_mask=95:92"},
    "dpp8": {"": "src0=71:64 dpp8=95:72 fi=33:32"},
}
MARKERS = {"sdwa": 0xF9, "dpp": 0xFA, "dpp8": 0xE8}  # DPP8 adds 1, or 2 to fetch inactive lanes
LONGEST_PREFIX = 9

SEGMENTS = {"FLAT": 0, "SCRATCH": 1, "GLOBAL": 2}  # three encodings that differ in one field
SIGNED_OFFSETS = ("GLOBAL", "SCRATCH", "SMEM")
SHORT_ENCODINGS = frozenset(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP", "VOP1", "VOP2", "VOPC"))

_field = cache(Field)


def _declarations(lines: dict[str, str], processor: Processor) -> dict[str, str]:
    chosen = (line for when, line in lines.items() if holds_on(processor, when))
    return dict(declaration.split("=") for line in chosen for declaration in line.split())


@cache
def prefixes(processor: Processor) -> dict[str, str]:
    """Each encoding's leading bits. Where one begins another, the longer comes first."""
    declared = {encoding: _declarations(lines, processor) for encoding, lines in _LAYOUTS.items()}
    return {encoding: fields["prefix"] for encoding, fields in declared.items() if fields}


@cache
def layout(processor: Processor, encoding: str, extension: str = "") -> Layout:
    """The fields of an encoding on a processor."""
    declared = _declarations(_LAYOUTS["FLAT" if encoding in SEGMENTS else encoding], processor)
    declared["prefix"] = f"31:{32 - len(declared['prefix'])}"
    if extension:
        declared["marker"] = declared["src0"]
        extensions = _EXTENSIONS if encoding in SHORT_ENCODINGS else _WIDE_EXTENSIONS
        declared |= _declarations(extensions[extension], processor)
    found = {name: _field(declaration) for name, declaration in declared.items()}
    return found | {"fi": _FromOne(declared["fi"])} if extension == "dpp8" else found


def identifying_bits(processor: Processor, encoding: str, number: int) -> int:
    """The bits that say which opcode of which encoding an instruction is."""
    fields = layout(processor, encoding)
    prefix = prefixes(processor)["FLAT" if encoding in SEGMENTS else encoding]
    segment = fields["segment"].insert(SEGMENTS[encoding]) if encoding in SEGMENTS else 0
    return fields["prefix"].insert(int(prefix, 2)) | fields["op"].insert(number) | segment


def size_without_literal(encoding: str, extension: str) -> int:
    return (4 if encoding in SHORT_ENCODINGS else 8) + (4 if extension else 0)
