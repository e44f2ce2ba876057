"""Choosing the fewest prefixes under which each RUN line sees its own block, and no other."""

from collections.abc import Collection, Sequence
from functools import cache

Runs = frozenset[int]


class Prefixes:
    def __init__(self, enabled: Sequence[Sequence[str]], taken: Collection[str]) -> None:
        """`enabled` lists the prefixes of each run. `taken` ones also serve RUN lines that are not updated."""
        names = dict.fromkeys(name for own in enabled for name in own if name not in taken)
        self.runs_of = {name: frozenset(run for run, own in enumerate(enabled) if name in own) for name in names}
        self.enabled = [[name for name in own if name in names] for own in enabled]
        self.cover = cache(self._cover)

    def _cover(self, runs: Runs) -> tuple[str, ...] | None:
        """Prefixes of which each of these runs has exactly one, and no other run any. Wide ones come first."""
        if not runs:
            return ()
        fitting = [name for name, own in self.runs_of.items() if min(runs) in own and own <= runs]
        for name in sorted(fitting, key=lambda name: -len(self.runs_of[name])):
            if (rest := self.cover(runs - self.runs_of[name])) is not None:
                return (name, *rest)
        return None

    def first_listed(self, runs: Runs) -> tuple[str, ...]:
        """As LLVM's scripts choose: for each run, the first that no other output shares. Some may be left without."""
        chosen: list[str] = []
        for run in sorted(runs):
            left = runs - self.runs_under(chosen)
            chosen += [name for name in self.enabled[run] if self.runs_of[name] <= left][:1]
        return tuple(chosen)

    def runs_under(self, names: Collection[str]) -> Runs:
        return frozenset[int]().union(*(self.runs_of[name] for name in names))

    def are_apart(self, names: Collection[str]) -> bool:
        return len(self.runs_under(names)) == sum(len(self.runs_of[name]) for name in names)
