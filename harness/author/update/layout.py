"""Taking old directives out of a test, and putting new ones in. All else stays, byte for byte."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from wavecheck.backends.files import encode_text
from wavecheck.harness.author.testfile import GENERATED
from wavecheck.harness.author.update.blocks import OWN_LINE, Block, Topic
from wavecheck.harness.author.update.provenance import REGISTERS, SUFFIX, UNUSED, Provenance

_LIT_KEYWORDS = "RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE"
_GAPS = {"": 7, "-NEXT": 2}  # after the colon, as LLVM's script aligns a function
_BOM = "\ufeff"


class Placed(NamedTuple):
    topic: Topic
    prefix: str
    block: Block


class Rewritten(NamedTuple):
    data: bytes
    moved: dict[int, int]  # the new number of each line that stayed


class Layout:
    def __init__(self, old: Provenance, all_prefixes: Collection[str], force: bool) -> None:
        """`all_prefixes` are those of any FileCheck call of the test."""
        self.old, self.file = old, old.file
        self.removed = set(old.directives) if force else old.generated
        names = "|".join(map(re.escape, all_prefixes))
        self.mistakable = re.compile(rf"({_LIT_KEYWORDS}|(?<![\w-])(?:{names}){SUFFIX}):|(?<=END)\.")

    def rewrite(self, blocks: Sequence[Placed], registers: bool) -> Rewritten:
        ending = "\r\n" if self.file.data.partition(b"\n")[0].endswith(b"\r") else "\n"
        text = self.file.data.decode(errors="surrogateescape")
        raw = re.findall(r"[^\n]*\n|[^\n]+", text.removeprefix(_BOM))
        dropped, after = self._dropped(), self._insertions(blocks)
        after[len(raw)] += self._unused_prefixes(blocks)
        lines, moved = [], {}
        if not self.old.header or registers != self.old.has_registers:
            lines.append(self.file.comment(f"{GENERATED} wavecheck update" + f" {REGISTERS}" * registers) + ending)
            dropped.add(self.old.header)
        for number, line in enumerate(raw, 1):
            if number not in dropped:
                line = self.old.directives[number].code + ending if number in self.removed else line
                lines.append(line + ending if after[number] and not line.endswith("\n") else line)
                moved[number] = len(lines)
            for new in after[number]:
                lines.append(new.replace(OWN_LINE, f"[[@LINE-{len(lines) + 1 - moved.get(number, 0)}]]") + ending)
        return Rewritten(encode_text(_BOM * text.startswith(_BOM) + "".join(lines)), moved)

    def _dropped(self) -> set[int]:
        """Whole lines: directives, the empty comments between their blocks, and the note on unused prefixes."""
        dropped = {number for number in self.removed if not self.old.directives[number].code}
        for number, line in enumerate(self.file.lines, 1):
            if UNUSED in line or (line.strip() == self.file.leader and {number - 1, number + 1} <= self.removed):
                dropped.add(number)
        return dropped

    def _insertions(self, blocks: Sequence[Placed]) -> defaultdict[int, list[str]]:
        after = defaultdict[int, list[str]](list)
        for topic, prefix, block in blocks:
            lines = after[self._anchor(topic)]
            if lines and topic.kind in ("function", "output"):
                lines.append(self.file.leader)
            for suffix, pattern in block:
                gap = _GAPS.get(suffix, 1) if topic.kind == "function" else 1
                lines.append(self.file.comment(f"{prefix}{suffix}:{' ' * gap}{self._defused(pattern)}").rstrip())
        return after

    def _defused(self, pattern: str) -> str:
        """Output such as `RUN:` must not become a directive."""
        return self.mistakable.sub(lambda found: found[1] + "{{:}}" if found[1] else r"{{\.}}", pattern)

    def _unused_prefixes(self, blocks: Sequence[Placed]) -> list[str]:
        kept = (old for number, old in self.old.directives.items() if number not in self.removed)
        unused = self.old.tools.keys() - {placed.prefix for placed in blocks} - {old.prefix for old in kept}
        listed = [self.file.comment(f"{name}: {{{{.*}}}}") for name in sorted(unused)]
        return [self.file.leader + self.file.comment(UNUSED), *listed] if listed else []

    def _anchor(self, topic: Topic) -> int:
        """The line after which a block goes. In a function that is where the old one was, or after its `{`."""
        if topic.kind != "function" or not topic.line:
            return topic.line or max(self.file.script_lines)
        opening = 0
        for number in range(topic.line, len(self.file.lines) + 1):
            code = self.file.lines[number - 1].partition(";")[0].rstrip()
            if number in self.old.generated:
                return number
            if opening and code:
                break
            opening = opening or number * code.endswith(("{", "}"))
        return opening or topic.line
