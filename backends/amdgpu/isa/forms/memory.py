"""The forms of a memory instruction: one for each way to give an address, and to return a result."""

from collections.abc import Iterator
from dataclasses import replace

from wavecheck.backends.amdgpu.isa.buffer_formats import DEFAULT_FORMAT
from wavecheck.backends.amdgpu.isa.constants import LITERAL
from wavecheck.backends.amdgpu.isa.fields import layout
from wavecheck.backends.amdgpu.isa.forms.slots import (
    changed_slot,
    in_layout,
    listed,
    slot_named,
    with_fixed,
    with_slot,
    zeros,
)
from wavecheck.backends.amdgpu.isa.model import NULL, Opcode
from wavecheck.backends.amdgpu.isa.modifiers import CACHE_POLICY
from wavecheck.backends.amdgpu.isa.registers import scalar_code
from wavecheck.backends.amdgpu.isa.table import Row
from wavecheck.backends.amdgpu.processors import Processor

_NO_SCALAR_ADDRESS = 0x7F
_ADDRESS_MODES = ("idxen", "offen", "addr64")


def _cache_policy(processor: Processor, encoding: str) -> dict[str, int]:
    return in_layout(processor, encoding, *CACHE_POLICY)


def scalar_memory_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    offset, fields = slot_named(plain, "soffset"), layout(processor, "SMEM")
    if not offset or not offset.syntax:
        yield plain
        return
    plain = replace(plain, modifiers=_cache_policy(processor, "SMEM") if "glc" in row.flags else {})
    immediate = with_slot(plain, "soffset", field="offset" if "offset" in fields else "short_offset")
    register = with_slot(plain, "soffset", accepts="s", syntax="")
    both = replace(register, modifiers={"offset": 0, **plain.modifiers}, required=frozenset(["offset"]))
    if "imm" in fields:
        yield from (with_fixed(immediate, imm=1), with_slot(register, "soffset", field="offset_register"))
        if "long_offset" in fields:
            yield with_fixed(with_slot(plain, "soffset", field="long_offset"), short_offset=LITERAL)
        if "soffset_enable" in fields:
            yield with_fixed(both, imm=1, soffset_enable=1)
        return
    immediate = with_fixed(immediate, soffset=scalar_code(processor, NULL))
    if "th" in fields:
        yield from (immediate, replace(both, required=frozenset()))
    else:
        yield from (with_fixed(register, offset=0), immediate, both)


def lds_form(processor: Processor, row: Row, plain: Opcode) -> Opcode:
    if plain.has("gws") and processor.has("gfx90a-insts"):
        plain = with_slot(plain, "addr", accepts="va")  # it holds their data
    if row.operation == "ds_read_b96_tr_b6":
        plain = with_slot(plain, "vdst", accepts="vax")
    form = replace(plain, modifiers=listed(row, "offset", "offset0", "offset1", "gds"))
    if "always-gds" in row.flags:
        return with_fixed(replace(form, modifiers={**form.modifiers, "gds": 1}), gds=1)
    return form


def _flat_addresses(processor: Processor, plain: Opcode) -> Iterator[Opcode]:
    has_null = processor.has("gfx10-insts")
    none = scalar_code(processor, NULL) if has_null else _NO_SCALAR_ADDRESS
    if not slot_named(plain, "saddr"):
        yield with_fixed(plain, saddr=none) if has_null else plain
        return
    vector_only = with_fixed(with_slot(plain, "saddr", accepts="o", field=""), saddr=none)
    if plain.encoding == "GLOBAL":
        yield from (with_slot(vector_only, "vaddr", dwords=2), plain)
        return
    has_both = "vaddr_enable" in layout(processor, "SCRATCH")
    if has_both or processor.has("gfx10-3-insts"):
        neither = with_slot(vector_only, "vaddr", accepts="o", field="")
        yield neither if has_both else with_fixed(neither, saddr=_NO_SCALAR_ADDRESS)
    yield from [with_fixed(form, vaddr_enable=1) for form in (vector_only, plain)] if has_both else [vector_only]
    yield with_slot(plain, "vaddr", accepts="o", field="")


def _loads_to_lds(processor: Processor, row: Row) -> bool:
    is_renamed = row.encoding != "MUBUF" and processor.has("gfx940-insts")
    return "lds" in row.flags and "lds" in layout(processor, row.encoding) and not is_renamed


def _lds_load(form: Opcode) -> Opcode:
    slots = tuple(slot for slot in form.slots if slot.name != "vdst")
    return with_fixed(replace(form, slots=slots, modifiers={**form.modifiers, "lds": 1}), lds=1)


def flat_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    plain = replace(plain, modifiers=zeros(*["offset"] * bool(plain.slots)) | _cache_policy(processor, row.encoding))
    returns = "glc" if "glc" in plain.modifiers else "returns"
    for form in _flat_addresses(processor, plain):
        data = slot_named(form, "vdata")
        yield with_fixed(form, **{returns: "always-glc" in row.flags}) if plain.has("atomic") else form
        if data and "returns" in row.flags:
            result = changed_slot(data, name="vdst", field="vdst", dwords=data.dwords >> plain.has("cmpswap"))
            yield with_fixed(replace(form, slots=(result, *form.slots)), **{returns: 1})
        if _loads_to_lds(processor, row):
            yield _lds_load(form)


def _buffer_addresses(plain: Opcode) -> Iterator[Opcode]:
    none = zeros(*(name for name in _ADDRESS_MODES if name in plain.modifiers))
    pair = with_slot(plain, "vaddr", dwords=2)
    yield with_fixed(with_slot(plain, "vaddr", accepts="o", field=""), **none)
    yield with_fixed(plain, **none | {"offen": 1})
    yield with_fixed(plain, **none | {"idxen": 1})
    yield with_fixed(pair, **none | {"offen": 1, "idxen": 1})
    if "addr64" in none:
        yield with_fixed(pair, **none | {"addr64": 1})


def buffer_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    policy = _cache_policy(processor, row.encoding)
    if not plain.slots:
        takes_policy = processor.has("gfx940-insts") and row.operation in ("buffer_wbl2", "buffer_inv")
        yield replace(plain, modifiers=zeros("glc", "scc") if takes_policy else {})
        return
    if "always-lds" in row.flags:
        yield with_fixed(replace(plain, modifiers=zeros("offset", "lds") | policy), lds=1)
        return
    typed = {"format": DEFAULT_FORMAT} if row.encoding == "MTBUF" else {}
    if not typed and "format" in layout(processor, "MUBUF"):
        plain = with_fixed(plain, format=DEFAULT_FORMAT)
    modes = in_layout(processor, row.encoding, *_ADDRESS_MODES, "offset")
    for form in _buffer_addresses(replace(plain, modifiers=typed | modes | policy)):
        yield form
        if _loads_to_lds(processor, row):
            yield _lds_load(form)
        if "tfe" in row.flags and not processor.has("gfx90a-insts"):
            with_status = with_slot(form, form.slots[0].name, dwords=form.slots[0].dwords + 1)
            yield with_fixed(replace(with_status, modifiers={**form.modifiers, "tfe": 1}), tfe=1)
