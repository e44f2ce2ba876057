"""The state of the one work-item, and the table of what each instruction and intrinsic does to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from wavecheck.backends.ir import model
from wavecheck.backends.ir.evaluator.interface import AsmStub
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.symbolic.stand_ins import StandIns, Use
from wavecheck.backends.ir.symbolic.storage import Storage
from wavecheck.backends.ir.symbolic.values import Element, Value
from wavecheck.backends.ir.types import VOID, DataLayout
from wavecheck.backends.smt.formulas import FALSE, TRUE, Formula, any_of, concat, fields_of
from wavecheck.backends.smt.lanes import Lanes
from wavecheck.backends.smt.premises import Premises


@dataclass
class Thread:
    layout: DataLayout
    storage: Storage
    stand_ins: StandIns
    lanes: Lanes
    premises: Premises
    traits: frozenset[str]  # the processor's features
    asm_stubs: Mapping[model.Instruction, AsmStub]
    buffer_formats: Sequence[tuple[int, int]]
    reach: Reach
    launch_value: Callable[[str], Formula | None]
    attributes: Mapping[str, str]  # of the function under test, with those that llc's flags give
    fuses: bool  # whether a product is fused into a sum wherever that is allowed
    could_fuse: bool = False
    reached: Formula = TRUE  # the condition on which the current instruction runs
    is_alive: Formula = TRUE  # no `kill` has ended it
    values: dict[model.Value, Value] = field(default_factory=dict)  # of the current call
    instruction: model.Instruction = field(default_factory=partial(model.Instruction, VOID, ""))

    def assume(self, condition: Formula) -> None:
        """Otherwise the behaviour is undefined."""
        self.premises.assume(~self.reached | condition)

    def doubt(self, condition: Formula) -> None:
        self.premises.doubt(self.reached & condition)

    def bits(self, element: Element) -> Formula:
        """For arithmetic, which takes open bits as they happen to be."""
        self.doubt(element.open.nonzero)
        return element.bits

    def ask(self, name: str, operands: Value, *, reads_memory: bool = False, is_required: bool = False) -> int:
        """The key that a pure stand-in gives."""
        use = Use(self.instruction, name, "", self.reached, operands, is_required=is_required)
        return self.stand_ins.ask(use, reads_memory=reads_memory)

    def perform(self, channel: str, name: str, operands: Value) -> int:
        """The key that an effect gives."""
        return self.stand_ins.perform(Use(self.instruction, name, channel, self.reached, operands))

    def immediate(self, value: Value) -> int:
        """Of an operand that must be a constant."""
        return value[0].bits.sample

    def has(self, flag: str) -> Formula:
        return TRUE if flag in self.instruction.flags else FALSE

    @property
    def width(self) -> int:
        """Of an element of the result."""
        return self.layout.bits(self.instruction.type.scalar)


Semantics = Callable[..., Value]
# By opcode, or by an intrinsic's name without `llvm.` and its types.
SEMANTICS: dict[str, Semantics] = {}
FAMILIES: list[Callable[[str], Semantics | None]] = []  # each finds the semantics of many intrinsics, by full name


def operation(*names: str) -> Callable[[Semantics], Semantics]:
    """Register `function(thread, *values) -> value`."""

    def register(function: Semantics) -> Semantics:
        SEMANTICS.update(dict.fromkeys(names, function))
        return function

    return register


def elementwise(*names: str) -> Callable[[Callable[..., Element]], Callable[..., Element]]:
    """Register `function(thread, *elements) -> element`. A scalar operand serves all elements, and poison spreads."""

    def register(function: Callable[..., Element]) -> Callable[..., Element]:
        @operation(*names)
        def semantics(thread: Thread, *values: Value) -> Value:
            count = max(map(len, values))
            rows = zip(*(value * (count // len(value)) for value in values), strict=True)
            return [function(thread, *row).poisoned(any_of(each.poison for each in row)) for row in rows]

        return function

    return register


def on_bits(name: str, function: Callable[..., Formula], poison: Callable[..., Formula] | None = None) -> None:
    """Register `function(*bits) -> bits`, and `poison(thread, result, *bits) -> condition`."""

    @elementwise(name)
    def semantics(thread: Thread, *elements: Element) -> Element:
        operands = [thread.bits(each) for each in elements]
        result = function(*operands)
        return Element.of(result, poison(thread, result, *operands)) if poison else Element.of(result)


def on_whole(name: str, function: Callable[..., Formula]) -> None:
    """Register `function(*bits) -> bits`, where a vector's elements lie end to end. Any poison spoils the result."""

    @operation(name)
    def semantics(thread: Thread, *values: Value) -> Value:
        result = function(*(concat(*map(thread.bits, value)) for value in values))
        poison = any_of(each.poison for value in values for each in value)
        return [Element.of(each, poison) for each in fields_of(result, thread.width)]


def reduction(name: str, thread: Thread, *operands: Value) -> Value:
    """Combine all the elements, from the first on."""
    return reduce(partial(SEMANTICS[name], thread), ([each] for value in operands for each in value))
