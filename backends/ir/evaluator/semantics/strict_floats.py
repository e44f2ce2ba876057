"""The constrained float intrinsics. In the default environment each is the ordinary operation."""

from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.frame import OPERATIONS, Frame, operation
from wavecheck.backends.ir.evaluator.values import Datum, Elements

_INSTRUCTIONS = "fadd fsub fmul fdiv frem fpext fptrunc fptosi fptoui sitofp uitofp"
_INTRINSICS = """fma fmuladd sqrt ldexp pow powi sin cos exp exp2 log log2 log10 minnum maxnum minimum maximum
    floor ceil trunc rint nearbyint round roundeven lrint llrint lround llround"""
_OTHER_ROUNDINGS = ("round.upward", "round.downward", "round.towardzero", "round.tonearestaway")


def _constrained(ordinary: str, frame: Frame, *operands: Elements) -> Datum | None:
    if frame.metadata_arguments[0] in _OTHER_ROUNDINGS:
        raise Unsupported("a constrained operation that assumes another rounding mode")
    return OPERATIONS[ordinary](frame, *operands)


for _ordinary in [*_INSTRUCTIONS.split(), *(f"llvm.{name}" for name in _INTRINSICS.split())]:
    operation(f"llvm.experimental.constrained.{_ordinary.removeprefix('llvm.')}")(partial(_constrained, _ordinary))
