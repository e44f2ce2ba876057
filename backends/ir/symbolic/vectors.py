"""Instructions that move elements of vectors and aggregates, or that leave a value as it is."""

from dataclasses import replace

from wavecheck.backends.ir.symbolic.thread import Thread, operation
from wavecheck.backends.ir.symbolic.values import Element, Value, chosen, regrouped
from wavecheck.backends.ir.types import PointerType, element_count, leaves, member, members
from wavecheck.backends.smt.formulas import FALSE, Formula


def _is_at(thread: Thread, index: Element, position: int) -> Formula:
    return thread.bits(index).equals(position) if position < 1 << index.bits.width else FALSE


def _is_outside(index: Element, count: int) -> Formula:
    return index.poison | ~index.bits.resized(max(index.bits.width, 32)).below(count)


@operation("extractelement")
def extract_element(thread: Thread, vector: Value, indices: Value) -> Value:
    result, (index,) = vector[0], indices
    for position, element in enumerate(vector):
        result = chosen(_is_at(thread, index, position), element, result)
    return [result.poisoned(_is_outside(index, len(vector)))]


@operation("insertelement")
def insert_element(thread: Thread, vector: Value, elements: Value, indices: Value) -> Value:
    (element,), (index,) = elements, indices
    is_outside = _is_outside(index, len(vector))
    return [chosen(_is_at(thread, index, at), element, old).poisoned(is_outside) for at, old in enumerate(vector)]


@operation("shufflevector")
def shuffle(thread: Thread, first: Value, second: Value) -> Value:
    elements = [*first, *second, Element.undefined(thread.width, poison=True)]
    return [elements[index] for index in thread.instruction.indices]


def _member_slice(thread: Thread) -> slice:
    type, start = thread.instruction.operands[0].type, 0
    for index in thread.instruction.indices:
        start += sum(len(leaves(each)) for each in members(type)[:index])
        type = member(type, index)
    return slice(start, start + len(leaves(type)))


@operation("extractvalue")
def extract_value(thread: Thread, aggregate: Value) -> Value:
    return aggregate[_member_slice(thread)]


@operation("insertvalue")
def insert_value(thread: Thread, aggregate: Value, value: Value) -> Value:
    place = _member_slice(thread)
    return [*aggregate[: place.start], *value, *aggregate[place.stop :]]


@operation("bitcast")
def bitcast(thread: Thread, value: Value) -> Value:
    type, width = thread.instruction.type, thread.width
    if isinstance(type.scalar, PointerType):
        return value
    return regrouped(value, [(index * width, width) for index in range(element_count(type))])


@operation("freeze")
def freeze(thread: Thread, value: Value) -> Value:
    for element in value:
        thread.doubt(element.poison)
    return [replace(Element.of(thread.bits(each)), origin=each.origin) for each in value]


@operation("expect", "ssa.copy", "arithmetic.fence", "launder.invariant.group", "strip.invariant.group")
def identity(thread: Thread, value: Value, *_: Value) -> Value:
    return value


@operation("assume")
def assume(thread: Thread, condition: Value) -> Value:
    thread.assume(~condition[0].poison & thread.bits(condition[0]))
    return []


@operation("donothing", "sideeffect", "experimental.noalias.scope.decl", "lifetime.start", "lifetime.end")
@operation("amdgcn.sched.barrier", "amdgcn.sched.group.barrier", "amdgcn.iglp.opt", "amdgcn.s.waitcnt")
@operation("amdgcn.wave.barrier", "prefetch", "fake.use", "amdgcn.s.icache.inv")
def hint(thread: Thread, *_: Value) -> Value:
    thread.doubt(thread.reached if "lifetime" in thread.instruction.text else FALSE)
    return []
