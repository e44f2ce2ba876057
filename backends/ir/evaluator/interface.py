"""What the evaluator is given, and what it gives back.

One evaluation runs many threads. Each belongs to a trial, which is one work-group with
memory of its own. A value crosses this interface as a flat list of its scalar leaves, in memory
order, each an array with one entry a thread: uint64, or Python ints where it is wider than that.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.evaluator.ordering import LoggedStep
from wavecheck.backends.ir.evaluator.stand_ins import Use
from wavecheck.backends.ir.inline_asm import AsmOperand
from wavecheck.backends.ir.model import Instruction, Scalar, Variable
from wavecheck.backends.ir.types import I1, Type
from wavecheck.backends.simt.sparse import Array, Contents, SparseMemory

# Allocas, and variables that are given no address, lie in this range of their memory, far apart.
# Their real addresses are the compiler's choice, so no bit that depends on one is ever pinned.
UNPLACED = range(0x5000_0000, 0x7000_0000)
CONSTANT_SPACES = (4, 6)  # nothing changes their memory during a launch
_BUFFER_ACCESS = re.compile(
    r"llvm\.amdgcn\.(raw|struct)\.(ptr\.)?(?P<atomic>atomic\.)?buffer\.(load|store)\.(?!lds|format)"
)


class AddressSpace(NamedTuple):
    memory: str  # global, local (the work-group's) or private (the thread's, at `item << 32 | offset`)
    null: int | None = None  # what the generic null pointer is cast to, if casts treat it specially
    part: range | None = None  # of that memory, if its pointers are offsets into one. Its variables need addresses.


AMDGPU_SPACES = {
    **dict.fromkeys((0, 1, 4, 6), AddressSpace("global")),
    3: AddressSpace("local", 0xFFFF_FFFF),
    5: AddressSpace("private", 0xFFFF_FFFF),
}
NVPTX_SPACES = {
    **dict.fromkeys((0, 1, 4), AddressSpace("global")),
    **dict.fromkeys((3, 7), AddressSpace("local")),  # a block is a cluster of its own
    5: AddressSpace("private"),
}


def has_volatile_operand(call: Instruction) -> bool:
    return isinstance(flag := call.operands[-1], Scalar) and flag.type == I1 and bool(flag.bits)


def is_volatile(instruction: Instruction) -> bool:
    """Whether it is a load, a store, a fill or a copy that the code must make just once."""
    if instruction.callee and instruction.callee.name.startswith(("llvm.memset.", "llvm.memcpy.")):
        return has_volatile_operand(instruction)
    if instruction.callee and (found := _BUFFER_ACCESS.match(instruction.callee.name)):
        policy = instruction.operands[-1]
        return bool(found["atomic"]) or (isinstance(policy, Scalar) and policy.bits >> 31 != 0)
    return "volatile" in instruction.flags and instruction.opcode in ("load", "store")


class AsmStub(NamedTuple):
    """What a target's stub does for one inline asm statement."""

    name: str  # of its stand-in; empty if the target cannot find the statement in the code
    channel: str
    inputs: tuple[AsmOperand, ...]  # that it compares
    outputs: tuple[AsmOperand, ...]  # that it seeds
    shared: frozenset[AsmOperand] = frozenset()  # the operands whose registers all lanes share


@dataclass
class Environment:
    """The threads and the machine that they run on."""

    trial: Array  # of each thread, ascending
    item: Array  # of each thread: its flat id in the work-group, ascending within a trial. Gaps are inactive lanes.
    contents: Mapping[str, Contents]  # by memory
    # Given a call, its threads and how many such calls each has made before: the leaves of the result.
    external: Callable[[Instruction, Array, Array], list[Array]]
    # The results of intrinsics that only read the launch, by thread or as one number:
    # "amdgcn.workitem.id.x", "amdgcn.dispatch.ptr", "amdgcn.groupstaticsize", "nvvm.read.ptx.sreg.tid.x", ...
    # It is called with the name when the code asks, and answers None for one that it does not have.
    launch_value: Callable[[str], Array | int | None] = lambda name: None
    addresses: Mapping[str, int] = field(default_factory=dict)  # of globals and functions
    windows: Mapping[str, int] = field(default_factory=dict)  # where local and private memory are in the generic space
    valid: Mapping[str, range] = field(default_factory=dict)  # by memory: what may be accessed besides objects
    spaces: Mapping[int, AddressSpace] = field(default_factory=lambda: AMDGPU_SPACES)
    wave_size: int = 64
    traits: Collection[str] = ()  # of the target, by name
    asm_stubs: Mapping[Instruction, AsmStub] = field(default_factory=dict)
    buffer_formats: Sequence[tuple[int, int]] = ()  # AMDGPU's data and number format, by merged format
    # Options of the compiler that act as attributes of all functions, such as {"unsafe-fp-math": "true"}.
    attributes: Mapping[str, str] = field(default_factory=dict)
    step_limit: int = 2000  # instructions for one thread
    trial_count: int = 0  # if the last trials have no threads
    # 1 or -1: two threads that meet in an integer atomic go in ascending or descending order. They may meet once.
    pair_order: int = 0
    follows_traps: bool = False  # a trap ends its thread, and the trial still counts
    logs_accesses: bool = False  # puts plain loads and stores among the volatile ones, for a witness to show


