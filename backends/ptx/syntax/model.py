"""A parsed PTX module. `at` is a position that `Source.place` can locate."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from wavecheck.backends.errors import Place, Refusal
from wavecheck.backends.ptx.syntax.tokens import SourceText
from wavecheck.backends.ptx.types import Type

SourceLine = tuple[int, int, int]  # a file's number, a line and a column


@dataclass(slots=True)
class Name:
    """A register, variable, label or function, with any selector: `%r1`, `%tid.x`, `$r1.lo`, `table+8`."""

    at: int
    text: str
    offset: int = 0
    indexed: bool = False  # `table[2]`: the offset counts elements


@dataclass(slots=True)
class Number:
    at: int
    value: int | float
    float_bits: int = 0  # 32 for `0f...` and 64 for `0d...`, whose value is the bit pattern


@dataclass(slots=True)
class Prefixed:
    """`!p` or `-x`."""

    at: int
    sign: str
    operand: "Operand"


@dataclass(slots=True)
class Group:
    """`{a, b}`, `(a, b)`, `a|b` or `a/b`."""

    at: int
    mark: str
    items: list["Operand"]


@dataclass(slots=True)
class Address:
    """`[base+offset]`. PTXPlus adds a bank, an index and post-increment: `s[$ofs1+=$r2]`."""

    at: int
    base: Name | None
    offset: int = 0
    index: Name | None = None
    increments: bool = False
    bank: str = ""


Operand = Name | Number | Prefixed | Group | Address


def names_in(operands: Iterable[Operand | None]) -> Iterator[Name]:
    for operand in operands:
        if isinstance(operand, Name):
            yield operand
        elif isinstance(operand, Address):
            yield from names_in((operand.base, operand.index))
        elif isinstance(operand, Group | Prefixed):
            yield from names_in(operand.items if isinstance(operand, Group) else [operand.operand])


@dataclass(slots=True)
class Pointer:
    """An address in an initializer: `table+8`, `generic(table)`, or one byte of it, `0xFF00(table)`."""

    name: Name
    generic: bool = False
    mask: int = 0


@dataclass(eq=False)
class Variable:
    """Anything declared in a state space, registers included."""

    at: int
    name: str
    space: str
    type: Type
    vector: int = 1
    count: int = 1  # elements of an array; 0 when its size is left open
    alignment: int = 1
    external: bool = False
    pointee_space: str = ""  # of a kernel parameter marked `.ptr`
    initializer: dict[int, Number | Pointer] = field(default_factory=dict)  # by index of the scalar

    @property
    def size(self) -> int:
        return self.type.size * self.vector * self.count


@dataclass(eq=False)
class Label:
    name: str
    position: int  # of the instruction that follows
    targets: list[Name] | None = None  # for `.branchtargets`


_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d{0,9})")


@dataclass(eq=False)
class Namespace:
    parent: "Namespace | None" = None
    names: "dict[str, Variable | Label | Function]" = field(default_factory=dict)
    ranges: dict[str, Variable] = field(default_factory=dict)  # `%r<8>` by its prefix

    def find(self, name: str) -> "Variable | Label | Function | None":
        scope: Namespace | None = self
        while scope:
            if found := scope.names.get(name) or (scope.ranges and scope._from_range(name)):
                return found
            scope = scope.parent
        return None

    def _from_range(self, name: str) -> Variable | None:
        """The registers of a range come into being as they are used."""
        match = _NUMBERED.fullmatch(name)
        if not match or not (whole := self.ranges.get(match[1])) or int(match[2]) >= whole.count:
            return None
        self.names[name] = register = Variable(whole.at, name, "reg", whole.type, whole.vector)
        return register


@dataclass(slots=True)
class Instruction:
    at: int
    mnemonic: str
    operands: list[Operand]
    guard: Operand | None
    scope: Namespace
    origins: tuple[SourceLine, ...]  # what it was compiled from, then each call through which that was inlined


@dataclass(eq=False)
class Function:
    at: int
    name: str
    is_kernel: bool
    parameters: list[Variable]
    results: list[Variable]
    scope: Namespace
    body: list[Instruction] | None = None  # None when it is only declared
    variables: list[Variable] = field(default_factory=list)  # those declared in its body, but for registers
    labels: list[Label] = field(default_factory=list)
    tuning: dict[str, list[int]] = field(default_factory=dict)  # `.maxntid`, `.reqntid` and the like

    @property
    def instruction_addresses(self) -> list[int]:
        """In PTXPlus, by position. The last is that of the end."""
        return [0, *accumulate(4 if ".half" in each.mnemonic else 8 for each in self.body or ())]


@dataclass(eq=False)
class Module:
    source: SourceText
    is_plus: bool = False
    version: tuple[int, ...] = ()
    target: str = ""
    address_bits: int = 32
    scope: Namespace = field(default_factory=Namespace)
    functions: dict[str, Function] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    constant_pointers: dict[str, Name] = field(default_factory=dict)  # PTXPlus's `.constptr`
    files: dict[int, str] = field(default_factory=dict)
    broken: dict[str, Refusal] = field(default_factory=dict)  # definitions that were passed over, by name
    label_addresses: dict[str, int] = field(default_factory=dict)  # in PTXPlus, where labels are numbers too

    @cached_property
    def symbols(self) -> dict[str, Variable | Function]:
        """With the variables that functions declare."""
        variables = (*self.variables, *(each for function in self.functions.values() for each in function.variables))
        return {each.name: each for each in variables} | self.functions

    def origins_of(self, instruction: Instruction) -> list[Place]:
        return [
            Place(self.files[file], line, column)
            for file, line, column in instruction.origins
            if line and file in self.files
        ]
