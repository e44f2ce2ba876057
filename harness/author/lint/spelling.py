"""Comments that were meant to be directives: misspelt, short of a colon, or under a prefix that is not enabled."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from wavecheck.harness.author.lint.findings import Finding, Fix
from wavecheck.harness.author.testfile import TestFile

SUFFIXES = ("NEXT", "SAME", "NOT", "DAG", "LABEL", "EMPTY")
_LIT_KEYWORDS = ("RUN", "REQUIRES", "UNSUPPORTED", "XFAIL", "DEFINE", "REDEFINE", "ALLOW_RETRIES")
_REMARKS = re.compile(r"(^|-)(FIXME|TODO|NOTE|XXX|DISABLED?|BUG|HACK|WARNING|COM|NB)(-|$)", re.IGNORECASE)

_SUFFIX = rf"(?:{'|'.join(SUFFIXES)}|COUNT-\d+)"
_DIRECTIVE = re.compile(rf"(.*?)(-{_SUFFIX})?")
_COMMENT = re.compile(r"[ \t]*(?:;|//|#|/\*|<!--)?[;/#! \t]*(?=[A-Za-z])([\w-]+)(\{LITERAL\})?", re.ASCII)
_STRAY = re.compile(rf"(?:[ \t]+-?|:[ \t]*-?|\.)[ \t]*({_SUFFIX})[ \t]*:")  # CHECK NEXT:  CHECK:-NEXT:
_PATTERN_LIKE = re.compile(r"\{\{|\[\[|^\s*(?:[a-z]\w*[_.][a-z]\w*|[%@.;$]\S*|; )")
_PROSE = re.compile(
    r"\b(the|an?|is|are|was|has|have|do|does|doesn't|don't|can|can't|cannot|should|will|must|may|needs?|uses?|that"
    r"|this|these|it|we|if|whether|for|with|without|of|in|on|only|also|and|but|because|lines?|no|not)\b(?![_.,]\w)",
    re.IGNORECASE,
)


class _Comment(NamedTuple):
    """A line that starts with a word."""

    number: int
    start: int
    head: str
    end: int  # of the head and its modifiers
    rest: str

    @property
    def prefix(self) -> str:
        return _split(self.head)[0]

    @property
    def suffix(self) -> str:
        return _split(self.head)[1]


class Spelling:
    def __init__(self, file: TestFile, enabled: Collection[str], parked: Collection[str]) -> None:
        """`parked` are the prefixes of RUN lines that were switched off on purpose."""
        self.file, self.enabled, self.parked = file, frozenset(enabled), parked
        self.intended: set[str] = set()  # enabled prefixes that a broken directive was meant to have

    def findings(self) -> Iterator[Finding]:
        dead: dict[str, list[_Comment]] = {}
        for comment in self._comments():
            if finding := self._lit_keyword(comment) or self._broken_directive(comment):
                yield finding
            elif self._is_dead(comment):
                dead.setdefault(comment.prefix, []).append(comment)
        for prefix, comments in dead.items():
            if any(map(self._is_surely_a_directive, comments)):
                yield from self._dead_prefix(prefix, comments)

    def _comments(self) -> Iterator[_Comment]:
        is_plain_text = self.file.path.endswith((".test", ".txt"))
        for number, line in enumerate(self.file.lines, 1):
            found = _COMMENT.match(line)
            if found and (line[: found.start(1)].strip() or (is_plain_text and self._may_stand_bare(found[1]))):
                yield _Comment(number, found.start(1), found[1], found.end(), line[found.end() :])

    def _may_stand_bare(self, head: str) -> bool:
        return head.isupper() and (head.startswith(tuple(self.enabled)) or bool(_split(head)[1]))

    def _lit_keyword(self, comment: _Comment) -> Finding | None:
        head, rest = comment.head, comment.rest
        if comment.prefix in self.enabled or (head in _LIT_KEYWORDS and rest.startswith(":")):
            return None
        is_command = bool(re.search(r"%s\b", rest)) and bool(re.match(r"[ \t]*:?[ \t]*[a-z%]", rest))
        if head == "RUN" and is_command:
            return self._missing_colon(comment)
        if head.upper() in ("RUN", "RNU", "URN", "RUM", "RUNS") and is_command and rest.startswith(":"):
            return self._misspelt(comment, "RUN", certain=False)  # it may have been switched off in this way
        meant = _nearest(head, _LIT_KEYWORDS[1:4]) if head.isupper() and head not in _LIT_KEYWORDS else None
        if meant and rest.startswith(":") and head[0] == meant[0]:
            return self._misspelt(comment, meant)
        if head in _LIT_KEYWORDS[1:4] and re.fullmatch(r"[ \t]+:.*|[ \t]+[-\w*=]+[ \t]*", rest):
            return self._missing_colon(comment)
        return None

    def _broken_directive(self, comment: _Comment) -> Finding | None:
        head, rest = comment.head, comment.rest
        if head in self.enabled and (stray := _STRAY.match(rest)):
            whole = comment._replace(head=f"{head}{stray[0][:-1]}", end=comment.end + stray.end() - 1)
            return self._misspelt(whole, f"{head}-{stray[1]}")
        if head in self.enabled or comment.prefix in self.enabled:
            is_meant = comment.suffix or re.match(r"[ \t]+:|;", rest) or _is_pattern(rest, head)
            return self._missing_colon(comment) if is_meant and not rest.startswith(":") else None
        if not rest.lstrip().startswith(":") and not _PATTERN_LIKE.search(rest):
            return None
        if self._is_parked(comment.prefix) or not (meant := _respelling(head, self.enabled)):
            return None
        if meant in self.enabled and not head.isupper() and not _is_pattern(rest.lstrip(": "), ""):
            return None  # "Check: the result is folded"
        letters, wanted = (Counter(filter(str.isalnum, word.upper())) for word in (head, meant))
        may_be_a_prefix = letters - wanted and wanted - letters  # GCN-SAFE is as likely as GCN-SAME
        return self._misspelt(comment, meant, certain=not may_be_a_prefix and not meant.endswith("-N"))

    def _missing_colon(self, comment: _Comment) -> Finding:
        self.intended.add(comment.prefix)
        stray = re.match(r"[ \t]*:|;(?= )|", comment.rest)
        fix = Fix(comment.number, comment.end, comment.end + (stray.end() if stray else 0), ":")
        is_complete = comment.rest.strip(" \t:;") or comment.suffix == "-EMPTY"
        certain = is_complete and (comment.suffix or fix.end > fix.start or _PATTERN_LIKE.search(comment.rest))
        message = f"'{comment.head}' has no colon after it, so this line is only a comment"
        place = self.file.place(comment.number, comment.start + 1)
        return Finding(
            place, "missing-colon", message, fix if certain and not _PROSE.match(comment.rest.lstrip()) else None
        )

    def _misspelt(self, comment: _Comment, meant: str, certain: bool = True) -> Finding:
        self.intended.add(_split(meant)[0])
        fix = Fix(comment.number, comment.start, comment.start + len(comment.head), meant)
        message = f"'{comment.head}' is not a directive; did you mean '{meant}'?"
        place = self.file.place(comment.number, comment.start + 1)
        return Finding(place, "misspelt-directive", message, fix if certain else None)

    def _is_dead(self, comment: _Comment) -> bool:
        if not comment.rest.startswith(":") or comment.head in self.enabled or comment.prefix in self.enabled:
            return False
        return comment.head not in _LIT_KEYWORDS and not self._is_parked(comment.prefix)

    def _is_parked(self, prefix: str) -> bool:
        """LLVM's tests switch a line off with an X before it, or a word such as FIXME."""
        is_crossed_out = prefix.startswith(("X", "x")) and prefix.lstrip("Xx-") in {*self.enabled, *self.parked, "UN"}
        return is_crossed_out or prefix in self.parked or bool(_REMARKS.search(prefix))

    def _is_surely_a_directive(self, comment: _Comment) -> bool:
        prefix, text = comment.prefix, comment.rest[1:]
        if comment.suffix or prefix == "CHECK":
            return True
        is_related = prefix.partition("-")[0] in {each.partition("-")[0] for each in self.enabled}
        return prefix.isupper() and bool(text.strip()) and (is_related or _is_pattern(text, ""))

    def _dead_prefix(self, prefix: str, comments: list[_Comment]) -> Iterator[Finding]:
        count = f"its {len(comments)} directives check" if len(comments) > 1 else "this directive checks"
        near = _nearest(prefix, self.enabled) if len(prefix) > 2 and prefix[-1].isalpha() else None
        hint = f"; did you mean '{near}'?" if near else ""
        self.intended.add(near or "")
        place = self.file.place(comments[0].number, comments[0].start + 1)
        yield Finding(place, "dead-prefix", f"no RUN line enables '{prefix}', so {count} nothing{hint}")


