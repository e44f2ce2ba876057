"""Reads the operands of a signature, and derives one form of an opcode from another."""

import re
from dataclasses import replace
from functools import cache
from typing import Any

from wavecheck.backends.amdgpu.isa.fields import layout
from wavecheck.backends.amdgpu.isa.model import Opcode, Slot, Type
from wavecheck.backends.amdgpu.isa.table import Row, default_accepts
from wavecheck.backends.amdgpu.processors import Processor

_OPERAND = re.compile(r"(-\||-|sext\()?(\w+)(\.h)?[|)]?:(\w+)(?:/(\d+))?(?::(\w+))?")
_INPUT_MODIFIERS = {"-|": "neg abs", "-": "neg", "sext(": "sext", None: ""}
_TYPES = {each.value: each for each in Type}
_FIELD_OF_ROLE = {
    ("SMEM", "sdst"): "sdata",
    **{(encoding, "vdst"): "vdata" for encoding in ("MUBUF", "MTBUF", "MIMG", "VSAMPLE")},
    ("SOPK", "src0"): "sdst",
}


@cache
def read_slot(processor: Processor, encoding: str, text: str) -> Slot:
    parts = _OPERAND.fullmatch(text)
    assert parts, text
    prefix, name, half, kind, wave32_bits, accepts = parts.groups()
    kind = f"b{wave32_bits}" if wave32_bits and processor.wave_size == 32 else kind
    accepts = accepts or default_accepts(encoding, name)
    field = "" if accepts == "k" else _FIELD_OF_ROLE.get((encoding, name), name)
    if half and processor.has("true16"):
        accepts = accepts.replace("v", "hu")
    is_data = name in ("vdst", "vdata", "data0", "data1") and not encoding.startswith("VOP")
    if is_data and processor.has("gfx90a-insts"):
        accepts += "a"
    if name == "soffset" and processor.has("restricted-soffset"):
        accepts = "s"
    if name == "src0" and "v" in accepts and "a" not in accepts and processor.has("lds-direct") and encoding != "EXP":
        accepts += "d"
    if kind == "mask":
        return Slot(name, Type.MASK, processor.wave_size // 32, "s", field)
    if kind in _TYPES:
        value_type, bits = _TYPES[kind], 64 if kind in ("i64", "f64", "v2b32") else 32
    elif re.fullmatch(r"b\d+", kind):
        value_type, bits = Type.BITS, int(kind[1:])
    elif kind.startswith("f64x"):
        value_type, bits = Type.F64, 64 * int(kind[4:])
    else:
        return Slot(name, Type.BITS, 1, "", field, syntax=kind)
    slot = Slot(name, value_type, bits // 32, accepts, field, _INPUT_MODIFIERS[prefix])
    return slot if processor.has("inv-2pi-inline-imm") else replace(slot, has_inverse_2pi=False)


@cache
def changed_slot(slot: Slot, **changes: Any) -> Slot:
    """Equal slots are one object, so that what is learnt about one serves all."""
    return replace(slot, **changes)


def with_slot(opcode: Opcode, name: str, /, **changes: Any) -> Opcode:
    return replace(
        opcode, slots=tuple(changed_slot(slot, **changes) if slot.name == name else slot for slot in opcode.slots)
    )


def with_fixed(opcode: Opcode, **fixed: int) -> Opcode:
    """A modifier that is fixed must be written if it is set, and cannot be if it is clear."""
    modifiers = {name: fixed.get(name, default) for name, default in opcode.modifiers.items()}
    required = opcode.required | {name for name in fixed if fixed[name] and name in modifiers}
    return replace(opcode, modifiers=modifiers, fixed={**opcode.fixed, **fixed}, required=required)


def with_trait(opcode: Opcode, trait: str) -> Opcode:
    return replace(opcode, traits=opcode.traits | {trait})


def slot_named(opcode: Opcode, name: str) -> Slot | None:
    return next((slot for slot in opcode.slots if slot.name == name), None)


def zeros(*names: str) -> dict[str, int]:
    return dict.fromkeys(names, 0)


def in_layout(processor: Processor, encoding: str, *names: str) -> dict[str, int]:
    """Those of the modifiers that the encoding has a field for."""
    return zeros(*(name for name in names if name in layout(processor, encoding)))


def listed(row: Row, *names: str) -> dict[str, int]:
    return zeros(*(name for name in names if name in row.flags))
