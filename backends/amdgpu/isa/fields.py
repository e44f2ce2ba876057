"""The bit fields of every encoding, declared once for the encoder and the decoder.

An instruction is one little-endian integer of one to five words; a literal follows it.
"""

from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import Protocol

from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor


class Field:
    """Some bits of an instruction: `25:18`, `7`, or pieces from the top down, `53,18:16`. `~` inverts a piece.

    `5:0*2` holds half of an even number.
    """

    __slots__ = ("_inverted", "_pieces", "mask", "width")

    def __init__(self, declaration: str) -> None:
        self._pieces: list[tuple[int, int, int]] = []  # its place in the instruction and in the value, and its mask
        pieces, _, unit = declaration.partition("*")
        self._inverted, self.mask, self.width = 0, 0, int(unit or 1).bit_length() - 1
        for piece in reversed(pieces.replace(",", " ").split()):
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
_PACKED = "op_sel=13:11 op_sel_hi=14,60:59 neg_hi=10:8 neg_lo=63:61"
_BUFFER = "offset=11:0 glc=14 vaddr=39:32 vdata=47:40 srsrc=52:48*4 soffset=63:56"
_GFX12_MEMORY = "size=12 op=21:14 scope=51:50 th=54:52 vaddr=71:64"
_GFX12_BUFFER = (
    f"prefix=110001 {_GFX12_MEMORY} soffset=6:0 vdata=39:32 srsrc=47:41 format=61:55 offen=62 idxen=63 offset=95:72"
)
_GFX12_IMAGE = (
    f"{_GFX12_MEMORY} dim=2:0 r128=4 d16=5 a16=6 dmask=25:22 vdata=39:32 srsrc=47:41 vaddr1=79:72 vaddr2=87:80 "
    "vaddr3=95:88"
)


def _listed_addresses(count: int) -> str:
    return " ".join(f"vaddr{n}={63 + 8 * n}:{56 + 8 * n}" for n in range(1, count))


def _flat(when: str, tag: int) -> dict[str, str]:
    return {
        when: f"prefix=110111 tag={tag} op=24:18 vaddr=39:32 vdata=47:40 saddr=54:48 vdst=63:56",
        "gfx7-9": "slc=17 glc=16 segment=15:14 lds=13 offset=12:0",
        "gfx10": "slc=17 glc=16 segment=15:14 lds=13 dlc=12 offset=11:0",
        "gfx11": "segment=17:16 slc=15 glc=14 dlc=13 offset=12:0 vaddr_enable=55",
        "gfx12": f"prefix=111011 {_GFX12_MEMORY} segment=25:24 saddr=6:0 vdst=39:32 vaddr_enable=49 returns=52 "
        "vdata=62:55 offset=95:72",
        "gfx90a-insts": "scc=25 vdata_acc=55 vdst_acc=55",
        "gfx940-insts": "vaddr_enable=13",
    }


