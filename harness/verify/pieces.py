"""llc's output cut into pieces, so that a change to one function leaves the digests of unrelated ones alone.

A function's digest covers its own text, descriptor and metadata, all that belongs to no function, and every function
that is linked to any of those by a name, in either direction. Where the text is unusual, it covers everything.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from wavecheck.harness.fingerprints import digest

_COMMON = ""  # the owner of what belongs to no function
_SYMBOL = re.compile(r"[\w.$]+")
_BEGIN = re.compile(r"-- Begin function (.*)")
# What follows a function's code and is about it: its resources, as symbols and as comments.
_END = re.compile(r"-- End function\n(?:[ \t]*(?:\.set\s.*|\.section\s+\.AMDGPU\.csdata.*|;.*)?\n)*")
_KERNEL_METADATA = re.compile(r"^  - \.\w+:.*\n(?:    .*\n)*", re.MULTILINE)
_KERNEL_NAME = re.compile(r"^    \.name: +(\S+)$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^[ \t]*\.set[ \t]+(amdgpu\.max_\w+),.*\n", re.MULTILINE)
_DEFINITION = re.compile(r"\n[ \t]*+(?:\.(?:set|equ|equiv)[ \t]+([\w.$]+)|([\w.$]++)[ \t]*+[:=])")
_ACTS_AT_A_DISTANCE = re.compile(r"\n[ \t]*+\.(macro|if|rept|irp|org|amdgcn_target .*\n[\s\S]*\.amdgcn_target)")
_BETWEEN_SYMBOLS = {code: " " for code in range(128) if not _SYMBOL.match(chr(code))}


class Pieces:
    def __init__(self, assembly: str) -> None:
        self.whole = digest(assembly)
        self._texts = {} if _ACTS_AT_A_DISTANCE.search("\n" + assembly) else _cut(assembly)
        self._digests = {owner: digest(text) for owner, text in self._texts.items()}
        self._links = _links(self._texts)

    def digest_of(self, function: str, reached: Iterable[str]) -> str:
        """`reached` are the functions that its IR names, which its code need not."""
        if function not in self._texts:
            return self.whole
        owners = list(dict.fromkeys([_COMMON, function, *(name for name in reached if name in self._texts)]))
        seen = set(owners)
        for owner in owners:  # grows as we go
            owners += self._links[owner] - seen
            seen |= self._links[owner]
        return digest(*(self._digests[owner] for owner in sorted(owners)))


def _cut(assembly: str) -> dict[str, str]:
    """By owner. What stands between two functions, such as a table of constants, goes with the second."""
    texts: defaultdict[str, str] = defaultdict(str)
    position = 0
    for begin in _BEGIN.finditer(assembly):
        end = _END.search(assembly, begin.end())
        if end is None or begin.start() < position or not _SYMBOL.fullmatch(begin[1]):
            return {}
        if not position:
            position = assembly.rfind("\n", 0, begin.start()) + 1
            texts[_COMMON] = assembly[:position]
        texts[begin[1]] += assembly[position : end.end()]
        position = end.end()

    def to_kernel(entry: re.Match[str]) -> str:
        name = _KERNEL_NAME.search(entry[0])
        if name is None or name[1] not in texts:
            return entry[0]
        texts[name[1]] += entry[0]
        return ""

    def to_symbol(assignment: re.Match[str]) -> str:
        texts[assignment[1]] += assignment[0]
        return ""

    texts[_COMMON] += _ASSIGNMENT.sub(to_symbol, _KERNEL_METADATA.sub(to_kernel, assembly[position:]))
    return dict(texts)


def _links(texts: dict[str, str]) -> dict[str, set[str]]:
    """Every function has the common piece anyway, so naming that links nothing."""
    definers = defaultdict(set, {owner: {owner} for owner in texts if owner != _COMMON})
    for owner, text in texts.items():
        for assigned, labelled in _DEFINITION.findall("\n" + text.partition("\n  - .")[0]) if owner != _COMMON else ():
            definers[assigned or labelled].add(owner)
    links: dict[str, set[str]] = {owner: set() for owner in texts}
    for owner, text in texts.items():
        for symbol in definers.keys() & set(text.translate(_BETWEEN_SYMBOLS).split()):
            for definer in definers[symbol]:
                links[owner].add(definer)
                links[definer].add(owner)
    return links
