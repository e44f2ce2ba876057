"""Where things lie in the machine's address space."""

from wavecheck.backends.amdgpu.processors import Processor

# Flat addresses with these high words mean LDS and scratch. The driver chooses them. Ours are unlike any likely data,
# as code that goes through an undefined pointer uses whatever its registers hold.
SHARED_APERTURE = 0x2B6D_0000_0000_0000
PRIVATE_APERTURE = 0x2C4E_0000_0000_0000
IMAGE_BASE = 0x5000_0000_0000
MAX_LDS = 1 << 16
MAX_SCRATCH = 1 << 18  # for each lane

# Scratch is not part of global memory, so every wave can have its own at the same address.
SCRATCH_BASE = 0x6000_0100_0000
SCRATCH_WAVE_OFFSET = 0x40_0000  # not zero, so that code which forgets to add it goes wrong
WAVE_SCRATCH = SCRATCH_BASE + SCRATCH_WAVE_OFFSET

ADD_THREAD_ID = 1 << 23  # in word 3 of a buffer descriptor


def scratch_descriptor(processor: Processor, base: int = WAVE_SCRATCH) -> tuple[int, int, int, int]:
    """The buffer descriptor of a wave's scratch, as a callee finds it in s[0:3]."""
    swizzled = 1 << (30 if processor.has("gfx11-insts") else 31)
    index_stride = (3 if processor.wave_size == 64 else 2) << 21
    element_size = 1 << 19 if processor.has("swizzle-element-size") else 0
    return base & 0xFFFF_FFFF, base >> 32 | swizzled, 0xFFFF_FFFF, ADD_THREAD_ID | index_stride | element_size


def flat_scratch_value(processor: Processor, size: int = 0) -> int:
    """What FLAT_SCRATCH must hold for a wave to reach its scratch, with `size` bytes for each lane."""
    return WAVE_SCRATCH if processor.has("flat-scratch-is-pointer") else (WAVE_SCRATCH & 0xFFFF_FFFF) >> 8 << 32 | size
