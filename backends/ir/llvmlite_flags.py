"""The flags of llc that llvmlite can honour. It would ignore any other silently, so others are refused."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wavecheck.backends.errors import InputError
from wavecheck.backends.ir.llc_flags import DENORMAL_MODES, SWITCH, Flag, implied_attributes, known_flags

_NUMBER = None

# Options of LLVM's libraries, with the values that each takes.
_PROCESS_WIDE: dict[str, tuple[str, ...] | None] = {
    **dict.fromkeys(
        """
        verify-machineinstrs global-isel fast-isel enable-misched enable-post-misched enable-ipra enable-tail-merge
        enable-amdgpu-aa stress-early-ifcvt disable-promote-alloca-to-vector disable-promote-alloca-to-lds
        disable-block-placement disable-branch-fold disable-cgp disable-machine-cse disable-machine-licm
        disable-machine-sink disable-lsr disable-post-ra disable-peephole amdgcn-skip-cache-invalidations
        amdgpu-bypass-slow-div amdgpu-codegenprepare-disable-idiv-expansion amdgpu-codegenprepare-expand-div64
        amdgpu-codegenprepare-mul24 amdgpu-codegenprepare-widen-constant-loads amdgpu-dce-in-ra amdgpu-dpp-combine
        amdgpu-early-ifcvt amdgpu-enable-delay-alu amdgpu-enable-lower-module-lds amdgpu-enable-merge-m0
        amdgpu-enable-vopd amdgpu-function-calls amdgpu-ir-lower-kernel-arguments amdgpu-load-store-vectorizer
        amdgpu-opt-exec-mask-pre-ra amdgpu-opt-vgpr-liverange amdgpu-scalar-ir-passes amdgpu-scalarize-global-loads
        amdgpu-sdwa-peephole amdgpu-spill-sgpr-to-vgpr amdgpu-use-divergent-register-indexing amdgpu-vgpr-index-mode
        amdgpu-waitcnt-forcezero
        """.split(),  # noqa: SIM905
        SWITCH,
    ),
    **dict.fromkeys(
        (
            "amdgpu-max-memory-clause",
            "amdgpu-promote-alloca-to-vector-limit",
            "amdgpu-s-branch-bits",
            "amdgpu-long-branch-factor",
        ),
        _NUMBER,
    ),
    **dict.fromkeys(("opt-bisect-limit", "stress-regalloc", "tail-dup-size", "tail-dup-placement-threshold"), _NUMBER),
    "amdgpu-atomic-optimizer-strategy": ("DPP", "Iterative", "None"),
    "amdhsa-code-object-version": ("4", "5", "6"),
    "global-isel-abort": ("0", "1", "2"),
    "nvptx-prec-divf32": ("0", "1", "2", "3"),
    "nvptx-prec-sqrtf32": SWITCH,
    "nvptx-fma-level": ("0", "1", "2"),
}
# Options of llc itself.
_DRIVER: dict[str, tuple[str, ...] | None] = {
    **{f"enable-no-{kind}-fp-math": SWITCH for kind in ("infs", "nans", "signed-zeros")},
    **dict.fromkeys(("O0", "O1", "O2", "O3"), ("",)),
    "O": ("0", "1", "2", "3"),
    "denormal-fp-math": DENORMAL_MODES,
    "denormal-fp-math-f32": DENORMAL_MODES,
    "frame-pointer": ("all", "non-leaf", "none"),
    "asm-verbose": SWITCH,
    "relocation-model": ("static", "pic"),
    "target-abi": ("ilp32", "ilp32f", "ilp32d"),
}


@dataclass
class LlvmliteFlags:
    level: int = 2
    verbose: bool = True
    relocation: str = "default"
    abi: str = ""
    attributes: dict[str, str] = field(default_factory=dict)  # for functions that lack them
    process_wide: list[str] = field(default_factory=list)


def llvmlite_flags(words: Sequence[str]) -> LlvmliteFlags:
    flags = {flag.name: flag for flag in known_flags(words, _PROCESS_WIDE | _DRIVER, "the llvmlite toolchain")}
    options = LlvmliteFlags(attributes=implied_attributes(words))
    for flag in flags.values():
        _apply(options, flag)
    return options


def _apply(options: LlvmliteFlags, flag: Flag) -> None:
    name, value, _ = flag
    if name in _PROCESS_WIDE:
        if _PROCESS_WIDE[name] is _NUMBER and not value.removeprefix("-").isdigit():
            raise InputError(f"invalid value '{value}' for '-{name}': it takes a number")
        options.process_wide.append(f"-{name}={value or 'true'}")
    elif name[0] == "O":
        options.level = int(name[1:] or value)
    elif name == "asm-verbose":
        options.verbose = flag.is_on
    elif name == "relocation-model":
        options.relocation = value
    elif name == "target-abi":
        options.abi = value
    elif name == "frame-pointer":
        options.attributes[name] = value
