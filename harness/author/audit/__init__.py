"""Measuring CHECK lines: what share of the faults that change a program's behaviour would they catch?"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.files import encode_text
from wavecheck.harness.author.amdgpu import Reader
from wavecheck.harness.author.assembly import find_bodies
from wavecheck.harness.author.audit.advice import Advice, Adviser
from wavecheck.harness.author.audit.execution import Executor
from wavecheck.harness.author.audit.mutations import Mutant, in_turns, mutants_of, mutate
from wavecheck.harness.author.recording import OutputRecorder, Recording, first_failure
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.filecheck import match_checks, read_checks

DEFAULT_MUTANTS = 300
_KINDS = ("opcode", "constant", "drop", "operand", "swap")  # the easiest to read first


class Survivor(NamedTuple):
    run: int  # the RUN line
    function: str
    line: int  # of the definition
    kind: str
    original: list[str]
    mutated: list[str]
    effect: str  # how its execution differs from the IR
    advice: Advice | None

    @property
    def is_wrong_value(self) -> bool:
        return self.effect.startswith("wrong")


class Unaudited(NamedTuple):
    run: int
    function: str  # empty for a whole RUN line
    reason: str


@dataclass
class Audit:
    tried: int = 0
    equivalent: int = 0  # behaved as the IR does in every trial
    caught: int = 0
    survivors: list[Survivor] = field(default_factory=list)
    unaudited: list[Unaudited] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # failures of ours, which leave the score in doubt

    @property
    def mutants(self) -> int:
        """Those that change behaviour. No others count."""
        return self.caught + len(self.survivors)

    def ranked(self) -> list[list[Survivor]]:
        """The survivors by the line that would catch them, those that matter most first.

        A line matters by the wrong values that it would catch. Waits and conventions are seldom a test's subject.
        """
        groups: dict[object, list[Survivor]] = {}
        for each in sorted(self.survivors, key=lambda each: (not each.is_wrong_value, _KINDS.index(each.kind))):
            groups.setdefault((each.run, each.function, each.advice), []).append(each)
        return sorted(
            groups.values(),
            key=lambda group: (not group[0].advice, -sum(each.is_wrong_value for each in group), -len(group)),
        )


def audit_file(
    file: TestFile, most: int = DEFAULT_MUTANTS, seed: int = 0, progress: Callable[[], object] = lambda: None
) -> Audit:
    """Tries at most `most` mutants. Raises a refusal unless the test runs and passes."""
    recordings = OutputRecorder(file).record()
    by_output: dict[tuple[str, str], list[Recording]] = {}
    for recording in recordings:
        if not (report := recording.match(file.text, file.path)).passed:
            failure = first_failure(report)
            raise InputError(f"the test fails as it is: {failure.message}", failure.place)
        if recording.compilation and not recording.compilation.obstacle:
            by_output.setdefault((recording.output, recording.compilation.source), []).append(recording)
    if not by_output:
        raise Unsupported("no RUN line sends llc's assembly to FileCheck", Place(file.path))
    audit, outputs = Audit(), []
    for readers in by_output.values():
        try:
            outputs.append(_Output(file, readers, recordings, seed))
        except Refusal as refusal:
            audit.unaudited.append(Unaudited(readers[0].line, "", refusal.message))
    for index, output in enumerate(outputs):  # what one leaves of its share goes to the next
        share = -(-(most - audit.tried) // (len(outputs) - index))
        output.audit(audit, share, progress)
    audit.survivors.sort(key=lambda each: (each.line, each.run, each.advice.line if each.advice else 0))
    return audit


class _Output:
    """The assembly of one compilation, and the FileCheck calls that read it."""

    def __init__(self, file: TestFile, readers: list[Recording], everyone: list[Recording], seed: int) -> None:
        first = readers[0]
        assert first.compilation
        self.run, self.seed, self.reader = first.line, seed, Reader.of(first.compilation)
        self.executor = Executor(first.compilation, first.output, file.path, seed)
        self.lines = self.executor.lines
        self.checks = [read_checks(file.text, file.path, reader.options) for reader in readers]
        self.adviser = Adviser(file, first, first.match(file.text, file.path), everyone)

    def audit(self, audit: Audit, most: int, progress: Callable[[], object]) -> None:
        bodies = list(find_bodies(self.lines, set(self.executor.functions)))
        pools = {body.name: mutants_of(body, self.lines, self.reader, self.seed) for body in bodies}
        for batch in self.executor.batches(list(pools)):
            for record in self.executor.unchanged(batch):
                if record.verdict != "verified":
                    reason = "its code is wrong already: " * (record.verdict == "mismatch") + record.reason
                    audit.errors += [reason] * (record.verdict == "error")
                    audit.unaudited.append(Unaudited(self.run, record.name, reason))
                    del pools[record.name]
        chosen: dict[str, list[Mutant]] = {}
        for mutant in islice(in_turns(list(pools.values())), most):
            chosen.setdefault(mutant.function, []).append(mutant)
        for batch in self.executor.batches(list(chosen)):
            for mutant, record in self.executor.verdicts({name: chosen[name] for name in batch}):
                audit.tried += 1
                audit.errors += [record.reason] * (record.verdict == "error")
                audit.equivalent += record.verdict == "verified"
                if record.verdict == "mismatch":
                    self._judge(audit, mutant, record.reason, record.line)
                progress()

    def _judge(self, audit: Audit, mutant: Mutant, effect: str, line: int) -> None:
        mutated = mutate(self.lines, [mutant])
        if not all(match_checks(checks, encode_text(mutated)).passed for checks in self.checks):
            audit.caught += 1
            return
        before = [" ".join(self.lines[index].split()) for index in mutant.lines]
        after = [" ".join(text.split()) for text in mutant.replacement]
        advice = self.adviser.advise(mutant, mutated)
        audit.survivors.append(Survivor(self.run, mutant.function, line, mutant.kind, before, after, effect, advice))
