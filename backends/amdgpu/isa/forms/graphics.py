"""The forms of image, export and interpolation instructions."""

from collections.abc import Iterator
from dataclasses import replace

from wavecheck.backends.amdgpu.isa.fields import layout
from wavecheck.backends.amdgpu.isa.forms.slots import changed_slot, in_layout, listed, with_fixed, with_slot, zeros
from wavecheck.backends.amdgpu.isa.forms.vector import register_variants, wide_form
from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.isa.modifiers import CACHE_POLICY
from wavecheck.backends.amdgpu.isa.table import Row
from wavecheck.backends.amdgpu.processors import Processor


def image_form(processor: Processor, row: Row, plain: Opcode) -> Opcode:
    """One form that stands for all sizes of data and address; see `images.sized`."""
    form = replace(with_slot(plain, "vaddr", accepts="v"), encoding="MIMG", variant=row.encoding)
    if form.has("ray-test"):
        fixed = {"dmask": 15, "r128": 1} | dict.fromkeys(in_layout(processor, row.encoding, "unorm"), 1)
        return replace(form, modifiers=listed(row, "a16"), fixed=fixed)
    names = ("dmask", "dim", "unorm", *CACHE_POLICY, "r128", "a16", "tfe", "lwe", "da", *listed(row, "d16"))
    modifiers = in_layout(processor, row.encoding, *names)
    if processor.has("gfx90a-insts"):
        del modifiers["tfe"]  # its bit selects AGPRs
    return replace(form, modifiers=modifiers, required=frozenset(modifiers.keys() & {"dim"}))


def export_forms(processor: Processor, plain: Opcode) -> Iterator[Opcode]:
    form = replace(plain, modifiers=in_layout(processor, "EXP", "done", "compr", "vm", "row_en"))
    if "compr" not in form.modifiers:
        yield form
        return
    yield with_fixed(form, compr=0)
    paired = (changed_slot(slot, field=slot.field.replace("src", "pair")) for slot in form.slots)
    yield with_fixed(replace(form, slots=tuple(paired)), compr=1)


def interpolation_forms(processor: Processor, row: Row, plain: Opcode) -> Iterator[Opcode]:
    if row.encoding == "LDSDIR":
        yield replace(plain, modifiers=zeros(*(name for name in layout(processor, "LDSDIR") if "wait" in name)))
    elif row.encoding == "VINTERP":
        wide = replace(plain, slots=tuple(changed_slot(slot, accepts=slot.accepts.strip("u")) for slot in plain.slots))
        for form in register_variants(processor, row, wide):
            has_op_sel = "op_sel" in row.flags and not any("h" in slot.accepts for slot in form.slots)
            yield replace(form, modifiers=zeros("clamp", *["op_sel"] * has_op_sel, "wait_exp"))
    else:
        has_wide = processor.has("gfx8-insts")
        yield replace(with_slot(plain, "src1", input_modifiers=""), suffix="_e32" * has_wide)
        yield from [wide_form(processor, row, plain)] if has_wide else []
