"""The AMDGPU processors, each a record of named features and sizes. Only this file knows their names and numbers.

Features go by their names in LLVM's AMDGPU.td. Those that it does not list are:

    addr64                    a buffer instruction can take a 64-bit address from its VGPRs
    dpp-broadcasts            DPP has row_bcast and the shifts of a whole wave
    doorbell-id               a trap handler finds the queue itself
    flat-scratch-is-pointer   FLAT_SCRATCH is an address, and not an offset and a size
    fract-bug                 v_fract_f64 does not clamp its result below 1
    gfx10-1-insts             what gfx10.3 dropped
    ieee-mode                 MODE has the bits IEEE and DX10_CLAMP
    lds-direct                the operand lds_direct
    lds-requires-m0-init      M0 limits the addresses of LDS
    min-max-denorm-modes      v_min and v_max flush denormals when MODE says so
    private-range-checked     scratch accesses are checked against their descriptor
    split-barriers            s_barrier_signal and s_barrier_wait
    split-counters            s_wait_loadcnt and its kin
    swizzle-element-size      a buffer descriptor has ELEMENT_SIZE in its last word
    usable-div-scale-flag     v_div_scale_f64 writes a right flag
    usable-ds-offset          a DS offset may be added to a negative address
    wave-wide-bpermute        ds_permute and ds_bpermute reach all 64 lanes
    wave32                    it has that mode, and prefers it
    wgp-mode                  a work-group may span two compute units
    zeroes-high-16-bits       most 16-bit operations clear the other half of their destination
"""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple, Self

from wavecheck.backends.errors import InputError, Unsupported

KIB = 1024

# What a wave can wait for (WaitEventType in LLVM's SIInsertWaitcnts.cpp). An atomic that returns is a load.
Event = Literal["load", "store", "sample", "bvh", "lds", "gds", "smem", "message", "export"]


class Counter(NamedTuple):
    name: str
    limit: int  # the largest count, which does not wait
    events: tuple[Event, ...]


@dataclass(frozen=True)
class Processor:
    """A processor with the user's `-mattr` applied. The defaults are those of gfx6."""

    name: str = ""  # always the gfx name, as in `gfx803` for `fiji`
    version: tuple[int, int, int] = (0, 0, 0)  # major, minor and stepping
    elf_machine: int = 0  # EF_AMDGPU_MACH
    members: tuple[str, ...] = ()  # the processors that run a generic target's code
    family: str = "gfx6"  # its column in the tables of opcodes and encodings
    features: frozenset[str] = frozenset()
    wave_size: int = 64
    xnack: bool | None = None  # None is "any", or that the processor has no such mode
    sramecc: bool | None = None

    addressable_sgprs: int = 104
    sgpr_file: int = 512  # the SGPRs that a SIMD shares out, or 0 where each wave has all of its own
    sgpr_granule: int = 8  # how many it hands out at a time
    flat_scratch_sgpr: int | None = None  # where FLAT_SCRATCH lies among the scalar operands, if it does
    ttmps: int = 12
    wave64_vgpr_file: int = 256
    wave64_vgpr_granule: int = 4
    max_waves: int = 10  # on one SIMD
    constant_bus_limit: int = 1
    lds_bytes: int = 32 * KIB  # that one work-group can address
    lds_granule: int = 256  # the unit in which llc states its size in COMPUTE_PGM_RSRC2
    max_wave_scratch: int = (2**13 - 1) * KIB

    # The immediate offsets of memory instructions, in bytes.
    smem_offsets: range = range(0, 4 * 2**8, 4)
    buffer_offsets: range = range(2**12)
    flat_offsets: range = range(1)
    global_offsets: range = range(1)  # and those of scratch instructions

    counters: tuple[Counter, ...] = ()

    def __hash__(self) -> int:
        return self.elf_machine  # a key of many caches, so it must be quick

    def has(self, feature: str) -> bool:
        return feature in self.features

    def plus(self, features: str = "", without: str = "", **fields: Any) -> Self:
        """A relative of this processor."""
        return replace(self, features=(self.features | set(features.split())) - set(without.split()), **fields)

    def counter_for(self, event: Event) -> Counter:
        return next(counter for counter in self.counters if event in counter.events)

    @property
    def vgpr_file(self) -> int:
        """The VGPRs that a SIMD shares out, in this wave size."""
        return self.wave64_vgpr_file * 64 // self.wave_size

    @property
    def vgpr_granule(self) -> int:
        """How many it hands out at a time."""
        return self.wave64_vgpr_granule * 64 // self.wave_size

    @property
    def vgpr_encoding_granule(self) -> int:
        """The unit in which a kernel descriptor counts VGPRs."""
        return 8 if self.wave_size == 32 or self.has("gfx90a-insts") else 4

    @property
    def target_id(self) -> str:
        """The name with its modes, as in `gfx90a:sramecc+:xnack-`."""
        modes = (("sramecc", self.sramecc), ("xnack", self.xnack))
        return self.name + "".join(f":{mode}{'+' if on else '-'}" for mode, on in modes if on is not None)


