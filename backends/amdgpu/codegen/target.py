"""What the passes need to know of a processor: its instructions' forms, and how many registers a function may use."""

from dataclasses import dataclass
from typing import NamedTuple

from wavecheck.backends.amdgpu.codegen.cache_control import cache_control
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import Opcode, Slot
from wavecheck.backends.amdgpu.isa.registers import VECTOR_REGISTERS
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of
from wavecheck.backends.amdgpu.occupancy import extra_sgprs, most_sgprs, most_vgprs, waves_for_group
from wavecheck.backends.amdgpu.occupancy_requests import OccupancyRequest
from wavecheck.backends.amdgpu.processors import Processor, operating_system
from wavecheck.backends.errors import Unsupported

STACK_ALIGNMENT = 16
MAX_SCRATCH_OFFSET = 4095  # the 12-bit field of a buffer instruction
FIXED_SGPRS = 96  # what every wave takes under sgpr-init-bug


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
        if processor.members or processor.has("gfx10-1-insts") or not processor.has("gfx8-insts"):
            raise Unsupported(f"the built-in code generator does not support {processor.name}")
        self.has_flat_scratch = processor.has("architected-flat-scratch")  # so s[0:3] hold no descriptor
        for feature in ("tgsplit",) if self.has_flat_scratch else ("tgsplit", "enable-flat-scratch"):
            if processor.has(feature):
                raise Unsupported(f"the built-in code generator does not support the feature {feature}")
        self.processor = processor
        self.system = operating_system(triple)
        self.is_hsa = self.system == "amdhsa"
        self.wave_size = processor.wave_size
        self.mask_words = processor.wave_size // 32
        self.stack_scale = 1 if self.has_flat_scratch else processor.wave_size  # how far SP moves for a lane's byte
        self.stack_shift = self.stack_scale.bit_length() - 1
        self.vgpr_alignment = 2 if processor.has("gfx90a-insts") else 1  # of a tuple
        self.pads_user_sgprs = processor.has("user-sgpr-init16-bug") and processor.wave_size == 32
        self.caches = cache_control(processor)
        self.isa = instruction_set(processor)
        self.may_replay = processor.has("xnack-support") and processor.xnack is not False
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
        return extra_sgprs(self.processor, vcc, flat_scratch, self.may_replay)

    def budget(self, request: OccupancyRequest) -> RegisterBudget:
        """The registers that still let the largest work-group, and the waves that were asked for, fit."""
        processor, extra = self.processor, self.extra_sgprs(vcc=True, flat_scratch=True)
        waves = max(waves_for_group(processor, request.group_sizes[1]), request.waves[0])
        vgprs = min(most_vgprs(processor, waves), VECTOR_REGISTERS, request.vgprs or VECTOR_REGISTERS)
        sgprs = FIXED_SGPRS - extra if processor.has("sgpr-init-bug") else processor.addressable_sgprs
        sgprs, asked = min(sgprs, most_sgprs(processor, waves, extra)), (request.sgprs or 0) - extra
        return RegisterBudget(asked if 0 < asked < sgprs else sgprs, vgprs)
