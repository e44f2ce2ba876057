"""The AMDGPU assembler, and what is in the code objects that it and LLVM make."""

from wavecheck.backends.amdgpu.assembler.sources import assemble

__all__ = ["assemble"]
