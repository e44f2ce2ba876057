"""The MODE register."""

from wavecheck.backends.amdgpu.assembler.descriptor import KernelDescriptor

DENORMALS_SHIFT = 4  # bits 3:0 are the rounding modes, and 7:4 the denormal modes: f32's, then f64's and f16's
DX10_CLAMP = 1 << 8
IEEE = 1 << 9
FP16_OVERFLOW = 1 << 23
GPR_INDEXING = 1 << 27
DEFAULT_MODE = 0xF0 | DX10_CLAMP | IEEE


def initial_mode(descriptor: KernelDescriptor) -> int:
    switches = descriptor.dx10_clamp * DX10_CLAMP | descriptor.ieee_mode * IEEE
    return descriptor.float_mode | switches | descriptor.fp16_overflow * FP16_OVERFLOW
