"""The state that the semantics of an instruction may use, and the table that holds those semantics."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator.interface import (
    Dereferenceable,
    Environment,
    ExternalCall,
    Initializer,
    StackAccess,
    VolatileAccess,
    is_volatile,
)
from wavecheck.backends.ir.evaluator.memory import EvaluatorMemory
from wavecheck.backends.ir.evaluator.objects import AddressMap, Object
from wavecheck.backends.ir.evaluator.ordering import LoggedStep, needs_history
from wavecheck.backends.ir.evaluator.plan import plan_of
from wavecheck.backends.ir.evaluator.stand_ins import PureUses, Use
from wavecheck.backends.ir.evaluator.threads import Threads
from wavecheck.backends.ir.evaluator.values import Datum, Elements, stretch, union, wrap
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.sparse import Array

_SWITCHES_LANES_ON = re.compile(r"\bw[qw]m\b|softwqm|image\.(sample|gather|getlod)|(param|direct)\.load")


class Run:
    """One evaluation."""

    def __init__(self, module: model.Module, function: model.Function, environment: Environment) -> None:
        self.layout = module.layout
        self.environment = environment
        self.reach = Reach(function)
        self.threads = Threads(environment)
        self.address_map = AddressMap(environment)
        self.memory = EvaluatorMemory(environment, self.threads, self.address_map)
        self.constants: dict[model.Value, Datum] = {}
        self.addresses: dict[model.Global, int] = {}
        self.steps = np.zeros(self.threads.count, np.int64)
        self.has_contended = np.zeros(self.threads.count, bool)  # under `Environment.pair_order`
        self.call_counts = np.zeros(self.threads.count, np.int64)
        self.calls: list[ExternalCall] = []
        self.stack_accesses: list[StackAccess] = []
        self.volatile_accesses: list[VolatileAccess] = []
        self.log: list[LoggedStep] | None = [] if needs_history(self.reach) else None
        self.has_volatiles = any(map(is_volatile, self.reach.instructions))
        self.uses: list[Use] = []
        self.pure_uses = PureUses()
        self.fresh_counts = np.zeros(self.threads.count, np.int64)
        self.traps: dict[model.Instruction, Array] = {}
        self.initializers: list[Initializer] = []
        self.dereferenceable: list[Dereferenceable] = []
        self.reads_anywhere = False
        self.needs_whole_waves = False  # so no lane can be switched off to avoid a race
        self.may_load_more = any(map(_SWITCHES_LANES_ON.search, self.reach.intrinsics))
        self.unchecked: set[str] = set()
        self.mode: Elements | None = None  # AMDGPU's register, once the function has written it
        self.exact_floats = True
        self.work = 0  # instructions, each counted once for all the threads that ran it together


class Frame:
    """One call of a function, at one instruction."""

    def __init__(self, run: Run, function: model.Function, entered: Array, caller: "Frame | None" = None) -> None:
        self.run = run
        self.layout = run.layout
        self.function = function
        self.plan = plan_of(function)
        self.attributes = {**run.environment.attributes, **function.attributes}
        self._callers = caller.stack if caller else []
        self.may_be_in_loop: bool = bool(self.plan.loops or (caller and caller.may_be_in_loop))
        self.values: dict[model.Value, Datum] = {}
        self.locals: list[Object] = []
        self.saved_stacks: list[int] = []  # how many locals there were at each `llvm.stacksave`
        self.arrived = entered  # the threads that began the current block
        # By thread: the IR does not say which lanes of its wave run with it.
        self.has_unsure_convergence: Array = (
            caller.has_unsure_convergence if caller else np.zeros(run.threads.count, bool)
        )
        self.instruction = model.Instruction(types.VOID, "entry", line=function.line)  # which copies byval arguments

    @property
    def stack(self) -> list["Frame"]:
        """The outermost call first. To keep it would make a cycle, and hold all arrays until a collection."""
        return [*self._callers, self]

    @property
    def active(self) -> Array:
        """By thread: whether it runs this instruction."""
        return np.asarray(self.arrived & self.run.threads.running)

    @property
    def leaders(self) -> Array:
        """By thread: the first active thread of its wave."""
        count = self.run.threads.count
        return self.run.threads.across_wave(np.minimum, np.where(self.active, np.arange(count), count - 1))

    @property
    def width(self) -> int:
        """Of the elements of the instruction's result."""
        return self.layout.bits(self.instruction.type.scalar)

    def operand_type(self, index: int) -> types.Type:
        return self.instruction.operands[index].type

    @property
    def metadata_arguments(self) -> list[model.Metadata]:
        return [each.content for each in self.instruction.operands if isinstance(each, model.MetadataOperand)]

    def note_dereferenceable(self, pointer: Elements, size: int) -> None:
        if (active := self.active).any() and pointer.width <= 64:
            starts = stretch(pointer.bits[:1], (1, len(active)))[0, active]
            self.run.dereferenceable.append(Dereferenceable(self.run.threads.trial[active], starts, size))

    def require_uniform(self, operand: Elements, reason: str = "divergent operand") -> None:
        """For an operand that travels in a register which all lanes share."""
        if operand.bits.shape[1] > 1:
            self.stop_where(operand.bits != operand.bits[:, self.leaders], reason)

    def trap(self, reason: str) -> None:
        """End the active threads. What they have done so far must happen, and can be compared one thread at a time."""
        run, threads = self.run, np.flatnonzero(self.active)
        if threads.size:
            run.traps[self.instruction] = np.union1d(run.traps.get(self.instruction, threads), threads)
        if run.environment.follows_traps:
            run.threads.end(threads)
        else:
            run.threads.stop(threads, reason)

    def stop_where(self, condition: Array, reason: str) -> None:
        """Stop the active threads for which any element of `[element, thread]` holds."""
        if condition.any():
            self.run.threads.stop(np.flatnonzero(condition.any(axis=0) & self.active), reason)


