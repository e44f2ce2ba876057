"""Makes trials: arguments and memory, in mixes that range from all edge values to all noise."""

from enum import Enum
from functools import lru_cache
from itertools import combinations

import numpy as np

from wavecheck.backends.integers import align_up
from wavecheck.backends.ir.types import I8, I32, I64, DataLayout, FloatType, IntType, PointerType, Type, leaves
from wavecheck.backends.simt.arrays import remainder, run_numbers, run_starts
from wavecheck.backends.simt.sparse import Array, Contents
from wavecheck.backends.trials import Leaves, Space, Trials
from wavecheck.harness.verify.aims import Aims
from wavecheck.harness.verify.descriptors import descriptor_halves
from wavecheck.harness.verify.groups import caller_groups, grid, kernel_groups
from wavecheck.harness.verify.pointers import FLAT, Pointers
from wavecheck.harness.verify.values import CHOICES, CORES, Style, Values

CORE, EDGE, CONSTANTS, TINY, SMALL, SIGNED, SCALED, RANDOM, SPARSE, SUBTLE = Style

# A mix is the styles from which a trial draws its values.
_PAIRS = [CORE] * 8
_MIXED = [CORE, EDGE, CONSTANTS, SMALL, SIGNED, SCALED, RANDOM, SPARSE]
_EDGES = [EDGE, EDGE, EDGE, EDGE, CORE, CORE, CONSTANTS, SPARSE]
_PATTERNS = [SPARSE, SPARSE, SPARSE, SPARSE, SPARSE, SPARSE, EDGE, SMALL]
_OWN = [CONSTANTS, CONSTANTS, CONSTANTS, CONSTANTS, CONSTANTS, TINY, SCALED, RANDOM]
_INDICES = [TINY, TINY, TINY, SMALL, SMALL, SMALL, SMALL, SMALL]
_AROUND_ZERO = [SIGNED] * 8
_HALF_SMALL = [TINY, SMALL, SMALL, SMALL, SCALED, SCALED, RANDOM, RANDOM]
_ORDINARY = [SCALED] * 8
_NOISE = [RANDOM] * 8
_TINY = [TINY] * 8
_SPARE_MIXES = [11, 13]  # of the widest round, which has others like them

RELATED = 0.12  # the share of numbers that are made from another
ALIASED = 0.2  # the share of trials in which a pointer argument is aimed at or beside another
ALIASING_POINTERS = 8
_PALETTE_WORDS, _MOST_PALETTES = 12288, 512  # in all


class Breadth(Enum):
    """The mixes of sixteen trials in turn. Narrower ones are for functions that are undefined on most inputs."""

    WIDE = (
        *(_PAIRS, _MIXED, _INDICES, _ORDINARY, _PAIRS, _EDGES, _HALF_SMALL, _NOISE),
        *(_PAIRS, _OWN, _AROUND_ZERO, _ORDINARY, _PATTERNS, _EDGES, _MIXED, _HALF_SMALL),
    )
    SMALL = (_INDICES, _TINY, _HALF_SMALL, _INDICES, _AROUND_ZERO, _TINY, _OWN, _INDICES) * 2
    TINY = (_TINY,) * 16


