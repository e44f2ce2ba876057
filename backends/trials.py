"""What `verify` and a target exchange. The target runs the code; it never sees what the IR computes.

A *trial* is one work-group with memory of its own. A *thread* is one work-item of one
trial. A value is a list of *leaves*, one for each scalar in its type, and a leaf is an array with
an entry for each thread: uint64, or Python integers if the scalar is wider.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import History
from wavecheck.backends.ir.evaluator.interface import AddressSpace, AsmStub
from wavecheck.backends.ir.model import Function, Instruction
from wavecheck.backends.simt.arrays import run_numbers, run_starts
from wavecheck.backends.simt.sparse import Array, Contents, SparseMemory

Leaves = list[Array]


class Space(StrEnum):
    GLOBAL = "global"
    LOCAL = "local"  # a work-group's shared memory; an address is an offset
    PRIVATE = "private"  # an address is `item << 32 | offset`


@dataclass(frozen=True)
class Setting:
    """What a target fixes about the place in which one function runs."""

    traits: frozenset[str]  # the processor's features by name, and `trap-handler` if a trap must be raised
    wave_size: int
    spaces: Mapping[int, AddressSpace]
    local_base: int  # the flat address of local offset 0
    private_base: int
    local_room: range  # the offsets at which pointer arguments may aim
    private_room: range
    addresses: Mapping[str, int]  # of the functions and variables within reach; the evaluator places any others
    extends_to: int = 0  # `signext` and `zeroext` results and arguments come back this wide, for checking
    asm_stubs: Mapping[Instruction, AsmStub] = field(default_factory=dict)  # other inline asm must do nothing
    buffer_formats: Sequence[tuple[int, int]] = ()


class WaveLayout(NamedTuple):
    """How threads fill waves. The arrays are shared, and not to be written to."""

    wave: Array  # [thread]
    lane: Array  # [thread]
    place: Array  # [thread], in a flattened `[wave, lane]`
    trial: Array  # [wave]
    wave_in_group: Array  # [wave]
    last_thread: Array  # [wave]
    thread: Array  # [wave, lane]; -1 for an inactive lane


@dataclass
class _Derived:
    """What follows from the threads of some trials, and so serves all their copies."""

    local_id: Array | None = None
    layouts: dict[int, WaveLayout] = field(default_factory=dict)  # by wave size


@dataclass
class Trials:
    """A batch of trials. Threads are sorted by trial, then item; an item that is missing is an inactive lane."""

    seed: int
    trial: Array  # [thread]
    item: Array  # [thread], the flat index in the work-group
    group_size: Array  # [3, trial]
    group_id: Array  # [3, trial]
    group_count: Array  # [3, trial]
    arguments: list[Leaves]  # equal within a trial for a kernel; a target replaces `byval` and `byref` pointers
    contents: dict[Space, Contents]
    _derived: _Derived = field(default_factory=_Derived, init=False, repr=False, compare=False)

    @property
    def trial_count(self) -> int:
        """Trials keep their numbers when others are dropped, so some may have no threads."""
        return int(self.group_size.shape[1])

    @property
    def local_id(self) -> Array:
        """[3, thread]"""
        if self._derived.local_id is None:
            width, height, _ = self.group_size.astype(np.uint32).take(self.trial, axis=1)
            rows, x = np.divmod(self.item.astype(np.uint32), width)
            z, y = np.divmod(rows, height)
            self._derived.local_id = np.array([x, y, z], np.intp)
        return self._derived.local_id

    def in_waves(self, wave_size: int) -> WaveLayout:
        layouts = self._derived.layouts
        if wave_size not in layouts:
            wave_in_group, lane, count = self.item // wave_size, self.item & wave_size - 1, len(self.item)
            firsts = run_starts(self.trial << 16 | wave_in_group)
            wave, lasts = run_numbers(firsts, count), np.append(firsts[1:], count) - 1
            place, thread = wave * wave_size + lane, np.full((len(firsts), wave_size), -1)
            thread.ravel()[place] = np.arange(count)
            by_wave = self.trial[firsts], wave_in_group[firsts], lasts
            layouts[wave_size] = WaveLayout(wave, lane, place, *by_wave, thread)
        return layouts[wave_size]

    def copy(self) -> "Trials":
        """Of what `Subject.prepare` may change."""
        contents = {space: each.copy() for space, each in self.contents.items()}
        other = replace(self, arguments=[list(value) for value in self.arguments], contents=contents)
        other._derived = self._derived
        return other

    def only(self, threads: Array) -> "Trials":
        """The same trials with just these threads, given as a mask or as sorted indices."""
        threads = threads.nonzero()[0] if threads.dtype == bool else threads
        if len(threads) == len(self.trial):
            return self
        arguments = [[leaf[threads] for leaf in value] for value in self.arguments]
        return replace(self, trial=self.trial[threads], item=self.item[threads], arguments=arguments)


class Stack(Protocol):
    """Private memory, by thread. Data is uint8 `[thread, byte]`."""

    def read_stack(self, threads: Array, offsets: Array, size: int) -> Array: ...

    def peek_stack(self, threads: Array, offsets: Array, size: int) -> Array:
        """Likewise, where the bytes need not all belong to an object."""

    def write_stack(self, threads: Array, offsets: Array, data: Array) -> None: ...


class StandIns(Protocol):
    """What neither side computes, as `evaluator/stand_ins.py` describes. Operands are uint32 `[dword, thread]`."""

    def ask(self, name: str, threads: Array, operands: Array, *, may_speculate: bool = True) -> Array:
        """The keys that a pure stand-in gives. Unless it `may_speculate`, the IR must have the same use."""

    def site(self, channel: str, thread: int) -> Instruction | None:
        """The effect that the thread should have next in a channel."""

    def perform(self, channel: str, name: str, threads: Array, operands: Array) -> Array:
        """Record an effect, and give its keys."""

    def drawn(self, threads: Array, keys: Array, size: int) -> Array:
        """The results of some keys: uint8 `[thread, size]`."""


class MachineAccess(NamedTuple):
    space: Space
    is_store: bool
    threads: Array
    addresses: Array  # as the sparse memory has them
    data: Array  # uint8 [thread, byte]; zeros for a load
    is_own: bool  # to the compiler's frame or LDS, or to what the launch set up
    may_be_volatile: bool


class Volatiles(Protocol):
    def observe(self, access: MachineAccess) -> Array | None:
        """Called before each load and store. Gives data in its place if it must not be made."""


class Callees(Protocol):
    """What lies outside the code: above all the functions that the module does not define, for which a stub asks."""

    @property
    def stand_ins(self) -> StandIns: ...

    @property
    def volatiles(self) -> Volatiles | None:
        """None if the IR makes no volatile access outside its stack. See `watched_memory.py`."""

    def site(self, thread: int, address: int) -> Instruction | None:
        """The call that the thread may make to an address, which gives the signature; None if there is none."""

    def answer(self, threads: Array, addresses: Array, arguments: list[Leaves], stack: Stack) -> Leaves:
        """Record a call, use the stack objects that it is given, and give its result.

        A `byval` argument is the leaves of the copy.
        """


class Failure(NamedTuple):
    """The code faulted, or broke its calling convention."""

    reason: str  # the kind of failure, with no values in it
    details: tuple[str, ...] = ()  # lines for the witness
    thread: int | None = None


class WrongCode(Exception):
    """A mismatch that shows with no trial: the code is illegal or missing, or a claim about it is false."""

    def __init__(self, reason: str, *details: str) -> None:
        super().__init__(reason, *details)
        self.reason, self.details = reason, details


NEVER_RETURNS = "the function ends its wave and does not return"
ILLEGAL_CODE = "the code is not valid on the processor"
_DISCARDABLE = ("internal", "private", "linkonce", "linkonce_odr")


def no_code_for(function: Function) -> Exception:
    """What a target raises for a function that the assembly lacks."""
    if function.linkage in _DISCARDABLE:
        return Unsupported("the compiler dropped it, as its linkage allows")
    return WrongCode("the assembly has no code for it")


class FrameAccess(NamedTuple):
    is_store: bool
    threads: Array
    offsets: Array
    data: Array  # uint8 [access, byte]


@dataclass
class Execution:
    """What the code did."""

    returned: Leaves
    memory: dict[Space, SparseMemory]  # begun from the trials' contents
    failures: dict[int, Failure]  # by trial
    executed: int  # instructions, summed over all waves
    # The compiler's own bytes, which are not compared: (space, trials, addresses) -> mask.
    is_scratch: Callable[[Space, Array, Array], Array]
    stack_accesses: list[FrameAccess] | None = None  # in order; None if the target does not show its stack
    stack_alignment: int = 16  # what an object gets where the function may not realign
    shared_results: frozenset[int] = frozenset()  # leaves of which a wave returns only one lane's
    unchecked: frozenset[str] = frozenset()  # promises that the target could not hold the code to
    claims: int = 0  # those about resources that were held against a request of the IR, or against callees
    history: Callable[[int], History] | None = None  # of a thread, if the IR orders memory


class Culprits(Protocol):
    """Which instruction last wrote something, as `file:line: text`; empty if none did."""

    def of_result(self, leaf: int, thread: int) -> str: ...

    def of_byte(self, space: Space, address: int) -> str: ...


class Subject(Protocol):
    """The code of one function."""

    setting: Setting
    resources: dict[str, int]  # those known of: vgprs, sgprs, scratch, code_size, instructions
    warnings: Sequence[str]  # requests of the IR that the compiler openly missed

    def alternatives(self) -> Iterable["Subject"]:
        """The same code under each other choice that the compiler may have made and does not state."""

    def variants(self) -> Mapping[str, "Subject"]:
        """The same code in each other place where it must be right too, by a name for that place."""

    def prepare(self, trials: Trials) -> None:
        """Add what both sides must agree on: presets, and pointers for `byval` and `byref`."""

    def launch_value(self, trials: Trials, intrinsic: str) -> Array | int | None:
        """What an intrinsic such as `amdgcn.workitem.id.x` gives, by thread; None for one that the target lacks."""

    def run(self, trials: Trials, callees: Callees, step_limit: int) -> Execution:
        """Run all the threads. Raises Unsupported for what the target cannot run."""

    def investigate(
        self, trials: Trials, callees: Callees, step_limit: int, trace: Callable[[str], None] | None
    ) -> tuple[Execution, Culprits]:
        """Run one trial slowly, to explain a mismatch. `trace` takes a line for each instruction."""


class Target(Protocol):
    """The code of one module."""

    processor: str

    def subject(self, function: Function) -> Subject:
        """Raises WrongCode, or Unsupported with a reason that does not name the function."""


@dataclass(frozen=True)
class Build:
    """Assembly, and how it was made. A target's `open_target(module, build) -> Target` takes it."""

    assembly: str
    path: str  # of the assembly, for messages
    triple: str
    mcpu: str
    mattr: str
    attributes: Mapping[str, str]  # that llc's flags gave to every function that does not set them
    release: int  # of the LLVM whose conventions the code follows
    compile: Callable[[str, str], str] | None = None  # (IR, mcpu) -> assembly by the same compiler, if it is at hand
    is_builtin: bool = False  # made by our own code generator
