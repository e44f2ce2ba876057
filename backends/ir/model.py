"""A module of LLVM IR as a graph of plain objects. An operand is the value itself, not its name.

Values compare and hash by identity, so they can key dictionaries. Names have no `%`, `@` or quotes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from wavecheck.backends.errors import Place
from wavecheck.backends.ir.types import VOID, DataLayout, FloatType, PointerType, StructType, Type, VectorType

# `nounwind` is {"nounwind": ""}, `align 8` is {"align": "8"}, `alignstack(4)` is {"alignstack": "4"},
# `"frame-pointer"="all"` is {"frame-pointer": "all"}, and `memory(argmem: read)` is {"memory": "argmem: read"}.
Attributes: TypeAlias = Mapping[str, str]

# A string, a value, null, or a node. A specialized node such as !DILocation(...) is kept as its text.
Metadata: TypeAlias = "str | Value | list[Metadata] | None"

KERNEL_CONVENTIONS = frozenset({"amdgpu_kernel", "spir_kernel", "ptx_kernel"})
GRAPHICS_CONVENTIONS = frozenset(f"amdgpu_{stage}" for stage in ("ps", "vs", "gs", "es", "hs", "ls"))
REFLECTIONS = ("__nvvm_reflect", "__nvvm_reflect_ocl")  # intrinsics in all but name: NVPTX's compiler answers them


@dataclass(eq=False, slots=True)
class Value:
    type: Type


@dataclass(eq=False, slots=True)
class Constant(Value):
    """The base of all constants, the addresses of globals included."""


@dataclass(eq=False, slots=True)
class Scalar(Constant):
    """An integer, a float or the null pointer, as its unsigned bit pattern."""

    bits: int


@dataclass(eq=False, slots=True)
class Aggregate(Constant):
    """A vector, array or struct. Splats, strings and the `zeroinitializer` of a vector are spelled out."""

    elements: list[Constant]


@dataclass(eq=False, slots=True)
class Zero(Constant):
    """The `zeroinitializer` of an array or struct, which may be huge."""


@dataclass(eq=False, slots=True)
class Undefined(Constant):
    """`undef` or `poison`, of any type."""

    poison: bool = False


@dataclass(eq=False, slots=True)
class Expression(Constant):
    """A constant expression, as an instruction that is in no block and has constant operands."""

    instruction: "Instruction"


@dataclass(eq=False, slots=True)
class MetadataOperand(Constant):
    """A `metadata` argument of an intrinsic."""

    content: Metadata


@dataclass(eq=False, slots=True)
class InlineAsm(Value):
    """The callee of an `asm` call."""

    text: str
    constraints: str
    has_side_effects: bool


@dataclass(eq=False, slots=True)
class Argument(Value):
    """A parameter of a function."""

    name: str = ""
    attributes: Attributes = field(default_factory=dict)
    pointee: Type | None = None  # the type named by `byval`, `byref` or `sret`, which are also in `attributes`


@dataclass(eq=False, slots=True)
class Call:
    """What a `call` says besides its arguments."""

    callee: Value  # a Function, an InlineAsm, or any other pointer
    convention: str
    parameters: list[Argument]  # the type and attributes of each argument, as the call site gives them
    attributes: Attributes
    return_attributes: Attributes


@dataclass(eq=False, slots=True)
class Instruction(Value):
    """One instruction, which is also its result. Operands are in the order in which LLVM prints them.

    | opcode                    | operands               | also                                                  |
    |---------------------------|------------------------|-------------------------------------------------------|
    | br                        | [] or [condition]      | blocks: [target] or [if true, if false]               |
    | switch                    | [value, case, ...]     | blocks: [default, target of each case, ...]           |
    | phi                       | incoming values        | blocks: where each comes from                         |
    | icmp, fcmp                | [left, right]          | operation: the predicate                              |
    | alloca                    | [] or [count]          | element_type, align                                   |
    | getelementptr             | [base, index, ...]     | element_type                                          |
    | load                      | [pointer]              | align, ordering, scope                                |
    | store                     | [value, pointer]       | align, ordering, scope                                |
    | atomicrmw                 | [pointer, value]       | operation, align, ordering, scope                     |
    | cmpxchg                   | [pointer, old, new]    | align, ordering, failure_ordering, scope              |
    | fence                     | []                     | ordering, scope                                       |
    | extractvalue, insertvalue | [aggregate(, member)]  | indices                                               |
    | shufflevector             | [first, second]        | indices: the mask, with -1 for poison                 |
    | call                      | the arguments          | call                                                  |

    An opcode that the reader does not model (invoke, va_arg, ...) has no operands.
    """

    opcode: str
    operands: list[Value] = field(default_factory=list)
    name: str = ""
    flags: frozenset[str] = frozenset()  # nsw, exact, inbounds, volatile, tail, nnan, ...; `fast` is spelled out
    blocks: list["Block"] = field(default_factory=list)
    operation: str = ""
    element_type: Type = VOID
    indices: tuple[int, ...] = ()
    align: int = 0
    ordering: str = ""  # empty unless atomic
    failure_ordering: str = ""
    scope: str = ""  # the syncscope; empty for the whole system
    call: Call | None = None
    metadata: Mapping[str, Metadata] = field(default_factory=dict)
    line: int = 0  # in the user's file
    text: str = ""  # as LLVM prints it

    def __repr__(self) -> str:
        return f"<{self.text or self.opcode}>"

    @property
    def callee(self) -> "Function | None":
        """The function that a direct call names."""
        return self.call.callee if self.call and isinstance(self.call.callee, Function) else None


@dataclass(eq=False, slots=True, repr=False)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<{self.name}:>"

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list["Block"]:
        return self.terminator.blocks


@dataclass(eq=False, slots=True, repr=False)
class Global(Constant):
    """Something with a symbol. As a value it is its address, so `type` is a pointer type."""

    name: str  # an unnamed global has its number
    linkage: str = "external"
    visibility: str = "default"
    flags: frozenset[str] = frozenset()  # dso_local, unnamed_addr, externally_initialized, ...
    align: int = 0  # 0 if the IR gives none
    section: str = ""
    metadata: Mapping[str, Metadata] = field(default_factory=dict)
    line: int = 0

    def __repr__(self) -> str:
        return f"<@{self.name}>"


@dataclass(eq=False, slots=True, repr=False)
class Variable(Global):
    value_type: Type = VOID
    initializer: Constant | None = None  # None for a declaration
    is_constant: bool = False


@dataclass(eq=False, slots=True, repr=False)
class Alias(Global):
    target: Constant | None = None


@dataclass(eq=False, slots=True, repr=False)
class Function(Global):
    return_type: Type = VOID
    arguments: list[Argument] = field(default_factory=list)
    is_variadic: bool = False
    convention: str = "ccc"
    attributes: Attributes = field(default_factory=dict)
    return_attributes: Attributes = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)  # the entry first; none in a declaration

    @property
    def is_kernel(self) -> bool:
        return self.convention in KERNEL_CONVENTIONS

    @property
    def is_entry_point(self) -> bool:
        """Whether it is a kernel or a shader, which owes nothing to a caller."""
        return self.is_kernel or self.convention in GRAPHICS_CONVENTIONS or self.convention == "amdgpu_cs"

    @property
    def is_intrinsic(self) -> bool:
        return self.name.startswith("llvm.") or (self.name in REFLECTIONS and not self.blocks)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions


@dataclass(eq=False, slots=True, repr=False)
class Module:
    path: str
    triple: str
    layout: DataLayout
    source: str  # the user's text
    text: str  # the canonical text, which LLVM 22 reads as it stands
    functions: dict[str, Function] = field(default_factory=dict)  # declarations too
    variables: dict[str, Variable] = field(default_factory=dict)
    aliases: dict[str, Alias] = field(default_factory=dict)
    metadata: dict[str, list[Metadata]] = field(default_factory=dict)  # the named nodes
    assembly: str = ""  # `module asm`

    @property
    def definitions(self) -> list[Function]:
        return [function for function in self.functions.values() if function.blocks]

    def flag(self, name: str) -> int | None:
        """The value of an integer module flag, such as `amdhsa_code_object_version`."""
        for entry in self.metadata.get("llvm.module.flags", []):
            match entry:
                case [_, key, Scalar(bits=bits)] if key == name:
                    return bits
        return None

    def place(self, item: Instruction | Global) -> Place:
        """Where the item is in the user's file."""
        if not item.line:
            return Place(self.path)
        text = self.source.split("\n", item.line)[item.line - 1]
        return Place(self.path, item.line, len(text) - len(text.lstrip()) + 1, text)


def numbers_in(node: Metadata) -> list[int]:
    return [each.bits for each in node if isinstance(each, Scalar)] if isinstance(node, list) else []


def intrinsic_name(function: Function) -> str:
    """The name less `llvm.` and the suffixes that repeat the signature: `fma` for `llvm.fma.v2f16`."""
    results = function.return_type.fields if isinstance(function.return_type, StructType) else [function.return_type]
    suffixes = {_suffix(type) for type in (*results, *(argument.type for argument in function.arguments))}
    parts = function.name.split(".")[1:]
    while len(parts) > 1 and parts[-1] in suffixes:
        parts.pop()
    return ".".join(parts)


def _suffix(type: Type) -> str:
    if isinstance(type, VectorType):
        return f"v{type.count}{_suffix(type.element)}"
    if isinstance(type, FloatType):
        return "bf16" if type.name == "bfloat" else f"f{type.bits}"
    return f"p{type.space}" if isinstance(type, PointerType) else str(type)
