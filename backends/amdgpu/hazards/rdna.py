"""The hazards of gfx10 and later, most of which only a wait or a certain kind of instruction ends."""

from wavecheck.backends.amdgpu.hazards.classes import (
    BRANCH,
    CALL,
    CMPX,
    EXPORT,
    LDS,
    LDS_DIRECT,
    MEMORY,
    PERMLANE,
    SALU,
    SMEM,
    TRANS,
    VALU,
    VMEM,
    depctr,
)
from wavecheck.backends.amdgpu.hazards.facts import EXEC, SCALARS, SGPRS, VCC, VGPRS, Facts
from wavecheck.backends.amdgpu.hazards.rules import (
    Certainty,
    Hazard,
    Occurrence,
    encoded_as,
    having,
    named,
)
from wavecheck.backends.amdgpu.isa.model import Kind, Type
from wavecheck.backends.amdgpu.isa.units import Unit

GFX11_WAVE64 = "gfx11-insts !gfx12-insts wavefrontsize64"

# gfx10

_WAITS_FOR_ALL = named("s_waitcnt") - named("s_waitcnt_")
_STORES_DONE = named("s_waitcnt_vscnt").runs.when(lambda each: not each.value("simm16") and not each.reads)
_SCALAR_LOADS_DONE = (
    _WAITS_FOR_ALL.runs.when(lambda each: not each.value("simm16") >> 8 & 63),
    named("s_waitcnt_lgkmcnt").runs.when(lambda each: not each.value("simm16") and not each.reads),
)
_COMPUTES = SALU - encoded_as("SOPP") - named("s_setvskip", "s_version", "s_waitcnt_")
_FLOAT_ATOMIC = having("float-atomic")
_SOURCES_READ = VALU.runs, _WAITS_FOR_ALL.runs.when(lambda each: not each.value("simm16")), depctr("vm_vsrc")

GFX10_HAZARDS = (
    Hazard(
        "v_cmpx writes EXEC before v_permlane",
        CMPX.writes(EXEC).until((VALU - named("v_nop")).runs),
        PERMLANE.needs(EXEC),
        remedy="v_mov_b32 v0, v0",
        on="vcmpx-permlane-hazard",
    ),
    Hazard(
        "a scalar instruction overwrites an SGPR that a memory instruction reads",
        MEMORY.does("reads", lambda each: each.reads & SCALARS | EXEC).until(*_SOURCES_READ),
        (SALU | SMEM).does("writes", lambda each: each.slots.get("sdst", 0)),
        remedy="s_waitcnt_depctr depctr_vm_vsrc(0)",
        on="vmem-to-scalar-write-hazard",
    ),
    Hazard(
        "VALU overwrites an SGPR that a scalar load reads",
        SMEM.reads(SCALARS).until(_COMPUTES.runs, *_SCALAR_LOADS_DONE),
        VALU.writes(SCALARS),
        remedy="s_mov_b32 null, 0",
        on="smem-to-vector-write-hazard",
    ),
    Hazard(
        "VALU overwrites EXEC, which another unit reads",
        (SALU | MEMORY)
        .does("reads", lambda each: each.reads & EXEC if each.unit is Unit.SALU else EXEC)
        .until(VALU.runs.when(lambda each: each.writes & SCALARS), depctr("sa_sdst")),
        VALU.writes(EXEC),
        remedy="s_waitcnt_depctr depctr_sa_sdst(0)",
        on="vcmpx-exec-war-hazard",
    ),
    *(
        Hazard(
            "a branch stands between an LDS access and a vector memory access",
            first.runs.until(second.runs, _STORES_DONE),
            BRANCH.runs.between().until(MEMORY.runs, _STORES_DONE),
            second.runs,
            remedy="s_waitcnt_vscnt null, 0",
            on="lds-branch-vmem-war-hazard",
        )
        for first, second in ((LDS, VMEM - encoded_as("FLAT")), (VMEM - encoded_as("FLAT"), LDS))
    ),
    Hazard(
        "a buffer access with bit 1 or 2 in its offset follows an image instruction of 16 bytes or more",
        encoded_as("MIMG").runs.when(lambda each: each.instruction.size >= 16),
        encoded_as("MUBUF", "MTBUF").runs.when(lambda each: each.modifier("offset") & 6),
        wait_states=1,
        on="nsa-to-vmem-bug",
    ),
    Hazard(
        "s_denorm_mode follows a float atomic",
        _FLOAT_ATOMIC.runs.until(VALU.runs, named("s_waitcnt", "s_wait_idle").runs),
        named("s_denorm_mode").runs,
        wait_states=3,
        on="gfx10-insts !gfx11-insts",
    ),
)

# gfx11 and gfx12, where a wait on a dependency counter is the remedy

_RESULTS_WRITTEN = (MEMORY | EXPORT).runs, depctr("va_vdst")
_WAIT_FOR_VALU = "s_waitcnt_depctr depctr_va_vdst(0)"
_EVEN_SGPRS = SGPRS // 3
_SGPRS_WRITTEN = (SMEM | encoded_as("MUBUF", "MTBUF", "MIMG")).runs


def _counts_valu(each: Facts) -> int:
    return each.unit is Unit.VALU


def _reads_that_half(trans: Facts, reader: Facts) -> int:
    written = trans.instruction.operands[0]
    halves = {each.half for _, each in reader.instruction.sources if each[:2] == written[:2]}
    return 0 if written.half is not None and halves == {1 - written.half} else 6


def _valus_allowed(load: Facts) -> int:
    """How many VALU instructions may still be under way when a load from LDS starts."""
    return load.modifier("wait_vdst") + load.modifier("wait_va_vdst")