Semantics = Callable[..., Datum | None]
Function = TypeVar("Function", bound=Callable[..., Any])

# By opcode, or by the name of an intrinsic with `llvm.` and without its type suffixes.
OPERATIONS: dict[str, Semantics] = {}
# For intrinsics that are too many to list: each finds the semantics of a call that is one of its own.
FAMILIES: list[Callable[[model.Instruction], Semantics | None]] = []


def name_of(instruction: model.Instruction) -> str:
    """The instruction's key in `OPERATIONS`."""
    callee = instruction.callee
    if not (callee and callee.is_intrinsic):
        return instruction.opcode
    name, bare = callee.name, f"llvm.{model.intrinsic_name(callee)}"
    while name != bare and name not in OPERATIONS:  # some names end in what looks like a suffix
        name = name.rpartition(".")[0]
    return name


def operation(*names: str) -> Callable[[Function], Function]:
    """Register `function(frame, *operands)`, which deals with open bits and poison itself. Metadata is left out."""

    def register(function: Function) -> Function:
        OPERATIONS.update(dict.fromkeys(names, function))
        return function

    return register


def elementwise(*names: str) -> Callable[[Function], Function]:
    """Register `function(frame, *operands) -> Elements`. An element of its result is poison if one of an operand is."""

    def register(function: Function) -> Function:
        @operation(*names)
        def semantics(frame: Frame, *operands: Elements) -> Elements:
            result: Elements = function(frame, *operands)
            return result.poison_where(union(operand.poison for operand in operands))

        return function

    return register


def opaque(*names: str) -> Callable[[Function], Function]:
    """Register `function(*operands) -> integers`. Any open bit in an operand opens all of the result."""

    def register(function: Function) -> Function:
        @elementwise(*names)
        def semantics(frame: Frame, *operands: Elements) -> Elements:
            return Elements(frame.width, wrap(function(*operands), frame.width)).open_where(any_open(*operands))

        return function

    return register


def mixing(*names: str) -> Callable[[Function], Function]:
    """Register `function(frame, *operands) -> Elements`, whose elements each depend on all the operands'."""

    def register(function: Function) -> Function:
        @operation(*names)
        def semantics(frame: Frame, *operands: Elements) -> Elements:
            result: Elements = function(frame, *operands)
            result = result.open_where(union(in_any_element(each.is_open) for each in operands))
            return result.poison_where(union(in_any_element(each.is_poison) for each in operands))

        return function

    return register


def in_any_element(condition: Array) -> Array:
    return np.asarray(condition.any(axis=0, keepdims=True))


def any_open(*operands: Elements) -> Array | None:
    return union(operand.is_open for operand in operands if operand.open is not None)


def immediate(operand: Elements) -> int:
    """The value of an argument that must be a constant."""
    return int(operand.bits[0, 0])
