"""Decides when a kernel is compiled, and where waves then go into its code.

Nothing here reads a clock. Costs are estimated from counts, so that a launch takes the same course every time.
"""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.jit import store
from wavecheck.backends.jit.graph import Graph, Label, NotCompiled
from wavecheck.backends.simt.memory import AccessKind

if TYPE_CHECKING:
    from wavecheck.backends.jit.runner import NativeCode

# In microseconds. A kernel is compiled once the interpreter has spent on it about what that takes.
COMPILER_COST = 150_000
COMPILED_INSTRUCTION_COST = 1500
LOADING_COST = 10_000  # of code from the cache
CALL_COST = 300
FREQUENT = 5  # launches. A kernel that has had this many, and no tiny ones, is likely to have many more
SMALLEST_FREQUENT = 2000  # of one of those
MOST_LOSS = 8  # in calls. An entry that has cost this much more than it has saved is given up
MOST_INSTRUCTIONS = 8192  # that are compiled
MANY_ITEMS, MANY_RIVALS = 1 << 13, 1 << 10
SHORT_TURN, LONG_TURN = 1 << 12, 1 << 17  # steps

_STEP_COST, _LANE_COST = 8, 0.001
_PRODUCT_STEPS, _PRODUCT_SIZE = 200, 40  # like so many plain instructions, for the interpreter and for LLVM
_STEPS_LIKE = {AccessKind.LOAD: 4, AccessKind.STORE: 4, AccessKind.ATOMIC: 40}  # what an access costs besides


def interpreting(steps: int, lanes: int) -> float:
    return steps * (_STEP_COST + _LANE_COST * lanes)


def accessing(kind: AccessKind, lanes: int) -> float:
    return interpreting(_STEPS_LIKE[kind], lanes)


class Traits(NamedTuple):
    """Of all the code that a kernel can reach."""

    instructions: int
    order_shows: bool  # the order of waves can change a result, though there is no race
    polls: bool  # a wave may wait for another work-group
    retries: bool  # a loop has an atomic that returns a value
    products: int = 0  # how many of the instructions multiply matrices

    @property
    def break_even(self) -> float:
        """What the interpreter is noted to spend in the time that compiling takes. It counts products as one step."""
        cost = COMPILER_COST + COMPILED_INSTRUCTION_COST * (self.instructions + _PRODUCT_SIZE * self.products)
        return cost / (1 + _PRODUCT_STEPS * self.products / max(self.instructions, 1))


class CompilableKernel(Protocol):
    """What a target tells of one."""

    def identity(self) -> bytes:
        """All that its graph depends on."""

    def traits(self) -> Traits: ...

    def record(self, has_halves: bool) -> Graph:
        """Raises `NotCompiled` if only the interpreter can check the code."""


Compilable = TypeVar("Compilable", bound=CompilableKernel)


class Profile(Generic[Compilable]):
    """What the launches of one kernel share."""

    def __init__(self, kernel: Compilable) -> None:
        self.kernel, self.spent, self.launches = kernel, 0.0, 0
        self.code: NativeCode | None = None
        self._has_looked = self._has_compiled = False

    @cached_property
    def traits(self) -> Traits:
        return self.kernel.traits()

    def look_in_cache(self) -> None:
        if not (self.code or self._has_looked):
            self._has_looked = True
            if stored := store.get(self.kernel.identity()):
                from wavecheck.backends.jit import compiler  # slow to import

                with suppress(RuntimeError):  # where the system lets no process make code
                    self.code = compiler.load(stored)

    def compile(self) -> None:
        if not (self.code or self._has_compiled):
            from wavecheck.backends.jit import compiler

            self._has_compiled = True
            with suppress(NotCompiled, Unsupported, RuntimeError, OSError):
                store.put(self.kernel.identity(), made := compiler.compile_kernel(self.kernel.record))
                self.code = compiler.load(made)


class Tiers(Generic[Compilable]):
    """For one launch, of so many work-items."""

    def __init__(self, profile: Profile[Compilable], items: int, is_rerun: bool = False) -> None:
        self.profile, self._items, self._earlier = profile, items, profile.spent
        self._gains = Counter[Label]()
        self.code: NativeCode | None = None
        self.entries: set[Label] = set()
        profile.launches += not is_rerun
        is_small = items < MANY_RIVALS and not profile.code  # then it is not even worth reading all the code
        self._next_decision = min(LOADING_COST, COMPILER_COST) if is_small else 0.0  # in what the profile has spent
        self.note(0)

    def note(self, cost: float) -> None:
        """The interpreter has run some instructions."""
        self.profile.spent += cost
        if self.profile.spent >= self._next_decision:
            self._decide()

    def _decide(self) -> None:
        """Where the order of waves can show, neither earlier launches nor the cache may change the course."""
        profile, items, traits = self.profile, self._items, self.profile.traits
        if traits.order_shows:  # where N rivals retry, the interpreter needs N rounds of them all
            is_large = items >= (MANY_RIVALS if traits.retries else MANY_ITEMS)
            look_at = compile_at = 0.0 if is_large else self._earlier + traits.break_even
        else:
            least = max(SMALLEST_FREQUENT * profile.launches, traits.break_even / 32)
            is_frequent = profile.launches >= FREQUENT and profile.spent >= least
            compile_at = 0.0 if is_frequent or profile.code else traits.break_even
            look_at = min(LOADING_COST - interpreting(traits.instructions, items), compile_at)
        if profile.spent < look_at:
            self._next_decision = look_at
            return
        profile.look_in_cache()
        if profile.spent >= compile_at:
            profile.compile()
        self.code, self.entries = profile.code, set(profile.code.layout.entries if profile.code else ())
        self._next_decision = inf if self.code or profile.spent >= compile_at else compile_at

    @property
    def turn(self) -> int:
        """How many steps a wave may take at a time. One that may be waiting for another must let it have its turn."""
        return SHORT_TURN if self.profile.traits.polls else LONG_TURN

    def account(self, label: Label, steps: int, lanes: int, registers: int) -> None:
        """Compiled code has run some instructions, and then handed so many registers back."""
        cost = CALL_COST + interpreting(registers, lanes)
        self._gains[label] += int(interpreting(steps, lanes) - cost)
        if self._gains[label] < -MOST_LOSS * cost:
            self.entries.discard(label)
