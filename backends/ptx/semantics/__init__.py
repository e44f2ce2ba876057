"""The instructions that are pure functions of their operands. Importing this package registers them all."""

from wavecheck.backends.ptx.semantics import bitwise, comparison, conversion, floating, integer, video
from wavecheck.backends.ptx.semantics.registry import Operation, find_operation, pure_instructions

__all__ = ["Operation", "find_operation", "pure_instructions"]
__all__ += ["bitwise", "comparison", "conversion", "floating", "integer", "video"]
