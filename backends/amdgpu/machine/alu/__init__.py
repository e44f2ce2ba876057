"""What each ALU instruction computes, as pure functions of its operands. See `registry`."""

from wavecheck.backends.amdgpu.machine.alu import (  # noqa: F401 (importing a module registers its instructions)
    bitwise,
    compare,
    convert,
    division,
    dot,
    floating,
    integer,
    scalar,
    scalar_float,
    transcendental,
)
from wavecheck.backends.amdgpu.machine.alu.registry import OPERATIONS, DataType, Definition, Denormals, FloatMode

__all__ = ["OPERATIONS", "DataType", "Definition", "Denormals", "FloatMode"]
