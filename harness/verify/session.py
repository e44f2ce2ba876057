"""Verifies the compilations of a suite, and reuses each verdict for as long as nothing that it depends on changes.

NumPy and LLVM are loaded at the first miss, so a run that finds every verdict in the cache is spared them.
"""

import contextlib
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from wavecheck.backends.errors import Refusal
from wavecheck.backends.ir.llc_flags import split_flags
from wavecheck.harness.fingerprints import digest, own_code
from wavecheck.harness.llc_call import defined_in
from wavecheck.harness.processes import Cores
from wavecheck.harness.toolchain import Compiled, CompileOptions, Toolchain
from wavecheck.harness.verify.cache import Cache
from wavecheck.harness.verify.pieces import Pieces
from wavecheck.harness.verify.records import Effort, Record, Verdict

if TYPE_CHECKING:
    from wavecheck.backends.ir.model import Function
    from wavecheck.harness.verify.module import Verifier

KEPT_VERSIONS = 4  # of each function's code, on average
# These choose how code is made and say nothing of what it must do, so RUN lines that differ in them share verdicts.
_ONLY_SELECT_CODE = ("global-isel", "global-isel-abort", "new-reg-bank-select", "verify-machineinstrs")
_DEPENDS_ON_THE_MACHINE = re.compile(r"more than \d+ s|out of memory")
_READS_OTHER_FILES = re.compile(r"\.inc(lude|bin)\b")

Probes = dict[tuple[str, CompileOptions], str]  # what a compiler was asked about its conventions; digests of answers


class Job(NamedTuple):
    source: str
    path: str
    toolchain: Toolchain
    options: CompileOptions
    assembly: str | None = None  # what the test's own command printed; None to compile again
    feed: str = ""  # the commands that piped the source to llc


def all_with(source: str, verdict: Verdict, reason: str, witness: str = "") -> list[Record]:
    return [Record(name, verdict, reason, witness=witness) for name in defined_in(source)]


class Session:
    def __init__(self, effort: Effort, cache: Cache | None, cores: Cores) -> None:
        self.effort, self.cache, self.cores = effort, cache, cores
        self._answers: dict[tuple[str, str, CompileOptions], Compiled | Refusal] = {}

    def verify(self, jobs: Sequence[Job]) -> list[list[Record]]:
        with self.cores.occupied():
            return self.cores.map(self._guarded, jobs)

    def probe(self, toolchain: Toolchain, source: str, options: CompileOptions) -> Compiled | Refusal:
        if (key := (toolchain.name, source, options)) not in self._answers:
            try:
                self._answers[key] = toolchain.compile(source, "probe.ll", options)
            except Refusal as refusal:
                self._answers[key] = refusal
        return self._answers[key]

    def _guarded(self, job: Job) -> list[Record]:
        try:
            return _Task(self, job).records()
        except Refusal as refusal:
            return all_with(job.source, "skipped", refusal.message)
        except Exception as error:
            reason = f"internal error: {type(error).__name__}: {error}"
            return all_with(job.source, "error", reason, traceback.format_exc())


class _Probed(Toolchain):
    """Notes what a target asks a compiler about its conventions. A verdict stands while the answers do."""

    def __init__(self, toolchain: Toolchain, session: Session) -> None:
        self.name, self._toolchain, self._session = toolchain.name, toolchain, session
        self.probes: Probes = {}

    @property
    def release(self) -> int:
        return self._toolchain.release

    @property
    def targets(self) -> set[str]:
        return self._toolchain.targets

    def compile(self, source: str, path: str, options: CompileOptions) -> Compiled:
        answer = self._session.probe(self._toolchain, source, options)
        self.probes[source, options] = digest(answer.message if isinstance(answer, Refusal) else answer.assembly)
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def answers_as_before(self, stored: list[Any]) -> bool:
        for source, (triple, mcpu, mattr, flags), answer in stored:
            options = CompileOptions(triple, mcpu, mattr, tuple(flags))
            with contextlib.suppress(Refusal):
                self.compile(source, "", options)
            if self.probes[source, options] != answer:
                return False
        return True