def _signed(bits: int) -> range:
    return range(-(1 << bits - 1), 1 << bits - 1)


_EXPCNT = Counter("expcnt", 7, ("export",))
_LGKM: tuple[Event, ...] = ("lds", "gds", "smem", "message")
_LOADS: tuple[Event, ...] = ("load", "sample", "bvh")

_GFX6 = Processor().plus(
    "fp64 movrel addr64 mad-mac-f32-insts s-memtime-inst ds-src2-insts lds-direct gds gws image-insts mimg-r128 "
    "extended-image-insts trig-reduced-range ieee-mode fract-bug lds-requires-m0-init private-range-checked "
    "swizzle-element-size vmem-write-vgpr-in-order",
    counters=(Counter("vmcnt", 15, (*_LOADS, "store")), _EXPCNT, Counter("lgkmcnt", 15, _LGKM)),
)
_GFX7 = _GFX6.plus(
    "ci-insts flat-address-space usable-ds-offset usable-div-scale-flag",
    without="fract-bug",
    family="gfx7",
    flat_scratch_sgpr=104,
    lds_bytes=64 * KIB,
    lds_granule=512,
    smem_offsets=range(0, 4 * 2**32, 4),
)
_GFX8 = _GFX7.plus(
    "gfx8-insts gcn3-encoding 16-bit-insts inv-2pi-inline-imm int-clamp-insts s-memrealtime sdwa sdwa-mac dpp "
    "dpp-broadcasts vgpr-index-mode scalar-stores unpacked-d16-vmem wave-wide-bpermute zeroes-high-16-bits",
    without="addr64",
    family="gfx8",
    addressable_sgprs=102,
    sgpr_file=800,
    sgpr_granule=16,
    flat_scratch_sgpr=102,
    smem_offsets=range(2**20),
)
_GFX9 = _GFX8.plus(
    "gfx9-insts vop3p sdwa-scalar sdwa-omod sdwa-sdst add-no-carry-insts aperture-regs flat-inst-offsets "
    "flat-global-insts flat-scratch-insts scalar-atomics xnack-support r128-a16 flat-scratch-is-pointer doorbell-id "
    "min-max-denorm-modes vmem-to-lds-load-insts negative-scratch-offset-bug",
    without="sdwa-mac movrel unpacked-d16-vmem mimg-r128 trig-reduced-range lds-requires-m0-init "
    "private-range-checked swizzle-element-size",
    family="gfx9",
    ttmps=16,
    smem_offsets=_signed(21),
    flat_offsets=range(2**12),
    global_offsets=_signed(13),
    counters=(Counter("vmcnt", 63, (*_LOADS, "store")), _EXPCNT, Counter("lgkmcnt", 15, _LGKM)),
)
_GFX900 = _GFX9.plus("mad-mix-insts")
_GFX906 = _GFX9.plus("fma-mix-insts dl-insts dot1-insts dot2-insts dot7-insts dot10-insts sramecc-support")
_GFX908 = _GFX906.plus(
    "mai-insts dot3-insts dot4-insts dot5-insts dot6-insts pk-fmac-f16-inst atomic-fadd-no-rtn-insts"
)
_GFX90A = _GFX908.plus(
    "gfx90a-insts packed-fp32-ops packed-tid dpp-64bit fmacf64-inst atomic-fadd-rtn-insts kernarg-preload",
    without="lds-direct gds ds-src2-insts extended-image-insts",
    wave64_vgpr_file=512,
    wave64_vgpr_granule=8,
    max_waves=8,
)
_GFX9_4 = _GFX90A.plus(
    "gfx940-insts architected-flat-scratch flat-atomic-fadd-f32-inst", without="mad-mac-f32-insts image-insts"
)
_GFX942 = _GFX9_4.plus("fp8-insts fp8-conversion-insts xf32-insts")
_GFX950 = _GFX942.plus(
    "gfx950-insts bitop3-insts permlane16-swap permlane32-swap prng-inst dot12-insts dot13-insts",
    without="xf32-insts",
    lds_bytes=160 * KIB,
    lds_granule=2048,
)
_GFX10 = _GFX9.plus(
    "gfx10-insts wave32 wgp-mode vop3-literal dpp8 movrel vscnt no-sdst-cmpx fma-mix-insts dl-insts pk-fmac-f16-inst "
    "mimg-r128 a16 g16 nsa-encoding no-data-dep-hazard",
    without="dpp-broadcasts vgpr-index-mode r128-a16 wave-wide-bpermute zeroes-high-16-bits "
    "negative-scratch-offset-bug",
    family="gfx10",
    wave_size=32,
    addressable_sgprs=106,
    sgpr_file=0,
    flat_scratch_sgpr=None,
    wave64_vgpr_file=512,
    max_waves=20,
    constant_bus_limit=2,
    flat_offsets=range(2**11),
    global_offsets=_signed(12),
    counters=(Counter("vmcnt", 63, _LOADS), _EXPCNT, Counter("lgkmcnt", 63, _LGKM), Counter("vscnt", 63, ("store",))),
)
_GFX1010 = _GFX10.plus(
    "gfx10-1-insts vcmpx-permlane-hazard vmem-to-scalar-write-hazard smem-to-vector-write-hazard "
    "vcmpx-exec-war-hazard lds-branch-vmem-war-hazard nsa-to-vmem-bug offset-3f-bug flat-segment-offset-bug "
    "negative-unaligned-scratch-offset-bug lds-misaligned-bug"
)
_GFX10_DOTS = "dot1-insts dot2-insts dot5-insts dot6-insts dot7-insts dot10-insts"
_GFX1030 = _GFX10.plus(
    f"gfx10-3-insts shader-cycles-register gfx10_a-encoding gfx10_b-encoding {_GFX10_DOTS}",
    without="xnack-support scalar-stores scalar-atomics mad-mac-f32-insts ds-src2-insts",
    wave64_vgpr_granule=8,
    max_waves=16,
)
_GFX11 = _GFX1030.plus(
    "gfx11-insts true16 real-true16 vopd architected-flat-scratch packed-tid dot8-insts dot9-insts dot12-insts "
    "atomic-fadd-no-rtn-insts atomic-fadd-rtn-insts flat-atomic-fadd-f32-inst partial-nsa-encoding "
    "vcmpx-permlane-hazard",
    without="sdwa sdwa-scalar sdwa-omod sdwa-sdst lds-direct s-memtime-inst dot1-insts dot2-insts dot6-insts "
    "vmem-to-lds-load-insts s-memrealtime",
    family="gfx11",
    max_wave_scratch=(2**15 - 1) * 256,
    flat_offsets=range(2**12),
    global_offsets=_signed(13),
)
_GFX11_0 = _GFX11.plus("valu-trans-use-hazard mad-intra-fwd-bug")
_GFX11_5 = _GFX11.plus("salu-float dpp-src1-sgpr required-export-priority")
_GFX12 = _GFX11.plus(
    "gfx12-insts salu-float dpp-src1-sgpr pseudo-scalar-trans architected-sgprs restricted-soffset split-barriers "
    "split-counters scalar-dwordx3-loads fp8-conversion-insts dot11-insts ieee-minimum-maximum-insts "
    "wave-wide-bpermute",
    without="shader-cycles-register gds gws ieee-mode dot5-insts real-true16 vmem-write-vgpr-in-order",
    family="gfx12",
    max_wave_scratch=(2**18 - 1) * 256,
    smem_offsets=_signed(24),
    buffer_offsets=range(2**23),
    flat_offsets=_signed(24),
    global_offsets=_signed(24),
    counters=(
        Counter("loadcnt", 63, ("load",)),
        Counter("storecnt", 63, ("store",)),
        Counter("samplecnt", 63, ("sample",)),
        Counter("bvhcnt", 7, ("bvh",)),
        Counter("dscnt", 63, ("lds",)),
        Counter("kmcnt", 31, ("smem", "message")),
        _EXPCNT,
    ),
)


