"""The machine IR: the one representation that every pass reads and writes.

Every value is a 32-bit word, or a lane mask. Wider values are tuples of words. A function starts in SSA form with
generic operations (`add`, `load`, `phi`), and ends as machine instructions on physical registers.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, NamedTuple, TypeAlias

from wavecheck.backends.amdgpu.codegen.target import STACK_ALIGNMENT, RegisterBudget, Subtarget
from wavecheck.backends.amdgpu.occupancy_requests import OccupancyRequest
from wavecheck.backends.integers import align_up, signed
from wavecheck.backends.simt.ordering import Scope

ONES = 0xFFFFFFFF
TRUE, FALSE = ONES, 0  # as lane masks
FORCE_REALIGNMENT = ("stackrealign", "alignstack")  # function attributes


class Bank(Enum):
    SCALAR = "s"  # one word for the whole wave
    VECTOR = "v"  # one word for each lane
    MASK = "m"  # one bit for each lane; selection turns it into scalar words


@dataclass(eq=False, slots=True, repr=False)
class Register:
    bank: Bank = Bank.SCALAR
    number: int = -1  # of a physical register, as instructions encode it: the VGPRs start at 256
    definition: "MachineInstr | None" = None  # while the code is generic
    zeros: int = 0  # the bits that are known to be zero
    sign_bits: int = 1  # how many of the top bits are known to be equal
    divergent: bool = False  # may differ between lanes


Word: TypeAlias = Register | int
Words: TypeAlias = tuple[Word, ...]
Registers: TypeAlias = tuple[Register, ...]
Operand: TypeAlias = Word | Words | str  # a string is printed as it stands

PSEUDO_OPERATIONS = ("drain", "order", "return", "load_lane", "store_lane", "asm", "address")  # outlive selection

FIRST_VGPR = 256
SGPRS = tuple(Register(Bank.SCALAR, number) for number in range(128))
VGPRS = tuple(Register(Bank.VECTOR, FIRST_VGPR + number, divergent=True) for number in range(256))
VCC, M0, EXEC = SGPRS[106:108], SGPRS[124], SGPRS[126:128]
FLAT_SCRATCH = SGPRS[102:104]  # before gfx10
SCC = Register(Bank.SCALAR, 253)
SCRATCH_DESCRIPTOR, RETURN_ADDRESS = SGPRS[0:4], SGPRS[30:32]
SP, FP, BP = SGPRS[32:35]
# Stand-ins for SP, FP or BP until the frame is laid out: where this function's objects and stack arguments start.
FRAME_BASE, ARGUMENT_BASE = Register(Bank.SCALAR, 200), Register(Bank.SCALAR, 201)


class Effect(IntEnum):
    """What an instruction does besides computing its results. Each level includes the ones before it."""

    NONE = 0
    PINNED = 1  # depends on where it stands: it reads other lanes, or memory that does not change
    READS = 2
    WRITES = 3
    ORDERED = 4  # keeps its place among all that read or write
    BOUNDARY = 5  # nothing moves across it


FLAT, GLOBAL, REGION, LOCAL, CONSTANT, PRIVATE, CONSTANT_32BIT = range(7)  # the address spaces


class MemOperand(NamedTuple):
    """What a `load`, `store` or `atomic` touches."""

    space: int
    align: int = 4
    size: int = 4  # in bytes
    volatile: bool = False
    scope: Scope | None = None  # within which it is atomic, if it is
    invariant: bool = False  # the memory does not change while the kernel runs
    operation: str = ""  # of an atomic

    @property
    def is_ordered(self) -> bool:
        return self.volatile or self.scope is not None


class AsmTemplate(NamedTuple):
    """The results of an `asm`, and then its operands, are $0, $1 and so on."""

    text: str
    ties: tuple[int | None, ...]  # for each operand, the result whose registers it shares


@dataclass(eq=False, slots=True, repr=False)
class MachineInstr:
    op: str  # a generic operation, or a machine operation by its gfx9 name
    defs: list[Operand] = field(default_factory=list)
    uses: list[Operand] = field(default_factory=list)
    effect: Effect = Effect.NONE
    modifiers: str = ""  # printed after the operands
    access: MemOperand | None = None
    origins: tuple["MachineBlock", ...] = ()  # the block from which each use of a phi, or a saved stack pointer, comes
    destination: "MachineBlock | None" = None  # of a jump
    template: AsmTemplate | None = None
    is_dpp: bool = False
    implicit_defs: Registers = ()
    implicit_uses: Registers = ()
    negated: int = 0  # one bit for each use
    absolute: int = 0
    early_clobber: bool = False  # writes its results before it has read its operands
    comment: str = ""

    def written(self) -> list[Register]:
        return registers_in(self.defs, self.implicit_defs)

    def read(self) -> list[Register]:
        return registers_in(self.uses, self.implicit_uses)

    @property
    def memory(self) -> MemOperand:
        """Of one that is known to be a load, a store or an atomic."""
        assert self.access
        return self.access

    @property
    def incoming(self) -> dict["MachineBlock", Operand]:
        return dict(zip(self.origins, self.uses, strict=True))

    def add_incoming(self, origin: "MachineBlock", value: Operand) -> None:
        self.origins += (origin,)
        self.uses.append(value)

    def rename(self, new: Mapping[Register, Register]) -> None:
        self.defs, self.uses = replaced(self.defs, new), replaced(self.uses, new)
        if self.implicit_uses:
            self.implicit_uses = tuple([new.get(register, register) for register in self.implicit_uses])


def registers_in(operands: Iterable[Operand], others: Registers = ()) -> list[Register]:
    found = [*others]
    for operand in operands:
        if type(operand) is Register:
            found.append(operand)
        elif type(operand) is tuple:
            found += [word for word in operand if type(word) is Register]
    return found


def replaced(operands: list[Operand], new: Mapping[Any, Word]) -> list[Operand]:
    return [
        tuple([new.get(word, word) for word in each]) if type(each) is tuple else new.get(each, each)
        for each in operands
    ]


def substitute(operand: Operand, new: Callable[[Register], Word]) -> Operand:
    if isinstance(operand, Register):
        return new(operand)
    if isinstance(operand, tuple):
        return tuple([new(word) if isinstance(word, Register) else word for word in operand])
    return operand


def words_of(operand: Operand) -> Words:
    assert not isinstance(operand, str)
    return operand if isinstance(operand, tuple) else (operand,)


def operand_of(words: Words) -> Operand:
    return words if len(words) > 1 else words[0]


def is_divergent(word: Word) -> bool:
    return isinstance(word, Register) and word.divergent


def is_vector(operand: Operand) -> bool:
    if isinstance(operand, tuple):
        return any(map(is_vector, operand))
    return isinstance(operand, Register) and operand.bank is Bank.VECTOR


def members(blocks: int) -> Iterator[int]:
    """The indices in a set of blocks, lowest first."""
    while blocks:
        yield first_of(blocks)
        blocks &= blocks - 1


def first_of(blocks: int) -> int:
    return (blocks & -blocks).bit_length() - 1


def fresh(bank: Bank, count: int) -> Registers:
    return tuple([Register(bank) for _ in range(count)])


def split_constant(value: int, count: int) -> Words:
    return tuple([(value >> 32 * index) & ONES for index in range(count)])


def constant_of(words: Sequence[Word]) -> int | None:
    """The unsigned number that the words spell, lowest first, if all are constants."""
    value = 0
    for word in reversed(words):
        if not isinstance(word, int):
            return None
        value = value << 32 | word
    return value


def definition_of(operand: Operand, op: str) -> MachineInstr | None:
    """The instruction whose whole result is the operand, if it is an `op`."""
    first = operand[0] if isinstance(operand, tuple) else operand
    found = first.definition if isinstance(first, Register) else None
    return found if found and found.op == op and found.defs[0] == operand else None


def split_offset(address: Operand) -> tuple[Operand, int]:
    """An address of one word or two, as a base plus a signed constant."""
    wide = isinstance(address, tuple)
    addition = definition_of(address, "add64" if wide else "add")
    offset = constant_of(words_of(addition.uses[1])) if addition else None
    if addition is None or offset is None:
        return address, 0
    return addition.uses[0], signed(offset, 64 if wide else 32)


def copy(destination: Register, source: Word) -> MachineInstr:
    return MachineInstr("copy", [destination], [source])


def sets_scc(op: str, result: Operand, *sources: Operand) -> MachineInstr:
    """A scalar instruction on registers that are already chosen."""
    return MachineInstr(op, [result], [*sources], implicit_defs=(SCC,), implicit_uses=(SCC,) * (op == "s_addc_u32"))


def fixed(code: list[MachineInstr]) -> list[MachineInstr]:
    """For the scheduler to leave as it is."""
    for instruction in code:
        instruction.effect = Effect.BOUNDARY
    return code


def define(op: str, result: Register, uses: Iterable[Operand], origins: Iterable["MachineBlock"] = ()) -> MachineInstr:
    """A generic instruction with one result."""
    result.definition = MachineInstr(op, [result], list(uses), origins=tuple(origins))
    return result.definition


@dataclass(eq=False, slots=True, repr=False)
class MachineLoop:
    preheader: "MachineBlock"  # the one way in
    header: "MachineBlock"
    latch: "MachineBlock"  # the one way back, and the loop's last block
    parent: "MachineLoop | None"
    depth: int
    divergent: bool = False  # lanes may leave it in different iterations

    def __contains__(self, block: "MachineBlock") -> bool:
        return self.header.index <= block.index <= self.latch.index


@dataclass(eq=False, slots=True, repr=False)
class MachineBlock:
    """Its edges are the paths of one lane. The wave goes through the blocks in order, to serve all of its lanes."""

    name: str = ""
    instructions: list[MachineInstr] = field(default_factory=list)  # phis first
    successors: list["MachineBlock"] = field(default_factory=list)  # of a lane; the first is taken if `branch` is true
    predecessors: list["MachineBlock"] = field(default_factory=list)
    index: int = 0
    loop: MachineLoop | None = None  # the innermost
    parent: "MachineBlock | None" = None  # the nearest dominator that is in no deeper loop
    waiting: int = 0  # the blocks at which other lanes may be waiting while this one runs, as a bit for each index

    def phis(self) -> list[MachineInstr]:
        count = 0
        while count < len(self.instructions) and self.instructions[count].op == "phi":
            count += 1
        return self.instructions[:count]

    def link(self, *successors: "MachineBlock") -> None:
        self.successors = list(successors)
        for successor in successors:
            successor.predecessors.append(self)

    @property
    def condition(self) -> Word:
        """The lanes that take the first of two successors."""
        return words_of(self.instructions[-1].uses[0])[0]

    @property
    def diverges(self) -> bool:
        return len(self.successors) > 1 and is_divergent(self.condition)

    def append_before_branch(self, instructions: list[MachineInstr]) -> None:
        position = len(self.instructions) - (len(self.successors) > 1)
        self.instructions[position:position] = instructions


@dataclass
class FrameInfo:
    """The function's private memory, in bytes for each lane. Incoming stack arguments come first."""

    arguments_size: int = 0
    size: int = 0
    alignment: int = 4
    objects: list[range] = field(default_factory=list)
    is_dynamic: bool = False  # has an alloca of unknown size
    call_alignment: int = STACK_ALIGNMENT  # of SP at a call, which is more if a `byval` argument asks for it
    has_spare_word: bool = False

    def allocate(self, size: int, alignment: int = 4) -> int:
        start = align_up(self.size, alignment)
        self.size, self.alignment = start + size, max(self.alignment, alignment)
        self.objects.append(range(start, self.size))
        return start

    def keep_spare_word(self) -> None:
        """LLVM 12 keeps a word for its register scavenger. So do we, so that frames have the same layout."""
        if not self.has_spare_word:
            self.size, self.has_spare_word = align_up(self.size, 4) + 4, True


