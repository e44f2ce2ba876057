"""Writing CHECK lines from what a test's commands print now, once that code is known to be right."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.files import decode_text
from wavecheck.harness.author.amdgpu import is_amdgpu
from wavecheck.harness.author.recording import Recorder, Recording, first_failure
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.author.update.blocks import Block, Topic, can_describe, describe
from wavecheck.harness.author.update.layout import Layout, Placed, Rewritten
from wavecheck.harness.author.update.prefixes import Prefixes
from wavecheck.harness.author.update.provenance import Provenance
from wavecheck.harness.suite.results import FunctionResult
from wavecheck.harness.suite.verification import Verification


@dataclass
class Update:
    """What is to be done with one test. It is not written yet."""

    data: bytes | None = None  # None if the file must be left alone
    objections: list[Refusal] = field(default_factory=list)
    functions: list[FunctionResult] = field(default_factory=list)  # with their verdicts
    notes: list[tuple[int, str]] = field(default_factory=list)  # each about a RUN line

    @property
    def mismatches(self) -> list[FunctionResult]:
        return [function for function in self.functions if function["verdict"] == "mismatch"]


def plan_update(file: TestFile, force: bool = False, registers: bool | None = None, verify: bool = True) -> Update:
    """`registers` is None to do as the last update did. Raises a refusal where the test cannot be run."""
    recorder = Recorder(file)
    verification = Verification(file.test, recorder.shell, file.test.config.test_format.settings, launches=True)
    recordings = recorder.record(verification.after_pipeline if verify else None)
    ours = list(filter(can_describe, recordings))
    if not ours:
        raise Unsupported(
            "no RUN line sends the text of llc, llvm-mc or `wavecheck run` to FileCheck", Place(file.path)
        )
    update = Update(functions=verification.functions(apart=False))
    passed_over = (recording.line for recording in recordings if not can_describe(recording))
    update.notes += ((line, "the CHECK lines of this command stay as they are") for line in passed_over)
    if not update.mismatches:
        _Writer(file, ours, update).write(force, registers)
    return update


class _Writer:
    def __init__(self, file: TestFile, recordings: list[Recording], update: Update) -> None:
        self.file, self.recordings, self.update = file, recordings, update
        enabled = [recording.options.prefixes for recording in recordings]
        everyone = [check.options.prefixes for check in file.check_calls()]
        self.all_prefixes = {name for own in everyone for name in own}
        taken = {
            name
            for name in self.all_prefixes
            if sum(name in own for own in everyone) > sum(name in own for own in enabled)
        }
        self.prefixes = Prefixes(enabled, taken)
        tools = {name: each.producer.tool for each in recordings if each.producer for name in each.options.prefixes}
        self.old = Provenance(file, {name: tools[name] for name in self.prefixes.runs_of})

    def write(self, force: bool, registers: bool | None) -> None:
        objections = self.update.objections
        registers = self.old.has_registers if registers is None else registers
        blocks = list(self._blocks(registers))
        if objections:
            return
        kept = [] if force else self.old.hand_written
        if not kept or self.old.header:
            rewritten = Layout(self.old, self.all_prefixes, force).rewrite(blocks, registers)
            if (failure := self._failure(rewritten)) is None:
                self.update.data = rewritten.data
                return
        if kept:
            message = "this CHECK line was written by hand; --force replaces it, and all others under its prefixes"
            objections.append(InputError(message, self.file.place(kept[0])))
        elif failure:
            objections.append(InputError(f"the new CHECK lines would not pass: {failure}", Place(self.file.path)))

    def _blocks(self, registers: bool) -> Iterator[Placed]:
        described = [self._describe(recording, registers) for recording in self.recordings]
        hosts: dict[Topic, int] = {}
        for blocks in described:  # a function that llc emits early, as it does callees, is checked early too
            host = len(self.file.lines)
            for topic in reversed(blocks):
                host = min(host, topic.line) if topic.kind == "function" else topic.line
                hosts[topic] = min(host, hosts.get(topic, host))
        for topic in dict.fromkeys(topic for blocks in described for topic in blocks):
            runs_with: dict[Block, list[int]] = defaultdict(list)
            for run, blocks in enumerate(described):
                if topic in blocks:
                    runs_with[blocks[topic]].append(run)
            chosen = []
            for block, runs in runs_with.items():
                names = self.prefixes.cover(frozenset(runs))
                if names is None:
                    self._conflict(topic, runs)
                chosen += [Placed(topic._replace(line=hosts[topic]), name, block) for name in names or ()]
            yield from sorted(chosen, key=lambda placed: min(self.prefixes.runs_of[placed.prefix]))

    def _describe(self, recording: Recording, registers: bool) -> dict[Topic, Block]:
        place = self.file.place_of_run(recording.line)
        if registers and recording.compilation and not is_amdgpu(recording.output):
            registers = False
            self.update.notes.append((recording.line, "registers stay as they are: only AMDGPU's can be captured"))
        blocks = describe(recording, self.file, registers)
        if not blocks:
            raise InputError(f"this RUN line prints {'no function' if recording.compilation else 'nothing'}", place)
        return blocks

    def _conflict(self, topic: Topic, runs: list[int]) -> None:
        """Once for each RUN line that needs a prefix of its own."""
        owners = self.prefixes.runs_of
        run = next((run for run in runs if frozenset([run]) not in owners.values()), runs[0])
        recording = self.recordings[run]
        subject = {"function": f"@{topic.name}", "output": "the output"}.get(topic.kind, f"line {topic.line}")
        place = self.file.place_of_run(recording.line)
        if any(objection.place == place for objection in self.update.objections):
            return
        shared = [name for name in recording.options.prefixes if name in owners and not owners[name] <= set(runs)]
        name = min(shared, key=lambda name: len(owners[name]), default=None)
        if name is None:
            fault = f"this RUN line shares its prefixes in a way that leaves none for {subject}"
        else:
            rival = self.recordings[min(owners[name] - set(runs))].line
            fault = f"under the prefix {name}, this RUN line and the one on line {rival} differ on {subject}"
        self.update.objections.append(InputError(f"conflict: {fault}; give it a prefix of its own", place))

    def _failure(self, rewritten: Rewritten) -> str | None:
        """Why the test would fail with its new text, if it would."""

        def moved(found: re.Match[str]) -> str:
            return f":{rewritten.moved.get(int(found[1]), 0)}:"

        text = decode_text(rewritten.data)
        for recording in self.recordings:
            output = (
                re.sub(r":(\d+):(?=\d+: (error|warning): )", moved, recording.output)
                if recording.reads_test
                else recording.output
            )
            try:
                report = recording.match(text, self.file.path, output)
                if not report.passed:
                    raise first_failure(report)
            except InputError as error:
                quoted = f" ({error.place.text.strip()})" if error.place and error.place.text else ""
                return f"under the RUN line at {recording.line}, {error.message}{quoted}"
        return None
