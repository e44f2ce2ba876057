"""Reads a function, and all that it calls, for what its inputs should be aimed at."""

import re
from collections import Counter
from functools import cached_property

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import purity
from wavecheck.backends.ir.evaluator.descriptors import RESOURCE
from wavecheck.backends.ir.model import Aggregate, Argument, Constant, Function, InlineAsm, Instruction, Scalar, Value
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import I8, FloatType, IntType, PointerType, Type, VectorType, leaves
from wavecheck.harness.verify.descriptors import descriptor_sources

_USUAL_BLOCK = 256  # bytes
ATOMIC_OPCODES = {"atomicrmw", "cmpxchg"}
# Intrinsics whose result or effect differs between the work-items of a group.
_TELLS_ITEMS_APART = re.compile(
    r"workitem|mbcnt|\.tid\.|laneid|atomic|\.ds\.|\.lds|dpp|ballot|[if]cmp|lane|shfl|vote|match|redux|elect"
    r"|matrix|mfma|wmma|\.tr\."
)
_STANDS_IN = re.compile(r"\.image\.|buffer\.(load|atomic)|interp|(param|direct)\.load")
_ON_MATRICES = re.compile(r"amdgcn\.(s?mfma|wmma|swmmac|global\.load\.tr|ds\.read\.tr)")
_FUSES_OR_SHIFTS = re.compile(r"fma|fptrunc|itofp|cvt|fsh[lr]|shl|bfe|align(bit|byte)")
_READS_LAUNCH = re.compile(r"\.id\b|\.ptr\b|sreg")
_CORNER_OPCODES = {"icmp", "fcmp", "switch", "fdiv", "frem", "fptrunc", "fptosi", "fptoui", "sitofp", "uitofp"}
# Metadata by which the IR promises that some accesses do not meet.
_ALIAS_PROMISES = ("tbaa", "noalias", "invariant.load", "amdgpu.noclobber")