@dataclass(eq=False)
class MachineFunction:
    name: str
    target: Subtarget
    is_kernel: bool
    attributes: dict[str, str]
    request: OccupancyRequest  # the occupancy that its attributes ask for
    budget: RegisterBudget
    blocks: list[MachineBlock] = field(default_factory=list)  # in the order of the code: the entry first
    loops: list[MachineLoop] = field(default_factory=list)  # outer before inner
    frame: FrameInfo = field(default_factory=FrameInfo)
    inputs: dict[str, Registers] = field(default_factory=dict)  # what the hardware or the caller provides
    has_calls: bool = False
    uses_flat_scratch: bool = False  # a kernel must then set it up
    waiting_lanes: dict[MachineBlock, Registers] = field(default_factory=dict)  # the mask of those that wait at a block
    spill_lanes: int = 0  # VGPR lanes that hold spilled SGPRs
    spilled_vgprs: int = 0

    def instructions(self) -> Iterator[MachineInstr]:
        for block in self.blocks:
            yield from block.instructions

    def number_blocks(self) -> None:
        for index, block in enumerate(self.blocks):
            block.index = index

    def replace_values(self, replacements: Mapping[Register, Word]) -> None:
        def resolve(register: Register) -> Word:
            word: Word = register
            while isinstance(word, Register) and word in replacements:
                word = replacements[word]
            return word

        final = {register: resolve(register) for register in replacements}
        for instruction in self.instructions() if final else ():
            instruction.uses = replaced(instruction.uses, final)

    def rename(self, new: Mapping[Register, Register]) -> None:
        for instruction in self.instructions() if new else ():
            instruction.rename(new)

    @property
    def realigns_stack(self) -> bool:
        if self.is_kernel or "no-realign-stack" in self.attributes:
            return False
        return self.frame.alignment > STACK_ALIGNMENT or not self.attributes.keys().isdisjoint(FORCE_REALIGNMENT)

    @property
    def asks_for_frame_pointer(self) -> bool:
        return self.has_calls or self.frame.is_dynamic or self.attributes.get("frame-pointer") == "all"

    @property
    def vcc(self) -> Registers:
        return VCC[: self.target.mask_words]

    @property
    def exec(self) -> Registers:
        return EXEC[: self.target.mask_words]
