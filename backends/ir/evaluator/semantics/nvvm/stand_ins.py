"""Instructions that are compared by their operands. Each operand and each result has 64 bits, whatever its type."""

from functools import partial

from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.constants import elements_of
from wavecheck.backends.ir.evaluator.frame import FAMILIES, Frame, Semantics, operation
from wavecheck.backends.ir.evaluator.semantics.integers import resized
from wavecheck.backends.ir.evaluator.semantics.pointers import as_number
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.evaluator.values import Datum, Elements, build, concatenate, reinterpret
from wavecheck.backends.ir.nvvm_instructions import CHANNEL, PtxInstruction, ptx_instruction


def _dwords(frame: Frame, operand: model.Value) -> list[Elements]:
    value = elements_of(frame, operand)
    value = as_number(frame, operand.type, value) if isinstance(operand.type, types.PointerType) else value
    value = reinterpret(value, min(value.width, 64))
    padding = [outside.ANY_DWORD] * (value.width <= 32)
    return [part for index in range(len(value.bits)) for part in (outside.packed(value.element(index)), *padding)]


def _stand_in(instruction: PtxInstruction, frame: Frame, *_: Datum) -> Datum:
    operands, type = [part for each in instruction.operands for part in _dwords(frame, each)], frame.instruction.type
    if instruction.is_pure:
        keys = outside.ask(frame, instruction.name, operands)
    else:
        keys = outside.perform(frame, CHANNEL, instruction.name, operands)
    if not (count := len(types.leaves(type))):
        return ()
    own = Elements(64, result_keys(keys.bits, 0, frame.run.threads.item), keys.open)
    drawn = outside.drawn(frame, own, types.VectorType(types.I64, count))
    assert isinstance(drawn, Elements)
    registers = map(drawn.element, range(count))

    def take(part: types.Type, _: int) -> Elements:
        elements = concatenate([next(registers) for _ in range(types.element_count(part))])
        return resized(elements, frame.layout.bits(part.scalar))

    return build(frame.layout, type, take)


@FAMILIES.append
def _find(call: model.Instruction) -> Semantics | None:
    instruction = ptx_instruction(call)
    return partial(_stand_in, instruction) if instruction else None


@operation("llvm.nvvm.texsurf.handle", "llvm.nvvm.texsurf.handle.internal")
def handle(frame: Frame, variable: Elements) -> Elements:
    """It is opaque, so the variable's address serves."""
    return resized(variable, 64)
