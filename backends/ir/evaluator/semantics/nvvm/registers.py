"""Special registers, and what the compiler answers about its own options."""

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.frame import FAMILIES, Frame, Semantics, operation
from wavecheck.backends.ir.evaluator.semantics.system import read_launch, unpredictable
from wavecheck.backends.ir.evaluator.values import Elements

_SPECIAL = "llvm.nvvm.read.ptx.sreg."

operation(*(_SPECIAL + name for name in ("clock", "clock64", "globaltimer", "globaltimer.lo")))(unpredictable)


@FAMILIES.append
def _special_register(call: model.Instruction) -> Semantics | None:
    is_special = call.callee and call.callee.name.startswith((_SPECIAL, "llvm.nvvm.is_explicit_cluster"))
    return read_launch if is_special else None


@operation(f"{_SPECIAL}laneid")
def lane_id(frame: Frame) -> Elements:
    return Elements.of(32, frame.run.threads.lane)


def _string(value: model.Value) -> str:
    match value:
        case model.Variable(initializer=model.Aggregate(elements=elements)):
            return (
                bytes(each.bits for each in elements if isinstance(each, model.Scalar)).rstrip(b"\0").decode("latin1")
            )
        case model.Variable(initializer=model.Zero()):
            return ""
        case model.Expression(instruction=inner) | model.Instruction(opcode="addrspacecast", operands=[inner]):
            return _string(inner)
        case model.Instruction(opcode="getelementptr" | "bitcast" | "call", operands=[inner, *_]):
            return _string(inner)
    raise Unsupported("__nvvm_reflect of something other than a constant string")


@operation("llvm.nvvm.reflect", *model.REFLECTIONS)
def reflect(frame: Frame, _: Elements) -> Elements:
    """A name that the compiler does not know gives 0."""
    value = frame.run.environment.launch_value(f"nvvm.reflect.{_string(frame.instruction.operands[0])}")
    return Elements.of(frame.width, 0 if value is None else value)
