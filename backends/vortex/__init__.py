"""Vortex, a RISC-V GPGPU: RV32IMF with warps, in its 2020 dialect and its 2.x one."""

DIALECTS = ("vortex1", "vortex2")
