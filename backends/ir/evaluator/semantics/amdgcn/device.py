"""Requests to hardware that all work-groups share, and hints to the wave's own. Each is a stand-in."""

from functools import partial

from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.semantics.integers import bitwise_and
from wavecheck.backends.ir.evaluator.values import Datum, Elements

_SHADER_TYPES = {"amdgpu_ps": 1, "amdgpu_vs": 2, "amdgpu_gs": 3}  # SIInstrInfo::getDSShaderTypeValue


def _synchronize(request: str, frame: Frame, *operands: Elements) -> None:
    *values, resource = (outside.shared(frame, each) for each in operands)
    outside.perform(frame, names.GDS, f"ds_gws_{request}", [*values, bitwise_and(resource, Elements.of(32, 63))])


for _request in ("init", "barrier", "sema.v", "sema.br", "sema.p", "sema.release.all"):
    operation(f"llvm.amdgcn.ds.gws.{_request}")(partial(_synchronize, _request.replace(".", "_")))


def _ordered(swaps: bool, frame: Frame, m0: Elements, value: Elements, *rest: Elements) -> Datum:
    """The instruction's offset holds all that is constant."""
    index, releases, is_done = map(immediate, rest[-3:])
    traits = frame.run.environment.traits
    control = releases | is_done << 1 | swaps << 4
    if "gfx10-insts" in traits:
        control |= ((index >> 24 & 15) - 1) << 6
    if "gfx11-insts" not in traits:
        control |= _SHADER_TYPES.get(frame.function.convention, 0) << 2
    name = f"ds_ordered_count offset:{(index & 63) << 2 | control << 8}"
    keys = outside.perform(frame, names.GDS, name, [value, outside.shared(frame, m0)])
    return outside.drawn(frame, keys, frame.instruction.type)


operation("llvm.amdgcn.ds.ordered.add")(partial(_ordered, False))
operation("llvm.amdgcn.ds.ordered.swap")(partial(_ordered, True))


def _hint(mnemonic: str, frame: Frame, *operands: Elements) -> None:
    """The compiler may add more of its own."""
    name = " ".join([mnemonic, *(str(immediate(each) & 0xFFFF) for each in operands)])
    outside.ask(frame, name, [], is_required=True)


for _hinted in names.HINTS:
    operation(f"llvm.amdgcn.{_hinted.replace('_', '.')}")(partial(_hint, _hinted))
