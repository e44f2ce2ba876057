"""The instructions that are pure functions of their operands. Importing this package registers them all."""

from wavecheck.backends.ptx.semantics import bitwise, comparison, conversion, floating, integer, video
from wavecheck.backends.ptx.semantics.registry import Operation, find_operation, pure_names

__all__ = [
    "Operation", "bitwise", "comparison", "conversion", "find_operation", "floating", "integer", "pure_names", "video",
]  # fmt: skip
