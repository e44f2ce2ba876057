"""The state of one function's lowering: where each IR value is, and how constants and addresses are made."""

from collections.abc import Callable
from functools import cached_property

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.values import Value, leaf_bits
from wavecheck.backends.amdgpu.codegen.mir import (
    CONSTANT,
    FLAT,
    GLOBAL,
    LOCAL,
    SP,
    Effect,
    MachineBlock,
    MachineFunction,
    MemOperand,
    Register,
    Word,
    Words,
)
from wavecheck.backends.amdgpu.codegen.module_info import LdsAllocation, ModuleInfo, address_space, resolve_aliases
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import Type

BEYOND_ANY_STACK = 0xF000_0000  # a 32-bit stack pointer counts the bytes of 32 or 64 lanes


class Context:
    def __init__(
        self,
        source: ir.Function,
        function: MachineFunction,
        info: ModuleInfo,
        lower: Callable[["Context", ir.Instruction], Value],
    ) -> None:
        self.source, self.function, self.info = source, function, info
        self.layout = info.module.layout
        self.b = MirBuilder(function)
        self.values: dict[ir.Value, Value] = {}
        self.recipes: dict[ir.Value, Callable[[], Value]] = {}  # cheaper to make at each use than to keep
        self.inputs: dict[str, Words] = {}  # by the names in convention.py
        self.stack_saves: dict[Word, MachineBlock] = {}  # where each `llvm.stacksave` stands, by its result
        self._lower = lower

    @cached_property
    def lds(self) -> LdsAllocation:
        return self.info.lds_layout(self.source)

    def bits(self, type: Type) -> int:
        """Of a scalar, or of a vector's element."""
        return self.layout.bits(type.scalar)

    def get(self, value: ir.Value) -> Value:
        if value in self.values:
            return self.values[value]
        if value in self.recipes:
            return self.recipes[value]()
        match resolve_aliases(value):
            case ir.Scalar(bits=bits):
                return [integers.constant(bits, self.bits(value.type))]
            case ir.Aggregate(elements=elements):
                return [leaf for element in elements for leaf in self.get(element)]
            case ir.Zero() | ir.Undefined():
                return self.zeros(value.type)
            case ir.Expression(instruction=instruction):
                return self._lower(self, instruction)
            case ir.Global() as symbol:
                return [self._address_of(symbol)]
        raise Unsupported(f"an operand of type {value.type}")

    def scalar(self, value: ir.Value) -> Words:
        return self.get(value)[0]

    def word(self, value: ir.Value) -> Word:
        return self.get(value)[0][0]

    def zeros(self, type: Type) -> Value:
        return [integers.constant(0, bits) for bits in leaf_bits(self.layout, type)]

    def stack_address(self, base: Register, offset: int, alignment: int = 4) -> Word:
        """`base` counts a wave's bytes, and the result a lane's."""
        address = self.b.compute("frame", base, offset, effect=Effect.PINNED if base is SP else Effect.NONE)[0]
        address.zeros |= BEYOND_ANY_STACK | alignment - 1
        return address

    def read_constant(self, pointer: Words, offset: int) -> Word:
        """An aligned word of memory that does not change."""
        address = integers.add(self.b, pointer, (offset, 0))
        return self.b.compute("load", address, effect=Effect.PINNED, access=MemOperand(CONSTANT, invariant=True))[0]

    def _address_of(self, symbol: ir.Global) -> Words:
        space = address_space(symbol.type)
        if space == LOCAL and isinstance(symbol, ir.Variable):
            if not isinstance(symbol.initializer, ir.Undefined | None):
                raise Unsupported("an LDS variable with an initializer")
            return (self.lds.offsets[symbol],)
        if space not in (FLAT, GLOBAL, CONSTANT):
            raise Unsupported(f"a variable in address space {space}")
        name = self.info.symbol(symbol)
        is_local = symbol.linkage in ("internal", "private") or symbol.visibility != "default"
        if (is_local or "dso_local" in symbol.flags) and symbol.linkage != "extern_weak":
            return self.b.compute("address", f"{name}@rel32", words=2)
        slot = self.b.compute("address", f"{name}@gotpcrel32", words=2)
        return self.b.compute(
            "load", slot, words=2, effect=Effect.PINNED, access=MemOperand(CONSTANT, 8, 8, invariant=True)
        )
