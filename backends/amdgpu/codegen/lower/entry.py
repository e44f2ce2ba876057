"""What a function finds when it starts: its arguments, and the inputs that describe the launch."""

from functools import partial

from wavecheck.backends.amdgpu.codegen import convention
from wavecheck.backends.amdgpu.codegen.convention import WORKITEM_IDS
from wavecheck.backends.amdgpu.codegen.kernel_arguments import KernelArguments
from wavecheck.backends.amdgpu.codegen.lower import integers, signature
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.values import Value, leaf_bits, length, pieces, unpack
from wavecheck.backends.amdgpu.codegen.mir import (
    ARGUMENT_BASE,
    ONES,
    PRIVATE,
    VGPRS,
    Effect,
    MemOperand,
    Register,
    Word,
    Words,
)
from wavecheck.backends.amdgpu.codegen.target import STACK_ALIGNMENT
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir

ITEM_ID_BITS = 10
# From gfx12 on, the register that holds each id, with its shift and width.
ARCHITECTED_IDS = {
    "workgroup.id.x": ("ttmp9", 0, 32),
    "workgroup.id.y": ("ttmp7", 0, 16),
    "workgroup.id.z": ("ttmp7", 16, 16),
}


def receive(context: Context) -> None:
    (_start_kernel if context.function.is_kernel else _start_function)(context)


def _take(context: Context, register: Register) -> Register:
    return context.b.compute("copy", register, effect=Effect.PINNED)[0]


def _take_inputs(context: Context, needed: set[str]) -> None:
    function = context.function
    function.inputs = convention.input_sgprs(function.target, function.is_kernel, needed)
    for name, registers in function.inputs.items():
        context.inputs[name] = tuple([_take(context, register) for register in registers])
        if not registers and name in ARCHITECTED_IDS:
            source, shift, bits = ARCHITECTED_IDS[name]
            context.inputs[name] = (_field(context, context.b.compute("s_mov_b32", source)[0], shift, bits),)


def _field(context: Context, word: Word, shift: int, bits: int) -> Word:
    return context.b.zero_extend(context.b.op("lshr", word, shift), bits)


def _unpack_item_ids(context: Context, packed: Word) -> None:
    context.inputs["workitem.ids"] = (packed,)
    for index, name in enumerate(WORKITEM_IDS):
        context.inputs[name] = (_field(context, packed, ITEM_ID_BITS * index, ITEM_ID_BITS),)


def _start_kernel(context: Context) -> None:
    function, source = context.function, context.source
    needs, arguments = context.info.needs[source], KernelArguments(source, context.info)
    function.uses_flat_scratch = (function.target.is_hsa or function.target.has_flat_scratch) and (
        needs.has_calls or needs.casts_private_to_flat
    )
    needed = {*needs.inputs, "workgroup.id.x", "wave.offset"}
    if arguments.size:
        needed.add("kernarg.segment.ptr")
    if function.uses_flat_scratch and not function.target.has_flat_scratch:
        needed.add("flat.scratch.init")
    _take_inputs(context, needed)
    is_packed = function.target.processor.has("packed-tid")
    for name, register in zip(WORKITEM_IDS, VGPRS[:1] * 3 if is_packed else VGPRS, strict=False):
        if name in needed:
            function.inputs[name] = (register,)
            item_id = _take(context, register)
            if is_packed:
                _unpack_item_ids(context, item_id)
            else:
                item_id.zeros = ONES << (function.request.group_sizes[1] - 1).bit_length() & ONES
                context.inputs[name] = (item_id,)
    segment = context.inputs.setdefault("kernarg.segment.ptr", (0, 0))
    context.inputs["implicitarg.ptr"] = integers.add(context.b, segment, (arguments.hidden_offset, 0))
    for argument, slot in zip(source.arguments, arguments.slots, strict=True):
        if "byref" in argument.attributes:
            pointer = integers.add(context.b, segment, (slot.start, 0))
            context.values[argument] = [pointer[: integers.word_count(context.bits(argument.type))]]
        else:
            context.values[argument] = _read_argument(context, argument, segment, slot.start)


def _read_argument(context: Context, argument: ir.Argument, segment: Words, start: int) -> Value:
    """Read whole words, as the scalar unit does."""
    value: Value = []
    leaf_bits(context.layout, argument.type)
    for type, offset in pieces(context.layout, argument.type, start):
        end = offset + context.layout.store_size(type)
        words = tuple([context.read_constant(segment, word) for word in range(offset - offset % 4, end, 4)])
        words = integers.shift_by_constant(context.b, "lshr", words, offset % 4 * 8) if offset % 4 else words
        value += unpack(context.b, words, context.bits(type), length(type))
    return value


def _start_function(context: Context) -> None:
    source, frame = context.source, context.function.frame
    signature.check_convention(source.convention)
    if source.is_variadic:
        raise Unsupported("a variadic function")
    needed = context.info.needs[source].inputs
    _take_inputs(context, needed)
    context.inputs["kernarg.segment.ptr"] = (0, 0)
    homes = signature.ArgumentHomes(
        context.layout, source.arguments, source.return_type, convention.needs_workitem_ids(needed)
    )
    frame.size = frame.arguments_size = homes.stack_size

    def take(home: signature.Home) -> Word:
        return _take(context, home) if isinstance(home, Register) else _read_stack(context, home)

    for argument, places in zip(source.arguments, homes.arguments, strict=True):
        if "byval" in argument.attributes and isinstance(places[0], int):
            alignment = min(signature.byval_alignment(context.layout, argument), STACK_ALIGNMENT)
            context.recipes[argument] = partial(_byval_address, context, places[0], max(alignment, 4))
        else:
            taken = {home: take(home) for home in places if isinstance(home, Register)}
            context.recipes[argument] = partial(_argument, context, argument, places, taken)
    if homes.result_pointer is not None:
        context.inputs["result"] = (take(homes.result_pointer),)
    if homes.item_ids is not None:
        _unpack_item_ids(context, take(homes.item_ids))


def _byval_address(context: Context, offset: int, alignment: int) -> Value:
    return [(context.stack_address(ARGUMENT_BASE, offset, alignment),)]


def _read_stack(context: Context, offset: int) -> Word:
    address = context.stack_address(ARGUMENT_BASE, offset)
    return context.b.compute("load", address, effect=Effect.PINNED, access=MemOperand(PRIVATE, invariant=True))[0]


def _argument(
    context: Context, argument: ir.Argument, homes: list[signature.Home], taken: dict[Register, Word]
) -> Value:
    """Words on the stack stay there until they are needed."""
    words = [taken[home] if isinstance(home, Register) else _read_stack(context, home) for home in homes]
    return signature.from_words(context, argument.type, tuple(words))
