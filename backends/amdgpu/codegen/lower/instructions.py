"""The rule for each IR instruction that does not end a block."""

from collections.abc import Callable
from dataclasses import replace

from wavecheck.backends.amdgpu.codegen.lower import (
    atomics,
    calls,
    conversions,
    division,
    inline_asm,
    integers,
    intrinsics,
    memory,
    pointers,
    stack,
    vectors,
)
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.floats import Floats
from wavecheck.backends.amdgpu.codegen.lower.rules import Elementwise, Rule, each_element, on_floats, on_integers
from wavecheck.backends.amdgpu.codegen.lower.values import Value, length, pack, unpack
from wavecheck.backends.amdgpu.codegen.mir import GLOBAL, Words
from wavecheck.backends.amdgpu.codegen.module_info import address_space
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import BFLOAT, FLOAT, Type

CONSTRAINED = "experimental.constrained."


def lower_instruction(context: Context, instruction: ir.Instruction) -> Value:
    if instruction.opcode not in RULES:
        raise Unsupported(f"the instruction {instruction.opcode}")
    return RULES[instruction.opcode](context, instruction)


def _logic(site: Elementwise, left: Words, right: Words) -> Words:
    b, op = site.b, site.instruction.opcode
    if site.bits > 1:
        return integers.bitwise(b, op, left, right)
    first, second = b.word_to_mask(left[0]), b.word_to_mask(right[0])
    return (b.mask_to_word(b.invert(first) if op == "xor" and right == (1,) else b.op(f"mask_{op}", first, second)),)


def _select(context: Context, instruction: ir.Instruction) -> Value:
    b = context.b
    conditions, if_true, if_false = map(context.get, instruction.operands)
    masks = [b.word_to_mask(condition[0]) for condition in conditions]
    choices = [(masks[index % len(masks)], *pair) for index, pair in enumerate(zip(if_true, if_false, strict=True))]
    if context.bits(instruction.type) == 1:
        return [(b.mask_to_word(b.select_mask(c, b.word_to_mask(x[0]), b.word_to_mask(y[0]))),) for c, x, y in choices]
    return [b.select_words(*choice) for choice in choices]


def _compare_integers(site: Elementwise, left: Words, right: Words) -> Words:
    return (site.b.mask_to_word(integers.compare(site.b, site.instruction.operation, left, right, site.operand_bits)),)


def _compare_floats(site: Elementwise, x: Words, y: Words) -> Words:
    type = FLOAT if site.operand_type == BFLOAT else site.operand_type
    x, y = (conversions.convert(site.b, value, site.operand_type, type) for value in (x, y))
    return (site.b.mask_to_word(Floats(site.b, site.context.bits(type)).compare(site.instruction.operation, x, y)),)


def _resize(is_signed: bool) -> Rule:
    return each_element(lambda site, x: integers.resize(site.b, x, site.operand_bits, site.bits, is_signed))


def _to_float(is_signed: bool) -> Rule:
    return each_element(
        lambda site, x: conversions.integer_to_float(site.b, x, site.operand_bits, is_signed, site.type)
    )


def _to_integer(is_signed: bool) -> Rule:
    return each_element(
        lambda site, x: conversions.float_to_integer(site.b, x, site.operand_type, site.bits, is_signed)
    )


def _bitcast(context: Context, instruction: ir.Instruction) -> Value:
    source, result = instruction.operands[0], instruction.type
    if length(source.type) == length(result):
        return context.get(source)
    words = pack(context.b, context.get(source), context.bits(source.type))
    return unpack(context.b, words, context.bits(result), length(result))


def _cast_address(site: Elementwise, address: Words) -> Words:
    return pointers.cast(site.context, address, address_space(site.operand_type), address_space(site.type))


def _access(context: Context, instruction: ir.Instruction, type: Type) -> memory.MemoryReference:
    pointer = memory.pointer_to(context, instruction.operands[-1], instruction.align, "volatile" in instruction.flags)
    access = pointer.access
    if instruction.ordering:
        atomics.check_size(context.layout.store_size(type), instruction.align)
        access = access._replace(scope=atomics.scope_of(instruction), invariant=False)
    elif access.space == GLOBAL and not access.volatile and instruction.opcode == "load":
        access = access._replace(invariant=_never_changes(context, instruction))
    return memory.MemoryReference(pointer.address, access)


