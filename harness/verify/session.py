"""Verifies the compilations of a suite, and reuses each verdict for as long as nothing that it depends on changes.

NumPy and LLVM are loaded at the first miss, so a run that finds every verdict in the cache is spared them.
"""

import contextlib
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from wavecheck.backends.cache import Cache
from wavecheck.backends.errors import Refusal
from wavecheck.backends.ir.isolate import Crash
from wavecheck.harness.fingerprints import digest, own_code
from wavecheck.harness.llc_call import defined_in
from wavecheck.harness.processes import Cores
from wavecheck.harness.toolchain import Compiled, CompileOptions, Toolchain
from wavecheck.harness.verify.pieces import Pieces
from wavecheck.harness.verify.records import Effort, Record, Verdict

if TYPE_CHECKING:
    from wavecheck.backends.ir.model import Function
    from wavecheck.harness.verify.module import Verifier
    from wavecheck.harness.verify.sharing import KeptRounds

BATCH_BYTES = 4 << 20  # of assembly, all of which is held in its assembled form
KEPT_VERSIONS = 4  # of each function's code, on average
# This only chooses code, and what is assembled with it means the same without. Many RUN lines differ in nothing else.
_SELECTS_CODE = re.compile(r"[+-]real-true16")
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
    object: bytes = b""  # what the command wrote under -filetype=obj


def all_with(source: str, verdict: Verdict, reason: str, witness: str = "") -> list[Record]:
    return [Record(name, verdict, reason, witness=witness) for name in defined_in(source)]


class Session:
    def __init__(self, effort: Effort, cache: Cache | None, cores: Cores) -> None:
        self.effort, self.cache, self.cores = effort, cache, cores
        self._answers: dict[tuple[str, str, CompileOptions], Compiled | Refusal] = {}

    def verify(self, jobs: Sequence[Job]) -> list[list[Record]]:
        with self.cores.occupied():
            return [records for batch in self.cores.map(self._verify_batch, _batches(jobs)) for records in batch]

    def probe(self, toolchain: Toolchain, source: str, options: CompileOptions) -> Compiled | Refusal:
        if (key := (toolchain.name, source, options)) not in self._answers:
            try:
                self._answers[key] = toolchain.compile(source, "probe.ll", options)
            except Refusal as refusal:
                self._answers[key] = refusal
        return self._answers[key]

    def _verify_batch(self, jobs: Sequence[Job]) -> list[list[Record]]:
        """Function by function, so that each is evaluated once for all the RUN lines that allow it."""
        batch = _Batch(self)
        tasks = [_Task(batch, job) for job in jobs]
        names = dict.fromkeys(name for task in tasks for name in task.missing)

        def judge_everywhere(name: str) -> list[tuple[Record | None, Probes]]:
            if batch.kept:
                batch.kept.clear()  # no other function has a use for them, and memory that is reused soon is quicker
            return [(task.judge(name) if name in task.missing else None, task.compiler.probes) for task in tasks]

        for answers in self.cores.map(judge_everywhere, list(names)):
            for task, (record, probes) in zip(tasks, answers, strict=True):
                task.compiler.probes |= probes  # a fork may have asked more
                task.records |= {record.name: record} if record else {}
        return [task.finish() for task in tasks]


def _batches(jobs: Sequence[Job]) -> list[list[Job]]:
    batches: list[list[Job]] = []
    for job in jobs:
        if not batches or sum(len(each.assembly or each.source) for each in (job, *batches[-1])) > BATCH_BYTES:
            batches.append([])
        batches[-1].append(job)
    return batches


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
        for source, fields, answer in stored:
            loaded = CompileOptions(*fields)
            options = replace(loaded, flags=tuple(loaded.flags))  # JSON has only lists
            with contextlib.suppress(Refusal):
                self.compile(source, "", options)
            if self.probes[source, options] != answer:
                return False
        return True


