"""What code must do for the caches to be coherent within a scope, by "Memory Model" in LLVM's AMDGPUUsage.

The checker of `verify` has its own description of the caches, so that one mistake cannot cancel itself.
"""

from collections.abc import Mapping
from typing import NamedTuple

from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt.ordering import Scope


class CacheControl(NamedTuple):
    """By scope: the modifiers of each kind of access, and instructions parted by semicolons."""

    load: Mapping[Scope, str]
    invalidate: Mapping[Scope, str]  # after an acquire
    write_back: Mapping[Scope, str] = {}  # before a release
    store: Mapping[Scope, str] = {}
    atomic: Mapping[Scope, str] = {}
    returns: str = "glc"  # the modifier by which an atomic returns the old value


def _by_scope(workgroup: str, agent: str, system: str) -> dict[Scope, str]:
    return {Scope.WORKGROUP: workgroup, Scope.AGENT: agent, Scope.SYSTEM: system}


_L1, _GL1_AND_GL0 = "buffer_wbinvl1_vol", "buffer_gl1_inv;buffer_gl0_inv"
_SC_BITS = _by_scope("sc0", "sc1", "sc0 sc1")
_SCOPES = _by_scope("scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS")

_GCN = CacheControl(dict.fromkeys(Scope, "glc"), _by_scope("", _L1, _L1))
_GFX90A = CacheControl(_GCN.load, _by_scope("", _L1, f"buffer_invl2;{_L1}"), {Scope.SYSTEM: "buffer_wbl2"})
_GFX942 = CacheControl(
    _SC_BITS,
    _by_scope("", "buffer_inv sc1", "buffer_inv sc0 sc1"),
    _by_scope("", "buffer_wbl2 sc1", "buffer_wbl2 sc0 sc1"),
    store=_SC_BITS,
    atomic={Scope.SYSTEM: "sc1"},
    returns="sc0",
)
# A work-group is taken to span two compute units, each with its own first cache. That is right in CU mode too.
_GFX10 = CacheControl(dict.fromkeys(Scope, "glc dlc"), _by_scope("buffer_gl0_inv", _GL1_AND_GL0, _GL1_AND_GL0))
_GFX12 = CacheControl(
    _SCOPES,
    {scope: f"global_inv {modifier}" for scope, modifier in _SCOPES.items()},
    {Scope.SYSTEM: "global_wb scope:SCOPE_SYS"},
    store=_SCOPES,
    atomic=_SCOPES,
    returns="th:TH_ATOMIC_RETURN",
)
_NEWEST_FIRST = {
    "gfx12-insts": _GFX12,
    "gfx11-insts": _GFX10._replace(load=_GCN.load),
    "gfx10-insts": _GFX10,
    "gfx940-insts": _GFX942,
    "gfx90a-insts": _GFX90A,
}


def cache_control(processor: Processor) -> CacheControl:
    return next((control for feature, control in _NEWEST_FIRST.items() if processor.has(feature)), _GCN)