def _lane_mask(each: Facts) -> int:
    if each.has("reads-vcc"):
        return VCC
    masks = (slot.name for slot in each.instruction.opcode.slots if slot.type is Type.MASK and not slot.is_destination)
    return sum(each.slots[name] for name in masks) & SGPRS


def _reads_other_scalar(each: Facts) -> bool:
    return bool(each.reads & SGPRS) or any(operand.code == 255 for operand in each.instruction.operands)


def _pairs_read(each: Facts) -> int:
    even = (each.reads | each.reads >> 1) & _EVEN_SGPRS
    return even | even << 1


# LLVM 21 lets these end the hazard. LLVM 22 waits all the same.
_MASK_READ = VALU.does("reads as a lane mask", _lane_mask).until(
    (SALU | SMEM | VALU).writes(SGPRS), VALU.runs.when(_reads_other_scalar), depctr("sa_sdst")
)
_PAIR_READ = VALU.does("reads", _pairs_read).until(named("ds_nop").runs)


def _rewrites(reading: Occurrence, what: str, on: str, *ends: Occurrence) -> list[Hazard]:
    """An SGPR is read, written, and read again. Each kind of write has its own counter."""
    by_salu = (SALU - CALL).writes(SGPRS).until(depctr("sa_sdst"), VALU.writes(VCC), *ends)
    to_sgpr = VALU.writes(SGPRS & ~VCC).until(
        depctr("va_sdst"), SALU.runs.when(lambda each: each.reads & SGPRS & ~VCC), *ends
    )
    to_vcc = VALU.writes(VCC).until(depctr("va_vcc"), SALU.touches(VCC), *ends)
    if reading is _PAIR_READ:
        to_sgpr, to_vcc = to_sgpr.even_at_once(), to_vcc.even_at_once()
    rows = (
        ("SALU", by_salu, SALU | VALU, "sa_sdst"),
        ("VALU", to_sgpr, VALU, "va_sdst"),
        ("VALU", to_vcc, VALU, "va_vcc"),
    )
    return [
        Hazard(
            f"{unit} overwrites {what}, and it is read again",
            reading,
            writing,
            readers.reads(SGPRS),
            remedy=f"s_waitcnt_depctr depctr_{counter}(0)",
            on=on,
        )
        for unit, writing, readers, counter in rows
    ]


def _reads_two_words(each: Facts) -> bool:
    sources = {operand[:3] for _, operand in each.instruction.sources if operand.kind is Kind.VGPR}
    return len(sources) == (each.reads & VGPRS).bit_count() == 2


def _partial_forwarding(writing: Occurrence, reading: Occurrence, certainty: Certainty) -> Hazard:
    ends = VALU.writes(VGPRS), *_RESULTS_WRITTEN
    return Hazard(
        "VALU reads two VGPRs that were written on either side of a change of EXEC",
        writing.until(*ends),
        SALU.writes(EXEC).between(keeps_counting=True).until(*ends),
        writing.between(joins=True).until(*ends),
        reading,
        within=3,
        wait_states=5,
        counts=_counts_valu,
        overlap=2,
        remedy=_WAIT_FOR_VALU,
        certainty=certainty,
        on=GFX11_WAVE64,
    )


_TRANS_RESULT = TRANS.writes(VGPRS).until(TRANS.runs, *_RESULTS_WRITTEN)
GFX11_HAZARDS = (
    *(  # five VALU instructions may stand between, of which one may be transcendental
        Hazard(
            "VALU reads the result of a transcendental instruction",
            _TRANS_RESULT,
            *others,
            VALU.reads(VGPRS),
            wait_states=_reads_that_half,
            counts=_counts_valu,
            remedy=_WAIT_FOR_VALU,
            on="valu-trans-use-hazard",
        )
        for others in ((), (TRANS.runs.between(keeps_counting=True).until(TRANS.runs, *_RESULTS_WRITTEN),))
    ),
    _partial_forwarding(VALU.writes(VGPRS), VALU.reads(VGPRS), Certainty.PRECAUTION),
    _partial_forwarding(  # with more operands or wider ones, LLVM waits only in some of the cases
        VALU.writes(VGPRS).when(lambda each: (each.writes & VGPRS).bit_count() == 1),
        VALU.reads(VGPRS).when(_reads_two_words),
        Certainty.KNOWN,
    ),
    *_rewrites(_MASK_READ, "a lane mask that VALU has read", GFX11_WAVE64),
    *_rewrites(_PAIR_READ, "an SGPR of a pair that VALU has read", "gfx12-insts", _SGPRS_WRITTEN),
)

SHADER_HAZARDS = (  # of the loads with which a pixel shader reads its inputs
    Hazard(
        "a load from LDS overwrites a VGPR that VALU is using",
        VALU.touches(VGPRS).until(*_RESULTS_WRITTEN, LDS_DIRECT.runs.when(lambda each: not _valus_allowed(each))),
        LDS_DIRECT.writes(VGPRS),
        wait_states=lambda _, load: _valus_allowed(load),
        counts=_counts_valu,
        remedy=_WAIT_FOR_VALU,
        on="gfx11-insts",
    ),
    Hazard(
        "a load from LDS overwrites a VGPR that a memory instruction is using",
        MEMORY.touches(VGPRS).until(
            *_SOURCES_READ, EXPORT.runs, LDS_DIRECT.runs.when(lambda each: not each.modifier("wait_vm_vsrc", 1))
        ),
        LDS_DIRECT.writes(VGPRS).when(lambda each: each.modifier("wait_vm_vsrc", 1)),
        remedy="s_waitcnt_depctr depctr_vm_vsrc(0)",
        on="gfx11-insts",
    ),
)
