"""The flags of llc that llvmlite can honour. It would ignore any other silently, so others are refused."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wavecheck.backends.errors import InputError, Unsupported

_BOOLEAN = ("", "0", "1", "true", "false")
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
        _BOOLEAN,
    ),
    **dict.fromkeys(
        ("amdgpu-max-memory-clause", "amdgpu-promote-alloca-to-vector-limit", "amdgpu-s-branch-bits"), _NUMBER
    ),
    **dict.fromkeys(("stress-regalloc", "tail-dup-size", "tail-dup-placement-threshold"), _NUMBER),
    "amdgpu-atomic-optimizer-strategy": ("DPP", "Iterative", "None"),
    "amdhsa-code-object-version": ("4", "5", "6"),
    "global-isel-abort": ("0", "1", "2"),
    "nvptx-prec-divf32": ("0", "1", "2", "3"),
    "nvptx-prec-sqrtf32": _BOOLEAN,
    "nvptx-fma-level": ("0", "1", "2"),
}
_DENORMAL_MODES = ("ieee", "preserve-sign", "positive-zero", "dynamic")
# Options of llc itself.
_DRIVER: dict[str, tuple[str, ...] | None] = {
    **{f"enable-no-{kind}-fp-math": _BOOLEAN for kind in ("infs", "nans", "signed-zeros")},
    **dict.fromkeys(("O0", "O1", "O2", "O3"), ("",)),
    "O": ("0", "1", "2", "3"),
    "denormal-fp-math": _DENORMAL_MODES,
    "denormal-fp-math-f32": _DENORMAL_MODES,
    "frame-pointer": ("all", "non-leaf", "none"),
    "asm-verbose": _BOOLEAN,
    "relocation-model": ("static", "pic"),
    "target-abi": ("ilp32", "ilp32f", "ilp32d"),
}


@dataclass
class LlcFlags:
    level: int = 2
    verbose: bool = True
    relocation: str = "default"
    abi: str = ""
    attributes: dict[str, str] = field(default_factory=dict)  # for functions that lack them
    process_wide: list[str] = field(default_factory=list)


def parse_llc_flags(flags: Sequence[str]) -> LlcFlags:
    options, words, known = LlcFlags(), iter(flags), _PROCESS_WIDE | _DRIVER
    settings = {}
    for word in words:
        name, _, value = word.lstrip("-").partition("=")
        if name not in known:
            raise Unsupported(f"the llvmlite toolchain does not support '{word}'")
        choices = known[name]
        if "=" not in word and "" not in (choices or ()):
            value = next(words, "")
        if not (value.isdigit() if choices is _NUMBER else value in choices):
            raise InputError(f"invalid value '{value}' for '-{name}'")
        settings[name] = value
    for name, value in settings.items():
        _apply(options, name, value)
    return options


def _apply(options: LlcFlags, name: str, value: str) -> None:
    enabled = value not in ("0", "false")
    if name in _PROCESS_WIDE:
        options.process_wide.append(f"-{name}={value or 'true'}")
    elif name[0] == "O":
        options.level = int(name[1:] or value)
    elif name == "asm-verbose":
        options.verbose = enabled
    elif name == "relocation-model":
        options.relocation = value
    elif name == "target-abi":
        options.abi = value
    elif name.startswith("enable-"):
        options.attributes[name.removeprefix("enable-")] = str(enabled).lower()
    else:
        options.attributes[name] = value
