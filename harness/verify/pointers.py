"""Where pointers aim: apart or at each other, across a 4 GiB boundary, into each space that a flat pointer reaches."""

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.descriptors import FAT_POINTER, RESOURCE, STRIDED_POINTER
from wavecheck.backends.ir.types import PointerType
from wavecheck.backends.simt.sparse import Array
from wavecheck.harness.verify.aims import PointerAims
from wavecheck.harness.verify.descriptors import descriptors

FLAT, GLOBAL, REGION, LOCAL, CONSTANT, PRIVATE, CONSTANT_32 = 0, 1, 2, 3, 4, 5, 6
_BELOW_DESCRIPTOR = {RESOURCE: 0, FAT_POINTER: 32, STRIDED_POINTER: 64}  # bits
_REGIONS = 48  # of 2^40 bytes, which no 32-bit index can leave
_NARROW_REGIONS = range(0x2000_0000, 0x5000_0000, 1 << 24)
_LANE_STRIDE = 0x1000
_LOW_WORDS = np.array([0x1000_0000, 0x8000_0000, 0xC000_0000, 1 << 32])


class Pointers:
    """Deals out pointers, each call from a new region."""

    def __init__(self, aims: PointerAims, random: np.random.Generator) -> None:
        self.aims, self.random = aims, random
        self.alignments, self.spaces = aims.alignments, dict(aims.spaces)
        self.dealt = dict.fromkeys((GLOBAL, LOCAL, PRIVATE), 0)

    def copy(self, random: np.random.Generator) -> "Pointers":
        other = Pointers(self.aims, random)
        other.dealt = dict(self.dealt)
        return other

    def draw(self, type: PointerType, trial: Array, lane: Array, *, argument: bool = False) -> Array:
        """One pointer for each sample. Those of one trial lie a stride apart, by `lane`."""
        if self.spaces.get(type.space) == self.spaces[LOCAL]:  # as NVPTX's cluster space is
            type = PointerType(LOCAL)
        if self.holds_descriptor(type):
            return self._with_descriptor(type.space, trial, lane)
        if type.space == REGION:
            pointers = self._offsets(trial[-1] + 1, 0x1000)[trial]
        elif type.space in (LOCAL, PRIVATE):
            pointers = self._inside(type.space, trial, lane)
        elif type.space == CONSTANT_32:
            pointers = (self._global(trial, lane) & 0xFFF_FFFF) + 0x1000_0000
        elif type.space == FLAT and argument and not self.aims.is_kernel:
            pointers = self._flat(trial, lane)  # a kernel's flat arguments are taken to be global
        elif type.space in (FLAT, GLOBAL, CONSTANT):
            pointers = self._global(trial, lane)
        else:
            raise Unsupported(f"pointers to address space {type.space}")
        if argument and self.aims.tests_pointers:
            null = self.random.choice([0, 0xFFFF_FFFF]) if type.space in (LOCAL, PRIVATE) else 0
            pointers[(self.random.random(trial[-1] + 1) < 0.1)[trial] & (lane % 2 == 0)] = null
        return pointers.astype(np.uint64)

    def holds_descriptor(self, type: PointerType) -> bool:
        return type.space in _BELOW_DESCRIPTOR and type.space not in self.spaces

    def descriptor(self, trial: Array, lane: Array) -> Array:
        """`[word, sample]`. A wave has few different ones, as the code must loop over them."""
        bases = self._global(trial, lane % 3 * 16) & ~3
        return descriptors(self.aims.traits, self.random, bases, trial, self.aims.indexes_buffers)

    def _with_descriptor(self, space: int, trial: Array, lane: Array) -> Array:
        words = self.descriptor(trial, lane).astype(object)
        offsets = (self._offsets(trial[-1] + 1, 96)[trial] + lane * _LANE_STRIDE).astype(object)
        descriptor = sum(word << 32 * number for number, word in enumerate(words))
        return np.asarray(descriptor << _BELOW_DESCRIPTOR[space] | offsets * (space != RESOURCE))

    def near(self, pointers: Array, space: int, wanted: int, trial: Array) -> Array | None:
        """Pointers in the wanted space to the same bytes, or a few accesses further; None if there are none."""
        windows = {FLAT: 0, GLOBAL: 0}
        if not self.aims.is_kernel:
            windows[LOCAL] = self.aims.local_base
            windows |= {} if self.aims.has_atomics else {PRIVATE: self.aims.private_base}
        if space in (CONSTANT, CONSTANT_32, *_BELOW_DESCRIPTOR) or not (
            space == wanted or (wanted == FLAT and space in windows)
        ):
            return None
        trial_count = trial[-1] + 1
        steps = self.random.choice([0, 0, 0, 1, 1, 2, 3, 4, -1, -1, -2, -4], trial_count)
        if self.aims.moves_blocks:  # the code takes many bytes at a time
            steps *= self.random.choice([1, 1, 2, 3, 5, 8, 17], trial_count)
        moved = pointers + (steps * self.random.choice(self.alignments, trial_count))[trial].astype(np.uint64)
        if space in (LOCAL, PRIVATE):
            moved = np.where(moved >> np.uint64(31), pointers, moved)
        return np.asarray(moved + np.uint64(windows[space] if space != wanted else 0))

    def _offsets(self, trial_count: int, limit: int) -> Array:
        """Most suit every access of the function; some only the less aligned ones."""
        alignments = self.random.choice(self.alignments + self.alignments[-1:] * 3 * len(self.alignments), trial_count)
        offsets: Array = self.random.integers(max(limit, 1), size=trial_count) // alignments * alignments
        return offsets

    def _global(self, trial: Array, lane: Array) -> Array:
        trial_count = trial[-1] + 1
        self.dealt[GLOBAL] += 1
        if self.aims.private_base >> 32:
            starts = ((self.dealt[GLOBAL] % _REGIONS + 16) << 40) + self.random.choice(_LOW_WORDS, trial_count)
        else:  # all addresses have 32 bits
            starts = np.full(trial_count, _NARROW_REGIONS[self.dealt[GLOBAL] % _REGIONS])
        starts = starts - self._offsets(trial_count, 96)
        pointers: Array = starts[trial] + lane * max(_LANE_STRIDE, self.alignments[-1])
        return pointers

    def _inside(self, space: int, trial: Array, lane: Array) -> Array:
        room = self.aims.local_room if space == LOCAL else self.aims.private_room
        shares, grain = max(sum(map(self.aims.argument_spaces.count, (space, FLAT))), 1), max(self.alignments[-1], 16)
        share = len(room) // shares // grain * grain
        start = -(-room.start // grain) * grain + self.dealt[space] % shares * share
        self.dealt[space] += 1
        trial_count = trial[-1] + 1
        # The very start of a space is where a negative index leaves it.
        offsets = self._offsets(trial_count, share // 8) * (self.random.random(trial_count) < 0.6)
        stride = share // 2 // (int(lane.max()) + 1) // grain * grain if space == LOCAL else 0
        pointers: Array = start + offsets[trial] + lane * stride
        return pointers

    def _flat(self, trial: Array, lane: Array) -> Array:
        choices = [self._global(trial, lane), self._inside(LOCAL, trial, lane) + self.aims.local_base]
        if not self.aims.has_atomics:  # hardware has no atomics on private memory
            choices.append(self._inside(PRIVATE, trial, lane) + self.aims.private_base)
        by_trial = self.random.integers(len(choices) + 1, size=trial[-1] + 1)[trial]
        by_lane = self.random.integers(len(choices), size=len(trial))
        return np.asarray(np.choose(np.where(by_trial == len(choices), by_lane, by_trial), choices))
