"""Operands as slots. One that needs work gets steps of its own, before or after those of its instruction."""

import operator
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding.builder import Builder
from wavecheck.backends.ptx.machine.code import Action
from wavecheck.backends.ptx.machine.geometry import CLOCKS, RESERVED_OFFSETS, RESERVED_SHARED, SPECIAL_REGISTERS
from wavecheck.backends.ptx.machine.spaces import GENERIC, GLOBAL, LOCAL, SHARED, WINDOWS
from wavecheck.backends.ptx.semantics.registry import Compute
from wavecheck.backends.ptx.syntax.model import (
    Address,
    Function,
    Group,
    Instruction,
    Label,
    Module,
    Name,
    Number,
    Operand,
    Prefixed,
    Variable,
)
from wavecheck.backends.ptx.types import B64, F32, F64, PRED, TYPES, U32, U64, Type, Value, constant

SINK = "_"
SHARED_SPELLINGS = ("shared", "shared::cta", "shared::cluster")
# State spaces by their spelling. Constants are kept in global memory, and addressed parameters in local memory.
SPACES = {
    **dict.fromkeys(("global", "const"), GLOBAL),
    **dict.fromkeys(SHARED_SPELLINGS, SHARED),
    **dict.fromkeys(("local", "param", "param::entry", "param::func"), LOCAL),
}
_COMPONENTS = {letter: index for letters in ("xyzw", "rgba") for index, letter in enumerate(letters)}
_VIDEO_SELECTORS = ("b", "h")


def resizing(type: Type) -> Compute:
    """Extends or truncates to the type's width, as the value's own sign says."""
    dtype = type.unsigned.dtype
    return lambda value: value.astype(dtype)


def number_as(number: Number, type: Type) -> Value | None:
    """None if the number cannot be of that type."""
    if isinstance(number.value, int) and not number.float_bits:
        return None if type.kind == "f" else constant(number.value, type)
    value = (
        constant(int(number.value), TYPES[f"f{number.float_bits}"]) if number.float_bits else np.float64(number.value)
    )
    if type.kind == "b" and type.bits == value.dtype.itemsize * 8:
        return value.view(type.dtype)
    if type not in (F32, F64):
        return None
    with np.errstate(all="ignore"):
        return value.astype(type.dtype)