def _with_more_vgprs(base: Processor) -> Processor:
    return base.plus("allocate1_5xvgprs", wave64_vgpr_file=768, wave64_vgpr_granule=12)


class _Entry(NamedTuple):
    """It becomes a `Processor` only when it is asked for, so that a longer list costs nothing at start-up."""

    base: Processor
    elf_machine: int
    version_of: str  # the name of a processor that has its version
    members: str = ""


def _named(base: Processor, **elf_machines: int) -> dict[str, _Entry]:
    return {name: _Entry(base, number, name) for name, number in elf_machines.items()}


PROCESSORS = {
    **_named(_GFX6, gfx600=0x20, gfx601=0x21, gfx602=0x3A),
    **_named(_GFX7, gfx700=0x22, gfx701=0x23, gfx702=0x24, gfx703=0x25, gfx704=0x26, gfx705=0x3B),
    **_named(_GFX8.plus("xnack-support"), gfx801=0x28),
    **_named(_GFX8.plus("sgpr-init-bug"), gfx802=0x29, gfx805=0x3C),
    **_named(_GFX8, gfx803=0x2A),
    **_named(_GFX8.plus("xnack-support", without="unpacked-d16-vmem"), gfx810=0x2B),
    **_named(_GFX900, gfx900=0x2C, gfx902=0x2D, gfx909=0x31, gfx90c=0x32),
    **_named(_GFX9.plus("fma-mix-insts"), gfx904=0x2E),
    **_named(_GFX906, gfx906=0x2F),
    **_named(_GFX908, gfx908=0x30),
    **_named(_GFX90A, gfx90a=0x3F),
    **_named(_GFX942, gfx942=0x4C),
    **_named(_GFX950, gfx950=0x4F),
    **_named(_GFX1010, gfx1010=0x33),
    **_named(_GFX1010.plus(_GFX10_DOTS), gfx1011=0x34, gfx1012=0x35),
    **_named(_GFX1010.plus("gfx10_a-encoding"), gfx1013=0x42),
    **_named(
        _GFX1030, gfx1030=0x36, gfx1031=0x37, gfx1032=0x38, gfx1033=0x39, gfx1034=0x3E, gfx1035=0x3D, gfx1036=0x45
    ),
    **_named(_with_more_vgprs(_GFX11_0).plus("user-sgpr-init16-bug"), gfx1100=0x41),
    **_named(_with_more_vgprs(_GFX11_0), gfx1101=0x46),
    **_named(_GFX11_0.plus("user-sgpr-init16-bug"), gfx1102=0x47),
    **_named(_GFX11_0, gfx1103=0x44),
    **_named(_GFX11_5, gfx1150=0x43, gfx1152=0x55, gfx1153=0x58),
    **_named(_with_more_vgprs(_GFX11_5), gfx1151=0x4A),
    **_named(_with_more_vgprs(_GFX12), gfx1200=0x48, gfx1201=0x4E),
    "gfx9-generic": _Entry(_GFX9, 0x51, "gfx900", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"),
    "gfx9-4-generic": _Entry(_GFX9_4, 0x5F, "gfx940", "gfx942 gfx950"),
    "gfx10-1-generic": _Entry(_GFX1010, 0x52, "gfx1010", "gfx1010 gfx1011 gfx1012 gfx1013"),
    "gfx10-3-generic": _Entry(_GFX1030, 0x53, "gfx1030", "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"),
    "gfx11-generic": _Entry(
        _GFX11_0.plus("user-sgpr-init16-bug required-export-priority"),
        0x54,
        "gfx1103",
        "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    ),
    "gfx12-generic": _Entry(_with_more_vgprs(_GFX12), 0x59, "gfx1200", "gfx1200 gfx1201"),
}

CODE_NAMES = {
    "generic": "gfx600",
    "generic-hsa": "gfx700",
    "tahiti": "gfx600",
    "pitcairn": "gfx601",
    "verde": "gfx601",
    "hainan": "gfx602",
    "oland": "gfx602",
    "kaveri": "gfx700",
    "hawaii": "gfx701",
    "kabini": "gfx703",
    "mullins": "gfx703",
    "bonaire": "gfx704",
    "carrizo": "gfx801",
    "iceland": "gfx802",
    "tonga": "gfx802",
    "fiji": "gfx803",
    "polaris10": "gfx803",
    "polaris11": "gfx803",
    "tongapro": "gfx805",
    "stoney": "gfx810",
}

# R600, the prototypes of gfx942, and gfx1250 and all that follow it.
_UNMODELLED = (
    r"r6[03]0|rs880|rv(670|7[137]0)|cedar|cypress|juniper|redwood|sumo|barts|caicos|cayman|turks"
    r"|gfx94[01]|gfx(1[12][7-9]|12[56]|1[3-9]\d)[0-9a-f]|gfx(11-7|12-5|1[3-9](-\d)?)-generic"
)
_UNMODELLED_MACHINES = {0x49: "gfx1250", 0x5A: "gfx1251"}

# Features that steer a compiler's choices or a mode of the hardware, and leave the instruction set as it is.
_SWITCHES = Processor().plus(
    "cumode tgsplit enable-flat-scratch flat-for-global promote-alloca load-store-opt enable-ds128 trap-handler "
    "unaligned-access-mode unaligned-buffer-access unaligned-ds-access unaligned-scratch-access fast-fmaf "
    "max-private-element-size-4 max-private-element-size-8 max-private-element-size-16 unsafe-ds-offset-folding "
    "si-scheduler enable-prt-strict-null auto-waitcnt-before-barrier back-off-barrier precise-memory half-rate-64-ops "
    "fp32-denormals fp64-denormals fp64-fp16-denormals fp-exceptions dx10-clamp code-object-v3 vgpr-spilling "
    "dumpcode DumpCode real-true16 sgpr-init-bug user-sgpr-init16-bug block-vgpr-csr architected-sgprs "
    "dynamic-vgpr dynamic-vgpr-block-size-32"
)


@cache
def find_processor(mcpu: str, mattr: str = "") -> Processor:
    """The processor for `-mcpu` (a name or a target id) and `-mattr` (`+a,-b`; the last word on a feature wins)."""
    name, *modes = mcpu.split(":")
    name = CODE_NAMES.get(name, name)
    if name not in PROCESSORS:
        if re.fullmatch(_UNMODELLED, name):
            raise Unsupported(f"processor {name} is not supported")
        raise InputError(f"'{name}' is not a recognized processor for this target")
    base, elf_machine, digits, members = PROCESSORS[name]
    version = int(digits[3:-2]), int(digits[-2]), int(digits[-1], 16)
    processor = replace(base, name=name, version=version, elf_machine=elf_machine, members=tuple(members.split()))
    requests = [mode[-1:] + mode[:-1] for mode in modes] + mattr.replace(" ", "").split(",")
    wanted = {request.lstrip("+-"): not request.startswith("-") for request in requests if request}
    if wanted.get("wavefrontsize32") and wanted.get("wavefrontsize64"):
        raise Unsupported("wavefrontsize32 and wavefrontsize64 together are not supported")
    for feature, enabled in wanted.items():
        processor = _with_feature(processor, feature, enabled)
    return processor


def operating_system(triple: str) -> str:
    """`amdhsa`, `amdpal`, `mesa3d` or nothing. As in LLVM, whatever follows that word is ignored."""
    found = re.search("-(amdhsa|amdpal|mesa3d)", triple)
    return found[1] if found else ""


def default_mcpu(triple: str) -> str:
    """What llc compiles for when it is given no processor."""
    return "generic-hsa" if operating_system(triple) == "amdhsa" else "generic"


def processor_for_elf_machine(elf_machine: int) -> Processor:
    """The processor that an ELF header's EF_AMDGPU_MACH names."""
    for name, entry in PROCESSORS.items():
        if entry.elf_machine == elf_machine:
            return find_processor(name)
    name = _UNMODELLED_MACHINES.get(elf_machine, f"{elf_machine:#x} (EF_AMDGPU_MACH)")
    raise Unsupported(f"processor {name} is not supported")


def _with_feature(processor: Processor, feature: str, enabled: bool) -> Processor:
    if feature == "xnack":
        return replace(processor, xnack=enabled) if processor.has("xnack-support") else processor
    if feature in ("sramecc", "sram-ecc"):
        return replace(processor, sramecc=enabled) if processor.has("sramecc-support") else processor
    if feature in ("wavefrontsize32", "wavefrontsize64"):
        if not enabled:
            return processor
        if feature == "wavefrontsize32" and not processor.has("wave32"):
            raise Unsupported(f"{processor.name} has no wave32 mode")
        return replace(processor, wave_size=int(feature[-2:]))
    if _SWITCHES.has(feature):
        return processor.plus(feature) if enabled else processor.plus(without=feature)
    if enabled == processor.has(feature):
        return processor
    raise Unsupported(f"feature {'+' if enabled else '-'}{feature} is not supported on {processor.name}")
