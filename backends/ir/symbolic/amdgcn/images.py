"""Image intrinsics, as stand-ins."""

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator.image_calls import IMAGE_INTRINSIC, ImageCall
from wavecheck.backends.ir.symbolic.amdgcn.buffers import cache_policy
from wavecheck.backends.ir.symbolic.stand_ins import ANY_DWORD, drawn_elements, drawn_parts, key_of_result, packed
from wavecheck.backends.ir.symbolic.thread import FAMILIES, Thread
from wavecheck.backends.ir.symbolic.values import Value
from wavecheck.backends.ir.types import VOID, StructType, element_count
from wavecheck.backends.smt.formulas import TRUE


def _padded(dwords: Value, count: int) -> Value:
    return dwords + [ANY_DWORD] * (count - len(dwords))


def _joined(values: tuple[Value, ...]) -> Value:
    return [element for value in values for element in value]


def _access(thread: Thread, *operands: Value) -> Value:
    call = ImageCall(thread.instruction, thread.layout, thread.traits)
    address = [dword for group in call.address for dword in packed(_joined(operands[group]))]
    policy = cache_policy(thread, operands[-1], is_atomic=call.is_atomic)
    place = [*packed(_joined(operands[call.resources])), policy, *_padded(address, names.ADDRESS_DWORDS)]
    thread.doubt(TRUE)  # a replay draws results of its own
    data = _joined(operands[call.data])
    return _write(thread, call, data, place) if data else _read(thread, call, place)


def _write(thread: Thread, call: ImageCall, data: Value, place: Value) -> Value:
    data = data if call.is_atomic else data[: len(call.channels)]
    is_d16 = thread.layout.bits(thread.instruction.operands[0].type.scalar) == 16 and not call.is_atomic
    groups = [[each] for each in data] if is_d16 and "unpacked-d16-vmem" in thread.traits else [data]
    dwords = [dword for group in groups if group for dword in packed(group)]
    name = call.name_of_write(len(dwords), is_d16=is_d16)
    key = thread.perform(names.IMAGE_STORES, name, _padded(dwords, names.DATA_DWORDS) + place)
    return drawn_elements(key, thread.width, element_count(thread.instruction.type)) if call.is_atomic else []


def _read(thread: Thread, call: ImageCall, place: Value) -> Value:
    whole = thread.instruction.type
    type = whole.fields[0] if isinstance(whole, StructType) else whole
    if call.reads_samples or not call.dmask or type == VOID:
        raise Unsupported("an image load of several samples, or of no channel")
    if call.has_derivatives and not thread.lanes.is_uniform(thread.reached):
        raise Unsupported("a derivative where lanes may have gone apart")
    width = thread.layout.bits(type.scalar)
    key = thread.ask(call.name_of_read(is_d16=width == 16), place, reads_memory=True)
    keys = [key_of_result(key, each) for each in (range(4) if call.gathers else call.channels)]
    status = drawn_elements(key_of_result(key, names.STATUS), 32) if call.failures else [ANY_DWORD]
    return drawn_parts(keys, width, element_count(type)) + status * (type is not whole)


FAMILIES.append(lambda name: _access if IMAGE_INTRINSIC.match(name) else None)