class _Task:
    """One job. The cache has an entry for the job as a whole, and one with the verdicts on its functions."""

    def __init__(self, session: Session, job: Job) -> None:
        self.job, self.effort, self.cache, self.cores = job, session.effort, session.cache, session.cores
        self.compiler = _Probed(job.toolchain, session)

    def records(self) -> list[Record]:
        job = self.job
        try:
            compiled = Compiled(job.assembly) if job.assembly else job.toolchain.compile(*job[:2], job.options)
        except Refusal:
            return self._verifier().compile_and_check(job.toolchain)  # which finds the functions to blame
        if self.cache is None or _READS_OTHER_FILES.search(compiled.assembly):
            return self._check(self._verifier(), compiled, None)
        exactly = (job.source, job.path, job.feed, job.toolchain.name, astuple(job.options), compiled.assembly)
        key = self._key(*exactly)
        if known := self._load(key):
            return list(known.values())
        records = self._by_function(self._verifier(), compiled)
        if all(map(_lasts, records)):
            self._store(key, {record.name: record for record in records})
        return records

    def _by_function(self, verifier: "Verifier", compiled: Compiled) -> list[Record]:
        """A witness names lines and paths, so mismatches are not kept here."""
        flags = [flag.words for flag in split_flags(verifier.options.flags) if flag.name not in _ONLY_SELECT_CODE]
        key = self._key(verifier.module.text, astuple(replace(verifier.options, flags=())), flags)
        pieces, known = Pieces(compiled.assembly), self._load(key)
        codes = {function.name: _code_digest(function, pieces) for function in verifier.functions}
        records = {name: known.pop(code) for name, code in codes.items() if code in known}
        if missing := codes.keys() - records.keys():
            records |= {record.name: record for record in self._check(verifier, compiled, missing)}
            known |= {codes[name]: each for name, each in records.items() if _lasts(each) and not each.witness}
            self._store(key, dict(list(known.items())[-KEPT_VERSIONS * len(codes) :]))
        return [records[name] for name in codes]

    def _verifier(self) -> "Verifier":
        from wavecheck.harness.verify.module import verifier_for

        job = self.job
        verifier = verifier_for(job.source, job.path, self.compiler, job.options, self.effort)
        if job.feed:
            verifier.effort = replace(verifier.effort, replay=f"{job.feed} | {verifier.effort.replay}")
        return verifier

    def _check(self, verifier: "Verifier", compiled: Compiled, names: set[str] | None) -> list[Record]:
        def on_all_cores(judge: Callable[["Function"], Record], functions: Sequence["Function"]) -> list[Record]:
            answers = self.cores.map(lambda function: (judge(function), self.compiler.probes), functions)
            for _, probes in answers:
                self.compiler.probes |= probes
            return [record for record, _ in answers]

        return verifier.check(compiled.assembly, verifier.assembly_name, compiled.refused, names, on_all_cores)

    def _key(self, *parts: object) -> str:
        toolchain = self.job.toolchain
        return digest(own_code(), repr(self.effort), toolchain.release, toolchain.name == "builtin", *parts)

    def _load(self, key: str) -> dict[str, Record]:
        entry = self.cache and self.cache.get(key)
        if not entry or not self.compiler.answers_as_before(entry["probes"]):
            return {}
        return {name: Record(**fields) for name, fields in entry["records"].items()}

    def _store(self, key: str, records: dict[str, Record]) -> None:
        assert self.cache
        probes = [(source, astuple(options), answer) for (source, options), answer in self.compiler.probes.items()]
        self.cache.put(key, {"probes": probes, "records": {name: vars(record) for name, record in records.items()}})


def _lasts(record: Record) -> bool:
    return record.verdict != "error" and not _DEPENDS_ON_THE_MACHINE.search(
        " ".join([record.reason, *record.unchecked])
    )


def _code_digest(function: "Function", pieces: Pieces) -> str:
    from wavecheck.backends.ir.reach import Reach

    reach = Reach(function)
    calls_a_pointer = any(call.callee is None for call in reach.open_calls)  # which may hold any function
    code = pieces.whole if calls_a_pointer else pieces.digest_of(function.name, (each.name for each in reach.globals))
    return digest(function.name, code)
