"""Which architectures have an instruction, from the PTX manual's "Target ISA Notes"."""

import re
from functools import lru_cache

from wavecheck.backends.errors import InputError
from wavecheck.backends.ptx.syntax.model import Instruction, Module

KNOWN_VERSION = (8, 8)
_HALVES, _BFLOATS = "f16|f16x2", "bf16|bf16x2"
_MINIFLOATS = "e2m1x2|e2m3x2|e3m2x2|ue8m0x2"
# The opcodes, words that the mnemonic must all have (with `|` between alternatives), and the first architecture.
_SINCE = [
    ("shf", "", 32),
    ("ld", "nc", 32),
    ("atom red", "and|or|xor|min|max b64|u64|s64", 32),
    ("lop3", "", 50),
    ("alloca stacksave stackrestore", "", 52),
    ("add sub mul fma neg abs set setp", _HALVES, 53),
    ("atom red", "add f64|f16x2", 60),
    ("atom red", "cta|gpu|sys", 60),
    ("dp2a dp4a", "", 61),
    ("fence match nanosleep szext bmsk wmma mma", "", 70),
    ("ld st atom red", "relaxed|acquire|release|acq_rel|mmio|b128", 70),
    ("atom red", "f16|b16", 70),
    ("tanh ldmatrix movmatrix", "", 75),
    ("ex2", _HALVES, 75),
    ("redux mbarrier cp createpolicy applypriority discard", "", 80),
    ("min max", f"NaN|{_HALVES}|{_BFLOATS}", 80),
    ("fma neg abs cvt", f"relu|tf32|{_BFLOATS}", 80),
    ("cvt", "f16x2", 80),
    ("min max", "xorsign", 86),
    ("cvt", "e4m3x2|e5m2x2", 89),
    ("add sub mul set setp ex2 tanh atom red", _BFLOATS, 90),
    ("cvt", "bf16 f16|f64|s8|u8|s16|u16|s32|u32|s64|u64", 90),
    ("add min max", "u16x2|s16x2|relu", 90),
    ("atom red", "b128|v2|v4|v8", 90),
    ("ld st atom red fence barrier cvta isspacep", "cluster|shared::cluster", 90),
    ("cp", "bulk", 90),
    ("elect stmatrix wgmma mapa getctarank griddepcontrol setmaxnreg", "", 90),
    ("add sub mul fma", "f32x2", 100),
    ("ld st", "v8", 100),
    ("ld st", "v4 b64|u64|s64|f64", 100),
    ("cvt", _MINIFLOATS, 100),
    ("redux", "f32", 100),
    ("tcgen05 clusterlaunchcontrol", "", 100),
]


def architecture(target: str) -> int:
    """80 for `sm_80`, and 0 for what names none."""
    found = re.search(r"\d{1,4}", target)
    return int(found[0]) if found else 0


@lru_cache(maxsize=4096)
def _first_architecture(mnemonic: str) -> int:
    opcode, *words = mnemonic.split(".")
    applying = (
        first
        for opcodes, needed, first in _SINCE
        if opcode in opcodes.split() and all(set(choice.split("|")) & set(words) for choice in needed.split())
    )
    return max(applying, default=0)


def check_target(module: Module, instruction: Instruction) -> None:
    mnemonic, own = instruction.mnemonic, architecture(module.target)
    if own < (first := _first_architecture(mnemonic)):
        raise InputError(f"{mnemonic} needs sm_{first}, and the target is {module.target}")
    if mnemonic.startswith(("shfl", "vote")) and ".sync" not in mnemonic and own >= 70 and module.version >= (6, 4):
        raise InputError(f"{mnemonic} needs .sync on {module.target}")
