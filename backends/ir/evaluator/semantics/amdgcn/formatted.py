"""Buffer accesses that convert a format. Each component is a stand-in of its own, as a compiler may merge accesses."""

from collections.abc import Callable, Iterator

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.amdgcn_names import VOLATILE_POLICY, component_of, policy_bits
from wavecheck.backends.ir.evaluator.descriptors import ZERO, BufferAddress
from wavecheck.backends.ir.evaluator.frame import Frame, immediate
from wavecheck.backends.ir.evaluator.semantics import integers
from wavecheck.backends.ir.evaluator.values import Datum, Elements, concatenate, reinterpret, undefined

_PLACE = slice(7)  # the descriptor, the index and both offsets


def cache_policy(frame: Frame, flags: Elements, *, is_atomic: bool = False) -> Elements:
    """The bits that reach the instruction. The compiler adds its own for a volatile or nontemporal access."""
    if immediate(flags) & VOLATILE_POLICY or "nontemporal" in frame.instruction.metadata:
        return outside.ANY_DWORD
    known = policy_bits(frame.run.environment.traits)
    return Elements.of(32, immediate(flags) & known).opened(np.array([[is_atomic]], np.uint64))


def _components(
    frame: Frame, action: str, type: types.Type, address: BufferAddress, has_format: bool, rest: tuple[Elements, ...]
) -> Iterator[tuple[str, list[Elements]]]:
    formats, is_narrow = frame.run.environment.buffer_formats, frame.layout.bits(type.scalar) == 16
    format = immediate(rest[-2]) & 0x7F if has_format else None
    for number in range(types.element_count(type) * max(frame.layout.bits(type.scalar) // 32, 1)):
        name, skipped = component_of(action, formats, format, number, is_narrow, address.record is not None)
        offset = integers.wrapping(np.add, address.offset, Elements.of(32, skipped))
        yield (
            name,
            [address.descriptor, address.record or ZERO, offset, address.scalar_offset, cache_policy(frame, rest[-1])],
        )


def load(address_of: Callable[..., BufferAddress], has_format: bool, frame: Frame, *operands: Elements) -> Datum:
    whole = frame.instruction.type
    type = whole.fields[0] if isinstance(whole, types.StructType) else whole
    width, parts = frame.layout.bits(type.scalar), []
    for name, dwords in _components(frame, "load", type, address_of(*operands), has_format, operands):
        parts.append(outside.drawn_elements(frame, outside.ask(frame, name, dwords, place=_PLACE), min(width, 32)))
    value = reinterpret(concatenate(parts), width)
    return (value, undefined(frame.layout, types.I32)) if type is not whole else value


def store(
    address_of: Callable[..., BufferAddress], has_format: bool, frame: Frame, value: Elements, *operands: Elements
) -> None:
    parts = reinterpret(value, min(value.width, 32))
    components = _components(frame, "store", frame.operand_type(0), address_of(*operands), has_format, operands)
    for number, (name, dwords) in enumerate(components):
        outside.ask(frame, name, [*dwords, outside.packed(parts.element(number))], is_required=True, place=_PLACE)