# Each line is a condition, as `holds_on` reads it, and the fields that it adds or moves. A processor has the encodings
# that get a `prefix`, the leading bits. Those that share one differ in the `tag` that their field `segment` holds.
# `size` is in bytes, 8 unless it is given. A field `X_acc` makes operand X an AGPR, `X_half` selects its high half, and
# `X_enable` says that it is not `off`.
_LAYOUTS: dict[str, dict[str, str]] = {
    "SOP1": {"": "prefix=101111101 size=4 sdst=22:16 op=15:8 src0=7:0"},
    "SOPC": {"": "prefix=101111110 size=4 op=22:16 src1=15:8 src0=7:0"},
    "SOPP": {"": "prefix=101111111 size=4 op=22:16 simm16=15:0"},
    "SOPK": {"": "prefix=1011 size=4 op=27:23 sdst=22:16 simm16=15:0"},
    "SOP2": {"": "prefix=10 size=4 op=29:23 sdst=22:16 src1=15:8 src0=7:0"},
    "SMEM": {
        "gfx6-7": "prefix=11000 size=4 op=26:22 sdata=21:15 sbase=14:9*2 imm=8 short_offset=7:0 offset_register=7:0",
        "gfx7": "long_offset=63:32",
        "gfx8+": "op=25:18 sdata=12:6 sbase=5:0*2 offset=52:32 soffset=63:57",
        "gfx8": "prefix=110000 imm=17 glc=16 offset=51:32 offset_register=38:32",
        "gfx9": "prefix=110000 imm=17 glc=16 soffset_enable=14 offset_register=38:32",
        "gfx10": "prefix=111101 glc=16 dlc=14",
        "gfx11": "prefix=111101 glc=14 dlc=13",
        "gfx12": "prefix=111101 op=18:13 scope=22:21 th=24:23 offset=55:32",
    },
    "VOP1": {"": "prefix=0111111 size=4 vdst=24:17 op=16:9 src0=8:0", "true16": "vdst_half=24 src0_half=7"},
    "VOPC": {"": "prefix=0111110 size=4 op=24:17 src1=16:9 src0=8:0", "true16": "src0_half=7 src1_half=16"},
    "VOP2": {
        "": "prefix=0 size=4 op=30:25 vdst=24:17 src1=16:9 src0=8:0",
        "true16": "vdst_half=24 src0_half=7 src1_half=16",
    },
    "VOP3PX2": {  # v_mfma_ld_scale_b32, and the matrix instruction that it scales
        "gfx950-insts": "prefix=110100111 segment=95:87,22:16 tag=0b110100111_0101100 size=16 op_sel=12:11 "
        "op_sel_hi=60:59 scale0=40:32 scale1=49:41 vdst=71:64 cbsz=74:72 abid=78:75 vdst_acc=79 src2_acc=79 op=86:80 "
        "src0=104:96 src1=113:105 src2=122:114 src0_acc=123 src1_acc=124 blgp=127:125"
    },
    "VOP3P": {
        "": f"op=22:16 clamp=15 vdst=7:0 {_PACKED} {_SOURCES}",
        "gfx9": "prefix=110100111",
        "gfx10+": "prefix=110011000",
        "gfx12": "index_key=12:11",
        "mai-insts": "cbsz=10:8 abid=14:11 blgp=63:61 src0_acc=59 src1_acc=60",
        "gfx90a-insts": "vdst_acc=15 src2_acc=15",
    },
    "VOP3": {
        "": f"sdst=14:8 vdst=7:0 omod=60:59 {_SOURCES} src0_sext=61 src1_sext=62",
        "gfx6-7": "prefix=110100 op=25:17 clamp=11",
        "gfx8+": "op=25:16 clamp=15 op_sel=14:11",
        "gfx8-9": "prefix=110100",
        "gfx10+": "prefix=110101",
        "gfx8-10": "attr=37:32,39:38 high=40",
        "gfx12": "byte_sel=14:13 src0_byte_sel=11,12",
        "true16": "src0_half=11 src1_half=12 src2_half=13 vdst_half=14",
        "gfx950-insts": "bitop3=60:59,10:8,63:61 fi=11 bound_ctrl=12",
    },
    "VOPD": {
        "vopd": "prefix=110010 op=25:22 src1=16:9 src0=8:0 vdst=63:56 y_op=21:17 y_src1=48:41 y_src0=40:32 "
        "y_vdst=55:49*2"
    },
    "DS": {
        "": "prefix=110110 op=25:18 gds=17 offset=15:0 offset0=7:0 offset1=15:8 addr=39:32 data0=47:40 data1=55:48 "
        "vdst=63:56",
        "gfx8-9": "op=24:17 gds=16",
        "gfx90a-insts": "addr_acc=25 data0_acc=25 data1_acc=25 vdst_acc=25",
    },
    "FLAT": _flat("flat-address-space", 0),
    "SCRATCH": _flat("flat-scratch-insts", 1),
    "GLOBAL": _flat("flat-global-insts", 2),
    "MUBUF": {
        "gfx6-11": f"prefix=111000 {_BUFFER}",
        "gfx6-7": "op=24:18 lds=16 addr64=15 idxen=13 offen=12 slc=54 tfe=55",
        "gfx8-9": "op=24:18 slc=17 lds=16 idxen=13 offen=12 tfe=55",
        "gfx10": "op=25:18 lds=16 dlc=15 idxen=13 offen=12 slc=54 tfe=55",
        "gfx11": "op=25:18 dlc=13 slc=12 tfe=53 offen=54 idxen=55",
        "gfx12": f"{_GFX12_BUFFER} tfe=22",
        "gfx90a-insts": "scc=15 vdata_acc=55",
    },
    "MTBUF": {
        "gfx6-11": f"prefix=111010 format=25:19 {_BUFFER}",
        "gfx6-7": "op=18:16 addr64=15 idxen=13 offen=12 slc=54",
        "gfx8-9": "op=18:15 idxen=13 offen=12 slc=54",
        "gfx10": "op=53,18:16 dlc=15 idxen=13 offen=12 slc=54",
        "gfx11": "op=18:15 dlc=13 slc=12 offen=54 idxen=55",
        "gfx12": f"{_GFX12_BUFFER} op=17:14 segment=21:18 tag=8",
        "gfx90a-insts": "scc=53 vdata_acc=55",
    },
    "MIMG": {
        "gfx6-11": "prefix=111100 dmask=11:8 vaddr=39:32 vdata=47:40 srsrc=52:48*4",
        "gfx6-10": "op=0,24:18 unorm=12 glc=13 tfe=16 lwe=17 slc=25 ssamp=57:53*4",
        "gfx6-9": "da=14",
        "gfx8-10": "d16=63",
        "mimg-r128": "r128=15",
        "r128-a16": "a16=15",
        "gfx90a-insts": "scc=7 vdata_acc=16",
        "gfx10": f"nsa=2:1 dim=5:3 dlc=7 a16=62 {_listed_addresses(13)}",
        "gfx11": "nsa=0 dim=4:2 unorm=7 slc=12 dlc=13 glc=14 a16=16 d16=17 op=25:18 tfe=53 lwe=54 ssamp=62:58*4 "
        + _listed_addresses(5),
        "gfx12": f"prefix=110100 {_GFX12_IMAGE} tfe=55 vaddr4=63:56",
    },
    "VSAMPLE": {"gfx12": f"prefix=111001 {_GFX12_IMAGE} tfe=3 unorm=13 lwe=40 ssamp=61:55"},
    "EXP": {
        "": "prefix=111110 target=9:4 done=11 src0=39:32 src1=47:40 src2=55:48 src3=63:56 "
        + " ".join(f"src{n}_enable={n} pair{n}_enable={n}" for n in range(4)),
        "gfx6-10": "compr=10 vm=12 pair0=39:32 pair1=39:32 pair2=47:40 pair3=47:40",
        "gfx8-9": "prefix=110001",
        "gfx11+": "row_en=13",
    },
    "VINTRP": {"gfx6-10": "prefix=110010 size=4 vdst=25:18 op=17:16 attr=15:8 src1=7:0", "gfx8-9": "prefix=110101"},
    "VINTERP": {
        "gfx11+": f"prefix=11001101 op=22:16 clamp=15 op_sel=14:11 wait_exp=10:8 vdst=7:0 {_SOURCES} src0_half=11 "
        "src2_half=13 vdst_half=14",
        "gfx12": "op=20:16",
    },
    "LDSDIR": {
        "gfx11+": "prefix=11001110 size=4 op=21:20 attr=15:8 vdst=7:0",
        "gfx11": "wait_vdst=19:16",
        "gfx12": "wait_va_vdst=19:16 wait_vm_vsrc=23",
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

SEGMENTS = ("FLAT", "SCRATCH", "GLOBAL")
_NO_OPCODE = Field("")  # there is only one export instruction

_field = cache(Field)


def _declarations(lines: dict[str, str], processor: Processor) -> dict[str, str]:
    chosen = (line for when, line in lines.items() if holds_on(processor, when))
    return dict(declaration.split("=") for line in chosen for declaration in line.split())


@cache
def _declared(processor: Processor, encoding: str) -> dict[str, str]:
    return _declarations(_LAYOUTS[encoding], processor)


@cache
def prefixes(processor: Processor) -> dict[str, str]:
    """Each encoding's leading bits. Where one begins another, the longer comes first."""
    declared = {encoding: _declared(processor, encoding) for encoding in _LAYOUTS}
    return {encoding: fields["prefix"] for encoding, fields in declared.items() if "prefix" in fields}


@cache
def layout(processor: Processor, encoding: str, extension: str = "") -> Layout:
    """The fields of an encoding on a processor."""
    declared = {name: bits for name, bits in _declared(processor, encoding).items() if name not in ("size", "tag")}
    declared["prefix"] = f"31:{32 - len(declared['prefix'])}"
    if extension:
        declared["marker"] = declared["src0"]
        extensions = _WIDE_EXTENSIONS if encoding in ("VOP3", "VOP3P") else _EXTENSIONS
        declared |= _declarations(extensions[extension], processor)
    found = {"op": _NO_OPCODE} | {name: _field(declaration) for name, declaration in declared.items()}
    return found | {"fi": _FromOne(declared["fi"])} if extension == "dpp8" else found


def identifying_bits(processor: Processor, encoding: str, number: int) -> int:
    """The bits that say which opcode of which encoding an instruction is."""
    fields, declared = layout(processor, encoding), _declared(processor, encoding)
    segment = fields["segment"].insert(int(declared["tag"], 0)) if "segment" in fields else 0
    return fields["prefix"].insert(int(declared["prefix"], 2)) | fields["op"].insert(number) | segment


def least_size(processor: Processor, encoding: str) -> int:
    return int(_declared(processor, encoding).get("size", 8))


@cache
def size_without_literal(processor: Processor, opcode: Opcode) -> int:
    """Some fields lie in further words, which are there only when they are used."""
    fields = layout(processor, opcode.layout, opcode.extension)
    used = mask_of(fields[slot.field] for slot in opcode.slots if slot.field)
    least = least_size(processor, opcode.layout) + 4 * bool(opcode.extension)
    return max(least, -(-used.bit_length() // 32) * 4)


def offsets(processor: Processor, encoding: str) -> range:
    """What the field `offset` may hold."""
    match encoding:
        case "SMEM":
            return processor.smem_offsets
        case "FLAT":
            return processor.flat_offsets
        case "GLOBAL" | "SCRATCH":
            return processor.global_offsets
    return range(1 << 16) if encoding == "DS" else processor.buffer_offsets
