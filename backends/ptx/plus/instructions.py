"""The instructions that only PTXPlus has, and those that mean something else in it."""

import dataclasses
from functools import cached_property
from typing import ClassVar

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding import Binder, control, memory, values
from wavecheck.backends.ptx.binding.binder import Handler
from wavecheck.backends.ptx.binding.builder import new_block
from wavecheck.backends.ptx.binding.operands import resizing
from wavecheck.backends.ptx.machine.code import Block, Registers, Routine
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.plus import arithmetic
from wavecheck.backends.ptx.plus.operands import ABSOLUTE, PlusOperands
from wavecheck.backends.ptx.plus.spelling import respell
from wavecheck.backends.ptx.semantics import Operation, find_operation
from wavecheck.backends.ptx.semantics.registry import BITS, INTEGERS, Compute
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Address, Group, Instruction, Name, Operand, Prefixed
from wavecheck.backends.ptx.types import F32, PRED, TYPES, U32, U64, Value, constant
from wavecheck.backends.simt.faults import FaultKind

_MOVABLE = ("pred", "b8", "u8", "s8", *BITS, *INTEGERS, "b128", "f16", "f32", "f64")
_NEGATING_LOGIC: dict[str, Compute] = {
    "andn": lambda a, b: a & ~b,
    "orn": lambda a, b: a | ~b,
    "nandn": lambda a, b: ~(a & ~b),
    "norn": lambda a, b: ~a & b,
}


