"""PTXPlus operands: untyped registers and their halves, pairs, memory, and condition codes as destinations.

A register is a slot of 64 bits, as it is in GPGPU-Sim, and each instruction takes the bits that its type needs.
"""

import operator
from functools import partial

import numpy as np

from wavecheck.backends.ptx.binding import Binder
from wavecheck.backends.ptx.binding.operands import SINK, SPACES, resizing
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import Action
from wavecheck.backends.ptx.machine.spaces import GENERIC, GLOBAL, LOCAL, SHARED
from wavecheck.backends.ptx.plus import flags
from wavecheck.backends.ptx.syntax.model import (
    Address,
    Function,
    Group,
    Label,
    Module,
    Name,
    Number,
    Operand,
    Prefixed,
    Variable,
)
from wavecheck.backends.ptx.types import B64, PRED, TYPES, U32, U64, Type, Value, constant, join, reinterpret
from wavecheck.backends.simt.memory import AccessKind

ABSOLUTE = "abs"  # as the sign of a `Prefixed`
_HALVES = {"lo": 0, "hi": 16}
_BANKS = {"s": SHARED, "g": GLOBAL}


def _with_half(whole: Value, part: Value, shift: int) -> Value:
    return whole & ~np.uint64(0xFFFF << shift) | (part & 0xFFFF) << shift