@dataclass
class Expected:
    """What the IR says about one scalar leaf, by thread."""

    type: Type
    bits: Array  # one right answer
    pinned: Array  # the bits that all right answers share

    def accepts(self, actual: Array) -> Array:
        """Bits above the type's width are ignored."""
        return np.asarray((actual ^ self.bits) & self.pinned == 0)


class LentObject(NamedTuple):
    """The part of an alloca that an external callee reaches through a pointer argument."""

    argument: int
    threads: Array  # some of the call's
    data: Array  # uint8 [thread, byte], from the pointer on, when the call is made
    pinned: Array  # likewise
    left: Array | None  # likewise: what the callee stores there, if it may


class ExternalCall(NamedTuple):
    instruction: Instruction
    threads: Array
    callee: Array  # the address, for each of `threads`; 0 if the environment gave the function none
    arguments: list[list[Expected]]  # over `threads`. For `byval`, the leaves of what the pointer points to.
    objects: list[LentObject]  # the callee reads all of them, then writes them in this order


class StackAccess(NamedTuple):
    """A volatile access to an alloca."""

    alloca: Instruction
    instruction: Instruction
    is_store: bool
    threads: Array
    offsets: Array  # within the alloca, for each of `threads`
    data: Array  # uint8 [thread, byte], as stored or loaded
    pinned: Array  # likewise
    position: int  # how many of the outcome's `volatile_accesses` come before it


# By whether it stores: the plane of the bytes at which the code may make an access that is not volatile.
PLAIN = {False: "plain load", True: "plain store"}


class VolatileAccess(NamedTuple):
    """A volatile access to anything but an alloca."""

    instruction: Instruction
    memory: str
    is_store: bool
    threads: Array
    addresses: Array  # as the sparse memory has them, for each of `threads`
    data: Array  # uint8 [thread, byte], as stored or loaded
    pinned: Array  # likewise
    is_anywhere: bool = False  # the addresses mean nothing, and `memory` is empty if it may be any


class Initializer(NamedTuple):
    variable: Variable
    address: int
    data: Array  # uint8
    pinned: Array  # likewise


class Dereferenceable(NamedTuple):
    """Global memory that the code may load from, whether the IR does or not."""

    trial_ids: Array
    starts: Array
    size: int


@dataclass
class IrOutcome:
    """What a function does. Nothing in it means anything for a trial that is `invalid`."""

    invalid: Array  # bool, by trial
    reasons: list[str]  # by trial: the first kind of undefined behaviour, race or limit, or ""
    culprits: Array  # bool, by thread: those that made their trial invalid (all of them, not only the first)
    returned: list[Expected]
    calls: list[ExternalCall]  # that have side effects
    uses: list[Use]  # of stand-ins, in each thread's program order
    stack_accesses: list[StackAccess]  # in each thread's program order
    volatile_accesses: list[VolatileAccess]  # likewise. None is in UNPLACED.
    # The memories that were touched. Planes `read` and `written` mark accesses, `plain` those that are not volatile,
    # and `open` (uint8) the bits of each byte that are not pinned.
    memories: dict[str, SparseMemory]
    steps: Array  # by thread: the instructions that it ran
    exact_floats: bool  # no float had more than one right value, NaN payloads aside
    traps: dict[Instruction, Array]  # the threads that reached each
    initializers: list[Initializer]
    dereferenceable: list[Dereferenceable]
    reads_anywhere: bool  # the code may rightly load from memory that no plane marks
    may_load_more: bool  # it may repeat the IR's loads in lanes, or on paths, that the IR does not have
    unchecked: set[str]  # what the function promises and this outcome does not tell
    log: list[LoggedStep]  # of a function with atomics, fences or volatile accesses, in each thread's program order
