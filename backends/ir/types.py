"""LLVM's types, and the data layout that gives them sizes. Types compare by structure and print as LLVM prints them."""

from dataclasses import dataclass

from wavecheck.backends.integers import align_up


class Type:
    """The base of all types."""

    __slots__ = ()

    @property
    def scalar(self) -> "Type":
        """The element of a vector; any other type is its own scalar."""
        return self


@dataclass(frozen=True, slots=True)
class OpaqueType(Type):
    """A type with no size: void, label, metadata, token, an opaque struct, a scalable vector, a target type."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class IntType(Type):
    bits: int

    def __str__(self) -> str:
        return f"i{self.bits}"


@dataclass(frozen=True, slots=True)
class FloatType(Type):
    name: str
    bits: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class PointerType(Type):
    space: int = 0

    def __str__(self) -> str:
        return f"ptr addrspace({self.space})" if self.space else "ptr"


@dataclass(frozen=True, slots=True)
class VectorType(Type):
    element: Type
    count: int

    @property
    def scalar(self) -> Type:
        return self.element

    def __str__(self) -> str:
        return f"<{self.count} x {self.element}>"


@dataclass(frozen=True, slots=True)
class ArrayType(Type):
    element: Type
    count: int

    def __str__(self) -> str:
        return f"[{self.count} x {self.element}]"


@dataclass(frozen=True, slots=True)
class StructType(Type):
    fields: tuple[Type, ...]
    packed: bool = False

    def __str__(self) -> str:
        body = f"{{ {', '.join(map(str, self.fields))} }}" if self.fields else "{}"
        return f"<{body}>" if self.packed else body


VOID, METADATA = OpaqueType("void"), OpaqueType("metadata")
I1, I8, I16, I32, I64 = (IntType(bits) for bits in (1, 8, 16, 32, 64))
HALF, BFLOAT = FloatType("half", 16), FloatType("bfloat", 16)
FLOAT, DOUBLE = FloatType("float", 32), FloatType("double", 64)


def members(type: Type) -> tuple[Type, ...]:
    """The type of each field or element, in order; nothing for a scalar."""
    if isinstance(type, StructType):
        return type.fields
    return (type.element,) * type.count if isinstance(type, ArrayType | VectorType) else ()


def member(type: Type, index: int) -> Type:
    if isinstance(type, StructType):
        return type.fields[index]
    assert isinstance(type, ArrayType | VectorType)
    return type.element


def leaves(type: Type) -> list[Type]:
    """The scalars that a value of the type is made of, in memory order."""
    if isinstance(type, StructType):
        return [leaf for field in type.fields for leaf in leaves(field)]
    if isinstance(type, ArrayType | VectorType):
        return leaves(type.element) * type.count
    return [] if type == VOID else [type]


def element_count(type: Type) -> int:
    """The length of a vector, and 1 for any other type."""
    return type.count if isinstance(type, VectorType) else 1


def with_scalar(type: Type, scalar: Type) -> Type:
    """The type of the same shape with another element."""
    return VectorType(scalar, type.count) if isinstance(type, VectorType) else scalar


class DataLayout:
    """A parsed `target datalayout` string. Sizes and alignments are in bytes unless they are named bits."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.alloca_space = 0
        self._pointers = {0: (64, 8, 64)}  # size in bits, alignment, bits of an index
        self._alignments = {"i": {1: 1, 8: 1, 16: 2, 32: 4, 64: 4}, "f": {}, "v": {}}
        for specification in filter(None, text.split("-")):
            kind, numbers = specification[0], specification[1:].split(":")
            if kind == "p":
                bits, alignment = int(numbers[1]), int(numbers[2]) // 8
                index_bits = int(numbers[4]) if len(numbers) > 4 else bits
                self._pointers[int(numbers[0].lstrip("ue") or 0)] = bits, alignment, index_bits
            elif kind in self._alignments:
                self._alignments[kind][int(numbers[0])] = int(numbers[1]) // 8
            elif kind == "A":
                self.alloca_space = int(numbers[0])

    def _pointer(self, space: int) -> tuple[int, int, int]:
        return self._pointers.get(space, self._pointers[0])

    def pointer_bits(self, space: int) -> int:
        return self._pointer(space)[0]

    def index_bits(self, space: int) -> int:
        return self._pointer(space)[2]

    def bits(self, type: Type) -> int:
        """The bits that a value has: 1 for i1, 96 for <3 x float>."""
        if isinstance(type, IntType | FloatType):
            return type.bits
        if isinstance(type, PointerType):
            return self.pointer_bits(type.space)
        if isinstance(type, VectorType):
            return type.count * self.bits(type.element)
        if isinstance(type, ArrayType):
            return type.count * self.size(type.element) * 8
        if isinstance(type, StructType):
            return align_up(self._field_bounds(type)[-1], self.alignment(type)) * 8
        return 0

    def store_size(self, type: Type) -> int:
        """The bytes that a store may write: 12 for <3 x float>."""
        return (self.bits(type) + 7) // 8

    def size(self, type: Type) -> int:
        """The distance between neighbours in an array, and the size of an alloca: 16 for <3 x float>."""
        return align_up(self.store_size(type), self.alignment(type))

    def alignment(self, type: Type) -> int:
        if isinstance(type, PointerType):
            return self._pointer(type.space)[1]
        if isinstance(type, ArrayType):
            return self.alignment(type.element)
        if isinstance(type, StructType):
            return 1 if type.packed else max(map(self.alignment, type.fields), default=1)
        if isinstance(type, IntType):
            listed = self._alignments["i"]
            return listed[min((bits for bits in listed if bits >= type.bits), default=max(listed))]
        natural = 1 << max(self.store_size(type) - 1, 0).bit_length()
        return self._alignments["v" if isinstance(type, VectorType) else "f"].get(self.bits(type), natural)

    def offset(self, type: Type, index: int) -> int:
        """Where a field or element starts, as getelementptr counts."""
        if isinstance(type, StructType):
            return self._field_bounds(type)[index]
        return index * self.size(member(type, 0))

    def _field_bounds(self, type: StructType) -> list[int]:
        """The start of each field, then the end of the last."""
        bounds, end = [], 0
        for field in type.fields:
            bounds.append(end if type.packed else align_up(end, self.alignment(field)))
            end = bounds[-1] + self.size(field)
        return [*bounds, end]
