"""Shrinks a mismatch to few work-items, and words it for the person who must fix the compiler."""

import shlex
from collections.abc import Callable

import numpy as np

from wavecheck.backends.ir.evaluator.interface import Expected, VolatileAccess
from wavecheck.backends.ir.model import Function
from wavecheck.backends.ir.packing import from_bytes
from wavecheck.backends.ir.types import I8, I32, DataLayout, FloatType, IntType, PointerType, Type, VectorType, leaves
from wavecheck.backends.simt.sparse import LINE, Array
from wavecheck.backends.trials import Culprits, Leaves, Setting, Space
from wavecheck.harness.verify.compare import Comparison
from wavecheck.harness.verify.differences import Difference, show_expected, show_value
from wavecheck.harness.verify.records import Effort
from wavecheck.harness.verify.reference import Reference

SHOWN_LEAVES = 16
SHOWN_LOADS = 8
SHOWN_THREADS = 2
_NEAR = 1 << 36  # an address this close to a pointer is named by it


def shrink(found: Comparison, retry: Callable[[Reference, Array], Comparison | None]) -> Comparison:
    """The same kind of mismatch in one trial, with as few threads as a short search finds."""
    assert found.difference
    reason = found.difference.reason

    def attempt(threads: Array) -> Comparison | None:
        again = retry(found.reference, threads)
        return again if again and again.difference and again.difference.reason == reason else None

    while found.difference:
        threads, suspect = np.flatnonzero(found.trials.trial == found.difference.trial), found.difference.thread
        half = len(threads) // 2
        parts = [threads[:1], threads[:half], threads[half:], threads]
        if suspect is not None:
            parts[:1] = [np.array([suspect]), np.union1d(threads[:1], [suspect]), np.union1d(threads[-1:], [suspect])]
        smaller = (attempt(part) for part in parts if 0 < len(part) < len(found.trials.trial))
        better = next(filter(None, smaller), None)
        if better is None:
            break
        found = better
    return found


def _ranges(numbers: list[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


class Witness:
    def __init__(
        self,
        function: Function,
        layout: DataLayout,
        setting: Setting,
        found: Comparison,
        accesses: list[VolatileAccess],
    ) -> None:
        """`accesses` are all of the IR's loads and stores."""
        assert found.difference
        self.function, self.layout, self.setting = function, layout, setting
        self.trials, self.accesses = found.trials, [each for each in accesses if not each.is_anywhere]
        self.in_order = bool(found.reference.pair_order)
        self.memories, self.execution = found.memories, found.execution
        self.difference: Difference = found.difference
        self.threads = np.flatnonzero(self.trials.trial == self.difference.trial).tolist()
        self.thread = self.threads[0] if self.difference.thread is None else self.difference.thread
        self.store = self._last_store(*self.difference.byte) if self.difference.byte else None
        if self.store:
            self.thread = int(self.store[0].threads[self.store[1]])

    def lines(self, culprits: Culprits | None, effort: Effort) -> list[str]:
        difference = self.difference
        lines = [*self._inputs(), *self._loads(), *difference.lines]
        culprit = ""
        if difference.byte:
            space, address = difference.byte
            lines.append(self._stored(space, address))
            culprit = culprits.of_byte(space, address) if culprits else ""
        elif culprits and difference.leaf is not None:
            culprit = culprits.of_result(difference.leaf, self.threads.index(self.thread))
        if self.in_order and len(self.threads) > 1:
            lines.append("the IR's atomics go in ascending order here; the other order does not match either")
        if culprit:
            lines.append(f"last written by  {culprit}")
        if effort.replay:
            name = shlex.quote(self.function.name)
            trials = f" --trials {effort.trials}" if effort.trials else ""
            lines.append(f"replay: {effort.replay} --function {name} --seed {effort.seed}{trials} --trace")
        return lines

    def _inputs(self) -> list[str]:
        trial, items = self.difference.trial, self.trials.item[self.threads]
        if self.function.is_kernel:
            size = "x".join(map(str, self.trials.group_size[:, trial]))
            group = ", ".join(map(str, self.trials.group_id[:, trial]))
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
        used = {operand for each in self.function.instructions() for operand in each.operands}
        used |= {each.call.callee for each in self.function.instructions() if each.call}
        return "  ".join(
            f"%{argument.name} = {self._show(argument.type, value, thread)}"
            for argument, value in zip(self.function.arguments, self.trials.arguments, strict=True)
            if argument in used
        )

    def _show(self, type: Type, value: Leaves, index: int) -> str:
        pairs = list(zip(leaves(type), value, strict=True))
        shown = [show_value(self.layout, scalar, int(leaf[index])) for scalar, leaf in pairs[:SHOWN_LEAVES]]
        text = ", ".join(shown + ["..."] * (len(pairs) > SHOWN_LEAVES))
        return text if len(pairs) == 1 else f"<{text}>"

    def _loads(self) -> list[str]:
        lines = []
        for access in self.accesses:
            for row in np.flatnonzero(access.threads == self.thread) if not access.is_store else ():
                load, data = access.instruction, access.data[row : row + 1]
                place = self._name_address(Space(access.memory), int(access.addresses[row]))
                if load.opcode == "load":
                    value = self._show(load.type, from_bytes(self.layout, load.type, data), 0)
                    lines.append(f"%{load.name} = {value}, loaded from {place}")
                elif load.opcode != "alloca":
                    lines.append(f"line {load.line} reads {data.tobytes()[:SHOWN_LEAVES].hex(' ')} from {place}")
        return lines[:SHOWN_LOADS] + [f"and {len(lines) - SHOWN_LOADS} more loads"] * (len(lines) > SHOWN_LOADS)

    def _last_store(self, space: Space, address: int) -> tuple[VolatileAccess, int] | None:
        """The IR's last store to a byte, and which of its rows it is."""
        for access in reversed(self.accesses):
            covers = np.uint64(address) - access.addresses < access.data.shape[1]
            rows = np.flatnonzero(covers & (self.trials.trial[access.threads] == self.difference.trial))
            if access.is_store and access.memory == space and rows.size:
                return access, int(rows[0])
        return None

    def _stored(self, space: Space, address: int) -> str:
        """Both sides' values of the scalar that holds the wrong byte."""
        type: Type = I32
        start, line = address & ~3, ""
        if self.store:
            access, row = self.store
            first, line = int(access.addresses[row]), f" on line {access.instruction.line}"
            stored = access.instruction.operands[0].type if access.instruction.opcode == "store" else I8
            packed = isinstance(stored, VectorType) and self.layout.bits(stored.element) % 8
            type = I8 if packed or not isinstance(stored.scalar, IntType | FloatType | PointerType) else stored.scalar
            start = address - (address - first) % self.layout.store_size(type)
        parts = []
        for who, memory in (("IR", self.memories[space]), ("machine code", self.execution.memory[space])):
            trial, size = np.array([self.difference.trial]), self.layout.store_size(type)
            indices = memory.locate(trial, np.array([start], np.uint64), size).indices[0]
            bits, unpinned = (
                np.array([int.from_bytes(each[indices], "little")], object)
                for each in (memory.data, memory.plane("open", np.uint8))
            )
            verb = "stores" if memory.plane("written")[indices[address - start]] else "leaves"
            parts.append(f"{who} {verb} {show_expected(self.layout, Expected(type, bits, ~unpinned), 0)}")
        return f"at {self._name_address(space, start)}: {parts[0]}{line}, {parts[1]}"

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
