"""A choice of lanes, such as EXEC makes, in each of the forms that instructions need."""

import numpy as np

from wavecheck.backends.simt import masks
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand

_FEW_LANES = 2048  # up to here, the number of NumPy calls matters more than what they do


class LaneMask:
    """`mask` has one integer for each wave, or one for them all. `shape` is (waves, lanes)."""

    __slots__ = ("_active", "_indices", "_words", "bits", "full", "mask", "shape")

    def __init__(self, mask: Array, shape: tuple[int, int]) -> None:
        self.mask, self.shape = mask, shape
        self.bits = mask.tobytes()  # quicker to compare and count than an array
        self.full = not self.bits.lstrip(b"\xff")
        self._active: Array | None = None
        self._words: Array | None = None
        self._indices: Array | None = None

    @property
    def active(self) -> Array:
        if self._active is None:
            self._active = masks.unpack(self.mask)
        return self._active

    @property
    def indices(self) -> Array:
        """Of the chosen lanes, in a flattened `[wave, lane]`."""
        if self._indices is None:
            self._indices = expand(self.active, self.shape).ravel().nonzero()[0]
        return self._indices

    @property
    def first(self) -> Array:
        """Each wave's lowest chosen lane, or 0 if it has none."""
        return np.asarray(np.bitwise_count(~self.mask & self.mask - 1) & self.shape[1] - 1)

    @property
    def empty(self) -> bool:
        return not self.bits.lstrip(b"\0")

    @property
    def sparse(self) -> bool:
        """Whether so few are chosen that picking them out is quicker than working on all."""
        if self.shape[0] * self.shape[1] <= _FEW_LANES:
            return self.empty
        return int.from_bytes(self.bits, "little").bit_count() < 3 * len(self.bits)

    def blend(self, new: Array, old: Array) -> Array:
        """uint32 values: `new` in the chosen lanes, `old` in the others."""
        if self._words is None:
            self._words = masks.unpack_words(self.mask)
        return masks.blend(self._words, new, old)

    def pack(self, conditions: Array) -> Array:
        """The mask of the chosen lanes in which a condition holds."""
        if conditions.shape[1] == 1:
            return masks.collapse(conditions * self.mask)
        return masks.collapse(masks.pack(conditions) if self.full else masks.pack(conditions) & self.mask)

    def where(self, conditions: Array) -> "LaneMask":
        return LaneMask(self.pack(conditions), self.shape)

    def take(self, values: Array) -> Array:
        """The chosen lanes' values, in a shape that is the same for all that `take` returns, or broadcasts to it."""
        if self.full:
            return values
        if values.size == 1:
            return values.ravel()
        if values.shape[1] == 1:
            return values.take(self.indices >> (self.shape[1].bit_length() - 1))
        return values.take(self.indices if len(values) > 1 else self.indices & (self.shape[1] - 1))

    def put(self, taken: Array, old: Array) -> Array:
        """The inverse of `take`: `old`, with new values in the chosen lanes."""
        if self.full:
            return taken
        values = np.empty(self.shape, old.dtype)
        values[...] = old
        values.ravel()[self.indices] = taken
        return values

    def spread(self, taken: Array) -> Array:
        """As `put`, where the other lanes do not matter."""
        if self.full:
            return taken
        if taken.size == 1:
            return taken.reshape(1, 1)
        values = np.zeros(self.shape, taken.dtype)
        values.ravel()[self.indices] = taken
        return values

    def locate(self, index: int, shape: tuple[int, ...]) -> tuple[int, int]:
        """The wave and lane of an element of what `take` gave, which had that shape."""
        return divmod(index, shape[1]) if self.full else divmod(int(self.indices[index]), self.shape[1])
