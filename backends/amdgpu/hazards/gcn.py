"""The hazards of gfx6 to gfx950, where wait states are the remedy, and those of XNACK."""

from functools import partial

from wavecheck.backends.amdgpu.hazards.classes import (
    CMPX,
    DPP,
    LANE_ACCESS,
    LDS,
    PERMLANE,
    SALU,
    SMEM,
    TRANS,
    VALU,
    VMEM,
)
from wavecheck.backends.amdgpu.hazards.facts import ANYTHING, EXEC, M0, SCALARS, SGPRS, VCC, VECTORS, VGPRS, Facts
from wavecheck.backends.amdgpu.hazards.rules import LONGEST_WAIT, Certainty, Hazard, encoded_as, named
from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import Kind
from wavecheck.backends.amdgpu.isa.units import Unit

GCN = "!no-data-dep-hazard"  # before gfx10
GFX6, GFX8_9, GFX9 = "!ci-insts", f"gfx8-insts {GCN}", f"gfx9-insts {GCN}"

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
    return bool(each.modifier("lds")) or each.has("to-lds")


def _reads_special(each: Facts, number: int) -> bool:
    return any(operand[:2] == (Kind.SPECIAL, number) for operand in each.instruction.operands)


def _tested_masks(each: Facts) -> int:
    return VCC * _reads_special(each, model.VCCZ) | EXEC * _reads_special(each, model.EXECZ)


def _dpp_inputs(each: Facts) -> int:
    """With the destination, whose old value is an input for the lanes that have no source or are masked."""
    writes_all = each.modifier("bound_ctrl") and each.modifier("row_mask") == each.modifier("bank_mask") == 15
    return (each.reads | (0 if writes_all else each.writes)) & VGPRS


def _places_its_result(each: Facts) -> bool:
    """Whether it moves its result into a part of the destination, which is too late for forwarding."""
    op_sel = each.modifier("op_sel")
    if "dst_sel" in each.instruction.modifiers:
        return each.modifier("dst_sel") != _SDWA_DWORD
    if each.has("stochastic-byte"):
        return op_sel >> 2 != 0
    is_high = each.instruction.opcode.encoding == "VOP3" and op_sel & 8
    return bool(is_high) or each.has("shifts-result")


_WIDE_STORE = (VMEM - encoded_as("MIMG")).does("stores", _wide_data)
_SETS_HARDWARE_REGISTER = _SETREG.does("writes", _hardware_register)
_SETS_M0 = SALU.writes(M0)
_VALU_WRITES_SGPR = VALU.writes(SCALARS).until((SALU | SMEM).writes(SCALARS))

GCN_HAZARDS = (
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
    Hazard(
        "VALU writes VCC or EXEC, and VALU reads whether it is zero",
        VALU.writes(VCC | EXEC),
        VALU.does("reads", _tested_masks),
        wait_states=5,
        on=GCN,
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
        VALU.needs(M0).when(lambda each: _reads_special(each, model.LDS_DIRECT)),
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
        "VALU writes an SGPR that VALU reads", _VALU_WRITES_SGPR, VALU.reads(SCALARS), wait_states=2, on="gfx940-insts"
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


CLAUSE_HAZARDS = tuple(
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