class Survey:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.reach = Reach(function)
        self.integers: set[int] = set()  # constants, as signed numbers
        self.floats: set[tuple[FloatType, int]] = set()  # constants, as bits
        self.types: set[Type] = set()  # every scalar type that an operation yields or takes
        self.loaded: Counter[Type] = Counter()  # scalar types that are read from memory
        self.alignments = {int(each.attributes.get("align", 1)) for each in function.arguments} - {1}
        for instruction in self.reach.instructions:
            self._note(instruction)
        self.descriptor_words = {(source, leaf): word for source, leaf, word in descriptor_sources(self.reach)}
        if any(isinstance(source, Instruction) and source.opcode == "load" for source, _ in self.descriptor_words):
            self.loaded[PointerType(RESOURCE)] += len(self.reach.instructions)

    def _note(self, instruction: Instruction) -> None:
        self.types.add(instruction.type.scalar)
        if instruction.opcode == "load" or instruction.opcode in ATOMIC_OPCODES or self._is_drawn(instruction):
            type = instruction.type
            packed = isinstance(type, VectorType) and isinstance(type.element, IntType) and type.element.bits < 8
            self.loaded.update(dict.fromkeys([I8] if packed else leaves(type)[:64], 1))
        if instruction.opcode != "alloca" and instruction.align:
            self.alignments.add(instruction.align)
        item = instruction.element_type.scalar
        if instruction.opcode == "getelementptr" and isinstance(item, IntType | FloatType):
            step, index = item.bits * len(leaves(instruction.element_type)) // 8, instruction.operands[:2][-1]
            if isinstance(index, Scalar) and step * index.bits % 4:  # it may be the base that is not aligned
                self.alignments.add(2 - step * index.bits % 2)
        if instruction.call:
            self.alignments.update(int(each.attributes.get("align", 1)) for each in instruction.call.parameters)
        if isinstance(bounds := instruction.metadata.get("range"), list):
            for bound in (each for each in bounds if isinstance(each, Scalar)):
                self._note_constant(bound)
        for operand in instruction.operands:
            self.types.add(operand.type.scalar)
            for constant in operand.elements if isinstance(operand, Aggregate) else [operand]:
                self._note_constant(constant)

    def _is_drawn(self, instruction: Instruction) -> bool:
        """Whether the result comes from a buffer or a stand-in, whose values are drawn as those of memory are."""
        if instruction.callee and instruction.callee.is_intrinsic:
            return bool(_STANDS_IN.search(instruction.callee.name))
        return instruction in self.pure_calls or bool(
            instruction.call and isinstance(instruction.call.callee, InlineAsm)
        )

    def _note_constant(self, value: Value) -> None:
        if isinstance(value, Scalar) and isinstance(value.type, IntType):
            self.integers.add(value.bits - (value.bits >> (value.type.bits - 1) << value.type.bits))
        elif isinstance(value, Scalar) and isinstance(value.type, FloatType):
            self.floats.add((value.type, value.bits))

    @property
    def widths(self) -> set[int]:
        """The widths at which the function computes: those of its types, its masks and its shifts."""
        masks = {value.bit_length() for value in self.integers if value > 2 and value & (value + 1) == 0}
        shifts = {
            each.type.scalar.bits - amount.bits
            for each in self.reach.instructions
            if each.opcode in ("shl", "lshr", "ashr") and isinstance(each.type.scalar, IntType)
            if isinstance(amount := each.operands[1], Scalar)
        }
        declared = {each.bits for each in self.types if isinstance(each, IntType)}
        return {width for width in declared | masks | shifts if width > 1}

    @cached_property
    def repeats(self) -> bool:
        """Whether some code may run more than once: there is a call, or a branch to an earlier block."""
        order = {block: index for index, block in enumerate(self.function.blocks)}
        backwards = any(order[target] <= index for block, index in order.items() for target in block.successors)
        return backwards or len(self.reach.definitions) > 1 or bool(self.reach.open_calls)

    @cached_property
    def traffic(self) -> int:
        """Roughly how many bytes a thread moves in one pass. Code that moves many may be a short loop."""
        total = sum(len(leaves(each.pointee or each.type)) for each in self.function.arguments)
        for each in self.reach.instructions:
            if each.opcode in ("load", "store"):
                total += 2 * len(leaves(each.type if each.opcode == "load" else each.operands[0].type))
            elif each.callee and each.callee.name.startswith("llvm.mem") and len(each.operands) > 2:
                total += each.operands[2].bits if isinstance(each.operands[2], Scalar) else _USUAL_BLOCK
        return total

    @cached_property
    def hides_loops(self) -> bool:
        """Whether a compiler may turn one of the instructions into a long loop."""
        wide = any(isinstance(each, IntType) and each.bits > 64 for each in self.types)
        blocks = any(name.startswith("mem") for name in self.reach.intrinsics)
        return blocks or (wide and self.divides) or "frem" in self.reach.opcodes

    @property
    def branches(self) -> bool:
        return any(len(each.blocks) > 1 for each in self.reach.definitions)

    @property
    def has_corners(self) -> bool:
        """Whether it compares, divides or rounds, so that single inputs can matter."""
        computes = any(not _READS_LAUNCH.search(name) for name in self.reach.intrinsics)
        return computes or self.divides or bool(self.reach.opcodes & _CORNER_OPCODES)

    @property
    def loads(self) -> bool:
        """Whether it may read memory, and not only stand-ins."""
        intrinsics = (name for name in self.reach.intrinsics if "image" not in name)
        return "load" in self.reach.opcodes or any("load" in name or name.startswith("mem") for name in intrinsics)

    @property
    def divides(self) -> bool:
        return bool(self.reach.opcodes & {"udiv", "sdiv", "urem", "srem"})

    @property
    def has_atomics(self) -> bool:
        return any(each.ordering for each in self.reach.instructions) or any(
            "atomic" in name for name in self.reach.intrinsics
        )

    @property
    def tells_items_apart(self) -> bool:
        """Whether the work-items of a kernel can compute different things."""
        return bool(
            self.reach.opcodes & ATOMIC_OPCODES
            or self.reach.open_calls
            or any(map(_TELLS_ITEMS_APART.search, self.reach.intrinsics))
        )

    @property
    def has_barriers(self) -> bool:
        return any("barrier" in name and "wave" not in name for name in self.reach.intrinsics)

    @property
    def tests_pointers(self) -> bool:
        """Whether a null pointer can be of use."""
        return any(
            each.opcode in ("icmp", "addrspacecast", "ptrtoint")
            and isinstance(each.operands[0].type.scalar, PointerType)
            for each in self.reach.instructions
        )

    @cached_property
    def pure_calls(self) -> list[Instruction]:
        return [each for each in self.reach.open_calls if purity.is_pure(each)]

    def check_pure_calls(self) -> None:
        """A stub tells a pure call by its address alone."""
        for call in self.pure_calls:
            alike = (each for each in self.reach.open_calls if each.callee is call.callee)
            if len({(purity.is_pure(each), purity.stand_in_name(each)) for each in alike}) > 1:
                raise Unsupported("calls of a pure external function that cannot be told apart")

    @cached_property
    def initial_exec(self) -> Instruction | None:
        """The call by which a shader chooses its own lanes."""
        calls = (each for each in self.reach.instructions if each.callee)
        return next((each for each in calls if each.callee and "llvm.amdgcn.init.exec" in each.callee.name), None)

    @property
    def needs_whole_waves(self) -> bool:
        return any(map(_ON_MATRICES.match, self.reach.intrinsics))

    @cached_property
    def repeated_by_row(self) -> set[Value]:
        """The factors of gfx11's WMMA, which each sixteen lanes must hold alike."""
        calls = (each for each in self.reach.instructions if each.callee and "llvm.amdgcn.wmma" in each.callee.name)
        vectors = ([operand for operand in each.operands if isinstance(operand.type, VectorType)] for each in calls)
        return {factor for operands in vectors for factor in operands[:2]}

    @cached_property
    def has_subtle_inputs(self) -> bool:
        """Whether it rounds to a narrower format, fuses, or shifts by an amount that varies."""
        shifts = (each for each in self.reach.instructions if each.opcode in ("shl", "lshr", "ashr"))
        return bool(
            self.reach.opcodes & {"fptrunc", "sitofp", "uitofp"}
            or any(map(_FUSES_OR_SHIFTS.search, self.reach.intrinsics))
            or any(not isinstance(each.operands[1], Constant) for each in shifts)
        )

    @property
    def moves_blocks(self) -> bool:
        return "memmove" in self.reach.intrinsics

    @property
    def has_narrow_atomics(self) -> bool:
        """A GPU's atomics take whole dwords, so these must rewrite their neighbours."""
        values = (each.operands[1].type for each in self.reach.instructions if each.opcode in ATOMIC_OPCODES)
        return any(isinstance(each, IntType | FloatType) and each.bits < 32 for each in values)

    def may_alias(self, argument: Argument) -> bool:
        """Whether a pointer argument may be aimed at the same bytes as another."""
        promised = any(name in each.metadata for each in self.reach.instructions for name in _ALIAS_PROMISES)
        marked = {"noalias", "sret", "byval", "byref"} & set(argument.attributes)
        return not promised and not marked