class _Batch:
    """What the jobs of a batch share."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.compilers: dict[str, _Probed] = {}  # by name, so that a borrowed verdict brings its probes
        self.known: dict[tuple[str, str], dict[str, Record]] = {}  # by compiler and key, then by digest of the code
        self.claimed: set[tuple[int, str]] = set()  # the id of one of those, and a digest that is about to be judged
        self.kept: KeptRounds | None = None


class _Task:
    """One job. The cache has an entry for the job as a whole, and one with the verdicts on its functions.

    A witness names lines and paths, so only the first kind of entry keeps mismatches.
    """

    def __init__(self, batch: _Batch, job: Job) -> None:
        self.batch, self.job, self.cache = batch, job, batch.session.cache
        self.compiler = batch.compilers.setdefault(job.toolchain.name, _Probed(job.toolchain, batch.session))
        self.records: dict[str, Record] = {}
        self.missing: dict[str, Function] = {}
        self._codes: dict[str, str] = {}  # the digest of each function's code
        self._whole_key = self._shared_key = ""
        self._is_new = False  # whether the entry for the whole is yet to be made
        try:
            self._begin()
        except Exception as error:
            self.records = {record.name: record for record in _after_failure(job.source, error)}
            self.missing, self._codes = {}, {}
            self._is_new = bool(self._whole_key) and not isinstance(error, Crash)

    def judge(self, name: str) -> Record:
        known, code = self._known, self._codes[name]
        record = known.get(code) or self._judge(self.missing[name])
        if self._holds_elsewhere(record):
            known[code] = record
        return record

    def finish(self) -> list[Record]:
        records = {name: self.records[name] for name in self._codes or self.records}
        if self.missing:
            known = self._known
            known |= {self._codes[name]: record for name, record in records.items() if self._holds_elsewhere(record)}
            self._store(self._shared_key, dict(list(known.items())[-KEPT_VERSIONS * len(records) :]))
        if self.job.object and self._codes:
            from wavecheck.harness.verify.objects import held_to_object

            held = held_to_object([*records.values()], self.job.object, self._compiled.assembly, self._verifier.options)
            records = dict(zip(records, held, strict=True))
        if self._is_new and all(map(_lasts, records.values())):
            self._store(self._whole_key, records)
        return list(records.values())

    def _begin(self) -> None:
        job = self.job
        try:
            self._compiled = Compiled(job.assembly) if job.assembly else job.toolchain.compile(*job[:2], job.options)
        except Refusal:  # the verifier finds the functions to blame
            self.records = {record.name: record for record in self._verifier.compile_and_check(job.toolchain)}
            return
        assembly = self._compiled.assembly
        self.cache = None if _READS_OTHER_FILES.search(assembly) else self.cache
        place = (job.path, job.feed, job.toolchain.name)
        self._whole_key = self._key(job.source, place, astuple(job.options), assembly, job.object)
        stored = self._load(self._whole_key)
        self.records, self._is_new = stored or {}, stored is None
        if self._is_new:
            self._look_up_functions(self._verifier, Pieces(assembly))

    def _look_up_functions(self, verifier: "Verifier", pieces: Pieces) -> None:
        features = [each for each in verifier.build.mattr.split(",") if each and not _SELECTS_CODE.fullmatch(each)]
        build = replace(verifier.build, mattr=",".join(features))
        key = self._shared_key = self._key(verifier.module.text, astuple(build))
        known = self._known = self.batch.known.setdefault((self.compiler.name, key), self._load(key) or {})
        self._codes = {function.name: _code_digest(function, pieces) for function in verifier.functions}
        self.records = {name: known[code] for name, code in self._codes.items() if code in known}
        self.missing = {function.name: function for function in verifier.functions if function.name not in self.records}
        if novel := {(id(known), self._codes[name]) for name in self.missing} - self.batch.claimed:
            self._judge  # noqa: B018 (assemble before any fork, and so only once)
            self.batch.claimed |= novel

    @cached_property
    def _verifier(self) -> "Verifier":
        from wavecheck.harness.verify.module import verifier_for

        job = self.job
        verifier = verifier_for(job.source, job.path, self.compiler, job.options, self.batch.session.effort)
        verifier.kept = self.batch.kept = self.batch.kept or verifier.kept
        if job.feed:
            verifier.effort = replace(verifier.effort, replay=f"{job.feed} | {verifier.effort.replay}")
        return verifier

    @cached_property
    def _judge(self) -> Callable[["Function"], Record]:
        return self._verifier.judge_of(self._compiled.assembly, self._verifier.assembly_name, self._compiled.refused)

    def _holds_elsewhere(self, record: Record) -> bool:
        """An obstacle to the whole file may lie in another function."""
        return _lasts(record) and record.verdict != "mismatch" and not self._verifier.is_obstructed

    def _key(self, *parts: object) -> str:
        toolchain, effort = self.job.toolchain, self.batch.session.effort
        return digest(own_code(), repr(effort), toolchain.release, toolchain.name == "builtin", *parts)

    def _load(self, key: str) -> dict[str, Record] | None:
        entry = self.cache and self.cache.get(key)
        if not entry or not self.compiler.answers_as_before(entry["probes"]):
            return None
        return {name: Record(**fields) for name, fields in entry["records"].items()}

    def _store(self, key: str, records: dict[str, Record]) -> None:
        probes = [(source, astuple(options), answer) for (source, options), answer in self.compiler.probes.items()]
        if self.cache:
            self.cache.put(key, {"probes": probes, "records": {name: vars(each) for name, each in records.items()}})


def _after_failure(source: str, error: Exception) -> list[Record]:
    if isinstance(error, Refusal):
        return all_with(source, "skipped", error.message)
    reason = f"internal error: {type(error).__name__}: {error}"
    return all_with(source, "error", reason, "".join(traceback.format_exception(error)))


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
