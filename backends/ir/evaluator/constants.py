"""The values of operands: constants, and the addresses and first contents of globals."""

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator.encoding import encode
from wavecheck.backends.ir.evaluator.frame import OPERATIONS, Frame
from wavecheck.backends.ir.evaluator.interface import Initializer
from wavecheck.backends.ir.evaluator.memory import Bytes
from wavecheck.backends.ir.evaluator.objects import Region
from wavecheck.backends.ir.evaluator.values import Datum, Elements, concatenate, undefined, zeros

UNSIZED_LOCAL_BYTES = 0x4000  # the least that a launch is taken to give a local variable of no stated size
MAX_INITIALIZER_BYTES = 1 << 24


def value_of(frame: Frame, value: model.Value) -> Datum:
    if not isinstance(value, model.Constant):
        return frame.values[value]
    if value not in frame.run.constants:
        frame.run.constants[value] = _constant(frame, value)
    return frame.run.constants[value]


def elements_of(frame: Frame, value: model.Value) -> Elements:
    """The value of a scalar or a vector."""
    elements = value_of(frame, value)
    assert isinstance(elements, Elements)
    return elements


def _constant(frame: Frame, constant: model.Constant) -> Datum:
    layout, type = frame.layout, constant.type
    match constant:
        case model.Scalar(bits=bits):
            return Elements.of(layout.bits(type), bits)
        case model.Aggregate(elements=elements) if isinstance(type, types.VectorType):
            return concatenate([elements_of(frame, element) for element in elements])
        case model.Aggregate(elements=elements):
            return tuple(value_of(frame, element) for element in elements)
        case model.Zero():
            return zeros(layout, type)
        case model.Undefined(poison=poison):
            return undefined(layout, type, poison)
        case model.Alias(target=model.Constant() as target):
            return value_of(frame, target)
        case model.Variable() | model.Function():
            return Elements.of(layout.bits(type), frame.run.addresses[constant])
        case model.Expression(instruction=expression):
            if expression.opcode not in OPERATIONS:
                raise Unsupported(f"a {expression.opcode} constant")
            operands = [value_of(frame, operand) for operand in expression.operands]
            user, frame.instruction = frame.instruction, expression
            result = OPERATIONS[expression.opcode](frame, *operands)
            frame.instruction = user
            assert result is not None
            return result
    raise Unsupported(f"a constant of type {type}")


def place_globals(frame: Frame) -> None:
    """Give every global within reach its address, then every variable its initializer."""
    run = frame.run
    for symbol in run.reach.globals:
        if isinstance(symbol, model.Variable):
            run.addresses[symbol] = _place_variable(frame, symbol)
        elif isinstance(symbol, model.Function) and not symbol.is_intrinsic:
            given = run.environment.addresses.get(symbol.name)
            run.addresses[symbol] = given or run.address_map.regions["global"].add(symbol, 0, 1).start
    for variable in run.reach.variables:
        region, size = _region(frame, variable), frame.layout.size(variable.value_type)
        if region.name == "global":
            frame.note_dereferenceable(Elements.of(64, run.addresses[variable]), size)
        if variable.initializer and not isinstance(variable.initializer, model.Undefined) and region.name == "global":
            if size > MAX_INITIALIZER_BYTES:
                raise Unsupported(f"an initializer of more than {MAX_INITIALIZER_BYTES >> 20} MiB")
            initial = Bytes.blank(1, size)
            _spell(frame, variable.initializer, initial, 0)
            run.memory.initialize(region, run.addresses[variable], initial)
            if variable.linkage == "available_externally":  # another module defines it, for the code too
                run.environment.contents[region.name].preset(run.addresses[variable], initial.data)
            run.initializers.append(Initializer(variable, run.addresses[variable], initial.data[0], ~initial.open[0]))
    run.memory.begin()


def _region(frame: Frame, variable: model.Variable) -> Region:
    assert isinstance(variable.type, types.PointerType)
    return frame.run.address_map.region(variable.type.space)


def _place_variable(frame: Frame, variable: model.Variable) -> int:
    region, size = _region(frame, variable), frame.layout.size(variable.value_type)
    given = frame.run.environment.addresses.get(variable.name)
    is_local, has_no_value = region.name == "local", isinstance(variable.initializer, model.Undefined)
    if region.name == "private":
        raise Unsupported("a global variable in private memory")
    if is_local and variable.initializer and not has_no_value:
        raise Unsupported("a local variable with an initializer")
    assert isinstance(variable.type, types.PointerType)
    if given is not None and frame.run.address_map.spaces[variable.type.space].part:
        return given
    if not size and not variable.initializer:
        if given is not None and not is_local:  # of any size, like the target of a pointer argument
            return given
        size = max(UNSIZED_LOCAL_BYTES, 0 if given is None else region.room.start - given)
    placed = region.add(variable, size, variable.align or frame.layout.alignment(variable.value_type), given)
    placed.is_read_only = variable.is_constant
    # At a known address, a variable that others may have written holds what the trial put there.
    is_unknown = given is None and (is_local or not variable.initializer)
    placed.is_undefined = is_unknown or (has_no_value and (variable.is_constant or not is_local))
    return placed.start


def _spell(frame: Frame, constant: model.Constant, target: Bytes, offset: int) -> None:
    """Write a constant into zeroed bytes. Unlike a value, it may be large."""
    layout, type = frame.layout, constant.type
    span = slice(offset, offset + layout.store_size(type))
    if isinstance(constant, model.Scalar):
        target.data[0, span] = np.frombuffer(constant.bits.to_bytes(span.stop - offset, "little"), np.uint8)
    elif isinstance(constant, model.Undefined):
        target.open[0, span] = 0xFF
    elif isinstance(constant, model.Aggregate) and not isinstance(type, types.VectorType):
        for index, element in enumerate(constant.elements):
            _spell(frame, element, target, offset + layout.offset(type, index))
    elif not isinstance(constant, model.Zero):
        encoded = encode(layout, frame.run.address_map, type, value_of(frame, constant), 1)
        for whole, part in zip(target, encoded, strict=True):
            whole[:, span] = part
