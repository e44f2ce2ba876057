"""Spells variadic functions out in plain IR, as LLVM's ExpandVariadics pass does for GPUs.

The arguments past the named ones go into a buffer on the caller's stack, and the callee gets a generic pointer to it.
The module is changed in place, and a second pass changes nothing.
"""

from collections.abc import Callable, Iterator

from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.model import Argument, Function, Instruction, Module, Scalar
from wavecheck.backends.ir.types import I8, I32, VOID, ArrayType, DataLayout, PointerType, StructType, Type

VARIADIC_BUFFER = "wavecheck-variadic-buffer"  # marks the parameter that is added

SlotAlignment = Callable[[Type], int]

_GENERIC = PointerType(0)


def expand_variadics(module: Module, alignment: SlotAlignment) -> None:
    for function in module.definitions:
        if function.is_variadic:
            function.arguments.append(Argument(_GENERIC, "varargs", {VARIADIC_BUFFER: ""}))
            function.is_variadic = False
    for function in module.definitions:
        for block in function.blocks:
            block.instructions[:] = [
                new for old in block.instructions for new in _expanded(module.layout, alignment, function, old)
            ]


def is_variadic_call(site: Instruction) -> bool:
    """By the type that the call states, in the one convention that LLVM expands."""
    return bool(site.call and site.call.convention == "ccc" and "...)" in site.text)


def _expanded(
    layout: DataLayout, alignment: SlotAlignment, function: Function, old: Instruction
) -> Iterator[Instruction]:
    callee, line, align = old.callee, old.line, alignment(_GENERIC)
    name = callee.name if callee else ""
    if name.startswith("llvm.va_start"):
        yield Instruction(VOID, "store", [function.arguments[-1], old.operands[0]], align=align, line=line)
    elif name.startswith("llvm.va_copy"):
        yield (pointer := Instruction(_GENERIC, "load", old.operands[1:], align=align, line=line))
        yield Instruction(VOID, "store", [pointer, old.operands[0]], align=align, line=line)
    elif callee and not callee.is_intrinsic and _takes_buffer(callee) and is_variadic_call(old):
        yield from _call(layout, alignment, old, callee)
    elif not name.startswith("llvm.va_end"):
        yield old


def _takes_buffer(function: Function) -> bool:
    return function.is_variadic or any(VARIADIC_BUFFER in each.attributes for each in function.arguments)


def _call(layout: DataLayout, alignment: SlotAlignment, site: Instruction, callee: Function) -> Iterator[Instruction]:
    assert site.call
    if not any(VARIADIC_BUFFER in each.attributes for each in site.call.parameters):
        named, line = len(callee.arguments) - (not callee.is_variadic), site.line
        pointer = buffer = Instruction(PointerType(layout.alloca_space), "alloca", align=alignment(I8), line=line)
        fields, end = list[Type](), 0
        yield buffer
        for parameter, value in zip(site.call.parameters[named:], site.operands[named:], strict=True):
            if "byval" in parameter.attributes and parameter.pointee:
                yield (value := Instruction(parameter.pointee, "load", [value], align=1, line=line))
            start, buffer.align = align_up(end, alignment(value.type)), max(buffer.align, alignment(value.type))
            fields += [ArrayType(I8, start - end)] * (start > end) + [value.type]
            end = start + layout.size(value.type)
            yield (slot := Instruction(buffer.type, "getelementptr", [buffer, Scalar(I32, start)], element_type=I8))
            yield Instruction(VOID, "store", [value, slot], align=1, line=line)
        buffer.element_type = StructType(tuple(fields or [I8]), packed=True)
        if layout.alloca_space:
            yield (pointer := Instruction(_GENERIC, "addrspacecast", [buffer], line=line))
        # An external callee is taken to read all of it, as it would a `byval` argument.
        attributes = {VARIADIC_BUFFER: ""} | ({} if callee.blocks else {"byval": ""})
        site.operands[named:] = [pointer]
        site.call.parameters[named:] = [Argument(_GENERIC, attributes=attributes, pointee=buffer.element_type)]
        site.flags -= {"tail"}
    yield site
