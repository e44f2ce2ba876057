"""The modifiers that follow an instruction's operands: how each is written, read and printed."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.buffer_formats import format_format, read_format
from wavecheck.backends.amdgpu.isa.cursor import OperandCursor, format_list
from wavecheck.backends.amdgpu.isa.hints import HINTS, SCOPES, format_hint
from wavecheck.backends.amdgpu.isa.images import DIMENSIONS
from wavecheck.backends.amdgpu.isa.model import Instruction, Opcode
from wavecheck.backends.amdgpu.isa.swizzles import format_swizzle, read_swizzle
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

_POLICY_FLAGS = ("glc", "slc", "dlc", "scc")
CACHE_POLICY = (*_POLICY_FLAGS, "th", "scope")  # these may come in any order
_GRAPHICS_FLAGS = ("unorm", "da", "r128", "a16", "d16", "lwe", "done", "compr", "vm", "row_en", "high")
FLAGS = (*_POLICY_FLAGS, "sc0", "nt", "sc1", "clamp", "gds", "lds", "tfe", "offen", "idxen", "addr64")
_GFX940_NAMES = {"glc": "sc0", "slc": "nt", "scc": "sc1"}

_SELECTORS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_CHOICES = {
    "dst_sel": _SELECTORS,
    "src0_sel": _SELECTORS,
    "src1_sel": _SELECTORS,
    "dst_unused": ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"),
    "scope": SCOPES,
}
_LIMITS = {
    "offset0": 255,
    "offset1": 255,
    "row_mask": 15,
    "bank_mask": 15,
    "fi": 1,
    "bound_ctrl": 1,
    "cbsz": 7,
    "abid": 15,
    "blgp": 7,
    "dfmt": 15,
    "nfmt": 7,
    "bitop3": 255,
    "byte_sel": 3,
    "index_key": 3,
    "dmask": 15,
    "wait_exp": 7,
    "wait_vdst": 15,
    "wait_va_vdst": 15,
    "wait_vm_vsrc": 1,
}
_DIMENSION = re.compile(rf"(?:SQ_RSRC_IMG_)?({'|'.join(each.name for each in DIMENSIONS)})\b")
_BIT_LISTS = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi", "neg")
_OUTPUT_MODIFIERS = {("mul", 1): 0, ("div", 1): 0, ("mul", 2): 1, ("mul", 4): 2, ("div", 2): 3}

DESTINATION_BIT = 3  # in op_sel


class _Control(NamedTuple):
    """One way to write dpp_ctrl."""

    codes: dict[int | None, int]  # by its argument
    when: str = ""


def _shifts(base: int, first: int = 1) -> dict[int | None, int]:
    return {amount: base + amount for amount in range(first, 16)}


_DPP_CONTROLS = {
    "row_shl": _Control(_shifts(0x100)),
    "row_shr": _Control(_shifts(0x110)),
    "row_ror": _Control(_shifts(0x120)),
    "wave_shl": _Control({1: 0x130}, "dpp-broadcasts"),
    "wave_rol": _Control({1: 0x134}, "dpp-broadcasts"),
    "wave_shr": _Control({1: 0x138}, "dpp-broadcasts"),
    "wave_ror": _Control({1: 0x13C}, "dpp-broadcasts"),
    "row_mirror": _Control({None: 0x140}),
    "row_half_mirror": _Control({None: 0x141}),
    "row_bcast": _Control({15: 0x142, 31: 0x143}, "dpp-broadcasts"),
    "row_newbcast": _Control(_shifts(0x150, 0), "gfx90a-insts"),
    "row_share": _Control(_shifts(0x150, 0), "gfx10+"),
    "row_xmask": _Control(_shifts(0x160, 0), "gfx10+"),
}
NEW_BROADCASTS = range(0x150, 0x160)
_QUAD_PERMUTATIONS = 0x100


class Modifier(NamedTuple):
    name: str  # as in `Instruction.modifiers`, but for `neg`, `dfmt` and `nfmt`
    value: int
    spelling: str


def is_bare_modifier(word: str) -> bool:
    return word.removeprefix("no") in (*FLAGS, *_GRAPHICS_FLAGS) or word in ("row_mirror", "row_half_mirror")


def read_modifier(processor: Processor, cursor: OperandCursor) -> Modifier:
    start, word = cursor.position, cursor.next_word()
    cursor.accept(word)
    if (flag := word.removeprefix("no")) in FLAGS or flag in _GRAPHICS_FLAGS:
        name = next((name for name, renamed in _GFX940_NAMES.items() if renamed == flag), flag)
        return Modifier(name, flag == word, flag)
    if control := _DPP_CONTROLS.get(word):
        if not holds_on(processor, control.when):
            raise error_at(start, f"{word} is not supported on this GPU")
        argument = cursor.integer() if cursor.accept(":") else None
        if argument not in control.codes:
            raise error_at(start, f"invalid {word} value")
        return Modifier("dpp_ctrl", control.codes[argument], word)
    cursor.expect(":")
    name = {"mul": "omod", "div": "omod", "quad_perm": "dpp_ctrl", "inst_offset": "offset"}.get(word, word)
    if word == "offset" and cursor.accept_call("swizzle"):
        return Modifier(name, read_swizzle(processor, cursor), "swizzle")
    if word == "th":
        hint = list(HINTS)[cursor.choice(list(HINTS), "th value")]
        return Modifier(name, HINTS[hint], hint)
    value = _read_value(processor, cursor, word)
    if value is None:
        raise error_at(start, f"invalid {word} value" if name == "omod" else "not a valid operand.")
    return Modifier(name, value, word)


def _read_value(processor: Processor, cursor: OperandCursor, word: str) -> int | None:
    if word in _CHOICES:
        if cursor.next_word():
            return cursor.choice(_CHOICES[word], f"{word} value")
        return cursor.bounded(0, len(_CHOICES[word]) - 1, f"{word} value")
    if word in _LIMITS:
        value = cursor.bounded(0, _LIMITS[word], f"{word} value")
        # Before gfx11, `bound_ctrl:0` is an older way to say that the bit is set.
        return 1 if word == "bound_ctrl" and not processor.has("gfx11-insts") else value
    if word in _BIT_LISTS:
        return cursor.packed_list(range(1, 5), 1, f"{word} value")
    match word:
        case "offset" | "inst_offset":
            return cursor.integer()
        case "mul" | "div":
            return _OUTPUT_MODIFIERS.get((word, cursor.integer()))
        case "quad_perm":
            return cursor.packed_list(range(4, 5), 2, "lane id")
        case "dpp8":
            return cursor.packed_list(range(8, 9), 3, "lane id")
        case "format":
            return read_format(processor, cursor)
        case "dim":
            if found := cursor.match(_DIMENSION):
                return [each.name for each in DIMENSIONS].index(found[1])
            raise cursor.error("invalid dim value")
    return None


def flag_spelling(processor: Processor, opcode: Opcode, name: str) -> str:
    is_renamed = processor.has("gfx940-insts") and opcode.encoding != "SMEM"
    return _GFX940_NAMES.get(name, name) if is_renamed else name


@cache
def source_count(opcode: Opcode) -> int:
    """How many sources have a bit in op_sel and its kin."""
    if opcode.has("permlane"):
        return 2  # its op_sel holds fi and bound_ctrl
    count = sum(slot.name.startswith("src") and slot.type.value != "mask" for slot in opcode.slots)
    return 3 if opcode.has("accumulates") or opcode.has("picks-byte") else count


def has_destination_bit(opcode: Opcode) -> bool:
    """Whether a written op_sel has, after the sources' elements, one for the destination."""
    if opcode.has("compare"):
        return opcode.slots[0].is_destination and not opcode.extension
    return opcode.encoding in ("VOP3", "VINTERP") and not opcode.has("permlane")


