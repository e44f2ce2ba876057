"""What the passes need to know of a processor: its instructions' forms, and how many registers a function may use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Opcode, Slot
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported

STACK_ALIGNMENT = 16
MAX_SCRATCH_OFFSET = 4095  # the 12-bit field of a buffer instruction
SYSTEMS = ("amdhsa", "amdpal", "mesa3d")
LDS_SIZE = 65536
SIMDS = 4  # that share one work-group's waves


class RegisterBudget(NamedTuple):
    """How many registers of each file the allocator may use."""

    sgprs: int
    vgprs: int


@dataclass(frozen=True)
class Forms:
    """The encodings of one operation. A VALU operation may have a 32-bit form beside the general one."""

    general: Opcode
    short: Opcode | None
    sources: tuple[Slot, ...]


class Subtarget:
    def __init__(self, processor: Processor, triple: str) -> None:
        if (
            processor.has("mai-insts")
            or processor.has("gfx10-1-insts")
            or processor.has("gfx11-insts")
            or not processor.has("gfx8-insts")
        ):
            raise Unsupported(f"the built-in code generator does not support {processor.name}")
        if processor.has("enable-flat-scratch"):
            raise Unsupported("the built-in code generator does not support the feature enable-flat-scratch")
        self.processor = processor
        self.system = next((name for name in SYSTEMS if name in triple.split("-")), "")
        self.is_hsa = self.system == "amdhsa"
        self.wave_size = processor.wave_size
        self.mask_words = processor.wave_size // 32
        self.wave_shift = processor.wave_size.bit_length() - 1
        self.isa = instruction_set(processor)
        self.may_replay = processor.has("xnack-support") and processor.xnack is not False
        self.max_waves, self.vgpr_file, self.vgpr_granule = (
            processor.max_waves,
            processor.vgpr_file,
            processor.vgpr_granule,
        )
        self.max_scratch = processor.max_wave_scratch // self.wave_size  # bytes for each lane
        self._units: dict[str, Unit] = {}
        self._forms: dict[str, Forms] = {}

    def has(self, operation: str) -> bool:
        return self.isa.spelling(operation) is not None

    def require(self, operation: str) -> str:
        """Its mnemonic."""
        mnemonic = self.isa.spelling(operation)
        if mnemonic is None:
            raise Unsupported(f"{self.processor.name} has no {operation}")
        return mnemonic

    def forms(self, operation: str) -> Forms:
        if operation not in self._forms:
            opcodes = [opcode for opcode in self.isa.opcodes(self.require(operation)) if not opcode.extension]
            short = next((opcode for opcode in opcodes if opcode.encoding in ("VOP1", "VOP2", "VOPC")), None)
            general = next((opcode for opcode in opcodes if opcode.encoding == "VOP3"), opcodes[0])
            sources = tuple(slot for slot in general.slots if not slot.is_destination)
            self._forms[operation] = Forms(general, short, sources)
        return self._forms[operation]

    def unit(self, operation: str) -> Unit:
        """NONE for a generic or pseudo operation."""
        if operation not in self._units:
            self._units[operation] = unit_of(self.forms(operation).general) if self.has(operation) else Unit.NONE
        return self._units[operation]

    def is_vector_comparison(self, operation: str) -> bool:
        short = self.forms(operation).short if self.unit(operation) is Unit.VALU else None
        return short is not None and short.encoding == "VOPC"

    def mask_op(self, stem: str) -> str:
        """The scalar operation on a whole lane mask: `s_and_b64` for `s_and` in wave64."""
        return f"{stem}_b{self.wave_size}"

    def extra_sgprs(self, vcc: bool, flat_scratch: bool) -> int:
        """The SGPRs that the hardware adds to a wave's allocation for VCC, XNACK_MASK and FLAT_SCRATCH."""
        if not self.processor.flat_scratch_sgpr:
            return 2 * vcc
        return 6 if flat_scratch else 4 if self.may_replay else 2 * vcc

    def budget(self, attributes: Mapping[str, str]) -> RegisterBudget:
        """The registers that still let the largest work-group, and the waves that were asked for, fit."""
        group_waves = -(-largest_work_group(attributes) // self.wave_size)
        waves = max(-(-group_waves // SIMDS), min(integers(attributes, "amdgpu-waves-per-eu", 1)[0], self.max_waves))
        vgprs = min(256, self.vgpr_file // waves // self.vgpr_granule * self.vgpr_granule)
        extra = self.extra_sgprs(vcc=True, flat_scratch=True)
        sgprs = self.processor.addressable_sgprs
        if self.processor.sgpr_file:
            sgprs = min(sgprs, (96 if self.processor.has("sgpr-init-bug") else 800 // waves // 16 * 16) - extra)
        asked_sgprs = integers(attributes, "amdgpu-num-sgpr", 0)[0] - extra
        asked_vgprs = integers(attributes, "amdgpu-num-vgpr", 0)[0]
        return RegisterBudget(
            asked_sgprs if 0 < asked_sgprs < sgprs else sgprs, asked_vgprs if 0 < asked_vgprs < vgprs else vgprs
        )

    def occupancy(self, sgprs: int, vgprs: int) -> int:
        """How many waves with these registers fit on one SIMD."""
        waves = min(self.max_waves, self.vgpr_file // self.vgpr_granule // max(1, -(-vgprs // self.vgpr_granule)))
        return min(waves, 800 // max(sgprs, 1)) if self.processor.sgpr_file else waves


def integers(attributes: Mapping[str, str], name: str, *default: int) -> tuple[int, ...]:
    """The numbers in an attribute such as `"amdgpu-waves-per-eu"="2,4"`."""
    if name not in attributes:
        return default
    try:
        return tuple(int(part) for part in attributes[name].split(","))
    except ValueError:
        raise Unsupported(f"cannot read the attribute {name}") from None


def largest_work_group(attributes: Mapping[str, str]) -> int:
    return min(max(integers(attributes, "amdgpu-flat-work-group-size", 1024)[-1], 1), 1024)
