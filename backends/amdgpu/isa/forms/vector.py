"""The forms of a vector ALU instruction: 32-bit, 64-bit, SDWA and DPP, on halves or whole registers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from wavecheck.backends.amdgpu.isa.forms.slots import (
    changed_slot,
    listed,
    slot_named,
    with_fixed,
    with_slot,
    with_trait,
    zeros,
)
from wavecheck.backends.amdgpu.isa.model import EXEC, Opcode, Slot, Type
from wavecheck.backends.amdgpu.isa.table import Row, holds_on
from wavecheck.backends.amdgpu.processors import Processor

# Where the 64-bit forms of the short encodings begin among VOP3's numbers.
_VOP3_BASES = {
    "VOPC": {"": 0},
    "VOP2": {"": 0x100},
    "VOP1": {"gfx8-9": 0x140, "": 0x180},
    "VINTRP": {"gfx8-9": 0x270, "": 0x200},
}
_DWORD, _PRESERVE = 6, 2


@cache
def vop3_bases(processor: Processor) -> dict[str, int]:
    return {
        encoding: next(base for when, base in bases.items() if holds_on(processor, when))
        for encoding, bases in _VOP3_BASES.items()
    }


def vector_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    for form in _encodings(processor, row, plain):
        yield with_trait(form, "optional-vcc") if _may_omit_vcc(processor, form) else form


def _may_omit_vcc(processor: Processor, form: Opcode) -> bool:
    if not any(slot.accepts == "c" for slot in form.slots):
        return False
    if form.encoding == "VOPC":
        return form.extension != "sdwa"
    if processor.has("gfx10-insts") or form.extension:
        return processor.has("gfx10-insts")
    return not slot_named(form, "sdst") or (processor.has("gfx9-insts") and not slot_named(form, "src2"))


def _only(slot: Slot, letters: str) -> str:
    return "".join(letter for letter in slot.accepts if letter in letters)


def register_variants(processor: Processor, row: Row, plain: Opcode) -> list[Opcode]:
    """An instruction on halves also has forms that name whole registers, and mean their low halves."""
    if not any("h" in slot.accepts for slot in plain.slots):
        return [plain]
    slots = tuple(changed_slot(slot, accepts=slot.accepts.replace("h", "v")) for slot in plain.slots)
    whole = [] if "only-halves" in row.flags else [replace(plain, slots=slots)]
    return [plain, *whole] if processor.has("real-true16") else [*whole, with_trait(plain, "only-decoded")]


def _encodings(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    has_sdwa = "sdwa" in row.flags and processor.has("sdwa")
    if has_sdwa:
        slots = (slot if slot.input_modifiers else changed_slot(slot, folded_modifiers="sext") for slot in plain.slots)
        plain = replace(plain, slots=tuple(slots))
    variants = register_variants(processor, row, plain)
    is_short = row.encoding in _VOP3_BASES
    shorts = [_short_form(row, variant) for variant in variants if is_short]
    wides = [wide_form(processor, row, variant) for variant in variants if not is_short or "e64" in row.flags]
    yield from shorts + wides
    if has_sdwa:
        yield from _sdwa_forms(processor, row, plain, shorts[0])
    is_64_bit = any(slot.dwords > 1 and slot.type is not Type.MASK for slot in plain.slots)
    if "dpp" in row.flags and processor.has("dpp") and (not is_64_bit or processor.has("dpp-64bit")):
        for variant, short in zip(variants, shorts, strict=True):
            yield from _dpp_forms(processor, variant, short)
    if "e64-dpp" in row.flags and processor.has("gfx11-insts"):
        for wide in wides:
            yield from _dpp_forms(processor, wide, wide)


def _short_slots(slots: tuple[Slot, ...]) -> Iterator[Slot]:
    fields = iter(("src0", "src1"))
    for slot in slots:
        if slot.type is Type.MASK:
            yield changed_slot(slot, accepts="c", field="")
        elif slot.is_destination or not slot.field:
            yield slot
        else:
            field = next(fields)
            accepts = slot.accepts if field == "src0" else _only(slot, "vhu") or _only(slot, "si")
            yield changed_slot(
                slot,
                accepts=accepts,
                field=field,
                input_modifiers="",
                folded_modifiers=slot.input_modifiers or slot.folded_modifiers,
            )


def _short_form(row: Row, plain: Opcode) -> Opcode:
    suffix = "_e32" if plain.slots and "e64" in row.flags else ""
    traits = plain.traits - {"only-decoded"} if row.encoding == "VOPC" else plain.traits  # as in llvm-mc
    return replace(plain, suffix=suffix, slots=tuple(_short_slots(plain.slots)), traits=traits)


def _wide_slot(processor: Processor, plain: Opcode, slot: Slot) -> Slot:
    has_carry = slot_named(plain, "sdst") and slot_named(plain, "vdst")  # whose field takes the place of the abs bits
    return changed_slot(
        slot,
        accepts=(slot.accepts if processor.has("vop3-literal") else slot.accepts.replace("l", "")).replace("u", ""),
        field="vdst" if slot.name == "sdst" and not has_carry else slot.field,
        input_modifiers=slot.input_modifiers.removesuffix(" abs") if has_carry else slot.input_modifiers,
    )


def _selects_halves(opcode: Opcode) -> bool:
    return any("h" in slot.accepts for slot in opcode.slots) and opcode.operation != "v_cndmask_b16"


def wide_form(processor: Processor, row: Row, plain: Opcode) -> Opcode:
    wide = replace(plain, slots=tuple(_wide_slot(processor, plain, slot) for slot in plain.slots))
    if row.encoding == "VOP3P":
        return _packed_form(row, wide)
    has_op_sel = ("op_sel" in row.flags and processor.has("gfx9-insts")) or _selects_halves(wide)
    before, after = listed(row, "bitop3", "high", "bound_ctrl", "fi"), listed(row, "byte_sel", "clamp", "omod")
    if slot_named(wide, "sdst") and slot_named(wide, "vdst") and not processor.has("gfx8-insts"):
        after.pop("clamp", None)  # its bit is part of the carry's field
    wide = replace(wide, modifiers=before | zeros(*["op_sel"] * has_op_sel) | after)
    if "byte_sel" in row.flags and not slot_named(wide, "src1"):
        wide = replace(wide, moved={"byte_sel": "src0_byte_sel"})
    if "e64" not in row.flags:
        return wide
    number = vop3_bases(processor)[row.encoding] + row.number
    fixed = {"vdst": EXEC} if row.encoding == "VOPC" and not slot_named(wide, "sdst") else {}
    return replace(wide, suffix="_e64" * bool(wide.slots), encoding="VOP3", number=number, fixed=fixed)


def _packed_form(row: Row, wide: Opcode) -> Opcode:
    modifiers = listed(row, "index_key", "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "clamp")
    if "op_sel" not in modifiers and wide.has("dot2"):
        return replace(wide, modifiers={"op_sel": 0, "op_sel_hi": 7, **modifiers}, fixed={"op_sel": 0, "op_sel_hi": 7})
    if "op_sel_hi" not in modifiers:
        return replace(wide, modifiers=modifiers, fixed={"op_sel_hi": 7})
    return replace(wide, modifiers=modifiers | {"op_sel_hi": 0 if wide.has("mix") else 7})


def _sdwa_forms(processor: Processor, row: Row, plain: Opcode, short: Opcode) -> Iterator[Opcode]:
    slots, selectors = [], {}
    for general, slot in zip(plain.slots, short.slots, strict=True):
        if slot.field.startswith("src"):
            selectors[f"{slot.name}_sel"] = _DWORD
            accepts = _only(general, "vsi" if processor.has("sdwa-scalar") else "v")
            is_float = general.input_modifiers.startswith("neg")
            slots.append(changed_slot(slot, accepts=accepts, input_modifiers="neg abs" if is_float else "sext"))
        else:
            slots.append(slot)
    is_compare = row.encoding == "VOPC"
    modifiers = zeros(*["clamp"] * (bool(slots) and not (is_compare and processor.has("sdwa-sdst"))))
    modifiers |= zeros(*["omod"] * ("sdwa-omod" in row.flags and processor.has("sdwa-omod")))
    widens_byte = plain.has("byte-floats")
    modifiers |= {"dst_sel": _DWORD, "dst_unused": _PRESERVE} if slot_named(short, "vdst") and not widens_byte else {}
    suffix = "" if not slots or (is_compare and not processor.has("sdwa-sdst")) else "_sdwa"
    sdwa = replace(short, suffix=suffix, extension="sdwa", slots=tuple(slots), modifiers=modifiers | selectors)
    if is_compare and processor.has("sdwa-sdst") and slot_named(sdwa, "sdst"):
        yield with_fixed(sdwa, sdst_enable=0)
        yield with_fixed(with_slot(sdwa, "sdst", accepts="s", field="sdst"), sdst_enable=1)
    else:
        yield with_fixed(sdwa, dst_sel=_DWORD) if widens_byte else sdwa


def _dpp_slots(processor: Processor, general: Opcode, base: Opcode, extension: str) -> Iterator[Slot]:
    is_wide = base.encoding in ("VOP3", "VOP3P")
    has_scalar_src1 = base.encoding == "VOP3" and processor.has("dpp-src1-sgpr")
    for original, slot in zip(general.slots, base.slots, strict=True):
        if slot.is_destination or slot.type is Type.MASK:
            yield slot
        else:
            modifiers = original.input_modifiers if is_wide or extension == "dpp" else ""
            if extension == "dpp" and general.operation == "v_dot2c_f32_f16":
                modifiers = "neg abs"
            takes_scalars = slot.name == "src2" or (slot.name == "src1" and has_scalar_src1)
            yield changed_slot(
                slot, accepts=_only(slot, "vhusi" if takes_scalars else "vhu"), input_modifiers=modifiers
            )


def _dpp_forms(processor: Processor, general: Opcode, base: Opcode) -> Iterator[Opcode]:
    suffix = {"VOP3": "_e64_dpp", "VOP3P": "_e64_dpp", "VOPC": ""}.get(base.encoding, "_dpp" if base.slots else "")
    fetch_inactive = zeros(*["fi"] * processor.has("dpp8"))
    controls = {"dpp": {"dpp_ctrl": 0, "row_mask": 15, "bank_mask": 15, "bound_ctrl": 0}}
    controls |= {"dpp8": {"dpp8": 0}} if processor.has("dpp8") else {}
    for extension, modifiers in controls.items():
        yield replace(
            base,
            suffix=suffix,
            extension=extension,
            slots=tuple(_dpp_slots(processor, general, base, extension)),
            modifiers={**base.modifiers, **modifiers, **fetch_inactive},
            required=frozenset(list(modifiers)[:1]),
            traits=general.traits,
        )


def dual_form(plain: Opcode) -> Opcode:
    slots = tuple(_short_slots(plain.slots))
    if plain.operation == "v_cndmask_b32":
        slots += (Slot("src2", Type.MASK, 1, "c", syntax="unwritten"),)
    return with_trait(replace(plain, slots=slots), "optional-vcc")
