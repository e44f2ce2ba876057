"""Allocas. Those of the entry block get a place in the frame; the others move the stack pointer."""

from functools import partial

from wavecheck.backends.amdgpu.codegen.lower import integers, signature
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.values import Value
from wavecheck.backends.amdgpu.codegen.mir import FRAME_BASE, ONES, PRIVATE, SP, Effect, Word, Words
from wavecheck.backends.amdgpu.codegen.module_info import address_space
from wavecheck.backends.amdgpu.codegen.target import STACK_ALIGNMENT
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir


def allocate_objects(context: Context) -> None:
    function, frame = context.function, context.function.frame
    allocas = [each for each in context.source.instructions() if each.opcode == "alloca"]
    if any(address_space(alloca.type) != PRIVATE for alloca in allocas):
        raise Unsupported("an alloca outside the private address space")
    in_entry = set(context.source.blocks[0].instructions)
    fixed = [each for each in allocas if each in in_entry and all(isinstance(n, ir.Scalar) for n in each.operands)]
    frame.is_dynamic = len(fixed) < len(allocas)
    copies = (
        each for call in context.source.instructions() if call.call for each in signature.parameters_of(call.call)
    )
    alignments = [signature.byval_alignment(context.layout, each) for each in copies if "byval" in each.attributes]
    frame.call_alignment = max([STACK_ALIGNMENT, *alignments])
    may_realign = function.is_kernel or "no-realign-stack" not in function.attributes
    alignments = [each.align if may_realign else min(each.align, STACK_ALIGNMENT) for each in fixed]
    frame.alignment = max([frame.alignment, *alignments])
    if fixed and (function.is_kernel or (function.asks_for_frame_pointer and not function.realigns_stack)):
        frame.keep_spare_word()
    for alloca, alignment in zip(fixed, alignments, strict=True):
        count = alloca.operands[0].bits if alloca.operands and isinstance(alloca.operands[0], ir.Scalar) else 1
        offset = frame.allocate(max(count * context.layout.size(alloca.element_type), 1), alignment)
        context.recipes[alloca] = partial(_object_address, context, offset, alignment)


def _object_address(context: Context, offset: int, alignment: int) -> Value:
    if context.function.is_kernel:
        return [(offset & ONES,)]
    return [(context.stack_address(FRAME_BASE, offset, alignment),)]


def stack_pointer(context: Context) -> Word:
    """As a lane's address."""
    b = context.b
    return b.op("lshr", b.compute("copy", SP, effect=Effect.READS)[0], b.target.stack_shift)


def allocate_dynamically(context: Context, alloca: ir.Instruction) -> Value:
    """The wave has one stack pointer, so it moves by the largest size of any lane."""
    b, stack_alignment = context.b, context.function.frame.call_alignment
    count: Word = 1
    if alloca.operands:
        count = integers.resize(b, context.scalar(alloca.operands[0]), context.bits(alloca.operands[0].type), 32)[0]

    def aligned(word: Word, boundary: int) -> Word:
        return b.op("and", b.op("add", word, boundary - 1), -boundary & ONES)

    start = aligned(stack_pointer(context), max(alloca.align, stack_alignment))
    size = aligned(b.op("mul", count, context.layout.size(alloca.element_type)), stack_alignment)

    def grow(_: Words) -> tuple[Words, Word]:
        tried = b.first_lane(size)
        b.emit("copy", [SP], [b.op("shl", b.op("add", start, tried), b.target.stack_shift)], Effect.ORDERED)
        return (), b.compare("gt", size, tried)

    if isinstance(size, int):
        grow(())
    else:
        b.repeat((), grow)
    return [(start,)]


def save(context: Context, _: ir.Instruction) -> Value:
    pointer = stack_pointer(context) if context.function.frame.is_dynamic else 0
    context.stack_saves[pointer] = context.b.block
    return [(pointer,)]


def restore(context: Context, call: ir.Instruction) -> Value:
    """Selection decides whether the wave can afford it, from where the pointer was saved."""
    b, pointer = context.b, context.word(call.operands[0])
    if context.function.frame.is_dynamic:
        scaled = b.op("shl", b.first_lane(pointer), b.target.stack_shift)
        saving = context.stack_saves.get(pointer)
        b.emit("restore_stack", uses=[scaled], effect=Effect.ORDERED).origins = (saving,) if saving else ()
    return []
