"""From what each RUN line printed to the new text of the test, which is then tried."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.files import decode_text
from wavecheck.harness.author.amdgpu import Reader
from wavecheck.harness.author.recording import Recording, first_failure
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.author.update.blocks import CheckBlock, Topic, describe, label_of
from wavecheck.harness.author.update.layout import Layout, Placed, Rewritten
from wavecheck.harness.author.update.prefixes import Prefixes
from wavecheck.harness.author.update.provenance import Old, Provenance
from wavecheck.harness.suite.results import FunctionResult

_EDGE_OF_A_BODY = re.compile(r"\s*(?:(?P<opens>define |body:)|\}\s*(?:;.*)?$|\.\.\.|---)")
_NO_PREFIX = "some functions have no checks here: other RUN lines share all its prefixes, and differ"


@dataclass
class Update:
    """What is to be done with one test. It is not written yet."""

    data: bytes | None = None  # None if the file must be left alone
    objections: list[Refusal] = field(default_factory=list)
    functions: list[FunctionResult] = field(default_factory=list)  # with their verdicts
    notes: list[tuple[int, str]] = field(default_factory=list)  # each about a RUN line

    @property
    def failures(self) -> list[FunctionResult]:
        return [function for function in self.functions if function["verdict"] in ("mismatch", "error")]


def _tool_of(recording: Recording) -> str:
    assert recording.producer
    return "mir" if recording.prints_mir else recording.producer.tool


class Writer:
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

    def write(self, force: bool, registers: bool) -> None:
        described = [self._describe(recording, registers) for recording in self.recordings]
        old = self._provenance(described)
        blocks, objections = list(self._blocks(described, old)), self.update.objections
        if objections:
            return
        kept = [] if force else old.hand_written
        if not kept or old.header.line:
            by_hand = (old.directives[number] for number in kept)
            own = {(each.prefix, label_of(each.pattern)) for each in by_hand if each.suffix == "-LABEL"}
            blocks = [each for each in blocks if (each.prefix, label_of(each.block.lines[0].pattern)) not in own]
            strict = [each.options.prefixes for each in self.recordings if not each.options.allow_unused_prefixes]
            rewritten = Layout(old, self.all_prefixes, force).rewrite(blocks, registers, set().union(*strict))
            if (failure := self._failure(rewritten)) is None:
                self.update.data = rewritten.data
                return
            kept = rewritten.kept
        if kept:
            message = "this CHECK line was written by hand; --force replaces it, and all others under its prefixes"
            objections.append(InputError(message, self.file.place(kept[0])))
        elif failure:
            objections.append(InputError(f"the new CHECK lines would not pass: {failure}", Place(self.file.path)))

    def _provenance(self, described: list[dict[Topic, CheckBlock]]) -> Provenance:
        hosts = {label_of(block.lines[0].pattern): topic.line for each in described for topic, block in each.items()}

        def is_function(label: Old) -> bool:
            """Or was: a label that nothing matches any more is that of a function that has a new name.

            Scripts write inside a function's body. A block elsewhere is the user's.
            """
            text = label_of(label.pattern)
            if hosts.get(text) != 0 and not _is_in_a_body(self.file.lines, label.number):
                return False
            is_like_one = bool(re.fullmatch(r'[\w.$"-]+[:(]|name: \S+', text))
            return text in hosts or (is_like_one and not any(_is_in(text, each.output) for each in self.recordings))

        tools = {name: _tool_of(each) for each in self.recordings for name in each.options.prefixes}
        return Provenance(self.file, {name: tools[name] for name in self.prefixes.runs_of}, is_function)

    def _blocks(self, described: list[dict[Topic, CheckBlock]], old: Provenance) -> Iterator[Placed]:
        old_blocks: defaultdict[str, list[list[Old]]] = defaultdict(list)
        for lines in old.blocks:
            old_blocks[label_of(lines[0].pattern)].append(lines)
        chosen: dict[Topic, dict[str, CheckBlock]] = {}
        for topic in dict.fromkeys(topic for blocks in described for topic in blocks):
            outputs = {run: blocks[topic] for run, blocks in enumerate(described) if topic in blocks}
            labels = dict.fromkeys(label_of(block.lines[0].pattern) for block in outputs.values())
            before = sorted(lines for label in labels for lines in old_blocks[label])
            names = self._choose(topic, outputs, before, is_llvms=bool(old.header.scripts))
            chosen[topic] = {name: outputs[min(self.prefixes.runs_of[name])] for name in names}
        hosts = self._hosts(described, chosen)
        for topic, blocks_by_prefix in chosen.items():
            line = hosts.get(topic, topic.line)
            yield from (Placed(topic._replace(line=line), name, block) for name, block in blocks_by_prefix.items())

    def _hosts(
        self, described: list[dict[Topic, CheckBlock]], chosen: dict[Topic, dict[str, CheckBlock]]
    ) -> dict[Topic, int]:
        """A function that llc emits early, as it does callees, is checked early too."""
        hosts: dict[Topic, int] = {}
        for run, blocks in enumerate(described):
            host = len(self.file.lines)
            for topic in reversed(blocks):
                if topic.kind == "function" and run in self.prefixes.runs_under(chosen[topic]):
                    host = min(host, topic.line)
                    hosts[topic] = min(host, hosts.get(topic, host))
        return hosts

    def _choose(
        self, topic: Topic, outputs: dict[int, CheckBlock], before: list[list[Old]], is_llvms: bool
    ) -> list[str]:
        """The prefixes of a topic's blocks, in order. The old ones stay, unless a change lets fewer do."""
        prefixes, groups = self.prefixes, defaultdict[CheckBlock, list[int]](list)
        for run, block in outputs.items():
            groups[block].append(run)
        old_names, names = [lines[0].prefix for lines in before], list[str]()
        for runs in map(frozenset, groups.values()):
            listed = prefixes.first_listed(runs) if is_llvms else ()
            own = listed if prefixes.runs_under(listed) == runs else prefixes.cover(runs) or listed
            names += own
            if bare := runs - prefixes.runs_under(own):  # LLVM's scripts leave such runs without checks
                if not is_llvms or bare & prefixes.runs_under(old_names):
                    self._conflict(topic, sorted(runs))
                else:
                    self.update.notes.append((self.recordings[min(bare)].line, _NO_PREFIX))

        def is_unchanged(lines: list[Old]) -> bool:
            now = outputs[min(prefixes.runs_of[lines[0].prefix])].lines
            return [each.text for each in lines] == [" ".join(each.pattern.split()) for each in now]

        still_fit = prefixes.are_apart(old_names) and prefixes.runs_under(old_names) == prefixes.runs_under(names)
        still_fit &= all(len({outputs.get(run) for run in prefixes.runs_of[name]}) == 1 for name in old_names)
        if still_fit and (len(old_names) <= len(names) or all(map(is_unchanged, before))):
            return old_names
        return sorted(names, key=lambda name: min(prefixes.runs_of[name]))

    def _describe(self, recording: Recording, registers: bool) -> dict[Topic, CheckBlock]:
        place = self.file.place_of_run(recording.line)
        try:
            reader = Reader.of(recording.compilation) if registers and recording.compilation else None
        except Refusal as refusal:
            reader = None
            self.update.notes.append((recording.line, f"registers stay as they are: {refusal.message}"))
        blocks = describe(recording, self.file, reader)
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


def _is_in_a_body(lines: list[str], number: int) -> bool:
    edges = (found for index in range(number - 2, -1, -1) if (found := _EDGE_OF_A_BODY.match(lines[index])))
    return next((bool(found["opens"]) for found in edges), False)


def _is_in(label: str, output: str) -> bool:
    return bool(re.search(rf"(?<![\w.$]){re.escape(label)}".replace(r"\ ", " +") + r"(?!\w)", output))