class TargetStack:
    """Places to jump back to, as the digits of one 64-bit number for each thread. The digit 0 means none."""

    def __init__(self, binder: Binder, targets: dict[int, Block]) -> None:
        self._binder, self.targets, self._slot = binder, targets, binder.slot(U64)  # by the position of what pushes
        self._digits = {at: digit for digit, at in enumerate(targets, 1)}
        self._base = len(targets) + 1

    def push(self) -> None:
        slot, base, digit = self._slot, self._base, self._digits[self._binder.instruction.at]

        def run(threads: ThreadSet, registers: Registers) -> None:
            threads.active.forbid(registers[slot] >= 2**64 // base, FaultKind.BOUNDS, "the stack of targets is full")
            registers[slot] = registers[slot] * base + digit

        self._binder.emit(run, (slot,), (slot,))

    def pop(self, if_empty: Block | None) -> None:
        binder, digit = self._binder, self._binder.temporary()
        binder.compute_several(
            lambda stack: (stack // self._base, stack % self._base), [(self._slot, U64)], (self._slot, digit)
        )
        targets = dict(enumerate(self.targets.values(), 1)) | ({0: if_empty} if if_empty else {})
        control.switch(binder, digit, targets, "there is no target to go to")


class PlusBinder(PlusOperands):
    handlers: ClassVar[dict[str, Handler]] = dict(Binder.handlers)

    def _named(self, name: str) -> list[Instruction]:
        return [each for each in self.routine.function.body or () if each.mnemonic.partition(".")[0] == name]

    @cached_property
    def returns(self) -> TargetStack:
        return TargetStack(self, {each.at: new_block() for each in self._named("callp")})

    @cached_property
    def breaks(self) -> TargetStack:
        return TargetStack(self, {each.at: new_block() for each in self._named("breakaddr")})

    def bind(self) -> Routine:
        if self._named("brx"):
            self.labelled = {
                position: new_block() for position in range(len(self.routine.function.instruction_addresses))
            }
        return super().bind()

    def dispatch(self, suffixes: Suffixes) -> None:
        respell(suffixes, self.simulated)
        exits = suffixes.flag("exit")
        self.first_type = next((TYPES[word] for word in suffixes.rest if word in TYPES), None)
        if suffixes.name in ("set", "cvt"):
            for word, sign in (("abs", ABSOLUTE), ("neg", "-")):
                if suffixes.flag(word) and len(operands := self.instruction.operands) > 1:
                    self.restate([operands[0], Prefixed(operands[1].at, sign, operands[1]), *operands[2:]])
        super().dispatch(suffixes)
        if exits:
            control.bind_exit(self, suffixes)

    def restate(self, operands: list[Operand]) -> None:
        self.current = dataclasses.replace(self.instruction, operands=operands)


def _as_subtraction(binder: PlusBinder, suffixes: Suffixes) -> None:
    """The hardware has no negation of integers: it subtracts, which gives another carry."""
    result, a, b = binder.operands(3)
    kept, negated = (b, a) if isinstance(a, Prefixed) else (a, b)
    if isinstance(negated, Prefixed) and negated.sign == "-" and not isinstance(kept, Prefixed):
        suffixes.name = "sub"
        binder.restate([result, kept, negated.operand])


@PlusBinder.handles("add addp sub mad madp fma")
def _with_carry(binder: PlusBinder, suffixes: Suffixes) -> None:
    takes_code = suffixes.name.endswith("p")
    if suffixes.name == "add" and not binder.simulated and binder.first_type and binder.first_type.is_integer:
        _as_subtraction(binder, suffixes)
    build = arithmetic.addition if suffixes.name in ("add", "addp", "sub") else arithmetic.multiply_add
    operation = build(suffixes, binder.simulated)
    result, *operands = binder.operands(1 + len(operation.sources) + takes_code)
    sources = [(binder.source(operand, type), type) for operand, type in zip(operands, operation.sources, strict=False)]
    code = binder.code(operands[-1]) if takes_code else binder.constant(np.uint64(0))
    value, others, stored = binder.temporary(), binder.temporary(), operation.stored
    binder.compute_several(operation.compute, [*sources, (code, U64)], (value, others))
    *flagged, result = result.items if isinstance(result, Group) and result.mark == "|" else [result]
    if stored is not operation.type and not isinstance(result, Name):  # only a register has room for the carry
        value, stored = binder.compute(resizing(operation.type), (value, stored)), operation.type
    binder.write(result, value, stored)
    for each in flagged:
        binder.write_flags(each, value, stored, operation.type, others)


@PlusBinder.handles("addc subc madc")
def _refuse_carry_flag(_: PlusBinder, suffixes: Suffixes) -> None:
    raise Unsupported(f"PTXPlus has no '{suffixes.name}': its carry is in a condition code, for addp and madp")


@PlusBinder.handles(" ".join(_NEGATING_LOGIC))
def _negating_logic(binder: PlusBinder, suffixes: Suffixes) -> None:
    type = suffixes.type(BITS if suffixes.name == "andn" else ("pred", *BITS))
    values.bind_operation(binder, Operation(_NEGATING_LOGIC[suffixes.name], type, (type, type)))


@PlusBinder.handles("set setp")
def _compare(binder: PlusBinder, suffixes: Suffixes) -> None:
    if suffixes.name == "set" and (stated := binder.first_type):
        suffixes.rest[suffixes.rest.index(stated.name)] = {"f": "f32", "s": "s32"}.get(stated.kind, "u32")
    operation = dataclasses.replace(find_operation(".".join([suffixes.name, *suffixes.rest])), with_predicate=None)
    suffixes.rest.clear()
    result, *operands = binder.operands(1 + len(operation.sources))
    if not (isinstance(result, Group) and result.mark == "|"):
        values.bind_operation(binder, operation)
        return
    sources = [(binder.source(operand, type), type) for operand, type in zip(operands, operation.sources, strict=True)]
    type, true = operation.result, constant(0x3F80_0000 if operation.result is F32 else -1, U32)
    value = binder.compute(operation.compute, *sources)
    opposite = binder.compute(lambda raw: true * (raw if type is PRED else raw == 0), (value, type.unsigned))
    binder.write(result.items[0], value, type)
    binder.write(result.items[1], opposite, U32)


@PlusBinder.handles("mov")
def _move(binder: PlusBinder, suffixes: Suffixes) -> None:
    type, (result, operand) = suffixes.type(_MOVABLE), binder.operands(2)
    if type.bits > 64:
        binder.move_quad(result, operand)
    elif type is PRED and isinstance(operand, Name):
        binder.write(result, binder.compute(_low_four, (binder.raw(operand), U64)), U64)
    else:
        extends = type.kind == "s" and type.bits > 8 and isinstance(operand, Address) and isinstance(result, Name)
        binder.write(result, binder.source(operand, type), type, extends=extends)


def _low_four(bits: Value) -> Value:
    return bits & 15


@PlusBinder.handles("ld")
def _load(binder: PlusBinder, suffixes: Suffixes) -> None:
    if binder.simulated:  # it never extends the sign of a byte
        suffixes.rest = ["u8" if word == "s8" else word for word in suffixes.rest]
    memory.bind_transfer(binder, suffixes)


@PlusBinder.handles("nop ssy")
def _nothing(binder: PlusBinder, suffixes: Suffixes) -> None:
    """Threads reconverge without being told where."""
    for operand in binder.operands(suffixes.name == "ssy"):
        binder.label(operand)


@PlusBinder.handles("callp")
def _call(binder: PlusBinder, _: Suffixes) -> None:
    target = binder.target(binder.operands(1)[0])
    binder.returns.push()
    binder.complete()
    binder.go_to(target)
    binder.block = binder.returns.targets[binder.instruction.at]


@PlusBinder.handles("retp")
def _return(binder: PlusBinder, _: Suffixes) -> None:
    binder.operands(0)
    outermost = new_block()
    binder.returns.pop(outermost)
    binder.block = outermost
    binder.epilogue()


@PlusBinder.handles("breakaddr")
def _push_break(binder: PlusBinder, _: Suffixes) -> None:
    if binder.instruction.guard:
        binder.fail("breakaddr cannot have a guard")
    binder.breaks.targets[binder.instruction.at].successors = [binder.target(binder.operands(1)[0])]
    binder.breaks.push()


@PlusBinder.handles("break")
def _break(binder: PlusBinder, _: Suffixes) -> None:
    binder.operands(0)
    binder.breaks.pop(None)


@PlusBinder.handles("brx")
def _jump_to_address(binder: PlusBinder, _: Suffixes) -> None:
    addresses = binder.routine.function.instruction_addresses
    targets = {addresses[position]: block for position, block in binder.labelled.items()}
    control.switch(binder, binder.source(binder.operands(1)[0], U32), targets, "no instruction is at {:#x}")
