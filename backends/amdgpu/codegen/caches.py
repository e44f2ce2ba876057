"""What each family must do for its caches to be coherent within a scope, by "Memory Model" in LLVM's AMDGPUUsage."""

from enum import IntEnum
from typing import NamedTuple

from wavecheck.backends.amdgpu.processors import Processor


class Scope(IntEnum):
    WAVE = 0
    WORKGROUP = 1
    AGENT = 2
    SYSTEM = 3


class CacheControl(NamedTuple):
    """Each tuple has an entry for each scope. Instructions are parted by semicolons."""

    load: tuple[str, ...]  # modifiers
    invalidate: tuple[str, ...]  # after an acquire
    write_back: tuple[str, ...] = ("",) * 4  # before a release
    store: tuple[str, ...] = ("",) * 4
    atomic: tuple[str, ...] = ("",) * 4
    returns: str = "glc"  # the modifier by which an atomic returns the old value


_GCN = CacheControl(("glc",) * 4, ("", "", "buffer_wbinvl1_vol", "buffer_wbinvl1_vol"))
_GFX90A = CacheControl(
    _GCN.load, (*_GCN.invalidate[:3], "buffer_invl2;buffer_wbinvl1_vol"), ("", "", "", "buffer_wbl2")
)
_SC_BITS = ("", "sc0", "sc1", "sc0 sc1")
_GFX942 = CacheControl(
    _SC_BITS,
    ("", "", "buffer_inv sc1", "buffer_inv sc0 sc1"),
    ("", "", "buffer_wbl2 sc1", "buffer_wbl2 sc0 sc1"),
    store=_SC_BITS,
    atomic=("", "", "", "sc1"),
    returns="sc0",
)
# A work-group is taken to span two compute units, each with its own first cache. That is right in CU mode too.
_GFX10 = CacheControl(("glc dlc",) * 4, ("", "buffer_gl0_inv", *("buffer_gl1_inv;buffer_gl0_inv",) * 2))
_GFX11 = _GFX10._replace(load=("glc",) * 4)
_SCOPES = ("", "scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS")
_GFX12 = CacheControl(
    _SCOPES,
    tuple(scope and f"global_inv {scope}" for scope in _SCOPES),
    ("", "", "", "global_wb scope:SCOPE_SYS"),
    store=_SCOPES,
    atomic=_SCOPES,
    returns="th:TH_ATOMIC_RETURN",
)
_NEWEST_FIRST = {
    "gfx12-insts": _GFX12,
    "gfx11-insts": _GFX11,
    "gfx10-insts": _GFX10,
    "gfx940-insts": _GFX942,
    "gfx90a-insts": _GFX90A,
}


def cache_control(processor: Processor) -> CacheControl:
    return next((control for feature, control in _NEWEST_FIRST.items() if processor.has(feature)), _GCN)
