"""Expands a row of the table into its forms, each an `Opcode`."""

from wavecheck.backends.amdgpu.isa.forms.graphics import export_forms, image_form, interpolation_forms
from wavecheck.backends.amdgpu.isa.forms.matrix import matrix_forms
from wavecheck.backends.amdgpu.isa.forms.memory import buffer_forms, flat_forms, lds_form, scalar_memory_forms
from wavecheck.backends.amdgpu.isa.forms.slots import read_slot, with_slot
from wavecheck.backends.amdgpu.isa.forms.vector import dual_form, vector_forms
from wavecheck.backends.amdgpu.isa.model import Opcode
from wavecheck.backends.amdgpu.isa.table import Row
from wavecheck.backends.amdgpu.processors import Processor

_TRAITS = frozenset(("accumulates", "reads-vcc", "reads-m0"))
_SYNTAXES = {"s_endpgm": "optional", "s_version": "version"}


def forms_of(processor: Processor, row: Row) -> list[Opcode]:
    """In the order in which the assembler tries them."""
    slots = tuple(read_slot(processor, row.encoding, operand) for operand in row.operands)
    traits = row.flags & _TRAITS | {*row.traits.split()}
    plain = Opcode(row.operation, row.names[0], "", row.encoding, "", row.number, slots, traits=traits)
    match row.encoding:
        case "VOP3P" | "VOP3PX2" if "cbsz" in row.flags:
            return list(matrix_forms(row, plain))
        case "VOP1" | "VOP2" | "VOPC" | "VOP3" | "VOP3P":
            return list(vector_forms(processor, row, plain))
        case "VOPD":
            return [dual_form(plain)]
        case "SMEM":
            return list(scalar_memory_forms(processor, row, plain))
        case "DS":
            return [lds_form(processor, row, plain)]
        case "FLAT" | "GLOBAL" | "SCRATCH":
            return list(flat_forms(processor, row, plain))
        case "MUBUF" | "MTBUF":
            return list(buffer_forms(processor, row, plain))
        case "MIMG" | "VSAMPLE":
            return [image_form(processor, row, plain)]
        case "EXP":
            return list(export_forms(processor, plain))
        case "VINTRP" | "VINTERP" | "LDSDIR":
            return list(interpolation_forms(processor, row, plain))
    return [with_slot(plain, "simm16", syntax=_SYNTAXES[row.operation]) if row.operation in _SYNTAXES else plain]
