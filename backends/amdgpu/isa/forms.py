"""Expands a row of the table into its forms: the 32-bit, 64-bit, SDWA and DPP ones, and each way to give an address."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from wavecheck.backends.amdgpu.isa.buffer_formats import DEFAULT_FORMAT
from wavecheck.backends.amdgpu.isa.fields import layout
from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, Opcode, Slot, Type
from wavecheck.backends.amdgpu.isa.registers import scalar_code
from wavecheck.backends.amdgpu.isa.table import Row, default_accepts
from wavecheck.backends.amdgpu.processors import Processor

_OPERAND = re.compile(r"(-\||-|sext\()?(\w+)(\.h)?[|)]?:(\w+)(?::(\w+))?")
_INPUT_MODIFIERS = {"-|": "neg abs", "-": "neg", "sext(": "sext", None: ""}
_TYPES = {each.value: each for each in Type}
_TRAITS = frozenset(("accumulates", "reads-vcc", "reads-m0"))
_FIELD_OF_ROLE = {
    ("SMEM", "sdst"): "sdata",
    ("MUBUF", "vdst"): "vdata",
    ("MTBUF", "vdst"): "vdata",
    ("SOPK", "src0"): "sdst",
}
# Where the 64-bit forms of the short encodings begin among VOP3's numbers, before gfx10 and from it on.
_VOP3_BASES = {"VOPC": (0, 0), "VOP2": (0x100, 0x100), "VOP1": (0x140, 0x180)}
_SYNTAXES = {"s_endpgm": "optional", "s_version": "version"}
_NO_SCALAR_ADDRESS = 0x7F
_DWORD, _PRESERVE = 6, 2


def wide_number(processor: Processor, row: Row) -> int | None:
    """The number of a short encoding's 64-bit form, if it has one."""
    return row.number + _VOP3_BASES[row.encoding][processor.generation >= 10] if "e64" in row.flags else None


def forms_of(processor: Processor, row: Row) -> list[Opcode]:
    """In the order in which the assembler tries them."""
    slots = tuple(_slot(processor, row.encoding, operand) for operand in row.operands)
    traits = row.flags & _TRAITS
    plain = Opcode(row.operation, row.names[0], "", row.encoding, "", row.number, slots, traits=traits)
    match row.encoding:
        case "VOP1" | "VOP2" | "VOPC" | "VOP3" | "VOP3P":
            forms = _vector_forms(processor, row, plain)
            return [_with_trait(form, "optional-vcc") if _may_omit_vcc(processor, form) else form for form in forms]
        case "VOPD":
            return [_dual_form(plain)]
        case "SMEM":
            return list(_scalar_memory_forms(processor, row, plain))
        case "DS":
            return [_lds_form(processor, row, plain)]
        case "FLAT" | "GLOBAL" | "SCRATCH":
            return list(_flat_forms(processor, row, plain))
        case "MUBUF" | "MTBUF":
            return list(_buffer_forms(processor, row, plain))
    return [_with_slot(plain, "simm16", syntax=_SYNTAXES[row.operation]) if row.operation in _SYNTAXES else plain]


