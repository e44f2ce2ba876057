"""Taking old directives out of a test, and putting new ones in. All else stays, byte for byte."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from wavecheck.backends.files import encode_text
from wavecheck.harness.author.testfile import GENERATED
from wavecheck.harness.author.update import mir
from wavecheck.harness.author.update.blocks import OWN_LINE, CheckBlock, CheckLine, Topic, definitions, label_of
from wavecheck.harness.author.update.provenance import REGISTERS, SUFFIX, UNUSED, Old, Provenance

_LIT_KEYWORDS = "RUN|XFAIL|REQUIRES|UNSUPPORTED|ALLOW_RETRIES|DEFINE"
_BOM = "\ufeff"
_LONGEST_DIFF = 2000  # lines; difflib takes quadratic time, and a longer change is rewritten whole


class Placed(NamedTuple):
    topic: Topic
    prefix: str
    block: CheckBlock


class Rewritten(NamedTuple):
    data: bytes
    moved: dict[int, int]  # the new number of each line that stayed
    kept: list[int]  # the old numbers of the hand-written directives among them


class Layout:
    def __init__(self, old: Provenance, all_prefixes: Collection[str], force: bool) -> None:
        """`all_prefixes` are those of any FileCheck call of the test."""
        self.old, self.file, self.force = old, old.file, force
        self.removed = set(old.directives if force else old.generated)
        self.by_hand = [] if force else list(old.hand_written)
        self.after = defaultdict[int, list[str]](list)  # the new lines that follow each old one
        names = "|".join(map(re.escape, all_prefixes))
        self.mistakable = re.compile(rf"({_LIT_KEYWORDS}|(?<![\w-])(?:{names}){SUFFIX}):|(?<=END)\.")

    def rewrite(self, blocks: Sequence[Placed], registers: bool, must_be_used: Collection[str]) -> Rewritten:
        """`must_be_used` are the prefixes for which FileCheck wants at least one directive."""
        ending = "\r\n" if self.file.data.partition(b"\n")[0].endswith(b"\r") else "\n"
        text = self.file.data.decode(errors="surrogateescape")
        raw = re.findall(r"[^\n]*\n|[^\n]+", text.removeprefix(_BOM))
        self._place(blocks)
        dropped = self._relist_unused(blocks, must_be_used, len(raw)) | self._dropped()
        lines, moved, header = [], {}, self.old.header
        if not header.line or registers != header.has_registers:
            lines.append(self.file.comment(f"{GENERATED} wavecheck update" + f" {REGISTERS}" * registers) + ending)
            dropped.add(header.line)
        for number, line in enumerate(raw, 1):
            if number not in dropped:
                line = self.old.directives[number].rest + ending if number in self.removed else line
                lines.append(line + ending if self.after[number] and not line.endswith("\n") else line)
                moved[number] = len(lines)
            for new in self.after[number]:
                lines.append(new.replace(OWN_LINE, f"[[@LINE-{len(lines) + 1 - moved.get(number, 0)}]]") + ending)
        return Rewritten(encode_text(_BOM * text.startswith(_BOM) + "".join(lines)), moved, sorted(self.by_hand))

    def _place(self, blocks: Sequence[Placed]) -> None:
        """A function that keeps its labels and prefixes is mended line by line, so its comments stay in place."""
        by_host: defaultdict[int, list[Placed]] = defaultdict(list)
        for placed in blocks:
            if placed.topic.kind == "function":
                by_host[placed.topic.line].append(placed)
        old_by_host = self._old_by_host()
        mended = set()
        for host, new in by_host.items():
            labels = [(placed.prefix, label_of(placed.block.lines[0].pattern)) for placed in new]
            if labels == [(block[0].prefix, label_of(block[0].pattern)) for block in old_by_host.get(host, ())]:
                mended.add(host)
                for old, placed in zip(old_by_host[host], new, strict=True):
                    self._mend(old, placed)
        for placed in blocks:
            if placed.topic.kind != "function" or placed.topic.line not in mended:
                self._insert(placed)
        if not self.force:  # these must not be lost in silence, so they stay, and the test shows whether they can
            edited = [old.number for block in self.old.blocks for old in block if self.old.was_edited(old)]
            self.removed -= set(edited)
            self.by_hand += edited

    def _old_by_host(self) -> Mapping[int, list[list[Old]]]:
        starts, by_host = [0, *sorted(definitions(self.file).values())], defaultdict(list)
        for block in self.old.blocks:
            by_host[starts[bisect_right(starts, block[0].number) - 1]].append(block)
        return by_host

    def _mend(self, olds: list[Old], placed: Placed) -> None:
        news = placed.block.lines
        before = [(old.suffix, old.text) for old in olds]
        now = [(line.suffix, " ".join(self._defused(line.pattern).split())) for line in news]
        for tag, start, stop, new_start, new_stop in _differences(before, now):
            old, new = olds[start:stop], list(news[new_start:new_stop])
            is_appended = tag == "delete" and stop == len(olds) and old[0].text in placed.block.sequel
            if tag == "equal" or (is_appended and old[0].text and not self.force):
                self.removed -= {each.number for each in old}
                self.by_hand += [each.number for each in old if is_appended]
            elif len(old) == len(new):
                for each, line in zip(old, new, strict=True):
                    if self.force or not self.old.was_edited(each):
                        self.after[each.number].append(self._spelt(placed.prefix, line))
            else:
                self.after[olds[max(stop - 1, 0)].number] += (self._spelt(placed.prefix, line) for line in new)

    def _insert(self, placed: Placed) -> None:
        topic, prefix, block = placed
        lines = self.after[self._anchor(topic)]
        if lines and topic.kind in ("function", "output"):
            lines.append(block.lines[0].leader or self.file.leader)
        lines += (self._spelt(prefix, line) for line in block.lines)

    def _spelt(self, prefix: str, line: CheckLine) -> str:
        directive = f"{prefix}{line.suffix}:{' ' * line.gap}{self._defused(line.pattern)}".rstrip()
        return f"{line.leader} {directive}" if line.leader else self.file.comment(directive)

    def _defused(self, pattern: str) -> str:
        """Output such as `RUN:` must not become a directive."""
        return self.mistakable.sub(lambda found: found[1] + "{{:}}" if found[1] else r"{{\.}}", pattern)

    def _dropped(self) -> set[int]:
        """Whole lines: directives, and the empty comments between blocks that go. A mended block keeps its label."""
        gone = [number for number in self.removed if not self.old.directives[number].rest]
        between = (number - 1 for number in gone if number - 2 in self.removed)
        return {
            *gone,
            *(number for number in between if self.file.lines[number - 1].strip() in (self.file.leader, ";")),
        }

    def _relist_unused(self, blocks: Sequence[Placed], must_be_used: Collection[str], end: int) -> set[int]:
        """Gives the line of the old list's heading, if that list must go."""
        listed = self.old.listed_unused
        kept = (old for number, old in self.old.directives.items() if number not in self.removed and old not in listed)
        unused = self.old.tools.keys() - {placed.prefix for placed in blocks} - {old.prefix for old in kept}
        if unused & set(must_be_used) <= {old.prefix for old in listed} <= unused:
            self.removed -= {old.number for old in listed}
            return set()
        if unused:
            self.after[end] += [self.file.leader + self.file.comment(UNUSED)]
            self.after[end] += (self.file.comment(f"{name}: {{{{.*}}}}") for name in sorted(unused))
        return {number for number, line in enumerate(self.file.lines, 1) if UNUSED in line}

    def _anchor(self, topic: Topic) -> int:
        """The line after which a block goes. In a function that is where the old one was, or before its code."""
        if topic.kind != "function" or not topic.line:
            return topic.line or max(self.file.script_lines)
        lines, opening = self.file.lines, 0
        is_mir, has_one_block = mir.NAME.match(lines[topic.line - 1]), mir.has_one_block(lines, topic.line)
        for number in range(topic.line, len(lines) + 1):
            code = lines[number - 1].partition(";")[0].rstrip()
            if number in self.old.generated:
                return number
            if opening and has_one_block and mir.BEFORE_INSTRUCTIONS.match(lines[number - 1]):
                opening = number
            elif opening and code:
                break
            elif not opening and (mir.BODY.match(code) if is_mir else code.endswith(("{", "}"))):
                opening = number
        return opening or topic.line


def _differences(before: list[tuple[str, str]], now: list[tuple[str, str]]) -> list[tuple[str, int, int, int, int]]:
    """As difflib's opcodes, with what is equal at both ends set aside first."""
    most = min(len(before), len(now))
    head = next((index for index in range(most) if before[index] != now[index]), most)
    tail = next((index for index in range(most - head) if before[-1 - index] != now[-1 - index]), most - head)
    old, new = before[head : len(before) - tail], now[head : len(now) - tail]
    middle: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _LONGEST_DIFF:
        middle = SequenceMatcher(None, old, new).get_opcodes()
    return [
        ("equal", 0, head, 0, head),
        *((tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in middle),
        ("equal", len(before) - tail, len(before), len(now) - tail, len(now)),
    ]
