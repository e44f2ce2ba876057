"""What IR means for one work-item, as formulas over its inputs. It shares no semantics with the machines.

Where the IR allows several results, the formulas give one of them. Code that always gives that one is right. Code that
does not may be right too, so such inputs are noted as `doubts`, and yield no counterexample.
"""

from wavecheck.backends.ir.symbolic import amdgcn, atomics, control, floats, integers, pointers, vectors  # noqa: F401  (they register)
from wavecheck.backends.ir.symbolic.control import run_function

__all__ = ["run_function"]
