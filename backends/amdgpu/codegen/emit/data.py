"""Global variables and aliases, and the directives that give any symbol its linkage."""

from collections.abc import Iterator

from wavecheck.backends.amdgpu.codegen.mir import CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE
from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo, address_space, parts, quoted, resolve_aliases
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import signed
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import StructType, Type, VectorType, member, members

DATA_DIRECTIVES = {1: ".byte", 2: ".short", 4: ".long", 8: ".quad"}
WEAK = ("weak", "weak_odr", "linkonce", "linkonce_odr", "common", "extern_weak")


def linkage(symbol: ir.Global, info: ModuleInfo, is_defined: bool = True) -> list[str]:
    name = info.symbol(symbol)
    lines = [f"\t.{symbol.visibility}\t{name}"] if symbol.visibility != "default" else []
    if symbol.linkage in WEAK:
        return [*lines, f"\t.weak\t{name}"]
    return [*lines, f"\t.globl\t{name}"] if is_defined and symbol.linkage not in ("internal", "private") else lines


def has_storage(variable: ir.Variable) -> bool:
    """LDS is laid out by each kernel, and the `llvm.` variables only instruct the compiler."""
    return address_space(variable.type) in (FLAT, GLOBAL, CONSTANT) and not variable.name.startswith("llvm.")


def variable_lines(variable: ir.Variable, info: ModuleInfo) -> list[str]:
    if variable.initializer is None or variable.linkage == "available_externally":
        return linkage(variable, info, is_defined=False)
    name, size = info.symbol(variable), info.module.layout.size(variable.value_type)
    body = list(_padded(variable.initializer, size, info))
    has_relocations = any(isinstance(part, ir.Global) for part in parts([variable.initializer]))
    if variable.section:
        section = f'{quoted(variable.section)},"aw",@progbits'
    elif variable.is_constant:
        section = '.data.rel.ro,"aw",@progbits' if has_relocations else '.rodata,"a",@progbits'
    else:
        section = (
            '.bss,"aw",@nobits' if isinstance(variable.initializer, ir.Zero | ir.Undefined) else '.data,"aw",@progbits'
        )
    return [
        f"\t.type\t{name},@object",
        f"\t.section\t{section}",
        *linkage(variable, info),
        f"\t.p2align\t{info.alignment(variable).bit_length() - 1}",
        f"{name}:",
        *body,
        f"\t.size\t{name}, {size}",
    ]


def alias_lines(alias: ir.Alias, info: ModuleInfo) -> list[str]:
    return [*linkage(alias, info), f"\t.set {info.symbol(alias)}, {_expression(alias, info)}"]


def _padded(value: ir.Value, size: int, info: ModuleInfo) -> Iterator[str]:
    """The directives for a constant, and zeros up to `size` bytes."""
    layout, type = info.module.layout, value.type
    used = layout.store_size(type)
    if isinstance(value, ir.Zero | ir.Undefined):
        used = 0
    elif isinstance(value, ir.Aggregate) and isinstance(type, VectorType) and layout.bits(type.element) % 8:
        bits = layout.bits(type.element)
        yield from _number(sum(_integer(each) << bits * index for index, each in enumerate(value.elements)), used)
    elif isinstance(value, ir.Aggregate):
        starts = [_start(type, index, info) for index in range(len(value.elements))]
        for element, start, end in zip(value.elements, starts, [*starts[1:], used], strict=False):
            yield from _padded(element, end - start, info)
    elif isinstance(value, ir.Scalar):
        yield from _number(value.bits, used)
    elif used in (4, 8):
        yield f"\t{DATA_DIRECTIVES[used]}\t{_expression(value, info)}"
    else:
        raise Unsupported(f"a constant expression of type {type} in an initializer")
    if size > used:
        yield f"\t.zero\t{size - used}"


def _start(type: Type, index: int, info: ModuleInfo) -> int:
    layout = info.module.layout
    return index * layout.store_size(type.element) if isinstance(type, VectorType) else layout.offset(type, index)


def _integer(value: ir.Value) -> int:
    if not isinstance(value, ir.Scalar | ir.Undefined):
        raise Unsupported("this constant expression in an initializer")
    return value.bits if isinstance(value, ir.Scalar) else 0


def _number(bits: int, size: int) -> Iterator[str]:
    unit = max(each for each in DATA_DIRECTIVES if size % each == 0)
    for start in range(0, size, unit):
        yield f"\t{DATA_DIRECTIVES[unit]}\t{bits >> 8 * start & (1 << 8 * unit) - 1}"


def _expression(value: ir.Value, info: ModuleInfo) -> str:
    """An address, as a symbol and an offset."""
    layout, value = info.module.layout, resolve_aliases(value)
    if isinstance(value, ir.Global) and address_space(value.type) in (FLAT, GLOBAL, CONSTANT):
        return info.symbol(value)
    if not isinstance(value, ir.Expression):
        return str(_integer(value))
    step, (first, *indices) = value.instruction, value.instruction.operands
    if step.opcode == "getelementptr" and not members(step.type):
        type, offset = step.element_type, 0
        for position, index in enumerate(indices):
            number = signed(_integer(index), layout.bits(index.type))
            offset += layout.offset(type, number) if position else number * layout.size(type)
            type = member(type, number if isinstance(type, StructType) else 0) if position else type
        return f"{_expression(first, info)}{offset:+}"
    if (
        step.opcode == "addrspacecast"
        and isinstance(first, ir.Scalar)
        and not first.bits
        and address_space(first.type) == FLAT
    ):
        return "-1" if address_space(step.type) in (LOCAL, PRIVATE) else "0"
    if step.opcode in ("addrspacecast", "ptrtoint", "inttoptr", "bitcast") and layout.bits(first.type) == layout.bits(
        step.type
    ):
        return _expression(first, info)
    raise Unsupported(f"the constant expression {step.opcode} in an initializer")
