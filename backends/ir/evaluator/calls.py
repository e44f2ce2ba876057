"""Calls of anything but intrinsics: functions of the module, external ones, and inline asm."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator import outside, purity
from wavecheck.backends.ir.evaluator.constants import elements_of
from wavecheck.backends.ir.evaluator.encoding import decode
from wavecheck.backends.ir.evaluator.formats import FORMATS
from wavecheck.backends.ir.evaluator.frame import OPERATIONS, Frame
from wavecheck.backends.ir.evaluator.inline_asm import call_inline_asm
from wavecheck.backends.ir.evaluator.interface import UNPLACED, ExternalCall
from wavecheck.backends.ir.evaluator.leaves import expected_leaves, from_leaves
from wavecheck.backends.ir.evaluator.lending import lend_objects
from wavecheck.backends.ir.evaluator.memory import Bytes
from wavecheck.backends.ir.evaluator.promises import kept_attributes
from wavecheck.backends.ir.evaluator.semantics.accesses import read_bytes, write_bytes
from wavecheck.backends.ir.evaluator.semantics.latitude import forbidden, loosened
from wavecheck.backends.ir.evaluator.semantics.pointers import allocate, space_of
from wavecheck.backends.ir.evaluator.stand_ins import dwords_of
from wavecheck.backends.ir.evaluator.values import NOWHERE, Datum, Elements, flatten, merged, stretch, undefined
from wavecheck.backends.simt.sparse import Array

MAX_DEPTH = 24

Execute = Callable[[Frame, Sequence[Datum]], Datum]

_PASSING = ("byval", "inreg", "signext", "zeroext")  # attributes on which a call and its callee must agree
_TAIL = {"tail", "musttail"}


def call(execute: Execute, frame: Frame, *operands: Datum) -> Datum:
    site = frame.instruction.call
    assert site
    if isinstance(site.callee, model.InlineAsm):
        return call_inline_asm(frame, operands)
    if intrinsic := purity.expanded_as(frame.instruction, frame.run.environment.addresses):
        return OPERATIONS[intrinsic](frame, *operands) or ()
    arguments = [
        _under_flags(frame, parameter.type, kept_attributes(frame, operand, parameter.type, parameter.attributes))
        for operand, parameter in zip(operands, site.parameters, strict=True)
    ]
    pointer = elements_of(frame, site.callee)
    frame.stop_where(pointer.is_open | (pointer.bits == 0), "call through a null or undefined pointer")
    addresses, arrived = stretch(pointer.bits, (1, frame.run.threads.count))[0], frame.arrived
    rest, result = frame.active, None
    for function in [frame.instruction.callee] if frame.instruction.callee else frame.run.reach.definitions:
        frame.arrived = rest & (addresses == frame.run.addresses[function])
        if function.blocks and frame.arrived.any():
            rest = rest & ~frame.arrived
            result = merged(frame.arrived, _call_definition(execute, frame, site, function, arguments), result)
    if rest.any():
        frame.arrived = rest
        result = merged(rest, _call_external(frame, site, addresses, arguments), result)
    frame.arrived = arrived
    if "noreturn" in site.attributes:
        frame.stop_where((arrived & ~rest)[None], "a noreturn function returns")
        frame.trap("a call does not return")
    if result is None:
        return undefined(frame.layout, frame.instruction.type)
    return loosened(frame, result) if frame.instruction.flags & {"nnan", "ninf", "nsz"} else result


def _under_flags(frame: Frame, type: types.Type, argument: Datum) -> Datum:
    """`nnan` and `ninf` on a call speak of its arguments too, and make the result poison. We drop such a trial."""
    if frame.instruction.flags & {"nnan", "ninf"} and isinstance(argument, Elements) and type.scalar in FORMATS:
        broken = forbidden(frame, argument.floats(FORMATS[type.scalar]))
        frame.stop_where(NOWHERE if broken is None else broken, "a call's argument breaks its fast-math flags")
    return argument


def _signature(parameters: list[model.Argument]) -> list[types.Type]:
    return [each.type for each in parameters]


def _wrong_recursion(frame: Frame, callee: model.Function) -> str:
    if "norecurse" in callee.attributes and any(each.function is callee for each in frame.stack):
        return "a norecurse function recurses"
    return "recursion too deep" * (len(frame.stack) > MAX_DEPTH)


def _disagreement(instruction: model.Instruction, site: model.Call, function: model.Function) -> str:
    """How a call differs from its callee, which makes it undefined."""
    if function.is_variadic:
        raise Unsupported("a variadic function")
    if site.convention != function.convention or function.is_kernel:
        return "call with the wrong calling convention"
    if instruction.type != function.return_type or _signature(site.parameters) != _signature(function.arguments):
        return "call with the wrong function type"
    for given, wanted in zip(site.parameters, function.arguments, strict=True):
        # A direct call inherits the attributes that it leaves out.
        stated = given.attributes.keys() | (wanted.attributes.keys() if instruction.callee else set())
        if any((name in stated) != (name in wanted.attributes) for name in _PASSING):
            return "call with the wrong parameter attributes"
    return ""


def _pointee(frame: Frame, parameter: model.Argument, pointer: Datum) -> Bytes:
    assert parameter.pointee
    assert isinstance(pointer, Elements)
    size, align = frame.layout.store_size(parameter.pointee), int(parameter.attributes.get("align", 1))
    return read_bytes(frame, space_of(parameter.type), pointer, size, align, frame.active)


def _call_definition(
    execute: Execute, frame: Frame, site: model.Call, function: model.Function, arguments: list[Datum]
) -> Datum:
    if obstacle := _disagreement(frame.instruction, site, function) or _wrong_recursion(frame, function):
        frame.stop_where(frame.arrived[None], obstacle)
        return undefined(frame.layout, frame.instruction.type)
    callee = Frame(frame.run, function, frame.active, frame)
    given = list(map(partial(passed_to, frame, callee), function.arguments, arguments))
    # A tail call promises to leave the caller's allocas alone.
    hidden = {each: each.sizes for each in frame.locals if frame.instruction.flags & _TAIL}
    for local in hidden:
        local.sizes = np.zeros(frame.run.threads.count, np.int64)
    result = execute(callee, given)
    for local, sizes in hidden.items():
        local.sizes = sizes
    return result


def passed_to(caller: Frame, callee: Frame, parameter: model.Argument, argument: Datum) -> Datum:
    """An argument as its callee sees it."""
    if "inreg" in parameter.attributes:
        return _uniform(caller, argument)
    if "byval" not in parameter.attributes:
        return argument
    original = _pointee(caller, parameter, argument)
    copy = allocate(caller, parameter.type, original.data.shape[1], int(parameter.attributes.get("align", 1)))
    callee.locals.append(caller.locals.pop())
    callee.locals[-1].origin = parameter
    write_bytes(caller, space_of(parameter.type), copy, original, 1, caller.active)
    return copy


def _uniform(frame: Frame, argument: Datum) -> Datum:
    """An `inreg` argument travels in a register that all lanes share."""
    for part in flatten(argument):
        frame.require_uniform(part, "divergent inreg argument")
    return argument


def _call_external(frame: Frame, site: model.Call, addresses: Array, arguments: list[Datum]) -> Datum:
    run, instruction, declared = frame.run, frame.instruction, frame.instruction.callee
    if declared and not declared.is_variadic and (obstacle := _disagreement(instruction, site, declared)):
        frame.stop_where(frame.arrived[None], obstacle)
    passed = []
    for index, (parameter, argument) in enumerate(zip(site.parameters, arguments, strict=True)):
        if declared and index < len(declared.arguments) and "byval" in declared.arguments[index].attributes:
            parameter = declared.arguments[index]
        if "byval" in parameter.attributes and parameter.pointee:
            passed.append(
                (parameter.pointee, decode(run.layout, parameter.pointee, _pointee(frame, parameter, argument)))
            )
        else:
            passed.append((parameter.type, _uniform(frame, argument) if "inreg" in parameter.attributes else argument))
    threads = np.flatnonzero(frame.active)
    if not threads.size:
        return undefined(run.layout, instruction.type)
    if purity.is_pure(instruction):
        return _kept_by_callee(frame, _call_pure(frame, addresses, passed, arguments))
    ordinals = run.call_counts[threads]
    run.call_counts[threads] += 1
    callees = np.where(addresses[threads] - UNPLACED.start < len(UNPLACED), 0, addresses[threads])
    leaves = [expected_leaves(run, type, datum, threads) for type, datum in passed]
    run.calls.append(ExternalCall(instruction, threads, callees, leaves, lend_objects(frame, arguments)))
    places = run.threads.scatter(threads)[1]
    answer = [leaf[places] for leaf in run.environment.external(instruction, threads, ordinals)]
    return _kept_by_callee(frame, from_leaves(run.layout, instruction.type, answer))


def _kept_by_callee(frame: Frame, result: Datum) -> Datum:
    declared = frame.instruction.callee
    return kept_attributes(frame, result, frame.instruction.type, declared.return_attributes) if declared else result


def _call_pure(frame: Frame, addresses: Array, passed: list[tuple[types.Type, Datum]], arguments: list[Datum]) -> Datum:
    """The result is a seeded function of the callee, the arguments and the stack objects that it can read."""
    run, instruction, count = frame.run, frame.instruction, frame.run.threads.count
    leaves = [leaf for type, datum in passed for leaf in expected_leaves(run, type, datum, np.arange(count))]
    widths = [run.layout.bits(leaf.type) for leaf in leaves]
    bits = dwords_of([leaf.bits for leaf in leaves], widths, count)
    open = dwords_of([~leaf.pinned for leaf in leaves], widths, count)
    operands = [Elements.of(32, bits).opened(open.astype(np.uint64))]
    if not instruction.callee:
        operands.append(outside.packed(Elements.of(64, addresses)))
    lent = lend_objects(frame, arguments)
    for index in purity.read_arguments(instruction):
        data, pinned = np.zeros((2, count, purity.LENT_BYTES), np.uint8)
        for each in (each for each in lent if each.argument == index):
            size = each.data.shape[1]
            data[each.threads, :size], pinned[each.threads, :size] = each.data, each.pinned
        operands.append(Elements.of(32, data.view(np.uint32).T).opened((~pinned).view(np.uint32).T.astype(np.uint64)))
    may_unwind = "nounwind" not in purity.call_attributes(instruction)
    keys = outside.ask(frame, purity.stand_in_name(instruction), operands, is_required=may_unwind)
    return outside.drawn(frame, keys, instruction.type)
