"""The hazards of every processor.

The sources are the tables "Required Software-inserted Wait States" in AMD's ISA guides, and LLVM's
GCNHazardRecognizer.cpp and AMDGPUWaitSGPRHazards.cpp. Where LLVM says that it waits for more than is needed, only what
is needed stands here.
"""

from functools import partial

from wavecheck.backends.amdgpu.hazards.classes import (
    BRANCH,
    CALL,
    CMPX,
    DPP,
    EXPORT,
    LANE_ACCESS,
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
from wavecheck.backends.amdgpu.hazards.facts import (
    ANYTHING,
    EXEC,
    M0,
    SCALARS,
    SGPRS,
    VCC,
    VECTORS,
    VGPRS,
    Facts,
)
from wavecheck.backends.amdgpu.hazards.matrices import MATRIX_HAZARDS
from wavecheck.backends.amdgpu.hazards.rules import (
    LONGEST_WAIT,
    Certainty,
    Hazard,
    Occurrence,
    OpcodeClass,
    Restriction,
    encoded_as,
    named,
)
from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import Kind, Type
from wavecheck.backends.amdgpu.isa.units import Unit

GCN = "!no-data-dep-hazard"  # before gfx10
GFX6, GFX8_9, GFX9 = "!ci-insts", f"gfx8-insts {GCN}", f"gfx9-insts {GCN}"
GFX11_WAVE64 = "gfx11-insts !gfx12-insts wavefrontsize64"

# Before gfx10: registers that one unit writes and another reads

_SETREG, _GETREG = named("s_setreg_"), named("s_getreg_")
_TRAPSTS = 3
_SDWA_DWORD = 6
_GDS = named("ds_gws_", "ds_ordered_count")


def _hardware_register(each: Facts) -> int:
    """As a bit that lies between those of the SGPRs and the VGPRs."""
    return 1 << 128 + (each.value("simm16") & 63)


def _wide_data(each: Facts) -> int:
    """A buffer store with an SGPR for its offset has read its data in time."""
    data = each.slots.get("vdata", 0)
    return data if data.bit_count() > 2 and not each.slots.get("soffset") else 0


def _moves_to_lds(each: Facts) -> bool:
    return bool(each.modifier("lds")) or "_lds" in each.operation


def _reads_lds_direct(each: Facts) -> bool:
    return any(operand[:2] == (Kind.SPECIAL, model.LDS_DIRECT) for operand in each.instruction.operands)


def _dpp_inputs(each: Facts) -> int:
    """With the destination, whose old value is an input for the lanes that have no source or are masked."""
    writes_all = each.modifier("bound_ctrl") and each.modifier("row_mask") == each.modifier("bank_mask") == 15
    return (each.reads | (0 if writes_all else each.writes)) & VGPRS


def _places_its_result(each: Facts) -> bool:
    """Whether it moves its result into a part of the destination, which is too late for forwarding."""
    operation, op_sel = each.operation, each.modifier("op_sel")
    if "dst_sel" in each.instruction.modifiers:
        return each.modifier("dst_sel") != _SDWA_DWORD
    if "_sr_" in operation and ("fp8" in operation or "bf8" in operation):
        return op_sel >> 2 != 0
    is_high = each.instruction.opcode.encoding == "VOP3" and op_sel & 8
    return bool(is_high) or "_mixhi_" in operation or "_pk_fp4_" in operation


_WIDE_STORE = (VMEM - encoded_as("MIMG")).does("stores", _wide_data)
_SETS_HARDWARE_REGISTER = _SETREG.does("writes", _hardware_register)
_SETS_M0 = SALU.writes(M0)
_VALU_WRITES_SGPR = VALU.writes(SCALARS).until((SALU | SMEM).writes(SCALARS))

_GCN_HAZARDS = (
    Hazard(
        "VALU writes an SGPR that a vector memory instruction reads",
        _VALU_WRITES_SGPR,
        VMEM.reads(SGPRS | M0),
        wait_states=5,
        on=GFX8_9,
    ),
    Hazard(
        "VALU writes an SGPR that a scalar load reads",
        VALU.writes(SCALARS),
        SMEM.reads(SCALARS),
        wait_states=4,
        on=GFX6,
    ),
    Hazard(
        "SALU writes an SGPR that a scalar buffer load reads",
        SALU.writes(SCALARS),
        named("s_buffer_load_").reads(SCALARS),
        wait_states=4,
        on=GFX6,
    ),
    Hazard(
        "VALU writes the SGPR that selects a lane",
        _VALU_WRITES_SGPR,
        LANE_ACCESS.reads(SCALARS, "src1"),
        wait_states=4,
        on=GCN,
    ),
    Hazard(
        "VALU writes VCC, which v_div_fmas reads",
        VALU.writes(VCC),
        named("v_div_fmas_").needs(VCC),
        wait_states=4,
        on=GCN,
    ),
    Hazard(
        "VALU writes a VGPR that a DPP instruction reads",
        VALU.writes(VGPRS),
        DPP.reads(VGPRS, "src0"),
        wait_states=2,
        on=GCN,
    ),
    Hazard(
        "VALU writes another input of a DPP instruction",
        VALU.writes(VGPRS),
        DPP.does("reads", _dpp_inputs),
        wait_states=2,
        on=GCN,
        certainty=Certainty.DISPUTED,  # LLVM waits for these too, and Mesa's ACO does not
    ),
    Hazard("VALU writes EXEC before a DPP instruction", VALU.writes(EXEC), DPP.needs(EXEC), wait_states=5, on=GCN),
    *(
        Hazard(
            "VALU overwrites the data of a store of more than 64 bits",
            _WIDE_STORE,
            VALU.writes(VECTORS),
            wait_states=count,
            on=on,
        )
        for count, on in ((1, f"ci-insts !gfx940-insts {GCN}"), (2, "gfx940-insts"))
    ),
    Hazard(
        "s_setreg writes a hardware register that s_getreg reads",
        _SETS_HARDWARE_REGISTER,
        _GETREG.does("reads", _hardware_register),
        wait_states=2,
        on=GCN,
    ),
    *(
        Hazard(
            "s_setreg writes one hardware register twice",
            _SETS_HARDWARE_REGISTER,
            _SETS_HARDWARE_REGISTER,
            wait_states=count,
            on=on,
        )
        for count, on in ((1, "!gfx8-insts"), (2, GFX8_9))
    ),
    Hazard(
        "s_setreg writes TRAPSTS before s_rfe",
        _SETS_HARDWARE_REGISTER,
        named("s_rfe_").needs(1 << 128 + _TRAPSTS),
        wait_states=1,
        on=GFX8_9,
    ),
    Hazard(
        "SALU writes M0 before a message",
        _SETS_M0,
        named("s_sendmsg", "s_ttracedata").needs(M0),
        wait_states=1,
        on=GFX8_9,
    ),
    Hazard(
        "SALU writes M0 before a GDS instruction",
        _SETS_M0,
        LDS.needs(M0).when(lambda each: each.modifier("gds") or _GDS.includes(each.instruction.opcode)),
        wait_states=1,
        on=GFX8_9,
    ),
    Hazard(
        "SALU writes M0 before an instruction that it indexes",
        _SETS_M0,
        (named("s_movrel", "ds_read_addtid", "ds_write_addtid") | encoded_as("VINTRP")).needs(M0),
        wait_states=1,
        on=GFX9,
    ),
    Hazard(
        "SALU writes M0 before a transfer between memory and LDS",
        _SETS_M0,
        VMEM.needs(M0).when(_moves_to_lds),
        wait_states=1,
        on=GFX9,
    ),
    Hazard(
        "SALU writes M0 before a read of lds_direct",
        _SETS_M0,
        VALU.needs(M0).when(_reads_lds_direct),
        wait_states=1,
        on=f"lds-direct {GFX9}",
    ),
    Hazard(
        "VALU reads the result of a transcendental instruction",
        TRANS.writes(VGPRS),
        (VALU - TRANS).reads(VGPRS),
        wait_states=1,
        on="gfx940-insts",
    ),
    Hazard(
        "VALU uses a VGPR of which another has just written a part",
        VALU.writes(VGPRS).when(_places_its_result),
        VALU.touches(VGPRS),
        wait_states=1,
        on="gfx940-insts",
    ),
    Hazard(
        "VALU writes an SGPR that VALU reads",
        _VALU_WRITES_SGPR,
        VALU.reads(SCALARS),
        wait_states=2,
        on="gfx940-insts",
    ),
    Hazard(
        "VALU writes a VGPR of which one lane is read",
        VALU.writes(VGPRS),
        named("v_readlane_", "v_readfirstlane_").reads(VGPRS),
        wait_states=1,
        on="gfx940-insts",
    ),
    Hazard(
        "VALU writes EXEC before an access to one lane",
        VALU.writes(EXEC),
        (LANE_ACCESS | named("v_readfirstlane_")).needs(EXEC),
        wait_states=4,
        on="gfx940-insts",
    ),
    Hazard(
        "VALU writes a VGPR that v_permlane reads",
        VALU.writes(VGPRS),
        PERMLANE.reads(VGPRS),
        wait_states=2,
        on="gfx950-insts",
    ),
    Hazard(
        "v_cmpx writes EXEC before v_permlane",
        CMPX.writes(EXEC),
        PERMLANE.needs(EXEC),
        wait_states=4,
        on="gfx950-insts",
    ),
)

# With XNACK, a page fault makes the wave run a whole clause again: all the memory instructions that stand together.


def _replay_differs(first: Facts, second: Facts) -> int:
    is_store = not second.writes or "vdata" in second.slots or "sdata" in second.slots
    if is_store and (address := _address(first)) == _address(second) and any(address[:-1]):
        return 1
    return int((first.writes | second.writes) & (first.reads | second.reads) != 0)


def _address(each: Facts) -> tuple[int, ...]:
    registers = [each.slots.get(name, 0) for name in ("vaddr", "saddr", "srsrc", "sbase", "soffset")]
    return *registers, each.modifier("offset")


def _ends_clause(unit: Unit, each: Facts) -> int:
    return 0 if each.unit is unit else LONGEST_WAIT


_CLAUSE_HAZARDS = tuple(
    Hazard(
        "a clause that XNACK may replay overwrites what it reads",
        opcodes.writes(ANYTHING),
        opcodes.runs,
        wait_states=_replay_differs,
        counts=partial(_ends_clause, unit),
        on=on,
    )
    for opcodes, unit, on in ((SMEM, Unit.SMEM, "xnack"), (VMEM, Unit.VMEM, f"xnack {GCN}"))
)

# gfx10

_WAITS_FOR_ALL = named("s_waitcnt") - named("s_waitcnt_")
_STORES_DONE = named("s_waitcnt_vscnt").runs.when(lambda each: not each.value("simm16") and not each.reads)
_SCALAR_LOADS_DONE = (
    _WAITS_FOR_ALL.runs.when(lambda each: not each.value("simm16") >> 8 & 63),
    named("s_waitcnt_lgkmcnt").runs.when(lambda each: not each.value("simm16") and not each.reads),
)
_COMPUTES = SALU - encoded_as("SOPP") - named("s_setvskip", "s_version", "s_waitcnt_")
_FLOAT_ATOMIC = OpcodeClass(lambda opcode: "_atomic_f" in opcode.operation)
_SOURCES_READ = VALU.runs, _WAITS_FOR_ALL.runs.when(lambda each: not each.value("simm16")), depctr("vm_vsrc")

_GFX10_HAZARDS = (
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
    if each.operation.startswith("v_div_fmas_"):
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
_GFX11_HAZARDS = (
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

HAZARDS = (*_GCN_HAZARDS, *_CLAUSE_HAZARDS, *_GFX10_HAZARDS, *_GFX11_HAZARDS, *MATRIX_HAZARDS, *SHADER_HAZARDS)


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
