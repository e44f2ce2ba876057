"""Calls and returns."""

from collections.abc import Sequence

from wavecheck.backends.amdgpu.codegen import convention
from wavecheck.backends.amdgpu.codegen.convention import ARGUMENT_VGPRS, WORKITEM_IDS
from wavecheck.backends.amdgpu.codegen.lower import bulk, integers, memory, signature
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.entry import ITEM_ID_BITS
from wavecheck.backends.amdgpu.codegen.lower.memory import MemoryReference
from wavecheck.backends.amdgpu.codegen.lower.values import Value, leaf_bits, regroup
from wavecheck.backends.amdgpu.codegen.mir import (
    FRAME_BASE,
    PRIVATE,
    SP,
    Effect,
    MachineInstr,
    MemOperand,
    Register,
    Word,
    Words,
)
from wavecheck.backends.amdgpu.codegen.module_info import address_space, resolve_aliases
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir


def leave(context: Context, words: Sequence[Word]) -> None:
    b, source = context.b, context.source
    if context.function.is_kernel:
        b.emit("s_endpgm", effect=Effect.BOUNDARY)
        return
    value = regroup(words, leaf_bits(context.layout, source.return_type))
    results: dict[Register, Word] = {}
    if "result" in context.inputs:
        memory.store_value(
            context, MemoryReference(context.inputs["result"], MemOperand(PRIVATE)), source.return_type, value
        )
    else:
        returned = signature.to_words(context, source.return_type, value, source.return_attributes)
        results = dict(zip(ARGUMENT_VGPRS, returned, strict=False))
    _pass_and_go(context, "return", (), results)


def _pass_and_go(context: Context, op: str, uses: Sequence[Words], registers: dict[Register, Word]) -> MachineInstr:
    for register, word in registers.items():
        context.b.emit("copy", [register], [word], Effect.WRITES)
    jump = context.b.emit(op, uses=uses, effect=Effect.BOUNDARY)
    jump.implicit_uses = tuple(registers)
    return jump


def call(context: Context, instruction: ir.Instruction) -> Value:
    b, site = context.b, instruction.call
    assert site
    signature.check_convention(site.convention)
    callee = resolve_aliases(site.callee)
    if isinstance(callee, ir.Function) and (callee.is_kernel or callee.is_variadic):
        raise Unsupported(f"a call to a {'kernel' if callee.is_kernel else 'variadic function'}")
    if isinstance(callee, ir.Function):
        return signature.from_words(context, instruction.type, _call_once(context, instruction, ()))
    # The wave can only go to one place, so each turn serves the lanes that agree with the first.
    pointer = context.scalar(callee)
    nothing = (0,) * signature.word_count(context.layout, instruction.type)

    def serve(_: Words) -> tuple[Words, Word]:
        chosen = tuple([b.first_lane(word) for word in pointer])
        agrees = integers.compare_words(b, "eq", pointer, chosen)
        return b.when(agrees, lambda: _call_once(context, instruction, chosen), nothing), b.invert(agrees)

    return signature.from_words(context, instruction.type, b.repeat((), serve))


def _call_once(context: Context, instruction: ir.Instruction, address: Words) -> Words:
    b, site, layout = context.b, instruction.call, context.layout
    assert site
    callee = resolve_aliases(site.callee)
    needed = context.info.inputs_of(callee)
    parameters = signature.parameters_of(site)
    homes = signature.ArgumentHomes(layout, parameters, instruction.type, convention.needs_workitem_ids(needed))
    passed: dict[signature.Home, Word] = {}
    for parameter, operand, places in zip(parameters, instruction.operands, homes.arguments, strict=True):
        if "byval" in parameter.attributes and parameter.pointee and isinstance(places[0], int):
            access = MemOperand(address_space(operand.type), signature.byval_alignment(layout, parameter))
            size = layout.size(parameter.pointee)
            bulk.copy(b, _outgoing(context, places[0]), MemoryReference(context.scalar(operand), access), (size,))
        else:
            words = signature.to_words(context, parameter.type, context.get(operand), parameter.attributes)
            passed.update(zip(places, words, strict=True))
    if homes.result_pointer is not None:
        offset = context.function.frame.allocate(layout.size(instruction.type))
        passed[homes.result_pointer] = (
            offset if context.function.is_kernel else context.stack_address(FRAME_BASE, offset)
        )
    if homes.item_ids is not None:
        passed[homes.item_ids] = _packed_item_ids(context)
    for name, registers in convention.input_sgprs(b.target, False, needed).items():
        passed.update(zip(registers, context.inputs[name], strict=False))
    address = address or context.scalar(callee)
    for home, word in passed.items():
        if isinstance(home, int):
            memory.store(b, _outgoing(context, home), (word,), 4)
    jump = _pass_and_go(
        context, "call", [address], {home: word for home, word in passed.items() if isinstance(home, Register)}
    )
    b.forget()
    if homes.result_pointer is not None:
        result = memory.load_value(
            context, MemoryReference((passed[homes.result_pointer],), MemOperand(PRIVATE)), instruction.type
        )
        return signature.to_words(context, instruction.type, result, {})
    results = jump.implicit_defs = ARGUMENT_VGPRS[: signature.word_count(layout, instruction.type)]
    returned = tuple([b.compute("copy", register, effect=Effect.PINNED)[0] for register in results])
    b.forget()
    return returned


def _outgoing(context: Context, offset: int) -> MemoryReference:
    if context.function.frame.is_dynamic:
        context.b.forget()  # the stack pointer may have moved
    return MemoryReference((context.stack_address(SP, offset),), MemOperand(PRIVATE))


def _packed_item_ids(context: Context) -> Word:
    if "workitem.ids" in context.inputs:
        return context.inputs["workitem.ids"][0]
    packed: Word = 0
    for index, name in enumerate(WORKITEM_IDS):
        packed = context.b.op(
            "or", packed, context.b.op("shl", context.inputs.get(name, (0,))[0], ITEM_ID_BITS * index)
        )
    return packed
