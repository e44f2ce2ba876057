"""The caches between a wave and memory, and how far an instruction reaches past them (AMDGPUUsage, "Memory Model")."""

from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.model import Instruction
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt.ordering import Scope

_SCOPE_BITS = (Scope.WAVE, Scope.WORKGROUP, Scope.AGENT, Scope.SYSTEM)
_POLICY_PLACES = {"glc": 0, "slc": 1, "dlc": 2, "scc": 4, "th": 0, "scope": 3}


class CacheLevel(NamedTuple):
    name: str
    stale_at: Scope  # the narrowest scope whose threads do not all share it
    invalidated_by: str  # operations, with spaces between them
    written_back_by: str = ""  # empty if stores go straight through


def caches_of(processor: Processor) -> list[CacheLevel]:
    """From the inside out. `cumode` and `tgsplit` must be the modes in which the code runs."""
    first = Scope.WORKGROUP if spans_compute_units(processor) else Scope.AGENT
    if processor.has("gfx12-insts"):
        invalidations = "global_inv global_wbinv"
        inner = [CacheLevel("L0", first, invalidations), CacheLevel("L1", Scope.AGENT, invalidations)]
        return [*inner, CacheLevel("L2", Scope.SYSTEM, invalidations, "global_wb global_wbinv")]
    if processor.has("gfx10-insts"):
        return [CacheLevel("GL0", first, "buffer_gl0_inv"), CacheLevel("GL1", Scope.AGENT, "buffer_gl1_inv")]
    if processor.has("gfx940-insts"):  # an agent has several L2 caches, and each holds remote memory apart
        outer = (CacheLevel("L2", scope, "buffer_inv", "buffer_wbl2") for scope in (Scope.AGENT, Scope.SYSTEM))
        return [CacheLevel("L1", first, "buffer_inv"), *outer]
    remote = [CacheLevel("L2", Scope.SYSTEM, "buffer_invl2", "buffer_wbl2")] * processor.has("gfx90a-insts")
    return [CacheLevel("L1", first, "buffer_wbinvl1 buffer_wbinvl1_vol buffer_wbinvl1_sc"), *remote]


def spans_compute_units(processor: Processor) -> bool:
    """Whether the waves of a work-group may have different first caches, and so no common order of accesses."""
    is_split = processor.has("tgsplit") and processor.has("gfx90a-insts")
    return is_split or (processor.has("wgp-mode") and not processor.has("cumode"))


def policy_of(instruction: Instruction) -> int:
    """Its cache policy, as the intrinsics number the bits."""
    return sum(instruction.modifiers.get(name, 0) << place for name, place in _POLICY_PLACES.items())


def reach_of(processor: Processor, instruction: Instruction) -> Scope:
    """The widest scope for which a vector access, or cache control, does its work."""
    modifiers, opcode = instruction.modifiers, instruction.opcode
    least = Scope.WAVE if spans_compute_units(processor) else Scope.WORKGROUP
    if processor.has("gfx12-insts"):  # atomics are done in L2 at the nearest
        return max(_SCOPE_BITS[modifiers.get("scope", 0)], Scope.AGENT if opcode.has("atomic") else least)
    if processor.has("gfx940-insts"):
        if opcode.has("atomic"):  # where sc0 asks for the result
            return Scope.SYSTEM if modifiers.get("scc") else Scope.AGENT
        return max(_SCOPE_BITS[modifiers.get("glc", 0) + 2 * modifiers.get("scc", 0)], least)
    if not opcode.has("load"):
        return Scope.SYSTEM
    if not modifiers.get("glc"):
        return least
    needs_dlc = processor.has("gfx10-insts") and not processor.has("gfx11-insts")
    return Scope.WORKGROUP if needs_dlc and not modifiers.get("dlc") else Scope.SYSTEM
