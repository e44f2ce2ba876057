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
    transcendental,
)
from wavecheck.backends.amdgpu.machine.alu.registry import DataType, Definition, Denormals, FloatMode, find_operation

__all__ = ["DataType", "Definition", "Denormals", "FloatMode", "find_operation"]
