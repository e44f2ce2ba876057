"""States that the code refines the IR for one work-item, and has the solver look for an input on which it does not."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Function, Module
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.symbolic import run_function
from wavecheck.backends.ir.symbolic.stand_ins import StandIns
from wavecheck.backends.ir.symbolic.storage import Storage, SymbolicAddressMap
from wavecheck.backends.ir.symbolic.thread import Thread
from wavecheck.backends.ir.symbolic.values import ADDRESS_OF_ALLOCA, Element, Value
from wavecheck.backends.ir.types import PointerType
from wavecheck.backends.proofs import SymbolicSubject
from wavecheck.backends.smt.formulas import TRUE, Formula
from wavecheck.backends.smt.goals import Goals
from wavecheck.backends.smt.premises import Premises
from wavecheck.backends.smt.solver import Solver
from wavecheck.backends.targets import backend_for_triple
from wavecheck.backends.trials import Space, Subject, Trials
from wavecheck.harness.prove.inputs import Unknowns
from wavecheck.harness.prove.memory import CodesMemory
from wavecheck.harness.prove.memory_model import Coherence, Judge
from wavecheck.harness.prove.order import Order
from wavecheck.harness.prove.stand_ins import ExpectedStandIns

LEFT_OPEN = "it rests on other lanes, or on a result that the IR leaves open"
NOT_REPLAYED = "a counterexample did not replay, which is a fault in wavecheck"
LOADS = "a load may fault"
INACTIVE_LANES = "the inactive lanes could not be followed"
_SYNCHRONIZING = {"acquire", "release", "acq_rel", "seq_cst"}


class Problem(NamedTuple):
    module: Module
    function: Function
    attributes: Mapping[str, str]  # that compiler flags give to every function
    subject: Subject
    is_coherent: Judge


class Counterexample(NamedTuple):
    trials: Trials
    is_certain: bool  # otherwise the IR may allow what the code does, and only a replay can tell

    @property
    def reason(self) -> str:
        """For there being no proof, if a replay shows no difference."""
        return NOT_REPLAYED if self.is_certain else LEFT_OPEN


def counterexample(problem: Problem) -> Counterexample | None:
    """None is a proof. Raises Unsupported, with the reason, where there is neither."""
    attempt, found = _fused_or_not(problem)
    if found:
        return found
    others = (_Attempt(problem, seed, fuses=attempt.thread.fuses) for seed in attempt.target.other_seeds())
    return next(filter(None, (each.counterexample() for each in others)), None)


def _fused_or_not(problem: Problem) -> tuple["_Attempt", Counterexample | None]:
    fused = _Attempt(problem, 0, fuses=True)
    try:
        if (found := fused.counterexample()) is None or not fused.thread.could_fuse:
            return fused, found
    except Unsupported:
        if not fused.thread.could_fuse:
            raise
    unfused = _Attempt(problem, 0, fuses=False)
    return unfused, unfused.counterexample()


class _Attempt:
    def __init__(self, problem: Problem, seed: int, *, fuses: bool) -> None:
        module, function, subject = problem.module, problem.function, problem.subject
        self.problem, self.premises, setting, reach = problem, Premises(Solver()), subject.setting, Reach(function)
        self.goals, self.unknowns = (
            Goals(self.premises),
            Unknowns(function, module.layout, subject, self.premises, seed),
        )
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
        synchronizes = any({each.ordering, each.failure_ordering} & _SYNCHRONIZING for each in reach.instructions)
        synchronizes |= "amdgcn.s.barrier" in reach.intrinsics or bool(reach.open_calls)
        self.thread = Thread(
            module.layout,
            Storage(module.layout, address_map, self.premises, self._first_byte, synchronizes=synchronizes),
            StandIns(),
            self.unknowns.inputs.lanes,
            self.premises,
            setting.traits,
            setting.asm_stubs,
            setting.buffer_formats,
            reach,
            self.target.launch_value,
            {**problem.attributes, **function.attributes},
            fuses,
        )

    def _first_byte(self, space: str, address: Formula) -> Formula:
        fixed = None if address.value is None else self.target.fixed_byte(Space(space), address.value)
        return self.unknowns.byte(Space(space), address) if fixed is None else fixed

    def counterexample(self) -> Counterexample | None:
        function, premises, thread = self.problem.function, self.premises, self.thread
        arguments = [
            [Element.of(leaf, origin=argument if isinstance(argument.type, PointerType) else None) for leaf in formulas]
            for argument, formulas in zip(function.arguments, self.target.arguments, strict=True)
        ]
        expected = run_function(thread, function, arguments)
        thread.storage.assume_promises()
        memory = CodesMemory(thread.storage, premises, self._first_byte, self.target.is_read_only)
        stand_ins = ExpectedStandIns(thread.stand_ins.uses, premises)
        behaviour = self.target.run(memory, stand_ins)
        goals = [
            *behaviour.duties,
            *self._results(expected, behaviour.returned),
            *memory.final_goals(self.problem.subject.setting.private_room, behaviour.frame, behaviour.lds),
            *stand_ins.pure_goals(),
        ]
        if found := self._refuted(goals) or self._refuted(self._in_each_case(memory, stand_ins)):
            return found
        for reason, others in ((INACTIVE_LANES, behaviour.duties_to_others), (LOADS, memory.page_goals())):
            if self.goals.unproved(others) is not TRUE:
                raise Unsupported(reason)
        if not premises.allow(TRUE):
            raise Unsupported("no input is defined by the prover's rules")
        return None

    def _refuted(self, goals: Iterable[Formula]) -> Counterexample | None:
        premises = self.premises
        if (unproved := self.goals.unproved(goals)) is TRUE:
            return None
        for is_certain in (True, False):
            sought = ~unproved, ~premises.excluded, ~premises.doubted if is_certain else TRUE
            if (values := premises.solver.example(premises.assumed, *sought, shown=self.unknowns.formulas)) is not None:
                return Counterexample(self.unknowns.trial(values), is_certain)
        raise Unsupported(LEFT_OPEN)

    def _results(self, expected: Value, returned: list[Formula]) -> Iterator[Formula]:
        signed = "signext" in self.problem.function.return_attributes
        for element, bits in zip(expected, returned, strict=True):
            if element.is_on_stack:
                raise Unsupported(ADDRESS_OF_ALLOCA)
            narrow = bits[: element.bits.width]
            is_extended = element.poison | narrow.resized(bits.width, signed=signed).equals(bits)
            yield ~self.thread.is_alive | element.allows(narrow) & is_extended

    def _in_each_case(self, memory: CodesMemory, stand_ins: ExpectedStandIns) -> Iterator[Formula]:
        """What keeps an order is compared as a sequence, once for each choice of the parts of it that happen."""
        storage = self.thread.storage
        order, coherence = (
            Order(storage.touches, memory.accesses),
            Coherence(self.problem.is_coherent, storage, memory, self.target),
        )
        conditions = order.conditions + stand_ins.conditions + (coherence.conditions if coherence.matters else [])
        for case in self.premises.cases(conditions):
            yield from order.goals(case)
            yield from stand_ins.effect_goals(case)
            if coherence.matters:
                coherence.check(case)
