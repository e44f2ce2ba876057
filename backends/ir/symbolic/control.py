"""Runs a function: its constants, branches and calls, and the promises that attributes make about values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.interface import is_volatile
from wavecheck.backends.ir.evaluator.semantics.classes import class_mask
from wavecheck.backends.ir.model import numbers_in
from wavecheck.backends.ir.symbolic.calls import call_outside
from wavecheck.backends.ir.symbolic.floats import in_classes, widened
from wavecheck.backends.ir.symbolic.statements import run_statement
from wavecheck.backends.ir.symbolic.thread import FAMILIES, SEMANTICS, Semantics, Thread
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen, widths_of
from wavecheck.backends.ir.types import Type, leaves
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, any_of, constant
from wavecheck.backends.smt.paths import Paths

_DEEPEST = 8
_DEFAULT_ENVIRONMENT = {"round.tonearest", "round.dynamic", "fpexcept.ignore", "fpexcept.maytrap", "fpexcept.strict"}
_Values = dict[model.Value, Value]


def run_function(thread: Thread, function: model.Function, arguments: Sequence[Value], depth: int = 0) -> Value:
    """Its result. `thread.reached` becomes the condition on which it returns."""
    if depth > _DEEPEST or function.is_variadic:
        raise Unsupported("variadic functions" if function.is_variadic else "recursion")
    if any("byval" in each.attributes for each in function.arguments):
        raise Unsupported("byval arguments")
    blocks, callers_values = _in_order(function), thread.values
    places = {block: index for index, block in enumerate(blocks)}
    given: _Values = {
        parameter: _promised(thread, value, parameter.type, parameter.attributes)
        for parameter, value in zip(function.arguments, arguments, strict=True)
    }
    paths, result = Paths(_merged, thread.premises.allow), None
    paths.go(0, thread.reached, given)
    for place, thread.reached, thread.values in paths:
        if place == len(blocks):
            result = _promised(thread, thread.values[function], function.return_type, function.return_attributes)
            continue
        *body, last = blocks[place].instructions
        for instruction in (each for each in body if each.opcode != "phi"):
            thread.values[instruction] = _execute(thread, instruction, depth)
        if last.opcode == "unreachable" and any(_must_still_happen(each) for each in body):
            raise Unsupported("an effect just before `unreachable`")
        if last.opcode == "ret":
            paths.go(len(blocks), thread.reached, {function: _value(thread, last.operands[0]) if last.operands else []})
        for target, condition in _successors(thread, last).items():
            phis = (each for each in target.instructions if each.opcode == "phi")
            incoming = {phi: _value(thread, phi.operands[phi.blocks.index(blocks[place])]) for phi in phis}
            paths.go(places[target], thread.reached & condition, thread.values | incoming)
    thread.values = callers_values
    if result is None:
        raise Unsupported("the function never returns")
    return result


def _must_still_happen(instruction: model.Instruction) -> bool:
    return is_volatile(instruction) or bool(
        instruction.call and not (instruction.callee and instruction.callee.is_intrinsic)
    )


def _in_order(function: model.Function) -> list[model.Block]:
    """Reverse postorder."""
    order, seen, stack = [], {function.blocks[0]}, [function.blocks[0]]
    while stack:
        if following := next((each for each in stack[-1].successors if each not in seen), None):
            seen.add(following)
            stack.append(following)
        else:
            order.append(stack.pop())
    return order[::-1]


def _merged(condition: Formula, one: _Values, other: _Values) -> _Values:
    return {
        name: value
        if value is other[name]
        else [chosen(condition, *pair) for pair in zip(value, other[name], strict=True)]
        for name, value in one.items()
        if name in other
    }


def _successors(thread: Thread, last: model.Instruction) -> dict[model.Block, Formula]:
    if last.opcode not in ("br", "switch", "ret", "unreachable"):
        raise Unsupported(f"instruction {last.opcode}")
    if last.opcode == "unreachable":
        thread.assume(FALSE)
    if last.opcode == "ret" or not last.operands:
        return dict.fromkeys(last.blocks, TRUE)
    (selector,), *cases = (_value(thread, each) for each in last.operands)
    if selector.poison is TRUE or selector.open.value not in (0, None):
        raise Unsupported("a branch on an undefined value")
    thread.assume(~selector.poison)
    bits = thread.bits(selector)
    matches = [bits.equals(case.bits) for (case,) in cases]
    conditions = [~any_of(matches), *matches] if last.opcode == "switch" else [bits, ~bits]
    pairs = list(zip(last.blocks, conditions, strict=True))
    return {block: any_of(condition for each, condition in pairs if each is block) for block in last.blocks}


def _execute(thread: Thread, instruction: model.Instruction, depth: int = 0) -> Value:
    semantics = _semantics(thread, instruction, depth)
    operands = [_value(thread, each) for each in instruction.operands if not isinstance(each, model.MetadataOperand)]
    thread.instruction = instruction
    result = semantics(thread, *operands)
    if instruction.call:
        result = _promised(thread, result, instruction.type, instruction.call.return_attributes)
    return _promised(thread, result, instruction.type, _as_attributes(instruction.metadata))


def _semantics(thread: Thread, instruction: model.Instruction, depth: int) -> Semantics:
    if not instruction.call:
        if instruction.opcode not in SEMANTICS:
            raise Unsupported(f"instruction {instruction.opcode}")
        return SEMANTICS[instruction.opcode]
    if isinstance(instruction.call.callee, model.InlineAsm):
        return run_statement
    if (callee := instruction.callee) and callee.is_intrinsic:
        return _intrinsic(thread, instruction, callee)
    return partial(_call, callee, depth) if callee and callee.blocks else call_outside


def _intrinsic(thread: Thread, call: model.Instruction, callee: model.Function) -> Semantics:
    name = model.intrinsic_name(callee)
    if not call.operands and (value := thread.launch_value(name)) is not None:
        return lambda thread: [Element.of(value.resized(thread.width))]
    metadata = (each.content for each in call.operands if isinstance(each, model.MetadataOperand))
    if {each for each in metadata if isinstance(each, str)} <= _DEFAULT_ENVIRONMENT:
        name = name.removeprefix("experimental.constrained.")
    # The last word of a name may look like a type, and `trunc` is an opcode too.
    by_name = map(SEMANTICS.get, (callee.name.removeprefix("llvm."), f"llvm.{name}", name))
    if semantics := next(filter(None, chain(by_name, (find(callee.name) for find in FAMILIES))), None):
        return semantics
    raise Unsupported(f"intrinsic llvm.{name}")


def _call(callee: model.Function, depth: int, thread: Thread, *arguments: Value) -> Value:
    for name in ("denormal-fp-math", "denormal-fp-math-f32"):
        if callee.attributes.get(name) != thread.attributes.get(name):
            raise Unsupported("a callee has another denormal mode")
    reached, attributes = thread.reached, thread.attributes
    thread.attributes = callee.attributes
    result = run_function(thread, callee, arguments, depth + 1)
    # What does not return was killed, or is undefined and was assumed away.
    thread.reached, thread.attributes = reached & thread.is_alive, attributes
    return result


def _value(thread: Thread, value: model.Value) -> Value:
    if not isinstance(value, model.Constant):
        return thread.values[value]
    if value not in thread.values:
        thread.values[value] = _constant(thread, value)
    return thread.values[value]


def _constant(thread: Thread, value: model.Constant) -> Value:
    match value:
        case model.Aggregate(elements=elements):
            return [leaf for each in elements for leaf in _constant(thread, each)]
        case model.Expression(instruction=instruction):
            return _execute(thread, instruction)
        case model.Scalar() | model.Zero():
            return [
                Element.of(constant(getattr(value, "bits", 0), width)) for width in widths_of(thread.layout, value.type)
            ]
        case model.Undefined(poison=poison):
            return [Element.undefined(width, poison=poison) for width in widths_of(thread.layout, value.type)]
        case model.Variable() if value.name in thread.storage.map.addresses and not (
            value.is_constant and value.initializer
        ):
            return [
                Element.of(
                    constant(thread.storage.map.addresses[value.name], thread.layout.bits(value.type)), origin=value
                )
            ]
    raise Unsupported("a function's address, a constant table or a variable that has no address")


def _as_attributes(metadata: Mapping[str, model.Metadata]) -> dict[str, str]:
    numbers = {
        name: numbers_in(metadata[name]) for name in ("range", "align", "nonnull", "noundef") if name in metadata
    }
    return {name: " ".join(["type"] * (name == "range") + list(map(str, each))) for name, each in numbers.items()}


def _promised(thread: Thread, value: Value, type: Type, attributes: model.Attributes) -> Value:
    def kept(element: Element) -> Element:
        bits, broken = element.bits, FALSE
        if "range" in attributes:  # `i32 0, 1024`
            bounds = [int(word) for word in attributes["range"].replace(",", " ").split()[1:]]
            spans = zip(bounds[::2], bounds[1::2], strict=True)
            broken |= ~any_of((bits - low).below(high - low) for low, high in spans)
        if ("nonnull" in attributes or "dereferenceable" in attributes) and not element.is_on_stack:
            thread.doubt(bits.equals(-1))
            broken |= bits.equals(0) if "nonnull" in attributes else FALSE
            thread.doubt(bits.equals(0))
        if "align" in attributes:
            broken |= (bits & int(attributes["align"]) - 1).nonzero
        if "nofpclass" in attributes:
            broken |= in_classes(widened(bits, leaves(type)[0]), constant(class_mask(attributes["nofpclass"]), 32))
        element = replace(element, poison=element.poison | broken)
        thread.assume(~element.poison if "noundef" in attributes else TRUE)
        return element

    return [kept(each) for each in value] if attributes else value
