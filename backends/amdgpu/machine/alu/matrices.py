"""D = A * B + C, for matrices that are spread over the lanes of a wave.

Operands are arrays `[wave, lane, item]`: the elements that each lane holds, in the order of its registers.
"""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.convert import MINIFLOATS
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.terms import Value

MFMA_LANES = 64
WMMA_SIZE = 16
_VIEWS = {"f64": "<f8", "f32": "<f4", "f16": "<f2", "i32": "<i4", "i8": "i1", "u8": "u1"}


def elements(words: Value, kind: str) -> Value:
    """The items in a lane's registers."""
    if kind in _VIEWS:
        return words.view(_VIEWS[kind])
    if kind == "bf16":
        return floats.from_bfloat16(words.view(np.uint16))
    if kind in MINIFLOATS:
        return np.asarray(MINIFLOATS[kind].decode(words.view(np.uint8)))
    pairs = words.view(np.uint8)
    nibbles = np.stack([pairs << 4, pairs], axis=-1).reshape(*words.shape[:-1], -1)
    return np.asarray(nibbles.view(np.int8 if kind == "i4" else np.uint8) >> 4)


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """For `[..., M, K]`, `[..., K, N]` and `[..., M, N]`. The result is exact for integers, and is not yet rounded."""
    wide = np.int64 if c.dtype.kind == "i" else np.float64
    a, b, total = a.astype(wide), b.astype(wide), c.astype(wide)
    for k in range(a.shape[-1]):  # in a fixed order, so that no BLAS decides the last bit
        total = total + a[..., k, None] * b[..., k, None, :]
    return total


def fused_multiply_add(a: Value, b: Value, c: Value) -> Value:
    """As `multiply_add`, but rounded after each fused step."""
    for k in range(a.shape[-1]):
        c = floats.fma(a[..., k, None], b[..., k, None, :], c)
    return c


class Mfma(NamedTuple):
    """The layout of an MFMA instruction, which multiplies `blocks` pairs of matrices into squares of `size`."""

    size: int
    blocks: int
    band: int  # how many neighbouring rows of D a lane holds: 4, or 1 in f64

    def factor(self, items: Value) -> Value:
        """A, or B transposed, as `[wave, block, size, K]`. Lanes count rows first, then blocks, then runs of K."""
        spread = items.reshape(len(items), -1, self.blocks, self.size, items.shape[-1])
        return spread.transpose(0, 2, 3, 1, 4).reshape(len(items), self.blocks, self.size, -1)

    @property
    def _places(self) -> Value:
        """For each `[block, row, column]` of D, its index among a wave's `[lane, item]`."""
        items = self.blocks * self.size**2 // MFMA_LANES
        bands = min(MFMA_LANES // self.size, self.size // self.band)  # side by side in a register; and blocks:
        abreast = MFMA_LANES // self.size // bands
        shape = (bands, abreast, self.size, self.blocks // abreast, -1, self.band)
        places = np.arange(MFMA_LANES * items).reshape(shape)
        return places.transpose(3, 1, 4, 0, 5, 2).reshape(self.blocks, self.size, self.size)

    def gather(self, items: Value) -> Value:
        """C, as `[wave, block, row, column]`."""
        return np.asarray(items.reshape(len(items), -1)[:, self._places])

    def scatter(self, result: Value) -> Value:
        """The inverse of `gather`."""
        items = result.reshape(len(result), -1)[:, np.argsort(self._places, axis=None)]
        return items.reshape(len(result), MFMA_LANES, -1)


def wmma(a: Value, b: Value, c: Value) -> Value:
    """Each 16 lanes hold a copy of A's rows and B's columns, and take turns with the rows of C and D."""
    copies = a.shape[1] // WMMA_SIZE
    rows, columns, addend = (each.reshape(len(each), copies, WMMA_SIZE, -1) for each in (a, b, c))
    own_rows = np.stack([rows[:, copy, copy::copies] for copy in range(copies)], axis=1)
    result = multiply_add(own_rows, columns.swapaxes(2, 3), addend.swapaxes(2, 3))
    return result.swapaxes(2, 3).reshape(len(result), copies * WMMA_SIZE, -1)