@cache
def _slot(processor: Processor, encoding: str, text: str) -> Slot:
    parts = _OPERAND.fullmatch(text)
    assert parts, text
    prefix, name, half, kind, accepts = parts.groups()
    accepts = accepts or default_accepts(encoding, name)
    field = "" if accepts == "k" else _FIELD_OF_ROLE.get((encoding, name), name)
    if half and processor.has("true16"):
        accepts = accepts.replace("v", "hu")
    is_data = name in ("vdst", "vdata", "data0", "data1") and not encoding.startswith("VOP")
    if is_data and processor.has("gfx90a-insts"):
        accepts += "a"
    if name == "src0" and "v" in accepts and "a" not in accepts and processor.has("lds-direct"):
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
    return Slot(name, value_type, bits // 32, accepts, field, _INPUT_MODIFIERS[prefix])


@cache
def _changed(slot: Slot, **changes: Any) -> Slot:
    """Equal slots are one object, so that what is learnt about one serves all."""
    return replace(slot, **changes)


def _only(slot: Slot, letters: str) -> str:
    return "".join(letter for letter in slot.accepts if letter in letters)


def _with_slot(opcode: Opcode, name: str, /, **changes: Any) -> Opcode:
    return replace(
        opcode, slots=tuple(_changed(slot, **changes) if slot.name == name else slot for slot in opcode.slots)
    )


def _with_fixed(opcode: Opcode, **fixed: int) -> Opcode:
    """A modifier that is fixed must be written if it is set, and cannot be if it is clear."""
    modifiers = {name: fixed.get(name, default) for name, default in opcode.modifiers.items()}
    required = opcode.required | {name for name in fixed if fixed[name] and name in modifiers}
    return replace(opcode, modifiers=modifiers, fixed={**opcode.fixed, **fixed}, required=required)


def _with_trait(opcode: Opcode, trait: str) -> Opcode:
    return replace(opcode, traits=opcode.traits | {trait})


def _may_omit_vcc(processor: Processor, form: Opcode) -> bool:
    if form.encoding == "VOPC":
        return form.extension != "sdwa"
    has_carry_in = _slot_named(form, "src2") and _slot_named(form, "sdst")
    return processor.generation >= 10 or not (form.extension or has_carry_in)


def _slot_named(opcode: Opcode, name: str) -> Slot | None:
    return next((slot for slot in opcode.slots if slot.name == name), None)


def _zeros(*names: str) -> dict[str, int]:
    return dict.fromkeys(names, 0)


def _listed(row: Row, *names: str) -> dict[str, int]:
    return _zeros(*(name for name in names if name in row.flags))


def _vector_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    """An instruction on halves also has forms that name whole registers, and mean their low halves."""
    has_sdwa = "sdwa" in row.flags and processor.has("sdwa")
    if has_sdwa:
        slots = (slot if slot.input_modifiers else _changed(slot, folded_modifiers="sext") for slot in plain.slots)
        plain = replace(plain, slots=tuple(slots))
    variants = [plain]
    if any("h" in slot.accepts for slot in plain.slots) and "only-halves" not in row.flags:
        whole = tuple(_changed(slot, accepts=slot.accepts.replace("h", "v")) for slot in plain.slots)
        variants = [plain] * processor.has("real-true16") + [replace(plain, slots=whole)]
    is_short = row.encoding in _VOP3_BASES
    shorts = [_short_form(row, variant) for variant in variants if is_short]
    wides = [_wide_form(processor, row, variant) for variant in variants if not is_short or "e64" in row.flags]
    yield from shorts + wides
    if has_sdwa:
        yield from _sdwa_forms(processor, row, plain, shorts[0])
    is_64_bit = any(slot.dwords > 1 and slot.type is not Type.MASK for slot in plain.slots)
    if "dpp" in row.flags and (not is_64_bit or processor.has("dpp-64bit")):
        for variant, short in zip(variants, shorts, strict=True):
            yield from _dpp_forms(processor, variant, short)
    if "e64-dpp" in row.flags and processor.has("gfx11-insts"):
        for wide in wides:
            yield from _dpp_forms(processor, wide, wide)


def _short_slots(slots: tuple[Slot, ...]) -> Iterator[Slot]:
    fields = iter(("src0", "src1"))
    for slot in slots:
        if slot.type is Type.MASK:
            yield _changed(slot, accepts="c", field="")
        elif slot.is_destination or not slot.field:
            yield slot
        else:
            field = next(fields)
            accepts = slot.accepts if field == "src0" else _only(slot, "vhu")
            yield _changed(
                slot,
                accepts=accepts,
                field=field,
                input_modifiers="",
                folded_modifiers=slot.input_modifiers or slot.folded_modifiers,
            )


def _short_form(row: Row, plain: Opcode) -> Opcode:
    suffix = "_e32" if plain.slots and "e64" in row.flags else ""
    return replace(plain, suffix=suffix, slots=tuple(_short_slots(plain.slots)))


def _wide_slot(processor: Processor, plain: Opcode, slot: Slot) -> Slot:
    has_both_destinations = _slot_named(plain, "sdst") and _slot_named(plain, "vdst")
    return _changed(
        slot,
        accepts=(slot.accepts if processor.has("vop3-literal") else slot.accepts.replace("l", "")).replace("u", ""),
        field="vdst" if slot.name == "sdst" and not has_both_destinations else slot.field,
        # The carry's field takes the place of the abs bits.
        input_modifiers=slot.input_modifiers.removesuffix(" abs" if has_both_destinations else "?"),
    )


def _selects_halves(opcode: Opcode) -> bool:
    return any("h" in slot.accepts for slot in opcode.slots) and not opcode.operation.startswith("v_cndmask")


def _wide_form(processor: Processor, row: Row, plain: Opcode) -> Opcode:
    wide = replace(plain, slots=tuple(_wide_slot(processor, plain, slot) for slot in plain.slots))
    if row.encoding == "VOP3P":
        return _packed_form(processor, row, wide)
    has_op_sel = ("op_sel" in row.flags and processor.generation > 8) or _selects_halves(wide)
    wide = replace(wide, modifiers=_zeros(*["op_sel"] * has_op_sel) | _listed(row, "clamp", "omod"))
    number = wide_number(processor, row)
    if number is None:
        return wide
    fixed = {"vdst": EXEC} if row.encoding == "VOPC" and not _slot_named(wide, "sdst") else {}
    return replace(wide, suffix="_e64" * bool(wide.slots), encoding="VOP3", number=number, fixed=fixed)


def _packed_form(processor: Processor, row: Row, wide: Opcode) -> Opcode:
    if row.operation.startswith("v_wmma") and processor.wave_size == 32:  # half the lanes hold the same matrix
        dwords = 2 * wide.slots[0].dwords
        wide = _with_slot(_with_slot(wide, "vdst", dwords=dwords), "src2", dwords=dwords)
    if "cbsz" in row.flags:
        modifiers = _listed(row, "cbsz", "abid", "blgp")
        if "neg" in row.flags:
            return _with_trait(replace(wide, modifiers=modifiers | _zeros("blgp")), "negates")
        return replace(wide, modifiers=modifiers)
    modifiers = _listed(row, "op_sel", "op_sel_hi", "neg_lo", "neg_hi", "clamp")
    if "op_sel" not in modifiers and row.operation.startswith("v_dot2"):
        return replace(wide, modifiers={"op_sel": 0, "op_sel_hi": 7, **modifiers}, fixed={"op_sel": 0, "op_sel_hi": 7})
    if "op_sel_hi" not in modifiers:
        return replace(wide, modifiers=modifiers, fixed={"op_sel_hi": 7})
    return replace(wide, modifiers=modifiers | {"op_sel_hi": 0 if "_mix" in row.operation else 7})


def _sdwa_forms(processor: Processor, row: Row, plain: Opcode, short: Opcode) -> Iterator[Opcode]:
    slots, selectors = [], {}
    for general, slot in zip(plain.slots, short.slots, strict=True):
        if slot.field.startswith("src"):
            selectors[f"{slot.name}_sel"] = _DWORD
            accepts = _only(general, "vsi" if processor.has("sdwa-scalar") else "v")
            is_float = general.input_modifiers.startswith("neg")
            slots.append(_changed(slot, accepts=accepts, input_modifiers="neg abs" if is_float else "sext"))
        else:
            slots.append(slot)
    is_compare = row.encoding == "VOPC"
    modifiers = _zeros(*["clamp"] * (bool(slots) and not (is_compare and processor.has("sdwa-sdst"))))
    modifiers |= _zeros(*["omod"] * ("sdwa-omod" in row.flags and processor.has("sdwa-omod")))
    widens_byte = row.operation.endswith(("_fp8", "_bf8"))
    modifiers |= {"dst_sel": _DWORD, "dst_unused": _PRESERVE} if _slot_named(short, "vdst") and not widens_byte else {}
    suffix = "" if not slots or (is_compare and not processor.has("sdwa-sdst")) else "_sdwa"
    sdwa = replace(short, suffix=suffix, extension="sdwa", slots=tuple(slots), modifiers=modifiers | selectors)
    yield _with_fixed(sdwa, dst_sel=_DWORD) if widens_byte else sdwa
    if is_compare and processor.has("sdwa-sdst") and _slot_named(sdwa, "sdst"):
        yield _with_fixed(_with_slot(sdwa, "sdst", accepts="s", field="sdst"), sdst_enable=1)


def _dpp_slots(general: Opcode, base: Opcode, extension: str) -> Iterator[Slot]:
    is_wide = base.encoding in ("VOP3", "VOP3P")
    for original, slot in zip(general.slots, base.slots, strict=True):
        if slot.is_destination or slot.type is Type.MASK:
            yield slot
        else:
            modifiers = original.input_modifiers if is_wide or extension == "dpp" else ""
            if extension == "dpp" and general.operation == "v_dot2c_f32_f16":
                modifiers = "neg abs"
            yield _changed(
                slot, accepts=_only(slot, "vhusi" if slot.name == "src2" else "vhu"), input_modifiers=modifiers
            )


def _dpp_forms(processor: Processor, general: Opcode, base: Opcode) -> Iterator[Opcode]:
    suffix = (
        "_e64_dpp"
        if base.encoding in ("VOP3", "VOP3P")
        else ""
        if base.encoding == "VOPC" or not base.slots
        else "_dpp"
    )
    fetch_inactive = _zeros(*["fi"] * processor.has("dpp8"))
    controls = {"dpp": {"dpp_ctrl": 0, "row_mask": 15, "bank_mask": 15, "bound_ctrl": 0}}
    controls |= {"dpp8": {"dpp8": 0}} if processor.has("dpp8") else {}
    for extension, modifiers in controls.items():
        yield replace(
            base,
            suffix=suffix,
            extension=extension,
            slots=tuple(_dpp_slots(general, base, extension)),
            modifiers={**base.modifiers, **modifiers, **fetch_inactive},
            required=frozenset(list(modifiers)[:1]),
        )


def _dual_form(plain: Opcode) -> Opcode:
    slots = tuple(_short_slots(plain.slots))
    if plain.operation == "v_cndmask_b32":
        slots += (Slot("src2", Type.MASK, 1, "c", syntax="unwritten"),)
    return _with_trait(replace(plain, slots=slots), "optional-vcc")


def _cache_policy(processor: Processor, encoding: str) -> dict[str, int]:
    return _zeros(*(name for name in ("glc", "slc", "dlc", "scc") if name in layout(processor, encoding)))


def _scalar_memory_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    if not _slot_named(plain, "soffset"):
        yield plain
        return
    plain = replace(plain, modifiers=_cache_policy(processor, "SMEM") if "glc" in row.flags else {})
    immediate = _with_slot(plain, "soffset", field="offset")
    register = _with_slot(plain, "soffset", accepts="s", syntax="")
    both = replace(register, modifiers={"offset": 0, **plain.modifiers}, required=frozenset(["offset"]))
    if processor.generation >= 10:
        yield from (register, _with_fixed(immediate, soffset=scalar_code(processor, NULL)), both)
        return
    yield from (_with_fixed(immediate, imm=1), _with_slot(register, "soffset", field="offset_register"))
    if processor.generation == 9:
        yield _with_fixed(both, imm=1, soffset_enable=1)


def _lds_form(processor: Processor, row: Row, plain: Opcode) -> Opcode:
    if row.operation.startswith("ds_gws") and processor.has("gfx90a-insts"):
        plain = _with_slot(plain, "addr", accepts="va")  # it holds their data
    form = replace(plain, modifiers=_listed(row, "offset", "offset0", "offset1", "gds"))
    if "always-gds" in row.flags:
        return _with_fixed(replace(form, modifiers={**form.modifiers, "gds": 1}), gds=1)
    return form


def _flat_addresses(processor: Processor, plain: Opcode) -> Iterator[Opcode]:
    none = _NO_SCALAR_ADDRESS if processor.generation < 10 else scalar_code(processor, NULL)
    if plain.encoding == "FLAT":
        yield _with_fixed(plain, saddr=none) if processor.generation >= 10 else plain
        return
    vector_only = _with_fixed(_with_slot(plain, "saddr", accepts="o", field=""), saddr=none)
    if plain.encoding == "GLOBAL":
        yield from (_with_slot(vector_only, "vaddr", dwords=2), plain)
        return
    has_both = "vaddr_enable" in layout(processor, "SCRATCH")
    if has_both or processor.has("gfx10-3-insts"):
        neither = _with_slot(vector_only, "vaddr", accepts="o", field="")
        yield neither if has_both else _with_fixed(neither, saddr=_NO_SCALAR_ADDRESS)
    yield from [_with_fixed(form, vaddr_enable=1) for form in (vector_only, plain)] if has_both else [vector_only]
    yield _with_slot(plain, "vaddr", accepts="o", field="")


def _loads_to_lds(processor: Processor, row: Row) -> bool:
    is_renamed = row.encoding != "MUBUF" and processor.has("gfx940-insts")
    return "lds" in row.flags and processor.generation < 11 and not is_renamed


def _lds_load(form: Opcode) -> Opcode:
    slots = tuple(slot for slot in form.slots if slot.name != "vdst")
    return _with_fixed(replace(form, slots=slots, modifiers={**form.modifiers, "lds": 1}), lds=1)


def _flat_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    plain = replace(plain, modifiers={"offset": 0} | _cache_policy(processor, row.encoding))
    for form in _flat_addresses(processor, plain):
        data = _slot_named(form, "vdata")
        yield _with_fixed(form, glc=0) if "atomic" in row.operation and "always-glc" not in row.flags else form
        if data and "returns" in row.flags:
            result = _changed(data, name="vdst", field="vdst", dwords=data.dwords // (1 + ("cmpswap" in row.operation)))
            yield _with_fixed(replace(form, slots=(result, *form.slots)), glc=1)
        if _loads_to_lds(processor, row):
            yield _lds_load(form)


def _buffer_addresses(plain: Opcode) -> Iterator[Opcode]:
    yield _with_fixed(_with_slot(plain, "vaddr", accepts="o", field=""), offen=0, idxen=0)
    yield _with_fixed(plain, offen=1, idxen=0)
    yield _with_fixed(plain, offen=0, idxen=1)
    yield _with_fixed(_with_slot(plain, "vaddr", dwords=2), offen=1, idxen=1)


def _buffer_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    policy = _cache_policy(processor, row.encoding)
    if not plain.slots:
        takes_policy = processor.has("gfx940-insts") and row.operation in ("buffer_wbl2", "buffer_inv")
        yield replace(plain, modifiers=_zeros("glc", "scc") if takes_policy else {})
        return
    if "always-lds" in row.flags:
        yield _with_fixed(replace(plain, modifiers=_zeros("offset", "lds") | policy), lds=1)
        return
    typed = {"format": DEFAULT_FORMAT} if row.encoding == "MTBUF" else {}
    for form in _buffer_addresses(replace(plain, modifiers=typed | _zeros("idxen", "offen", "offset") | policy)):
        yield form
        if _loads_to_lds(processor, row):
            yield _lds_load(form)
        if "tfe" in row.flags and not processor.has("gfx90a-insts"):
            with_status = _with_slot(form, form.slots[0].name, dwords=form.slots[0].dwords + 1)
            yield _with_fixed(replace(with_status, modifiers={**form.modifiers, "tfe": 1}), tfe=1)
