"""Runs numbered cases on all cores. A case, and what becomes of it, depend on the seed and its number alone."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from pathlib import Path
from random import Random
from typing import NamedTuple

from wavecheck.backends.errors import Refusal
from wavecheck.backends.ir.isolate import SECONDS
from wavecheck.harness.fuzz.findings import FaultSignature, known_cause, signature_of, signature_of_crash
from wavecheck.harness.fuzz.mutations import mutant
from wavecheck.harness.fuzz.programs import program
from wavecheck.harness.processes import Died, Worker
from wavecheck.harness.toolchain import CompileOptions, Toolchain
from wavecheck.harness.triage.draft import Draft
from wavecheck.harness.triage.faults import Case, CompilerOutcome, attempt, shows
from wavecheck.harness.triage.lit_test import lit_test
from wavecheck.harness.triage.reduce import Reducer
from wavecheck.harness.triage.tidy import alone

# A case knows the faults of those that are at least this far before it, however many cores there are.
# A crash is known at once: its message alone tells it apart, so that saves a reduction and changes no finding.
WINDOW = 32
GRACE_SECONDS = 60  # for the reductions that are under way when the time is up
COMPILE_SECONDS = 20  # programs are small, so a compiler that takes longer has hung
_LEVELS: tuple[tuple[str, ...], ...] = ((), (), (), (), ("-O0",), ("-O1",), ("-O3",))
# What GlobalISel cannot select yet is no fault, and falls back.
_SELECTORS: tuple[tuple[str, ...], ...] = ((), (), (), ("-global-isel", "-global-isel-abort=0"))


class Test(NamedTuple):
    """A given file, and the ways in which it is compiled."""

    draft: Draft
    ways: Sequence[CompileOptions]


@dataclass(frozen=True)
class Campaign:
    toolchain: Toolchain
    options: CompileOptions
    seed: int
    folder: Path
    tests: Sequence[Test] = ()  # to mutate, in place of generating programs

    def case(self, number: int) -> tuple[Case, list[tuple[str, ...]]]:
        """With the groups of flags that chance added."""
        rng = Random(f"{self.seed}/{number}")
        if self.tests:
            draft, ways = rng.choice(self.tests)
            symbol, options = rng.choice(list(draft.definitions)), rng.choice(ways)
            source, function = str(mutant(alone(draft, symbol), symbol, rng)), symbol[1:].strip('"')
        else:
            options, function = self.options, "fuzzed"
            source = program(rng, function, options.triple)
        varied = [rng.choice(_LEVELS)] * all(not flag.startswith("-O") for flag in options.flags)
        if self.toolchain.name != "builtin" and "nvptx" not in options.triple:
            varied += [rng.choice(_SELECTORS)] * all("global-isel" not in flag for flag in options.flags)
        return Case(source, f"case-{number}.ll", self.toolchain, options, function), [each for each in varied if each]


class CaseResult(NamedTuple):
    number: int
    outcome: CompilerOutcome
    signature: FaultSignature | None = None
    path: Path | None = None  # with `test`, unless the fault was known
    test: str = ""
    is_reduced: bool = True  # False if time ran out first


_Worker = Worker[tuple[int, list[FaultSignature]], CaseResult]


class _OutOfTime(Exception):
    pass


def run_case(campaign: Campaign, number: int, known: Sequence[FaultSignature], deadline: float) -> CaseResult:
    plain, varied = campaign.case(number)
    fault = attempt(plain.with_flags(*itertools.chain(*varied)))
    if not fault.is_fault:
        return CaseResult(number, fault)
    if fault.kind == "crash" and signature_of_crash(fault) in known:
        return CaseResult(number, fault, signature_of_crash(fault))

    def watch_clock(*_: object) -> None:
        if time.monotonic() > deadline + GRACE_SECONDS:
            raise _OutOfTime

    plain = replace(plain, function=fault.function)
    varied = _needed_flags(plain, varied, fault)
    try:
        reducer = Reducer(plain.with_flags(*itertools.chain(*varied)), fault, watch_clock)
    except Refusal as refusal:
        return CaseResult(number, CompilerOutcome("unknown", refusal.message))
    is_reduced = False
    with contextlib.suppress(_OutOfTime):
        if fault.kind == "mismatch" and (cause := known_cause(reducer, [each[0] for each in varied], known)):
            return CaseResult(number, fault, cause)
        reducer.run()
        is_reduced = True
    plain = replace(reducer.case, options=replace(reducer.case.options, flags=plain.options.flags))
    varied = _needed_flags(plain, varied, fault)
    signature = signature_of(reducer, [each[0] for each in varied])
    if signature in known:
        return CaseResult(number, fault, signature)
    path = campaign.folder / f"{signature.slug}-{campaign.seed}-{number}.ll"
    test = lit_test(plain.with_flags(*itertools.chain(*varied)), fault, str(path))
    return CaseResult(number, fault, signature, path, test, is_reduced)


def _needed_flags(plain: Case, varied: list[tuple[str, ...]], fault: CompilerOutcome) -> list[tuple[str, ...]]:
    for group in varied:
        others = [each for each in varied if each != group]
        if shows(plain.with_flags(*itertools.chain(*others)), fault):
            varied = others
    return varied


def run(campaign: Campaign, seconds: float, cases: int | None, jobs: int) -> Iterator[tuple[CaseResult, bool]]:
    """Results in the order of their numbers, each with whether its fault is new."""
    deadline = time.monotonic() + seconds

    def answer(request: tuple[int, list[FaultSignature]]) -> CaseResult:
        SECONDS.set(COMPILE_SECONDS)
        return run_case(campaign, *request, deadline)

    idle = [Worker(answer) for _ in range(jobs)]
    busy: dict[object, tuple[_Worker, int]] = {}
    finished: dict[int, CaseResult] = {}
    found_at: dict[FaultSignature, int] = {}
    started = reported = 0
    while True:
        while idle and started < reported + WINDOW and started != cases and time.monotonic() < deadline:
            worker = idle.pop()
            worker.send((started, [each for each, at in found_at.items() if each.is_crash or at <= started - WINDOW]))
            busy[worker.connection], started = (worker, started), started + 1
        if not busy:
            break
        for connection in wait([worker.connection for worker, _ in busy.values()]):
            worker, number = busy.pop(connection)
            try:
                finished[number] = worker.receive()
            except Died as death:
                finished[number] = CaseResult(number, CompilerOutcome("error", f"its worker died: {death}"))
                worker = Worker(answer)
            idle.append(worker)
        while result := finished.pop(reported, None):
            yield result, result.signature is not None and found_at.setdefault(result.signature, reported) == reported
            reported += 1
    for worker in idle:
        worker.close()