def format_dpp_control(processor: Processor, code: int) -> str | None:
    if code < _QUAD_PERMUTATIONS:
        return f"quad_perm:{format_list(code, 4, 2)}"
    for word, control in _DPP_CONTROLS.items():
        for argument, each in control.codes.items():
            if each == code and holds_on(processor, control.when):
                return word if argument is None else f"{word}:{argument}"
    return None


def _format_bit_list(opcode: Opcode, name: str, value: int) -> str:
    count = source_count(opcode)
    if name == "op_sel" and has_destination_bit(opcode):
        value |= value >> 1 & 4 if opcode.has("accumulates") else 0
        value, count = value % (1 << count) | value >> DESTINATION_BIT << count, count + 1
    return f"{name}:{format_list(value, count, 1)}"


def _format_modifier(processor: Processor, instruction: Instruction, name: str) -> str:
    opcode, value = instruction.opcode, instruction.modifiers[name]
    if name in FLAGS or name in _GRAPHICS_FLAGS:
        return flag_spelling(processor, opcode, name)
    if name in _CHOICES:
        return f"{name}:{_CHOICES[name][value]}"
    if name in _BIT_LISTS:
        return _format_bit_list(opcode, name, value)
    match name:
        case "omod":
            return ("mul:2", "mul:4", "div:2")[value - 1]
        case "dpp_ctrl":
            return format_dpp_control(processor, value) or ""
        case "dpp8":
            return f"dpp8:{format_list(value, 8, 3)}"
        case "format":
            return f"format:{format_format(processor, value)}"
        case "th":
            return f"th:{format_hint(opcode, instruction.modifiers)}"
        case "dim":
            return f"dim:SQ_RSRC_IMG_{DIMENSIONS[value].name}"
        case "blgp" if opcode.has("negates"):
            return f"neg:{format_list(value, 3, 1)}"
        case "offset" if opcode.operation == "ds_swizzle_b32":
            return f"offset:{format_swizzle(processor, value)}"
    is_hexadecimal = name.endswith("mask") or opcode.encoding == "SMEM" or (name == "bitop3" and value > 10)
    return f"{name}:{value:#x}" if is_hexadecimal else f"{name}:{value}"


def _is_always_shown(opcode: Opcode, name: str) -> bool:
    is_control = name in ("dpp_ctrl", "dpp8", "row_mask", "bank_mask") or name.startswith("wait_")
    is_selector = name in _CHOICES and name != "scope"
    is_special = (name, opcode.layout) in (("offset", "SMEM"), ("op_sel_hi", "VOP3PX2"))
    return is_control or is_selector or is_special or name in opcode.required


def format_modifiers(processor: Processor, instruction: Instruction) -> Iterator[str]:
    opcode = instruction.opcode
    for name, default in opcode.modifiers.items():
        if instruction.modifiers[name] != default or _is_always_shown(opcode, name):
            yield _format_modifier(processor, instruction, name)


def is_printable(processor: Processor, name: str, value: int) -> bool:
    """Whether the value in a modifier's field means anything."""
    if name == "dpp_ctrl":
        return format_dpp_control(processor, value) is not None
    if name == "fi":
        return value in (0, 1)
    return name not in _CHOICES or value < len(_CHOICES[name])