class Inputs:
    """A seeded source of trials, and of what external callees return, for one function."""

    def __init__(self, aims: Aims, layout: DataLayout, random: np.random.Generator) -> None:
        self.aims, self.layout, self.random = aims, layout, random
        self.values, self.pointers = Values(aims.values, random), Pointers(aims.pointers, random)
        self.mixes = np.array(Breadth.WIDE.value)

    def copy(self) -> "Inputs":
        """It goes on from where this is."""
        other = Inputs(self.aims, self.layout, np.random.default_rng(0))
        other.random.bit_generator.state = self.random.bit_generator.state
        other.values, other.pointers = self.values.copy(other.random), self.pointers.copy(other.random)
        other.mixes = self.mixes
        return other

    def trials(self, trial_count: int, breadth: Breadth) -> Trials:
        aims = self.aims
        self.mixes = np.array(breadth.value)
        if breadth == Breadth.WIDE and aims.values.has_subtle_inputs:
            self.mixes[_SPARE_MIXES] = SUBTLE
        if aims.is_kernel:
            groups = kernel_groups(aims.groups, trial_count)
        else:
            groups = caller_groups(aims.groups, trial_count, self.random)
        trial_count = groups.size.shape[1]
        if aims.is_kernel:
            by_trial = self._arguments(np.arange(trial_count), np.zeros(trial_count, int))
            arguments = [[leaf[groups.trial] for leaf in value] for value in by_trial]
        else:
            arguments = self._arguments(groups.trial, remainder(groups.item, 2 * aims.groups.wave_size))
            self._let_lanes_agree(arguments, groups.trial)
            self._pass_lane_count(arguments, groups.trial)
        seed, palettes = int(self.random.integers(1 << 32)), self._palettes(trial_count)
        contents = {space: Contents(seed + index, palettes) for index, space in enumerate(Space)}
        ids, counts = grid(aims.groups, trial_count, self.random, tame=breadth != Breadth.WIDE)
        return Trials(seed, groups.trial, groups.item, groups.size, ids, counts, arguments, contents)

    def result(self, type: Type, trial: Array, item: Array) -> Leaves:
        """What an external callee returns to some threads."""
        return [
            self.pointers.draw(leaf, trial, item)
            if isinstance(leaf, PointerType)
            else self.values.draw(leaf, self._styles(trial, trial.shape))
            for leaf in leaves(type)
        ]

    def _styles(self, trial: Array, shape: tuple[int, ...]) -> Array:
        count, length = self.mixes.shape
        return np.asarray(self.mixes.take(self.random.integers(length, size=shape) + remainder(trial, count) * length))

    def _arguments(self, trial: Array, lane: Array) -> list[Leaves]:
        """One value of each argument for each sample."""
        parameters = self.aims.parameters
        types = [leaf for parameter in parameters for leaf in leaves(parameter.type)]
        numbers = iter(self._numbers([each for each in types if not isinstance(each, PointerType)], trial))
        arguments = [
            [
                self.pointers.draw(leaf, trial, lane, argument=True) if isinstance(leaf, PointerType) else next(numbers)
                for leaf in leaves(parameter.type)
            ]
            for parameter in parameters
        ]
        self._let_pointers_alias(arguments, trial)
        for parameter, value in zip(parameters, arguments, strict=True) if self.aims.has_descriptor_words else ():
            descriptor = self.pointers.descriptor(trial, lane)
            for leaf, word in parameter.descriptor_words:
                value[leaf] = descriptor[word]
        return arguments

    def _numbers(self, types: list[Type], trial: Array) -> Leaves:
        drawn: dict[int, Array] = {}
        paired = np.flatnonzero((self.mixes == CORE).all(axis=1)[remainder(trial, len(self.mixes))])
        turn = np.arange(len(paired))
        for type in dict.fromkeys(types):
            columns = np.array([index for index, each in enumerate(types) if each == type])
            values = self.values.draw(type, self._styles(trial, (len(columns), len(trial))))
            chosen = np.flatnonzero(self.random.random(values.shape) < RELATED)
            others = self.random.integers(len(columns), size=len(chosen)) * len(trial) + remainder(chosen, len(trial))
            values.put(chosen, self.values.related(type, values.take(others)))
            # An orthogonal array: each block of 49 samples has every pair of core values in any two columns.
            cores = remainder(turn + columns[:, None] * (turn // CORES), CORES) + turn // CORES**2 * CORES
            values[:, paired] = self.values.table(type)[CORE].take(remainder(cores, CHOICES))
            drawn.update(zip(columns.tolist(), values, strict=True))
        return [drawn[index] for index in range(len(types))]

    def _let_pointers_alias(self, arguments: list[Leaves], trial: Array) -> None:
        pointers = [
            (parameter.type.space, value)
            for parameter, value in zip(self.aims.parameters, arguments, strict=True)
            if isinstance(parameter.type, PointerType) and parameter.may_alias
        ]
        for first, second in combinations(pointers[:ALIASING_POINTERS], 2):
            (space, value), (other_space, other) = (first, second) if first[0] == FLAT else (second, first)
            near = self.pointers.near(other[0], other_space, space, trial)
            if near is not None:
                share = ALIASED * (1 + 2 * self.aims.pointers.moves_blocks) / (len(pointers) - 1)
                chosen = (self.random.random(trial[-1] + 1) < share)[trial]
                value[0] = np.where(chosen, near, value[0])

    def _let_lanes_agree(self, arguments: list[Leaves], trial: Array) -> None:
        firsts = run_starts(trial)
        leader = firsts[run_numbers(firsts, len(trial))]
        threads, calm = np.arange(len(trial)), self.random.random(trial[-1] + 1) < 0.25
        for parameter, value in zip(self.aims.parameters, arguments, strict=True):
            agree = (calm & (self.random.random(len(calm)) < 0.6)) | parameter.is_uniform
            source = np.where(agree[trial], leader, threads)
            if parameter.repeats_by_row:
                source = leader + (source - leader) % 16
            value[:] = [leaf[source] for leaf in value]

    def _pass_lane_count(self, arguments: list[Leaves], trial: Array) -> None:
        for parameter, value in zip(self.aims.parameters, arguments, strict=True):
            if (shift := parameter.lane_count_at) is not None:
                counts = np.bincount(trial)[trial].astype(np.uint64)
                value[0] = (value[0] & ~np.uint64(0x7F << shift) | counts << np.uint64(shift)) & np.uint64(0xFFFF_FFFF)

    def _palettes(self, trial_count: int) -> Array:
        """Words of memory. A row serves one of the types that the function loads, or all of them mixed."""
        loaded = self.aims.loaded or (I32,)
        rows = np.arange(min(align_up(trial_count, len(self.mixes)), _MOST_PALETTES))[:, None]
        words = np.stack([self._words(type, len(rows)) for type in loaded])
        pure = (rows + rows // len(self.mixes)) % (len(loaded) + 1)
        chosen = np.where(pure < len(loaded), pure, self.random.integers(len(loaded), size=words.shape[1:]))
        return np.asarray(words.take(chosen * words[0].size + np.arange(words[0].size).reshape(words[0].shape)))

    def _words(self, type: Type, rows: int) -> Array:
        if isinstance(type, IntType | FloatType) and type.bits not in (1, 8, 16, 32, 64):
            type = I8 if type.bits < 8 else I32 if type.bits < 32 else I64
        if isinstance(type, PointerType) and self.pointers.holds_descriptor(type):
            return descriptor_halves(self.aims.pointers.traits, self.random, (rows, _PALETTE_WORDS // rows))
        size = self.layout.store_size(type)
        shape = (rows, _PALETTE_WORDS // rows * 8 // size)
        if isinstance(type, PointerType):
            row, column = np.indices(shape)
            elements = self.pointers.draw(type, row.ravel(), column.ravel()).reshape(shape)
        else:
            elements = self.values.draw(type, self._styles(np.arange(rows)[:, None], shape))
            kin = self.random.random(rows) < 2 * RELATED  # rows made from their first element
            elements[kin] = self.values.related(type, elements[kin, 0].repeat(shape[1])).reshape(-1, shape[1])
        return elements.astype(f"u{size}").view(np.uint64)


def first_round(aims: Aims, layout: DataLayout, seed: int, trial_count: int) -> tuple[Inputs, Trials]:
    """The widest trials, and the source that goes on from them. Both are the caller's own."""
    inputs, trials = _shared_round(aims, layout, seed, trial_count)
    return inputs.copy(), trials.copy()


@lru_cache(maxsize=8)
def _shared_round(aims: Aims, layout: DataLayout, seed: int, trial_count: int) -> tuple[Inputs, Trials]:
    inputs = Inputs(aims, layout, np.random.default_rng(seed))
    trials = inputs.trials(trial_count, Breadth.WIDE)
    for leaf in (leaf for value in trials.arguments for leaf in value):
        leaf.flags.writeable = False
    return inputs, trials