@lru_cache(maxsize=1024)
def _split(head: str) -> tuple[str, str]:
    found = _DIRECTIVE.fullmatch(head)
    assert found
    return found[1], found[2] or ""


def _is_pattern(text: str, prefix: str) -> bool:
    """As opposed to a sentence. Those that start with a processor's name are common; with CHECK they are not."""
    if not re.match(r"\s|$", text) and prefix:
        return False
    if re.search(r"\{\{|\[\[", text):
        return True
    words = text.split()
    if not words or _PROSE.search(" ".join(words[:3])) or text.rstrip().endswith("."):
        return False
    return prefix.startswith("CHECK") or bool(
        _PATTERN_LIKE.search(text) or re.search(r"^\w+:|\w,\s*\w*\d", text.strip())
    )


@lru_cache(maxsize=1024)
def _respelling(head: str, enabled: frozenset[str]) -> str | None:
    """The directive that a word was meant to be. Prefixes that merely differ, as GFX8 and GFX9 do, are not typos."""
    for prefix in sorted(enabled, key=len, reverse=True):
        if head.upper().replace("_", "-").startswith(prefix.upper().replace("_", "-")):
            tail = head[len(prefix) :].upper().replace("_", "-").strip("-")
            if count := re.fullmatch(r"COUNT-?(\d*)", tail):
                return f"{prefix}-COUNT-{count[1] or 'N'}"
            if not tail:
                return prefix
            if suffix := _nearest(tail, SUFFIXES):
                return f"{prefix}-{suffix}"
    prefix, suffix = _split(head)
    meant = _nearest(prefix, enabled)
    if meant and (sorted(meant) == sorted(prefix) or meant == "CHECK") and meant[-1].isalpha() and len(meant) > 2:
        return meant + suffix
    return None


def _nearest(word: str, choices: Iterable[str]) -> str | None:
    """The only choice that is one slip of the fingers away. A lost letter is likelier than a changed one."""
    near = [choice for choice in choices if is_one_slip(word, choice)]
    near = [choice for choice in near if len(choice) > len(word)] or near
    return near[0] if len(near) == 1 else None


def is_one_slip(word: str, meant: str) -> bool:
    """A letter added, lost or changed, or two letters swapped."""
    start = next((at for at, (a, b) in enumerate(zip(word, meant, strict=False)) if a != b), min(len(word), len(meant)))
    a, b = word[start:], meant[start:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
