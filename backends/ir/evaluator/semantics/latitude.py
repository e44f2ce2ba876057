"""What the IR leaves open about any float operation: fast-math flags, `!fpmath`, and the flushing of denormals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator.formats import FLOAT, Format, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, Function, any_open, elementwise
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, union
from wavecheck.backends.simt.sparse import Array

_FLAGS_OF_ATTRIBUTES = {
    ("unsafe-fp-math", "true"): {"reassoc", "arcp", "contract", "afn", "nsz"},
    ("no-nans-fp-math", "true"): {"nnan"},
    ("no-infs-fp-math", "true"): {"ninf"},
    ("no-signed-zeros-fp-math", "true"): {"nsz"},
    ("approx-func-fp-math", "true"): {"afn"},
    ("fp-contract", "fast"): {"contract"},
}


def fast_math(frame: Frame) -> frozenset[str]:
    return flags_of(frame.instruction, frame.attributes)


def flags_of(instruction: model.Instruction, attributes: model.Attributes) -> frozenset[str]:
    """The instruction's flags, and those that its function's attributes give to every instruction."""
    implied = (flags for (name, value), flags in _FLAGS_OF_ATTRIBUTES.items() if attributes.get(name) == value)
    flags = instruction.flags.union(*implied)
    match instruction:
        # Before a select could carry flags, those of its comparison stood for them, and LLVM still reads them so.
        case model.Instruction(opcode="select", operands=[model.Instruction(opcode="fcmp") as comparison, *_]):
            return flags | comparison.flags & {"nsz"}
    return flags


def allowed_ulps(frame: Frame) -> float:
    """How far `!fpmath` lets a result be from the correctly rounded one, which is itself half a unit off."""
    match frame.instruction.metadata.get("fpmath"):
        case [model.Scalar(bits=bits)]:
            return float(FLOAT.decode(Elements.of(32, bits).bits)[0, 0]) + 0.5
    return 0


def _denormal_modes(frame: Frame, format: Format) -> set[str]:
    """The mode is a register that a call does not switch, so that of any function within reach may apply."""
    modes: set[str] = set()
    for function in frame.run.reach.definitions:
        attributes = {**frame.run.environment.attributes, **function.attributes}
        mode = attributes.get("denormal-fp-math", "ieee")
        # bfloat arithmetic is done in float.
        modes.update((attributes.get("denormal-fp-math-f32", mode) if format.max_exponent == 127 else mode).split(","))
        modes.update(mode.split(",") if format.width == 16 else ())
    return modes - {"ieee", ""}


def flushed(frame: Frame, numbers: Interval) -> Interval:
    """With zero beside each denormal, if the denormal mode allows it."""
    modes = _denormal_modes(frame, numbers.format)
    if not modes:
        return numbers
    return numbers.or_flushed() if modes == {"preserve-sign"} else numbers.or_flushed().or_either_zero()


def as_computed(frame: Frame, numbers: Interval) -> Interval:
    """An operand as an operation may read it, or a result as it may write it."""
    numbers = flushed(frame, numbers)
    return numbers.or_either_zero() if "nsz" in fast_math(frame) else numbers


def forbidden(frame: Frame, *sets: Interval) -> Array | None:
    """Where `nnan` or `ninf` makes the result poison."""
    flags = fast_math(frame)
    nans = [each.nan for each in sets if "nnan" in flags]
    return union([*nans, *(each.has_infinity for each in sets if "ninf" in flags)])


def float_operand(frame: Frame, index: int, operand: Elements) -> Interval:
    return as_computed(frame, operand.floats(format_of(frame.operand_type(index))))


def loosened(frame: Frame, value: Datum) -> Datum:
    """The result of an operation that only moves bits, under fast-math flags. These may turn it into arithmetic."""
    type = frame.instruction.type
    if not isinstance(value, Elements) or not isinstance(type.scalar, types.FloatType) or not fast_math(frame):
        return value
    numbers = as_computed(frame, value.floats(format_of(type)))
    loose = Elements.of_floats(numbers)
    return replace(loose, poison=value.poison).poison_where(forbidden(frame, numbers))


def _or_saturated(frame: Frame, numbers: Interval) -> Interval:
    """Under AMDGPU's FP16_OVFL, an overflow gives the largest number. Code may move across its write."""
    if numbers.format.width != 16 or "amdgcn.s.setreg" not in frame.run.reach.intrinsics:
        return numbers
    largest = numbers.format.largest
    return replace(numbers, low=np.minimum(numbers.low, largest), high=np.maximum(numbers.high, -largest))


def float_result(frame: Frame, result: Interval, *operands: Elements) -> Elements:
    result = _or_saturated(frame, as_computed(frame, result))
    if frame.run.exact_floats and result.low is not result.high:
        inherited = any_open(*operands)
        inexact = (result.low < result.high) & ~(NOWHERE if inherited is None else inherited)
        frame.run.exact_floats = not (inexact.any(axis=0) & frame.active).any()
    return Elements.of_floats(result).poison_where(forbidden(frame, result))


def floating(*names: str) -> Callable[[Function], Function]:
    """Register `function(frame, *operands) -> Interval`. Float operands come as intervals, and others as they are."""

    def register(function: Function) -> Function:
        @elementwise(*names)
        def semantics(frame: Frame, *operands: Elements) -> Elements:
            given = [
                float_operand(frame, index, each)
                if isinstance(frame.operand_type(index).scalar, types.FloatType)
                else each
                for index, each in enumerate(operands)
            ]
            result = float_result(frame, function(frame, *given), *operands)
            result = result.open_where(any_open(*(each for each in given if isinstance(each, Elements))))
            return result.poison_where(forbidden(frame, *(each for each in given if isinstance(each, Interval))))

        return function

    return register
