"""The part of a compute unit that executes an instruction."""

from enum import Flag, auto

from wavecheck.backends.amdgpu.isa.model import Opcode


class Unit(Flag):
    NONE = 0
    SALU = auto()  # with branches and waits
    SMEM = auto()
    VALU = auto()
    VMEM = auto()
    LDS = auto()
    EXPORT = auto()
    LDS_DIRECT = auto()  # gfx11's lds_direct_load and lds_param_load


_UNITS = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), Unit.SALU),
    "SMEM": Unit.SMEM,
    **dict.fromkeys(("VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "VOPD", "VINTRP", "VINTERP"), Unit.VALU),
    "DS": Unit.LDS,
    "EXP": Unit.EXPORT,
    "LDSDIR": Unit.LDS_DIRECT,
}


def unit_of(opcode: Opcode) -> Unit:
    """Flat, global, scratch, buffer and image instructions, in all their encodings, are VMEM."""
    return _UNITS.get(opcode.encoding, Unit.VMEM)
