"""AMDGPU's own intrinsics."""

from wavecheck.backends.ir.symbolic.amdgcn import buffers, floats, graphics, images, integers, lanes  # noqa: F401  (they register)