def _never_changes(context: Context, load: ir.Instruction) -> bool:
    base = load.operands[0]
    while isinstance(base, ir.Instruction) and base.opcode == "getelementptr":
        base = base.operands[0]
    if isinstance(base, ir.Argument) and context.function.is_kernel and {"noalias", "readonly"} <= set(base.attributes):
        return True
    return "invariant.load" in load.metadata or (isinstance(base, ir.Variable) and base.is_constant)


def _load(context: Context, instruction: ir.Instruction) -> Value:
    pointer = _access(context, instruction, instruction.type)
    atomics.release(context.b, instruction, pointer.access.space)
    value = memory.load_value(context, pointer, instruction.type)
    atomics.acquire(context.b, instruction, pointer.access.space)
    return value


def _store(context: Context, instruction: ir.Instruction) -> Value:
    stored = instruction.operands[0]
    pointer, value = _access(context, instruction, stored.type), context.get(stored)
    atomics.release(context.b, instruction, pointer.access.space)
    memory.store_value(context, pointer, stored.type, value)
    return []


def _call(context: Context, instruction: ir.Instruction) -> Value:
    if instruction.call and isinstance(instruction.call.callee, ir.InlineAsm):
        return inline_asm.lower(context, instruction, instruction.call.callee)
    if not (instruction.callee and instruction.callee.is_intrinsic):
        return calls.call(context, instruction)
    name = ir.intrinsic_name(instruction.callee)
    if name.startswith(CONSTRAINED):
        return _constrained(context, instruction, name.removeprefix(CONSTRAINED))
    return intrinsics.lower(context, instruction, name)


def _constrained(context: Context, call: ir.Instruction, name: str) -> Value:
    """We never change the rounding mode or enable exceptions, so the plain operation will do."""
    notes = [str(each.content) for each in call.operands if isinstance(each, ir.MetadataOperand)]
    plain = replace(call, operands=call.operands[: -len(notes)], operation=notes[0])  # a comparison's predicate
    name = "fcmp" if name == "fcmps" else name
    return RULES[name](context, plain) if name in RULES else intrinsics.lower(context, plain, name)


def _whole_words(build: Callable[..., Words]) -> Rule:
    """For operations that garbage in the high bits cannot harm."""
    return each_element(lambda site, *operands: build(site.b, *operands))


_shift = each_element(lambda site, x, count: integers.shift(site.b, site.instruction.opcode, x, count, site.bits))
_convert = each_element(lambda site, x: conversions.convert(site.b, x, site.operand_type, site.type))

RULES: dict[str, Rule] = {
    "add": _whole_words(integers.add),
    "sub": _whole_words(integers.subtract),
    "mul": _whole_words(integers.multiply),
    **{op: on_integers(division.divide, op) for op in ("udiv", "urem", "sdiv", "srem")},
    **dict.fromkeys(("shl", "lshr", "ashr"), _shift),
    **dict.fromkeys(("and", "or", "xor"), each_element(_logic)),
    "fneg": each_element(lambda site, x: site.sign_operations.negate(x)),
    "fadd": on_floats(lambda f, x, y: f.op("add", x, y)),
    "fsub": on_floats(Floats.subtract),
    "fmul": on_floats(lambda f, x, y: f.op("mul", x, y)),
    "fdiv": on_floats(Floats.divide),
    "frem": on_floats(Floats.remainder),
    "icmp": each_element(_compare_integers),
    "fcmp": each_element(_compare_floats),
    "select": _select,
    "freeze": lambda context, instruction: context.get(instruction.operands[0]),  # undefined values are zeros
    **dict.fromkeys(("trunc", "zext", "ptrtoint", "ptrtoaddr", "inttoptr"), _resize(False)),
    "sext": _resize(True),
    **dict.fromkeys(("fptrunc", "fpext"), _convert),
    "uitofp": _to_float(False),
    "sitofp": _to_float(True),
    "fptoui": _to_integer(False),
    "fptosi": _to_integer(True),
    "bitcast": _bitcast,
    "addrspacecast": each_element(_cast_address),
    "getelementptr": pointers.element_pointer,
    "extractelement": vectors.extract_element,
    "insertelement": vectors.insert_element,
    "shufflevector": vectors.shuffle,
    "extractvalue": vectors.extract_value,
    "insertvalue": vectors.insert_value,
    "alloca": stack.allocate_dynamically,
    "load": _load,
    "store": _store,
    "atomicrmw": atomics.read_modify_write,
    "cmpxchg": atomics.compare_exchange,
    "fence": atomics.fence,
    "call": _call,
}
