"""Float arithmetic in the scalar unit, which computes what the vector unit does."""

from dataclasses import replace

from wavecheck.backends.amdgpu.machine.alu import convert, floating, transcendental  # noqa: F401 (they register)
from wavecheck.backends.amdgpu.machine.alu.compare import FLOAT_RELATIONS
from wavecheck.backends.amdgpu.machine.alu.registry import OPERATIONS

_ON_BOTH_WIDTHS = "add sub mul fmac min max minimum maximum ceil floor trunc rndne"
_OTHERS = "fmaak_f32 fmamk_f32 cvt_f32_i32 cvt_f32_u32 cvt_i32_f32 cvt_u32_f32 cvt_f16_f32 cvt_f32_f16"

for width in ("f16", "f32"):
    for stem in (*_ON_BOTH_WIDTHS.split(), *(f"cmp_{relation}" for relation in FLOAT_RELATIONS)):
        OPERATIONS[f"s_{stem}_{width}"] = OPERATIONS[f"v_{stem}_{width}"]
    for stem in ("exp", "log", "rcp", "rsq", "sqrt"):
        OPERATIONS[f"v_s_{stem}_{width}"] = OPERATIONS[f"v_{stem}_{width}"]
for name in _OTHERS.split():
    OPERATIONS[f"s_{name}"] = OPERATIONS[f"v_{name}"]
OPERATIONS["s_cvt_pk_rtz_f16_f32"] = OPERATIONS["v_cvt_pkrtz_f16_f32"]
OPERATIONS["s_cvt_hi_f32_f16"] = replace(OPERATIONS["v_cvt_f32_f16"], high_half=True)
