"""States that the code refines the IR for one work-item, and has the solver look for an input on which it does not."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.symbolic import run_function
from wavecheck.backends.ir.symbolic.statements import Statements
from wavecheck.backends.ir.symbolic.storage import Storage, SymbolicAddressMap, Touch
from wavecheck.backends.ir.symbolic.thread import Thread
from wavecheck.backends.ir.symbolic.values import ADDRESS_OF_ALLOCA, Element, Value
from wavecheck.backends.ir.types import PointerType
from wavecheck.backends.proofs import Behaviour, SymbolicSubject
from wavecheck.backends.smt.anywhere import Anywhere
from wavecheck.backends.smt.formulas import TRUE, Formula, all_of, any_of, constant
from wavecheck.backends.smt.goals import Goals
from wavecheck.backends.smt.memory import Cell, Load, SymbolicMemory
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.smt.solver import Solver
from wavecheck.backends.targets import backend_for_triple
from wavecheck.backends.trials import Space, Subject, Trials
from wavecheck.harness.prove.inputs import Unknowns

LEFT_OPEN = "it rests on other lanes, or on a result that the IR leaves open"
NOT_REPLAYED = "a counterexample did not replay, which is a fault in wavecheck"
LOADS = "a load may fault, or a volatile one may be missing"
_PAGE_BITS = 12
INACTIVE_LANES = "the inactive lanes could not be followed"


_Byte = tuple[str, bool, Formula]  # its memory, whether it is stored, and its address


class Problem(NamedTuple):
    module: Module
    function: Function
    attributes: Mapping[str, str]  # that compiler flags give to every function
    subject: Subject


def counterexample(problem: Problem) -> Trials | None:
    """None is a proof. Raises Unsupported, with the reason, where there is neither."""
    fused = _Attempt(problem, Solver(), fuses=True)
    try:
        return fused.counterexample()
    except Unsupported:
        if not fused.thread.could_fuse:
            raise
    return _Attempt(problem, Solver(), fuses=False).counterexample()


class _CodesMemory(SymbolicMemory):
    """Where the IR has undefined pointers, an access that is at none of its addresses is taken for one of those."""

    def __init__(
        self, initial: Callable[[Formula], Cell], space: Space, storage: Storage, anywhere: Anywhere, log: list[_Byte]
    ) -> None:
        super().__init__(initial)
        self._log = log
        self._space, self._anywhere, self._may_stray = space, anywhere, storage.anywhere.reaches(space)
        self._bases = {each.address.split()[0] for each in storage.touches if each.space == space}

    def _strays(self, address: Formula) -> bool:
        return self._may_stray and address.split()[0] not in self._bases

    def write(self, happens: Formula, address: Formula, cells: Sequence[Cell]) -> None:
        if self._strays(address):
            self._anywhere.stores += [(self._space, happens, cell) for cell in cells]
        else:
            self._log += [(self._space, True, address + offset) for offset in range(len(cells))]
            super().write(happens, address, cells)

    def load(self, access: Load) -> list[Cell]:
        if self._strays(access.address):
            return [(self._anywhere.load(self._space, access.happens),) for _ in range(access.size)]
        self._log += [(self._space, False, access.address + offset) for offset in range(access.size)]
        return super().load(access)


class _Attempt:
    def __init__(self, problem: Problem, solver: Solver, *, fuses: bool) -> None:
        module, function, subject = problem.module, problem.function, problem.subject
        self.problem, self.premises, setting = problem, Premises(solver), subject.setting
        self.unknowns = Unknowns(function, module.layout, subject, self.premises)
        backend = backend_for_triple(module.triple)
        if backend is None or not backend.proofs:
            raise Unsupported("only AMDGPU code is proved")
        open_proof: Callable[..., SymbolicSubject] = backend.module(backend.proofs).open_proof
        self.target = open_proof(subject, self.unknowns.inputs, self.premises, self.unknowns.trial_of)
        address_map = SymbolicAddressMap(
            {Space.LOCAL: setting.local_base, Space.PRIVATE: setting.private_base},
            {Space.LOCAL: setting.local_room, Space.PRIVATE: setting.private_room},
            self.target.reserved,
            setting.addresses,
            is_kernel=function.is_kernel,
        )
        self.storage = Storage(module.layout, address_map, self.premises, self._first_byte)
        attributes = {**problem.attributes, **function.attributes}
        self.thread = Thread(
            module.layout,
            self.storage,
            Statements(module.layout, setting.asm_stubs),
            self.premises,
            self.target.launch_value,
            attributes,
            fuses,
        )

    def _first_byte(self, space: str, address: Formula) -> Formula:
        fixed = None if address.value is None else self.target.fixed_byte(Space(space), address.value)
        return self.unknowns.byte(Space(space), address) if fixed is None else fixed

    def _first_cell(self, space: Space, address: Formula) -> Cell:
        return (self._first_byte(space, address),)

    def counterexample(self) -> Trials | None:
        function, premises, solver = self.problem.function, self.premises, self.premises.solver
        arguments = [
            [Element.of(leaf, origin=argument if isinstance(argument.type, PointerType) else None) for leaf in formulas]
            for argument, formulas in zip(function.arguments, self.target.arguments, strict=True)
        ]
        expected = run_function(self.thread, function, arguments)
        self.storage.assume_promises()
        anywhere, log = Anywhere(), list[_Byte]()
        memories = {
            space: _CodesMemory(partial(self._first_cell, space), space, self.storage, anywhere, log) for space in Space
        }
        behaviour = self.target.run(memories, self.storage.addresses.simplified)
        holds = [
            *behaviour.duties,
            *self._results(expected, behaviour.returned),
            *self._memory(memories),
            *self._effects(behaviour),
            *self._anywhere(anywhere),
        ]
        if (holds := Goals(premises).unproved(holds)) is TRUE:
            if premises.allow(~all_of(behaviour.duties_to_others)):
                raise Unsupported(INACTIVE_LANES)
            if premises.allow(~all_of(self._loads(memories))):
                raise Unsupported(LOADS)
            if not _keeps_order(self.storage.volatiles, log):
                raise Unsupported("volatile accesses may be repeated, dropped or out of order")
            if not premises.allow(TRUE):
                raise Unsupported("no input is defined by the prover's rules")
            return None
        values = solver.example(premises.assumed, ~holds, ~premises.doubted, shown=self.unknowns.formulas)
        if values is None:
            raise Unsupported(LEFT_OPEN)
        return self.unknowns.trial(values)

    def _results(self, expected: Value, returned: list[Formula]) -> Iterator[Formula]:
        signed = "signext" in self.problem.function.return_attributes
        for element, bits in zip(expected, returned, strict=True):
            if element.is_on_stack:
                raise Unsupported(ADDRESS_OF_ALLOCA)
            narrow = bits[: element.bits.width]
            yield element.allows(narrow) & (element.poison | narrow.resized(bits.width, signed=signed).equals(bits))

    def _anywhere(self, actual: Anywhere) -> Iterator[Formula]:
        expected = self.storage.anywhere
        if (len(expected.loads), len(expected.stores)) != (len(actual.loads), len(actual.stores)):
            raise Unsupported("an access at an undefined address")
        self.premises.doubt(constant(bool(expected.loads or expected.stores), 1))  # pieces may come in another order
        ours, theirs = ([*each.loads, *(store[:2] for store in each.stores)] for each in (expected, actual))
        for (memory, happens), (other_memory, also_happens) in zip(ours, theirs, strict=True):
            yield happens.equals(also_happens) & constant(memory == other_memory, 1)
        for (_, happens, (bits, poison, open)), (_, _, (byte,)) in zip(expected.stores, actual.stores, strict=True):
            yield ~happens | Element(bits, poison, open).allows(byte)

    def _effects(self, behaviour: Behaviour) -> Iterator[Formula]:
        effects = self.thread.statements.effects
        if [each.name for each in effects] != [name for name, _, _ in behaviour.effects]:
            raise Unsupported("inline asm was moved or copied")
        for effect, (_, happens, operands) in zip(effects, behaviour.effects, strict=True):
            self.premises.doubt(effect.happens ^ happens)  # statements may be paired wrongly
            yield effect.happens.equals(happens)
            for value, dwords in zip(effect.operands, operands, strict=True):
                if any(each.is_on_stack for each in value):
                    raise Unsupported(ADDRESS_OF_ALLOCA)
                for index, element in enumerate(value):
                    yield ~happens | element.allows(dwords[index * element.bits.width :][: element.bits.width])

    def _memory(self, memories: Mapping[Space, SymbolicMemory]) -> Iterator[Formula]:
        """The code stores just where the IR does, and leaves what the IR does. It makes each volatile store."""
        room = self.problem.subject.setting.private_room
        if memories[Space.LOCAL].stores and self.storage.has_allocas:
            raise Unsupported("an alloca may have been moved into LDS")
        for space, actual in memories.items():
            expected = self.storage.memories[space]
            for happens, address, _ in actual.stores:
                is_shared = address.within(room) if space is Space.PRIVATE else TRUE
                yield ~(happens & is_shared) | expected.is_written(address)
            for happens, address in dict.fromkeys(each[:2] for each in expected.stores):
                bits, poison, open = expected.read(address)
                yield ~happens | Element(bits, poison, open).allows(actual.read(address)[0])
        for touch, data in self.storage.volatile_stores:
            stores = memories[Space(touch.space)].stores
            for offset, element in enumerate(data):
                same_place = (each for each in stores if each.address is touch.address + offset)
                made = any_of(each.happens & element.allows(each.cell[0]) for each in same_place)
                self.premises.doubt(touch.happens & ~made)  # the address may only be spelt differently
                yield ~touch.happens | made

    def _loads(self, memories: Mapping[Space, SymbolicMemory]) -> Iterator[Formula]:
        """The code reads no global page that the IR leaves alone, and makes each volatile load."""
        touched = [each for each in self.storage.touches if each.space == Space.GLOBAL]
        for load in memories[Space.GLOBAL].loads:
            for end in (load.address, load.address + (load.size - 1)):
                covered = any_of(each.happens for each in touched if _holds(each, end))
                starts = (each.happens & each.address[_PAGE_BITS:].equals(end[_PAGE_BITS:]) for each in touched)
                ends = (
                    each.happens & (each.address + (each.size - 1))[_PAGE_BITS:].equals(end[_PAGE_BITS:])
                    for each in touched
                )
                yield TRUE if covered is TRUE else ~load.happens | covered | any_of((*starts, *ends))
        for touch in (each for each in self.storage.volatiles if not each.is_store):
            for address in (touch.address + offset for offset in range(touch.size)):
                loads = memories[Space(touch.space)].loads
                yield ~touch.happens | any_of(each.happens for each in loads if _holds(each, address))


def _holds(access: Load | Touch, address: Formula) -> bool:
    """Whether the access is plainly to that byte, among others."""
    offset = (address - access.address).value
    return offset is not None and offset < access.size


def _keeps_order(volatiles: Sequence[Touch], log: Sequence[_Byte]) -> bool:
    """Each volatile access is made once and in its turn, in pieces of any order."""
    due = [{(each.space, each.is_store, each.address + offset) for offset in range(each.size)} for each in volatiles]
    watched = set[_Byte]().union(*due)
    made = (byte for byte in log if byte in watched)
    return all(set(islice(made, len(each))) == each for each in due) and next(made, None) is None
