"""Finds stack objects in the machine's frame, and checks what the IR promises of them.

An object's address is the compiler's choice, but its volatile accesses must all happen, in order,
each as one or more pieces. So we search for an address for each object that explains them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.evaluator.interface import StackAccess, is_volatile
from wavecheck.backends.ir.model import Function, Instruction, Scalar, Value
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Execution
from wavecheck.harness.verify.differences import Difference
from wavecheck.harness.verify.reference import Reference
from wavecheck.harness.verify.survey import Survey
from wavecheck.harness.verify.volatiles import ExpectedVolatiles

MISSING = "a volatile stack access is missing or wrong"
MISALIGNED = "a stack object is misaligned"
REPEATED = "a volatile stack access is repeated"
MISPLACED = "a volatile stack access is out of order with one to other memory"
UNCOUNTED = "repeats of volatile accesses to a stack slot that several objects may share"
UNORDERED = "the order of volatile accesses between the stack and other memory"
UNDECIDED = "volatile stack accesses, which are too many to match"
SAMPLED_THREADS = 48
MAX_ACCESSES = 400  # of one thread
MAX_REPEATS = 16  # of one instruction in one thread; later ones are not looked for
SEARCH_STEPS = 20_000


class _Wanted(NamedTuple):
    source: StackAccess
    key: object  # accesses with one key share a base address
    alignment: int
    offset: int
    data: bytes
    pinned: bytes

    @property
    def pinned_offsets(self) -> list[int]:
        return [self.offset + index for index, mask in enumerate(self.pinned) if mask]


_Test = Callable[[_Wanted, int], bool]  # of an access, and an address for its object


class _Piece(NamedTuple):
    is_store: bool
    address: int
    data: bytes


class _Undecided(Exception):
    """The search took too long to say anything."""


def _fits(wanted: _Wanted, piece: _Piece, start: int) -> bool:
    """Whether the piece can be the part of the access that begins at its byte `start`."""
    if piece.is_store != wanted.source.is_store or not 0 <= start <= len(wanted.data) - len(piece.data):
        return False
    return not any(
        (a ^ b) & mask for a, b, mask in zip(piece.data, wanted.data[start:], wanted.pinned[start:], strict=False)
    )


class _Search:
    def __init__(self, wanted: list[_Wanted], pieces: list[_Piece], tests: Sequence[_Test]) -> None:
        self.wanted, self.pieces, self.tests = wanted, pieces, tests
        self.steps = 0
        self.furthest = 0  # the access that no choice of addresses gets past

    def bases(
        self, index: int = 0, position: int = 0, known: dict[object, int] | None = None
    ) -> dict[object, int] | None:
        """Addresses that explain the accesses from `index` on, by the pieces from `position` on."""
        known = known or {}
        if index == len(self.wanted):
            return known
        self.furthest = max(self.furthest, index)
        wanted = self.wanted[index]
        for base in [known[wanted.key]] if wanted.key in known else self._candidates(wanted, position):
            after = self._consume(wanted, base, position) if all(test(wanted, base) for test in self.tests) else None
            found = None if after is None else self.bases(index + 1, after, {**known, wanted.key: base})
            if found is not None:
                return found
        return None

    def _candidates(self, wanted: _Wanted, position: int) -> list[int]:
        start = next(index for index, mask in enumerate(wanted.pinned) if mask or not any(wanted.pinned))
        bases = dict.fromkeys(
            piece.address - lead - wanted.offset
            for piece in self.pieces[position:]
            for lead in range(max(start - len(piece.data) + 1, 0), start + 1)
            if _fits(wanted, piece, lead)
        )
        return list(bases)

    def _consume(self, wanted: _Wanted, base: int, position: int) -> int | None:
        """The position after the earliest pieces that make up the access."""
        due = {index for index, mask in enumerate(wanted.pinned) if mask}
        while due and position < len(self.pieces):
            self.steps += 1
            if self.steps > SEARCH_STEPS:
                raise _Undecided
            piece = self.pieces[position]
            start = piece.address - base - wanted.offset
            if _fits(wanted, piece, start):
                due.difference_update(range(start, start + len(piece.data)))
            position += 1
        return None if due else position


def _is_whole(function: Function, pointer: Value) -> bool:
    """Whether an object must stay in one piece: it escapes, or has a variable index. Others may be split."""
    for user in function.instructions():
        if not any(operand is pointer for operand in user.operands):
            continue
        if user.opcode in ("getelementptr", "bitcast"):
            if not all(isinstance(index, Scalar) for index in user.operands[1:]) or _is_whole(function, user):
                return True
        elif user.callee and not user.callee.is_intrinsic and not user.callee.blocks:
            return True
    return False


def _is_only_volatile(function: Function, pointer: Value) -> bool:
    """If not, the code may add accesses of its own."""
    for user in function.instructions():
        if not any(operand is pointer for operand in user.operands) or _marks_lifetime(user):
            continue
        if user.opcode in ("getelementptr", "bitcast", "addrspacecast"):
            if not _is_only_volatile(function, user):
                return False
        elif not is_volatile(user) or user.call or (user.opcode == "store" and user.operands[0] is pointer):
            return False
    return True


def _marks_lifetime(instruction: Instruction) -> bool:
    return bool(instruction.callee and instruction.callee.name.startswith("llvm.lifetime."))


def _is_aligned(wanted: _Wanted, base: int) -> bool:
    return base % wanted.alignment == 0


class StackObjects:
    def __init__(
        self,
        survey: Survey,
        reference: Reference,
        execution: Execution,
        threads: Array,
        others: ExpectedVolatiles | None,
    ) -> None:
        self.survey, self.reference, self.execution, self.threads = survey, reference, execution, threads
        self.compared = np.zeros(len(reference.trials.trial), int)
        self.owners = {
            instruction: function
            for function in survey.reach.definitions
            for instruction in function.instructions()
            if instruction.opcode == "alloca"
        }
        self.unchecked: set[str] = set()
        self._whole: dict[Instruction, bool] = {}
        self._others = others
        accessed = {access.alloca for access in reference.outcome.stack_accesses}
        only_volatile = {each for each in accessed if _is_only_volatile(self.owners[each], each)}
        self._counted = set(filter(self._has_own_slot, only_volatile))
        if only_volatile - self._counted:
            self.unchecked.add(UNCOUNTED)

    def _is_made_once(self, alloca: Instruction) -> bool:
        """Objects outside the entry block may be somewhere else each time. So may a callee's, but for a lone call."""
        function, subject = self.owners[alloca], self.survey.function
        if alloca not in function.blocks[0].instructions:
            return False
        if function is subject:
            return not any(each.callee is function for each in self.survey.reach.instructions)
        calls = [
            each for each in self.survey.reach.instructions if each.call and (not each.callee or each.callee.blocks)
        ]
        return len(calls) == 1 and calls[0].callee is function and calls[0] in subject.blocks[0].instructions

    def _has_own_slot(self, alloca: Instruction) -> bool:
        marked = {each.operands[-1] for each in self.survey.reach.instructions if _marks_lifetime(each)}
        callees = (each.callee for each in self.survey.function.instructions() if each.flags & {"tail", "musttail"})
        gives_frame_away = any(not each or each.blocks for each in callees)
        return self._is_made_once(alloca) and not gives_frame_away and (alloca not in marked or len(marked) == 1)

    def differences(self) -> Iterator[Difference]:
        trial_ids = self.reference.trials.trial[self.threads]
        lasts = np.flatnonzero(np.diff(trial_ids, append=-1))
        for index in lasts[:: len(lasts) // SAMPLED_THREADS + 1].tolist():
            thread = int(self.threads[index])
            wanted, pieces = self._wanted(thread), self._pieces(index)
            try:
                complaint = self._complaint(index, wanted, pieces)
            except _Undecided:
                self.unchecked.add(UNDECIDED)
                return
            if complaint:
                yield Difference(complaint[0], int(trial_ids[index]), thread, [complaint[1]])
            self.compared[thread] = len(wanted)

    def _complaint(self, index: int, wanted: list[_Wanted], pieces: list[_Piece]) -> tuple[str, str] | None:
        """The first of the promises that no choice of addresses keeps along with those before it."""
        tests = [_is_aligned, self._count_test(index, pieces), self._turn_test(index)]
        searches = [_Search(wanted, pieces, tests[:count]) for count in range(len(tests) + 1)]
        anywhere, aligned, counted, ordered = searches
        if ordered.bases() is not None:
            return None
        if counted.bases() is not None:
            if self._others and not self._others.knows_turns:
                self.unchecked.add(UNORDERED)
                return None
            line = wanted[ordered.furthest].source.instruction.line
            return MISPLACED, f"the code makes the access of line {line} at another time"
        if aligned.bases() is not None:
            source = wanted[counted.furthest].source
            return REPEATED, f"the code repeats the access of line {source.instruction.line} to %{source.alloca.name}"
        bases = anywhere.bases()
        if bases is None:
            access = wanted[anywhere.furthest]
            value = int.from_bytes(access.data, "little")
            return MISSING, (
                f"line {access.source.instruction.line} {'stores' if access.source.is_store else 'loads'} {value:#x} "
                f"at byte {access.offset} of %{access.source.alloca.name}, and the machine code does not"
            )
        access = next(each for each in wanted if bases[each.key] % each.alignment)
        name, base = access.source.alloca.name, bases[access.key]
        return MISALIGNED, f"%{name} lies at private address {base:#x}, but must be aligned to {access.alignment}"

    def _count_test(self, index: int, pieces: list[_Piece]) -> _Test:
        made = Counter((each.is_store, each.address + byte) for each in pieces for byte in range(len(each.data)))
        due: Counter[tuple[Instruction, bool, int]] = Counter()
        for access in (each for each in self.reference.outcome.stack_accesses if each.alloca in self._counted):
            for offset in access.offsets[access.threads == self.threads[index]].tolist():
                due.update((access.alloca, access.is_store, offset + byte) for byte in range(access.data.shape[1]))

        def is_not_repeated(wanted: _Wanted, base: int) -> bool:
            alloca, is_store = wanted.source.alloca, wanted.source.is_store
            offsets = wanted.pinned_offsets if alloca in self._counted else ()
            return all(made[is_store, base + offset] <= due[alloca, is_store, offset] for offset in offsets)

        return is_not_repeated

    def _turn_test(self, index: int) -> _Test:
        if not (others := self._others):
            return lambda wanted, base: True
        turns, turn_of = others.turns_in_frame(index), cache(partial(others.turn_of, int(self.threads[index])))

        def is_in_turn(wanted: _Wanted, base: int) -> bool:
            return (wanted.source.is_store, base + wanted.pinned_offsets[0], turn_of(wanted.source.position)) in turns

        return is_in_turn

    def _wanted(self, thread: int) -> list[_Wanted]:
        found: list[_Wanted] = []
        repeats: Counter[Instruction] = Counter()
        for access in self.reference.outcome.stack_accesses:
            for index in np.flatnonzero(access.threads == thread) if repeats[access.instruction] < MAX_REPEATS else ():
                repeats[access.instruction] += 1
                offset, pinned = int(access.offsets[index]), access.pinned[index].tobytes()
                if any(pinned):
                    key, alignment = self._identity(access, offset, len(found))
                    found.append(_Wanted(access, key, alignment, offset, access.data[index].tobytes(), pinned))
            if len(found) > MAX_ACCESSES:
                self.unchecked.add(UNDECIDED)
                break
        return found

    def _identity(self, access: StackAccess, offset: int, ordinal: int) -> tuple[object, int]:
        alloca, function = access.alloca, self.owners[access.alloca]
        if alloca not in self._whole:
            self._whole[alloca] = _is_whole(function, alloca)
        alignment = max(alloca.align, 1)
        if "no-realign-stack" in function.attributes:
            alignment = min(alignment, self.execution.stack_alignment)
        instance = -1 if self._is_made_once(alloca) else ordinal
        if not self._whole[alloca] and offset:
            return (alloca, offset, instance), min(alignment, offset & -offset, max(access.instruction.align, 1))
        return (alloca, 0, instance), alignment

    def _pieces(self, thread: int) -> list[_Piece]:
        return [
            _Piece(access.is_store, int(access.offsets[index]), access.data[index].tobytes())
            for access in self.execution.stack_accesses or ()
            for index in np.flatnonzero(access.threads == thread)
        ]