class OperandBinder(Builder):
    def __init__(self, module: Module, function: Function) -> None:
        super().__init__(function)
        self.module, self.windows = module, WINDOWS[module.address_bits]
        self.afterwards: list[Callable[[], object]] = []  # emit the steps that finish the instruction's writes
        self.written: dict[int, str] = {}  # the registers that it writes, by slot
        self.frame = self.slot(U64)  # the address of the function's local variables
        self.frame_offsets: dict[Variable, int] = {}
        self._registers: dict[tuple[Variable, int], int] = {}

    @property
    def instruction(self) -> Instruction:
        assert self.current
        return self.current

    def fail(self, message: str, operand: Operand | None = None) -> NoReturn:
        self.module.source.fail(message, (operand or self.instruction).at)

    def operands(self, count: int, optional: int = 0) -> list[Operand]:
        operands = self.instruction.operands
        if not count - optional <= len(operands) <= count:
            wanted = f"{count - optional} to {count}" if optional else count
            self.fail(f"{self.instruction.mnemonic} takes {wanted} operand{'s' * (count != 1)}, not {len(operands)}")
        return operands

    def find(self, name: Name) -> Variable | Label | Function:
        if name.text in self.module.broken:
            raise self.module.broken[name.text]
        if not (found := self.instruction.scope.find(name.text)):
            self.fail(f"undeclared {'register' if name.text[0] in '%$' else 'name'} '{name.text}'", name)
        return found

    def register_named(self, operand: Operand) -> Variable | None:
        """The register, if the operand is the whole of one."""
        found = self.instruction.scope.find(operand.text) if isinstance(operand, Name) else None
        return found if isinstance(found, Variable) and found.space == "reg" else None

    def slot_of(self, register: Variable, component: int = 0) -> int:
        if (register, component) not in self._registers:
            self._registers[register, component] = self.slot(U64 if self.module.is_plus else register.type)
        return self._registers[register, component]

    def _scalar_register(self, name: Name, type: Type, wide: bool) -> tuple[int, Type] | None:
        stem, _, selector = name.text.partition(".")
        register = self.instruction.scope.find(stem)
        if not isinstance(register, Variable) or register.space != "reg":
            return None
        component, held = 0, register.type
        if register.vector > 1:
            component = _COMPONENTS.get(selector, register.vector)
            if component >= register.vector:
                self.fail(f"'{name.text}' is not one element of the vector register", name)
        elif selector.startswith(_VIDEO_SELECTORS) and self.instruction.mnemonic[0] == "v":
            raise Unsupported("selectors on the operands of video instructions", self.module.source.place(name.at))
        elif selector or name.offset or name.indexed:
            self.fail(f"unexpected text after the register '{stem}'", name)
        widens = wide and type.bits < held.bits <= 64 and (held.kind != "f" or type.kind == "b")
        if not (type.accepts(held) and (type.bits == held.bits or widens)):
            self.fail(f"illegal type: '{name.text}' is {held}, and {self.instruction.mnemonic} needs {type} here", name)
        return self.slot_of(register, component), held

    def source(self, operand: Operand, type: Type, wide: bool = False) -> int:
        """With `wide`, a register may have more bits than the type."""
        if isinstance(operand, Name):
            if found := self._scalar_register(operand, type, wide):
                slot, held = found
                return slot if held.bits == type.bits else self.compute(resizing(type), (slot, held.unsigned))
            return self._named_value(operand, type)
        if isinstance(operand, Prefixed) and operand.sign == "!" and type is PRED:
            return self.compute(np.invert, (self.source(operand.operand, PRED), PRED))
        if not isinstance(operand, Number) or (value := number_as(operand, type)) is None:
            self.fail(f"illegal type: {self.instruction.mnemonic} needs a {type} register or number here", operand)
        return self.constant(value)

    def _named_value(self, name: Name, type: Type) -> int:
        if name.text in SPECIAL_REGISTERS and (type.is_integer or type is PRED):
            special, dtype = SPECIAL_REGISTERS[name.text], type.unsigned.dtype
            return self.ask(
                lambda threads: threads.active.lanes.from_root(special(threads.batch.geometry)).astype(
                    dtype, copy=False
                )
            )
        if name.text in CLOCKS and type.is_integer:
            return self.ask(lambda threads: constant(threads.steps >> CLOCKS[name.text], type), Action.READ_CLOCK)
        if name.text in RESERVED_OFFSETS and type.is_integer:
            return self.compute(resizing(type), (self.address_of(RESERVED_SHARED, RESERVED_OFFSETS[name.text]), U64))
        named = None if name.text in SPECIAL_REGISTERS or name.text in CLOCKS else self.find(name)
        if not isinstance(named, Variable | Function) or not type.is_integer or type.bits < 32:
            self.fail(f"illegal type: '{name.text}' is no {type} value", name)
        scale = named.type.size * named.vector if name.indexed and isinstance(named, Variable) else 1
        address = self.address_of(named, name.offset * scale)
        return address if type.bits == 64 else self.compute(resizing(U32), (address, U64))

    def address_of(self, named: Variable | Function, offset: int = 0) -> int:
        """In its own state space, as 64 bits."""
        if isinstance(named, Variable) and named in self.frame_offsets:
            distance = self.constant(constant(self.frame_offsets[named] + offset, U64))
            return self.compute(np.add, (self.frame, U64), (distance, U64))
        if isinstance(named, Function):
            named = self.module.functions[named.name]
        elif named.space == "param":
            self.fail(f"the address of '{named.name}' cannot be taken here")
        self.routine.names[named] = None
        return self.ask(
            lambda threads: np.uint64((threads.batch.linked.addresses[named] + offset) % 2**64), Action.COMPUTE
        )

    def address(self, operand: Operand, spelling: str, displacement: int = 0) -> int:
        """The slot of an address in the state space of that spelling."""
        if isinstance(operand, Name) and operand.indexed and isinstance(array := self.find(operand), Variable):
            operand = Address(
                operand.at, Name(operand.at, operand.text), operand.offset * array.type.size * array.vector
            )
        if not isinstance(operand, Address) or operand.bank or operand.index or operand.increments:
            self.fail("expected an address in brackets", operand)
        offset, space = operand.offset + displacement, SPACES.get(spelling, GENERIC)
        if operand.base is None:
            return self.constant(constant(offset, U64))
        named = self.register_named(Name(operand.at, operand.base.text.partition(".")[0])) or self.find(operand.base)
        if isinstance(named, Variable) and named.space != "reg":
            if spelling and named.space != spelling.partition(":")[0]:
                self.fail(f"'{named.name}' is in .{named.space}, not .{spelling}", operand.base)
            window = 0 if spelling else self.windows.bases.get(SPACES[named.space], 0)
            return self.address_of(named, offset + window)
        type = self.address_type(named)
        slot = self.source(operand.base, type)
        if offset:
            slot = self.compute(operator.add, (slot, type), (self.constant(constant(offset, type)), type))
        return self.compute(resizing(U64), (slot, type)) if type is U32 and space in (GENERIC, GLOBAL) else slot

    def address_type(self, register: Variable | Label | Function) -> Type:
        """Of a register that holds an address."""
        return U32 if isinstance(register, Variable) and register.type.bits == 32 else U64

    def destination(self, operand: Operand, type: Type, wide: bool = False) -> int:
        if isinstance(operand, Name) and operand.text == SINK:
            return self.temporary()
        found = self._scalar_register(operand, type, wide) if isinstance(operand, Name) else None
        if not isinstance(operand, Name) or not found:
            if isinstance(operand, Name) and operand.text not in SPECIAL_REGISTERS:
                self.find(operand)
            self.fail("expected a register to write to", operand)
        slot, held = found
        self.written[slot] = operand.text
        if held.bits == type.bits:
            return slot
        narrow = (self.temporary(), type if type.kind == "s" else type.unsigned)
        self.afterwards.append(partial(self.compute, resizing(held), narrow, into=slot))
        return narrow[0]

    def results(self, operand: Operand, type: Type) -> list[int]:
        """The slots of `d`, or of `d|p`."""
        if isinstance(operand, Group) and operand.mark == "|":
            return [self.destination(operand.items[0], type), self.destination(operand.items[1], PRED)]
        return [self.destination(operand, type)]

    def vector(
        self, operand: Operand, type: Type, count: int, *, writes: bool = False, wide: bool = False
    ) -> list[int]:
        """The slots of `{a, b}`, or of a vector register. A `.b128` is two of `.b64`."""
        register, scalar = self.register_named(operand), self.destination if writes else self.source
        if register and register.type.bits == type.bits and register.vector == count and (count > 1 or type.bits > 64):
            slots = [self.slot_of(register, index) for index in range(count * -(-type.bits // 64))]
            if writes:
                self.written |= {slot: f"{register.name}[{index}]" for index, slot in enumerate(slots)}
            return slots
        items = operand.items if isinstance(operand, Group) and operand.mark == "{" else [operand]
        if len(items) != count or type.bits > B64.bits:
            self.fail(f"expected {f'a vector of {count}' if count > 1 else 'one register of'} {type}", operand)
        return [scalar(item, type, wide) for item in items]
