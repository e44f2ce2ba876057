"""The hazards of every processor, and what single instructions must not do.

The sources are the tables "Required Software-inserted Wait States" in AMD's ISA guides, and LLVM's
GCNHazardRecognizer.cpp and AMDGPUWaitSGPRHazards.cpp. Where LLVM says that it waits for more than is needed, only what
is needed stands here.
"""

from wavecheck.backends.amdgpu.hazards.facts import VGPRS, Facts
from wavecheck.backends.amdgpu.hazards.gcn import CLAUSE_HAZARDS, GCN_HAZARDS
from wavecheck.backends.amdgpu.hazards.matrices import MATRIX_HAZARDS
from wavecheck.backends.amdgpu.hazards.rdna import GFX10_HAZARDS, GFX11_HAZARDS, SHADER_HAZARDS
from wavecheck.backends.amdgpu.hazards.rules import Certainty, Restriction, named

HAZARDS = (*GCN_HAZARDS, *CLAUSE_HAZARDS, *GFX10_HAZARDS, *GFX11_HAZARDS, *MATRIX_HAZARDS, *SHADER_HAZARDS)


def _overlaps_a_factor(each: Facts) -> int:
    """The addend may overlap in a word that is undefined, and no one can tell that from the code."""
    return each.writes & (each.slots["src0"] | each.slots["src1"]) & VGPRS


def _has_negative_offset(each: Facts) -> bool:
    offset = each.instruction.operand("soffset")
    return not each.slots.get("soffset") and (each.modifier("offset") < 0 or (offset is not None and offset.value < 0))


RESTRICTIONS = (
    Restriction(
        "the destination of a 64-bit multiply-add overlaps a source",
        named("v_mad_u64_u32", "v_mad_i64_i32"),
        _overlaps_a_factor,
        on="mad-intra-fwd-bug",
    ),
    Restriction(
        "the destination of a quad SAD overlaps a source", named("v_qsad_pk_", "v_mqsad_"), _overlaps_a_factor, on=""
    ),
    Restriction(
        "a scalar load has a negative offset and no SGPR to make up for it",
        named("s_load_"),
        _has_negative_offset,
        on="gfx9-insts",
        certainty=Certainty.DISPUTED,  # LLVM calls it illegal from release 19 on, and yet such code is known to run
    ),
)
