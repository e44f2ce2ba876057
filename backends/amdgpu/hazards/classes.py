"""The classes of instructions that the rules speak of."""

from wavecheck.backends.amdgpu.hazards.rules import Occurrence, OpcodeClass, having, in_unit, named
from wavecheck.backends.amdgpu.isa.immediates import DEPENDENCY_COUNTERS
from wavecheck.backends.amdgpu.isa.units import Unit

SALU, SMEM, VALU = in_unit(Unit.SALU), in_unit(Unit.SMEM), in_unit(Unit.VALU)
VMEM, LDS, EXPORT = in_unit(Unit.VMEM), in_unit(Unit.LDS), in_unit(Unit.EXPORT)
MEMORY, LDS_DIRECT = VMEM | LDS, in_unit(Unit.LDS_DIRECT)

BRANCH = named("s_branch", "s_cbranch_")
CALL = named("s_swappc_", "s_call_")
CMPX = having("cmpx")
DPP = OpcodeClass(lambda opcode: opcode.extension in ("dpp", "dpp8"))
LANE_ACCESS = named("v_readlane_", "v_writelane_")
PERMLANE = having("permlane")
TRANS = named("v_exp_", "v_log_", "v_rcp_", "v_rsq_", "v_sqrt_", "v_sin_", "v_cos_")


def depctr(counter: str) -> Occurrence:
    """A wait until one of the counters of s_waitcnt_depctr, which gfx12 calls s_wait_alu, is down to 0."""
    field = DEPENDENCY_COUNTERS[f"depctr_{counter}"]
    return named("s_waitcnt_depctr").runs.when(lambda each: not field.extract(each.value("simm16")))
