"""The AMDGPU processors, each a generation and a set of named features. Features go by LLVM's names."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

from wavecheck.backends.errors import InputError, Unsupported


@dataclass(frozen=True)
class Processor:
    """A processor with the user's `-mattr` applied."""

    name: str  # always the gfx name, as in `gfx803` for `fiji`
    elf_machine: int  # EF_AMDGPU_MACH
    features: frozenset[str]
    wave_size: int
    xnack: bool | None = None  # None is "any", or that the processor has no such mode
    sramecc: bool | None = None

    def __hash__(self) -> int:
        return self.elf_machine  # a key of many caches, so it must be quick

    def has(self, feature: str) -> bool:
        return feature in self.features

    @property
    def version(self) -> tuple[int, int, int]:
        """Major, minor and stepping."""
        return int(self.name[3:-2]), int(self.name[-2], 16), int(self.name[-1], 16)

    @cached_property
    def generation(self) -> int:
        """8, 9, 10 or 11."""
        return int(self.name[3:-2])

    @property
    def addressable_sgprs(self) -> int:
        return 106 if self.generation >= 10 else 102

    @property
    def target_id(self) -> str:
        """The name with its modes, as in `gfx90a:sramecc+:xnack-`."""
        modes = (("sramecc", self.sramecc), ("xnack", self.xnack))
        return self.name + "".join(f":{mode}{'+' if on else '-'}" for mode, on in modes if on is not None)


def _features(names: str, base: frozenset[str] = frozenset(), without: str = "") -> frozenset[str]:
    return (base | set(names.split())) - set(without.split())


_GFX8 = _features(
    "sdwa sdwa-mac dpp-broadcasts movrel vgpr-index-mode scalar-stores s-memtime-inst mad-mac-f32-insts "
    "unpacked-d16-vmem lds-direct gds gws ds-src2-insts"
)
_GFX9 = _features(
    "gfx9-insts vop3p sdwa-scalar sdwa-omod sdwa-sdst add-no-carry-insts aperture-regs flat-inst-offsets "
    "flat-global-insts flat-scratch-insts scalar-atomics xnack-support",
    _GFX8,
    without="sdwa-mac movrel unpacked-d16-vmem",
)
_GFX900 = _features("mad-mix-insts", _GFX9)
_GFX906 = _features("fma-mix-insts dl-insts dot1-insts dot2-insts dot7-insts dot10-insts sramecc-support", _GFX9)
_GFX908 = _features(
    "mai-insts dot3-insts dot4-insts dot5-insts dot6-insts pk-fmac-f16-inst atomic-fadd-no-rtn-insts", _GFX906
)
_GFX90A = _features(
    "gfx90a-insts packed-fp32-ops packed-tid dpp-64bit fmacf64-inst atomic-fadd-rtn-insts kernarg-preload",
    _GFX908,
    without="lds-direct gds ds-src2-insts",
)
_GFX942 = _features(
    "gfx940-insts architected-flat-scratch fp8-insts fp8-conversion-insts xf32-insts flat-atomic-fadd-f32-inst",
    _GFX90A,
    without="mad-mac-f32-insts",
)
_GFX1010 = _features(
    "gfx10-insts gfx10-1-insts vop3-literal dpp8 movrel vscnt no-sdst-cmpx fma-mix-insts dl-insts pk-fmac-f16-inst",
    _GFX9,
    without="dpp-broadcasts vgpr-index-mode",
)
_GFX1011 = _features("dot1-insts dot2-insts dot5-insts dot6-insts dot7-insts dot10-insts", _GFX1010)
_GFX1030 = _features(
    "gfx10-3-insts",
    _GFX1011,
    without="gfx10-1-insts xnack-support scalar-stores scalar-atomics mad-mac-f32-insts ds-src2-insts",
)
_GFX1100 = _features(
    "gfx11-insts true16 real-true16 vopd architected-flat-scratch packed-tid dot8-insts dot9-insts "
    "atomic-fadd-no-rtn-insts atomic-fadd-rtn-insts flat-atomic-fadd-f32-inst",
    _GFX1030,
    without="sdwa sdwa-scalar sdwa-omod sdwa-sdst lds-direct s-memtime-inst dot1-insts dot2-insts dot6-insts",
)

PROCESSORS = {
    name: Processor(name, elf_machine, features, wave_size=32 if "gfx10-insts" in features else 64)
    for name, elf_machine, features in (
        ("gfx801", 0x28, _features("xnack-support", _GFX8)),
        ("gfx802", 0x29, _features("sgpr-init-bug", _GFX8)),
        ("gfx803", 0x2A, _GFX8),
        ("gfx805", 0x3C, _features("sgpr-init-bug", _GFX8)),
        ("gfx810", 0x2B, _features("xnack-support", _GFX8, without="unpacked-d16-vmem")),
        ("gfx900", 0x2C, _GFX900),
        ("gfx902", 0x2D, _GFX900),
        ("gfx904", 0x2E, _features("fma-mix-insts", _GFX9)),
        ("gfx906", 0x2F, _GFX906),
        ("gfx908", 0x30, _GFX908),
        ("gfx909", 0x31, _GFX900),
        ("gfx90a", 0x3F, _GFX90A),
        ("gfx90c", 0x32, _GFX900),
        ("gfx942", 0x4C, _GFX942),
        ("gfx1010", 0x33, _GFX1010),
        ("gfx1011", 0x34, _GFX1011),
        ("gfx1012", 0x35, _GFX1011),
        ("gfx1030", 0x36, _GFX1030),
        ("gfx1031", 0x37, _GFX1030),
        ("gfx1032", 0x38, _GFX1030),
        ("gfx1033", 0x39, _GFX1030),
        ("gfx1034", 0x3E, _GFX1030),
        ("gfx1035", 0x3D, _GFX1030),
        ("gfx1036", 0x45, _GFX1030),
        ("gfx1100", 0x41, _features("user-sgpr-init16-bug", _GFX1100)),
        ("gfx1101", 0x46, _GFX1100),
        ("gfx1102", 0x47, _features("user-sgpr-init16-bug", _GFX1100)),
        ("gfx1103", 0x44, _GFX1100),
    )
}

