"""Shrinks a mismatch to few work-items, and words it for the person who must fix the compiler."""

import shlex
from collections.abc import Callable

import numpy as np

from wavecheck.backends.ir.evaluator.interface import UNPLACED
from wavecheck.backends.ir.model import Function
from wavecheck.backends.ir.types import DataLayout, PointerType, leaves
from wavecheck.backends.simt.sparse import LINE, Array
from wavecheck.backends.trials import Culprits, Setting, Space
from wavecheck.harness.verify.compare import Comparison
from wavecheck.harness.verify.differences import Difference, show_value
from wavecheck.harness.verify.records import Effort
from wavecheck.harness.verify.reference import Reference

SHOWN_LEAVES = 16
SHOWN_LINES = 4
SHOWN_THREADS = 2
_NEAR = 1 << 36  # an address this close to a pointer is named by it


def shrink(found: Comparison, retry: Callable[[Reference, Array], Comparison | None]) -> Comparison:
    """The same kind of mismatch in one world, with as few threads as a short search finds."""
    assert found.difference
    reason = found.difference.reason

    def attempt(threads: Array) -> Comparison | None:
        again = retry(found.reference, threads)
        return again if again and again.difference and again.difference.reason == reason else None

    while found.difference:
        threads, suspect = np.flatnonzero(found.trials.world == found.difference.world), found.difference.thread
        half = len(threads) // 2
        parts = [threads[:1], threads[:half], threads[half:], threads]
        if suspect is not None:
            parts[:1] = [np.array([suspect]), np.union1d(threads[:1], [suspect]), np.union1d(threads[-1:], [suspect])]
        smaller = (attempt(part) for part in parts if 0 < len(part) < len(found.trials.world))
        better = next(filter(None, smaller), None)
        if better is None:
            break
        found = better
    return found


def _ranges(numbers: list[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


class Witness:
    def __init__(self, function: Function, layout: DataLayout, setting: Setting, found: Comparison) -> None:
        assert found.difference
        self.function, self.layout, self.setting = function, layout, setting
        self.reference, self.trials = found.reference, found.trials
        self.difference: Difference = found.difference
        self.threads = np.flatnonzero(self.trials.world == self.difference.world).tolist()
        self.thread = self.threads[0] if self.difference.thread is None else self.difference.thread

    def lines(self, culprits: Culprits, effort: Effort) -> list[str]:
        difference = self.difference
        lines = [*self._inputs(), *self._loads(), *difference.lines]
        culprit = ""
        if difference.byte:
            space, address = difference.byte
            lines[-1] = f"at {self._name_address(space, address & ~3)}: {lines[-1]}"
            culprit = culprits.of_byte(space, address)
        elif difference.leaf is not None:
            culprit = culprits.of_result(difference.leaf, self.threads.index(self.thread))
        if culprit:
            lines.append(f"last written by  {culprit}")
        if effort.replay:
            name = shlex.quote(self.function.name)
            trials = f" --trials {effort.trials}" if effort.trials else ""
            lines.append(f"replay: {effort.replay} --function {name} --seed {effort.seed}{trials} --trace")
        return lines

    def _inputs(self) -> list[str]:
        world, items = self.difference.world, self.trials.item[self.threads]
        if self.function.is_kernel:
            size = "x".join(map(str, self.trials.group_size[:, world]))
            group = ", ".join(map(str, self.trials.group_id[:, world]))
            who = f"work-item{'s' * (len(items) > 1)} {_ranges(items.tolist())} of group ({group}), which is {size}"
            return [who, *filter(None, [self._arguments(self.thread)])]
        lanes = items - items[0] // self.setting.wave_size * self.setting.wave_size
        shown = self.threads if len(self.threads) <= SHOWN_THREADS else [self.thread]
        lines = [f"lane {lanes[self.threads.index(each)]}:  {self._arguments(each) or 'active'}" for each in shown]
        if len(self.threads) > 1:
            whose = f"; lane {lanes[self.threads.index(self.thread)]} goes wrong" * (self.difference.thread is not None)
            lines.append(f"active lanes: {_ranges(lanes.tolist())}{whose}")
        return lines

    def _arguments(self, thread: int) -> str:
        parts = []
        for argument, value in zip(self.function.arguments, self.trials.arguments, strict=True):
            pairs = list(zip(leaves(argument.type), value, strict=True))
            shown = [show_value(self.layout, type, int(leaf[thread])) for type, leaf in pairs[:SHOWN_LEAVES]]
            text = ", ".join(shown + ["..."] * (len(pairs) > SHOWN_LEAVES))
            parts.append(f"%{argument.name} = {text if len(pairs) == 1 else f'<{text}>'}")
        return "  ".join(parts)

    def _loads(self) -> list[str]:
        """The memory that the IR read, as it was at the start."""
        lines = []
        for name, memory in self.reference.outcome.memories.items():
            worlds, starts = memory.lines()
            untouched = ~memory.plane("written")[: len(worlds) * LINE].reshape(-1, LINE).any(axis=1)
            read = (untouched | bool(self.difference.byte and len(worlds) == 1)) & (worlds == self.difference.world)
            for start, data in zip(
                starts[read].tolist(), memory.contents.lines(worlds[read], starts[read]), strict=True
            ):
                if name == Space.GLOBAL or start & 0xFFFF_FFFF not in UNPLACED:
                    words = " ".join(f"{word:#010x}" for word in data.view("<u4"))
                    lines.append(f"memory at {self._name_address(Space(name), start)}: {words}")
        return lines[:SHOWN_LINES] + [f"and {len(lines) - SHOWN_LINES} more lines of memory"] * (
            len(lines) > SHOWN_LINES
        )

    def _name_address(self, space: Space, address: int) -> str:
        if space == Space.PRIVATE:
            return f"private {address & 0xFFFF_FFFF:#x} of work-item {address >> 32}"
        bases = {
            f"%{argument.name}": int(value[0][self.thread])
            for argument, value in zip(self.function.arguments, self.trials.arguments, strict=True)
            if isinstance(argument.type, PointerType) and argument.type.space in self.setting.spaces
            if self.setting.spaces[argument.type.space].memory == space
        }
        bases |= {
            f"@{name}": base
            for name, base in self.setting.addresses.items()
            if (base >> 32 == 0) == (space == Space.LOCAL)
        }
        name = min(bases, key=lambda name: abs(address + LINE - bases[name]), default="")
        if not name or abs(address - bases[name]) > _NEAR:
            return f"{space} {address:#x}"
        return name + f"{address - bases[name]:+}" * (address != bases[name])
