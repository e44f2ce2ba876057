"""The reference evaluator: what a function of LLVM IR means, for many threads at once."""

from wavecheck.backends.ir.evaluator.driver import evaluate

__all__ = ["evaluate"]