CODE_NAMES = {
    "carrizo": "gfx801",
    "iceland": "gfx802",
    "tonga": "gfx802",
    "fiji": "gfx803",
    "polaris10": "gfx803",
    "polaris11": "gfx803",
    "tongapro": "gfx805",
    "stoney": "gfx810",
}

_UNMODELLED_PROCESSORS = _features(
    "generic generic-hsa gfx600 gfx601 gfx602 gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 tahiti pitcairn verde "
    "hainan oland kaveri hawaii kabini mullins bonaire gfx940 gfx941 gfx950 gfx1013 gfx1150 gfx1151 gfx1152 gfx1153 "
    "gfx1200 gfx1201 gfx1250 gfx1251 gfx9-generic gfx9-4-generic gfx10-1-generic gfx10-3-generic gfx11-generic "
    "gfx12-generic r600 r630 rs880 rv670 rv710 rv730 rv770 cedar cypress juniper redwood sumo barts caicos cayman turks"
)

# Features that steer a compiler's choices or a mode of the hardware, and leave the instruction set as it is.
_SWITCHES = _features(
    "cumode tgsplit enable-flat-scratch flat-for-global promote-alloca load-store-opt enable-ds128 trap-handler "
    "unaligned-access-mode unaligned-buffer-access unaligned-ds-access unaligned-scratch-access fast-fmaf "
    "max-private-element-size-4 max-private-element-size-8 max-private-element-size-16 unsafe-ds-offset-folding "
    "si-scheduler enable-prt-strict-null auto-waitcnt-before-barrier back-off-barrier precise-memory half-rate-64-ops "
    "fp32-denormals fp64-denormals fp64-fp16-denormals fp-exceptions dx10-clamp code-object-v3 vgpr-spilling "
    "dumpcode DumpCode real-true16 sgpr-init-bug user-sgpr-init16-bug"
)
# What clang lists for every processor that we model.
_UNIVERSAL = _features("16-bit-insts ci-insts dpp fp64 gfx8-insts s-memrealtime flat-address-space inv-2pi-inline-imm")


@cache
def find_processor(mcpu: str, mattr: str = "") -> Processor:
    """The processor for `-mcpu` (a name or a target id) and `-mattr` (`+a,-b`; the last word on a feature wins)."""
    name, *modes = mcpu.split(":")
    processor = PROCESSORS.get(CODE_NAMES.get(name, name))
    if processor is None:
        if name in _UNMODELLED_PROCESSORS:
            raise Unsupported(f"processor {name} is not supported")
        raise InputError(f"'{name}' is not a recognized processor for this target")
    requests = [mode[-1:] + mode[:-1] for mode in modes] + mattr.replace(" ", "").split(",")
    wanted = {request.lstrip("+-"): not request.startswith("-") for request in requests if request}
    if wanted.get("wavefrontsize32") and wanted.get("wavefrontsize64"):
        raise Unsupported("wavefrontsize32 and wavefrontsize64 together are not supported")
    for feature, enabled in wanted.items():
        processor = _with_feature(processor, feature, enabled)
    return processor


def processor_for_elf_machine(elf_machine: int) -> Processor:
    """The processor that an ELF header's EF_AMDGPU_MACH names."""
    for processor in PROCESSORS.values():
        if processor.elf_machine == elf_machine:
            return processor
    raise Unsupported(f"processor {elf_machine:#x} (EF_AMDGPU_MACH) is not supported")


def _with_feature(processor: Processor, feature: str, enabled: bool) -> Processor:
    if feature == "xnack":
        return replace(processor, xnack=enabled) if processor.has("xnack-support") else processor
    if feature in ("sramecc", "sram-ecc"):
        return replace(processor, sramecc=enabled) if processor.has("sramecc-support") else processor
    if feature in ("wavefrontsize32", "wavefrontsize64"):
        if not enabled:
            return processor
        if feature == "wavefrontsize32" and processor.generation < 10:
            raise Unsupported(f"{processor.name} has no wave32 mode")
        return replace(processor, wave_size=int(feature[-2:]))
    if feature in _SWITCHES:
        features = processor.features | {feature} if enabled else processor.features - {feature}
        return replace(processor, features=features)
    if enabled == (processor.has(feature) or feature in _UNIVERSAL):
        return processor
    raise Unsupported(f"feature {'+' if enabled else '-'}{feature} is not supported on {processor.name}")