class PlusOperands(Binder):
    """With `simulated`, the code means what it does in GPGPU-Sim, and else what it does on an sm_1x GPU."""

    def __init__(self, module: Module, function: Function, observed: bool, simulated: bool) -> None:
        super().__init__(module, function, observed)
        self.simulated = simulated
        self.routine.starts_zeroed = True
        self.first_type: Type | None = None  # that the instruction names

    def prologue(self) -> None:
        super().prologue()
        function = self.routine.function
        first = function.body[0].scope.find("$r0") if function.body and function.is_kernel else None
        if isinstance(first, Variable):

            def packed_id(threads: Value) -> Value:
                x, y, z = threads.batch.geometry.thread_id
                return (x | y << 16 | z << 26).astype(np.uint64)

            self.ask(packed_id, into=self.slot_of(first))

    def _register(self, name: Name) -> tuple[Variable, int | None] | None:
        """With where its half starts, if the name is of one."""
        stem, _, half = name.text.partition(".")
        register = self.register_named(Name(name.at, stem))
        if register and ((half and half not in _HALVES) or name.offset):
            self.fail(f"unexpected text after the register '{stem}'", name)
        return (register, _HALVES.get(half)) if register else None

    def raw(self, operand: Operand) -> int:
        """All 64 bits."""
        if isinstance(operand, Name) and (found := self._register(operand)):
            slot, shift = self.slot_of(found[0]), found[1]
            return slot if shift is None else self.compute(lambda whole: whole >> shift & 0xFFFF, (slot, U64))
        if isinstance(operand, Name) and operand.text == "%halfclock":
            return self.ask(lambda threads: np.uint64(2 * threads.steps), Action.READ_CLOCK)
        if isinstance(operand, Name) and isinstance(label := self.instruction.scope.find(operand.text), Label):
            return self.constant(np.uint64(self.routine.function.instruction_addresses[label.position]))
        if isinstance(operand, Name):
            self.find_value(operand)
        return super().source(operand, U64)

    def find_value(self, name: Name) -> None:
        """Name the register that is missing, and not its half."""
        if name.text[0] == "$":
            self.find(Name(name.at, name.text.partition(".")[0]))

    def source(self, operand: Operand, type: Type, wide: bool = False) -> int:
        if isinstance(operand, Prefixed) and type is not PRED and operand.sign != "!":
            seen_as = TYPES[f"s{type.bits}"] if type.is_integer and type.bits <= 64 else type
            change = abs if operand.sign == ABSOLUTE else operator.neg
            return self.compute(change, (self.source(operand.operand, type), seen_as))
        if isinstance(operand, Address) and operand.bank and type is not PRED:
            loaded = self.temporary()
            self._access(AccessKind.LOAD, operand, type, [loaded])
            return loaded
        if isinstance(operand, Group) and type.bits == 64:
            return self.compute(join, *((self.source(each, U32), U32) for each in self._items(operand, 2)))
        if (
            isinstance(operand, Number)
            and type.kind == "f"
            and isinstance(operand.value, int)
            and not operand.float_bits
        ):
            return self.constant(constant(operand.value, type))
        if not isinstance(operand, Name):
            return super().source(operand, type)
        return self.compute(partial(flags.holds, "ne") if type is PRED else resizing(type), (self.raw(operand), U64))

    def guard(self, operand: Operand) -> int:
        if isinstance(operand, Prefixed):
            return self.compute(operator.inv, (self.guard(operand.operand), PRED))
        assert isinstance(operand, Name)
        stem, _, test = operand.text.partition(".")
        if test and test not in flags.GUARDS:
            self.fail(f"unknown condition .{test}", operand)
        return self.compute(partial(flags.holds, test or "ne"), (self.code(Name(operand.at, stem)), U64))

    def code(self, operand: Operand) -> int:
        """The slot of a condition code."""
        register = self.find(operand) if isinstance(operand, Name) else None
        if not isinstance(register, Variable) or register.type is not PRED:
            self.fail("illegal type: expected a .pred register", operand)
        return self.slot_of(register)

    def _items(self, group: Group, count: int) -> list[Operand]:
        if group.mark != "{" or len(group.items) != count:
            self.fail(f"expected {count} registers in braces", group)
        return group.items

    def vector(
        self, operand: Operand, type: Type, count: int, *, writes: bool = False, wide: bool = False
    ) -> list[int]:
        parts: list[Operand] = [operand]
        if type.bits > 64 and isinstance(operand, Group):
            items, type = self._items(operand, 4), B64
            parts = [Group(operand.at, "{", items[start : start + 2]) for start in (0, 2)]
        elif count > 1 and isinstance(operand, Group):
            parts = self._items(operand, count)
        elif count > 1 or type.bits > 64:
            self.fail("expected registers in braces", operand)
        return [(self.destination if writes else self.source)(part, type, wide) for part in parts]

    def address(self, operand: Operand, spelling: str, displacement: int = 0) -> int:
        if not (isinstance(operand, Address) and operand.base and self._register(operand.base)):
            return super().address(operand, spelling, displacement)
        base = self.source(operand.base, U32)
        step = (
            self.source(operand.index, U32)
            if operand.index
            else self.constant(constant(operand.offset + displacement, U32))
        )
        total = self.compute(operator.add, (base, U32), (step, U32))
        if operand.increments:
            self.write(operand.base, total, U32)
        address = base if operand.increments else total
        return (
            self.compute(resizing(U64), (address, U32))
            if SPACES.get(spelling, GENERIC) in (GENERIC, GLOBAL)
            else address
        )

    def _access(self, kind: AccessKind, operand: Address, type: Type, slots: list[int]) -> None:
        bank, named = operand.bank, self.instruction.scope.find(operand.bank)
        space = _BANKS.get(bank) or (LOCAL if bank[0] == "l" else GLOBAL)
        address = self.address(
            Address(operand.at, operand.base, operand.offset, operand.index, operand.increments), space
        )
        if space == LOCAL and not isinstance(named, Variable):
            self.routine.grows_stack = True
        elif space == LOCAL and isinstance(named, Variable) and named not in self.frame_offsets:
            self.routine.names[named] = None
        elif bank not in _BANKS and space == GLOBAL:
            named = self.find(Name(operand.at, bank))
            if not isinstance(named, Variable) or named.space != "const":
                self.fail(f"'{bank}' is no constant bank", operand)
            if kind == AccessKind.STORE:
                self.fail("constants cannot be stored to", operand)
            address = self.compute(operator.add, (self.address_of(named), U64), (address, U64))
        access = MemoryOperation(kind, space, min(type.size, 8), len(slots), self.instruction.at)
        self.access(
            access, address, slots if kind == AccessKind.STORE else (), slots if kind == AccessKind.LOAD else ()
        )

    def move_quad(self, result: Operand, operand: Operand) -> None:
        """`mov.bb128`."""
        type = TYPES["b128"]
        halves = [self.temporary(), self.temporary()] if isinstance(operand, Address) else self.vector(operand, type, 1)
        if isinstance(operand, Address) and operand.bank:
            self._access(AccessKind.LOAD, operand, type, halves)
        elif isinstance(operand, Address):
            self.fail("expected a bank before the brackets", operand)
        if isinstance(result, Address) and result.bank:
            self._access(AccessKind.STORE, result, type, halves)
            return
        for half, slot in zip(halves, self.vector(result, type, 1, writes=True), strict=True):
            self.copy(half, slot)

    def destination(self, operand: Operand, type: Type, wide: bool = False) -> int:
        slot = self.temporary()
        self.afterwards.append(partial(self.write, operand, slot, type, extends=wide and type.kind == "s"))
        return slot

    def results(self, operand: Operand, type: Type) -> list[int]:
        return [self.destination(operand, type)]

    def write(self, operand: Operand, slot: int, type: Type, *, extends: bool = False) -> None:
        """With `extends`, the value's sign fills the rest of a register, as wide as that was declared."""
        if isinstance(operand, Group) and operand.mark in "|/":
            if operand.mark == "/" and not self.instruction.mnemonic.startswith("set."):
                self.fail("only set may have a destination of the form $p/$r", operand)
            self.write(operand.items[1], slot, type, extends=extends)
            self.write_flags(operand.items[0], slot, type, type)
        elif isinstance(operand, Group) and type.bits == 64:
            for shift, item in zip((0, 32), self._items(operand, 2), strict=True):
                self.write(item, self.compute(partial(_word, shift=shift), (slot, U64)), U32)
        elif isinstance(operand, Address) and operand.bank and type is not PRED:
            self._access(AccessKind.STORE, operand, type, [slot])
        elif not (isinstance(operand, Name) and operand.text == SINK):
            self._write_register(operand, slot, type, extends)

    def _write_register(self, operand: Operand, slot: int, type: Type, extends: bool) -> None:
        found = self._register(operand) if isinstance(operand, Name) else None
        if not found:
            if isinstance(operand, Name):
                self.find_value(operand)
            self.fail("expected a register or memory to write to", operand)
        (register, shift), whole = found, self.slot_of(found[0])
        if type is PRED:  # true is a clear Z
            slot, type = self.compute(lambda holds: ~holds * flags.ZERO, (slot, PRED)), U64
        elif extends and type.bits < register.type.bits <= 64:
            slot, type = self.compute(resizing(register.type), (slot, type)), register.type
        bits = self.compute(resizing(U64), (slot, type.unsigned), into=whole if shift is None else None)
        if shift is not None:
            self.compute(partial(_with_half, shift=shift), (whole, U64), (bits, U64), into=whole)
        self.written[whole] = register.name

    def write_flags(self, operand: Operand, slot: int, stored: Type, type: Type, others: int | None = None) -> None:
        """Z and S of a result of some `type` that a slot holds as `stored`, and the `others` of a sum."""
        if PRED in (stored, type):
            self.fail("illegal type: a predicate has no flags", operand)
        judge = flags.simulator_flags if self.simulated else flags.hardware_flags
        seen_as = self.first_type if self.simulated and self.first_type and self.first_type.bits < type.bits else type

        def code(bits: Value, rest: Value) -> Value:
            return judge(reinterpret(bits.astype(seen_as.unsigned.dtype), seen_as.dtype), seen_as) | rest

        rest = self.constant(np.uint64(0)) if others is None else others
        result = self.compute(code, (slot, stored.unsigned), (rest, U64), into=self.code(operand))
        assert isinstance(operand, Name)
        self.written[result] = operand.text


def _word(value: Value, shift: int) -> Value:
    return (value >> shift).astype(np.uint32)
