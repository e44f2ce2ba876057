"""gfx12's cache policy: the temporal hint `th` and the `scope`. A hint's names depend on the kind of access."""

from collections.abc import Mapping

from wavecheck.backends.amdgpu.isa.model import Opcode

SCOPES = ("SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS")
_DEVICE, _SYSTEM = 2, 3
_BYPASS = 3  # in the system's scope; in the others that number is LU or WB
_CASCADE = 4
_ACCESS = {"RT": 0, "NT": 1, "HT": 2, "BYPASS": _BYPASS, "NT_RT": 4, "RT_NT": 5, "NT_HT": 6}
_HINTS = {
    "LOAD": {"LU": 3, **_ACCESS},
    "STORE": {"WB": 3, **_ACCESS, "NT_WB": 7},
    "ATOMIC": {"RT": 0, "RETURN": 1, "RT_RETURN": 1, "NT": 2, "NT_RETURN": 3, "CASCADE_RT": 4, "CASCADE_NT": 6},
}
HINTS = {"TH_DEFAULT": 0} | {f"TH_{kind}_{name}": hint for kind in _HINTS for name, hint in _HINTS[kind].items()}


def _kind(opcode: Opcode) -> str:
    return "ATOMIC" if opcode.has("atomic") else "STORE" if opcode.has("store") else "LOAD"


def fault_in_hint(opcode: Opcode, name: str, modifiers: Mapping[str, int]) -> str:
    """What is wrong with the hint that is written `name`, if anything."""
    hint, kind = HINTS[name], _kind(opcode)
    if hint and not name.startswith(f"TH_{kind}"):
        return f"invalid th value for {kind.lower()} instructions"
    if opcode.encoding == "SMEM" and hint > _BYPASS:
        return "invalid th value for SMEM instruction"
    if kind != "ATOMIC" and hint == _BYPASS and name.endswith("BYPASS") != (modifiers["scope"] == _SYSTEM):
        return "scope and th combination is not valid"
    return ""


def format_hint(opcode: Opcode, modifiers: Mapping[str, int]) -> str:
    hint, kind, scope = modifiers["th"], _kind(opcode), modifiers["scope"]
    if kind == "ATOMIC" and hint & _CASCADE:
        if scope < _DEVICE:
            return f"TH_ATOMIC_{hint:#x}"
        hint &= ~1
    elif kind != "ATOMIC" and (hint, scope) == (_BYPASS, _SYSTEM):
        return f"TH_{kind}_BYPASS"
    return next((f"TH_{kind}_{name}" for name, each in _HINTS[kind].items() if each == hint), hex(hint))
