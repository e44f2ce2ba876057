"""Checks a function's instructions, and turns them into a `Routine`. Importing this package registers them all."""

from wavecheck.backends.ptx.binding import collective, control, copies, matrices, memory, values, wmma
from wavecheck.backends.ptx.binding.binder import Binder

__all__ = ["Binder", "collective", "control", "copies", "matrices", "memory", "values", "wmma"]
