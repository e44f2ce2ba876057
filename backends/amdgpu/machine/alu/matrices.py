"""D = A * B + C, for matrices that are spread over the lanes of a wave.

Operands are arrays `[wave, lane, item]`: the elements that each lane holds, in the order of its registers. In a
record they are `Items`. The layouts are those of AMD's manuals.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt import bits, floats
from wavecheck.backends.simt.items import Arrange, Items, Multiply, each, product
from wavecheck.backends.simt.minifloats import Minifloat
from wavecheck.backends.simt.terms import Value

Element = str | Minifloat

MFMA_LANES = 64
WMMA_SIZE = 16
_VIEWS = {"f64": "<f8", "f32": "<f4", "f16": "<f2", "i32": "<i4", "i8": "i1", "u8": "u1"}


def elements(words: Value, kind: Element) -> Value:
    """The items in a lane's registers."""
    if isinstance(kind, Minifloat):
        return each(kind.decode, _fields(words, kind.bits))
    if kind in _VIEWS:
        return words.view(_VIEWS[kind])
    if kind == "bf16":
        return floats.from_bfloat16(words.view(np.uint16))
    if kind == "xf32":  # a float32 of which ten bits of fraction count
        return (floats.to_bits(each(floats.quieted, words.view(np.float32))) >> 13 << 13).view(np.float32)
    nibbles = _fields(words, 4).astype(np.int8)
    return nibbles << 4 >> 4 if kind == "i4" else nibbles


def _fields(words: Value, width: int) -> Value:
    if isinstance(words, Items):
        return Items(bits.unpack_words(words.terms, width))
    return words.view(np.uint8) if width == 8 else np.stack(bits.unpack_words(np.moveaxis(words, 2, 0), width), axis=-1)


def _exact_type(items: Value) -> type:
    return np.float64 if items.dtype.kind == "f" else np.int64


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """For `[..., M, K]`, `[..., K, N]` and `[..., M, N]`. The result is exact for integers, and is not yet rounded."""
    wide = _exact_type(c)
    a, b, total = a.astype(wide), b.astype(wide, order="C"), c.astype(wide, order="C")
    for k in range(a.shape[-1]):  # in a fixed order, so that no BLAS decides the last bit
        total += a[..., k, None] * b[..., k, None, :]
    return total


def fused_multiply_add(a: Value, b: Value, c: Value) -> Value:
    """As `multiply_add`, but rounded after each fused step."""
    for k in range(a.shape[-1]):
        c = floats.fma(a[..., k, None], b[..., k, None, :], c)
    return c


def multiply_items(arrange: Arrange, a: Value, b: Value, c: Value, lanes: int, is_fused: bool = False) -> Value:
    """D's items."""
    if not isinstance(a, Items):
        return arrange(a, b, c, fused_multiply_add if is_fused else multiply_add)
    if is_fused:
        return product(arrange, floats.fma, a, b, c, lanes)
    wide = _exact_type(c)
    return product(arrange, lambda x, y, total: total + x * y, a.astype(wide), b.astype(wide), c.astype(wide), lanes)


def expand_sparse(items: Value, indices: Value) -> Value:
    """Each two items stand for four. Two bits of the lane's index say which of them each is."""
    count = items.shape[-1]
    places = indices[..., None] >> 2 * np.arange(count) & 3
    chosen = np.where(places[..., None] == np.arange(4), items[..., None].astype(_exact_type(items)), 0)
    return (chosen[:, :, ::2] + chosen[:, :, 1::2]).reshape(*items.shape[:2], 2 * count)


class Tiling(NamedTuple):
    """How an instruction that multiplies `blocks` pairs of matrices into squares of `size` spreads them over lanes."""

    size: int
    blocks: int
    band: int  # how many neighbouring rows of D a lane holds
    lanes: int = MFMA_LANES

    def factor(self, items: Value, run: int | None = None) -> Value:
        """A, or B transposed, as `[wave, block, size, K]`. Lanes count rows first, then blocks, then runs of K.

        By default a lane's items are one run.
        """
        count = items.shape[-1]
        spread = items.reshape(len(items), -1, self.blocks, self.size, count // (run or count), run or count)
        return spread.transpose(0, 2, 3, 4, 1, 5).reshape(len(items), self.blocks, self.size, -1)

    def gather(self, items: Value) -> Value:
        """C, as `[wave, block, row, column]`."""
        return items.reshape(len(items), -1)[:, _places(self)]

    def scatter(self, result: Value) -> Value:
        """The inverse of `gather`."""
        items = result.reshape(len(result), -1)[:, np.argsort(_places(self), axis=None)]
        return items.reshape(len(result), self.lanes, -1)


@cache
def _places(tiling: Tiling) -> Value:
    """For each `[block, row, column]` of D, its index among a wave's `[lane, item]`."""
    size, blocks, band, lanes = tiling
    bands = min(lanes // size, size // band)  # side by side in a register; and blocks:
    abreast = lanes // size // bands
    places = np.arange(blocks * size**2).reshape(bands, abreast, size, blocks // abreast, -1, band)
    return places.transpose(3, 1, 4, 0, 5, 2).reshape(blocks, size, size)


def replicated_wmma(a: Value, b: Value, c: Value, multiply: Multiply) -> Value:
    """gfx11's: each 16 lanes hold a copy of A's rows and B's columns, and take turns with the rows of C and D."""
    copies = a.shape[1] // WMMA_SIZE
    rows, columns, addend = (items.reshape(len(items), copies, WMMA_SIZE, -1) for items in (a, b, c))
    own_rows = np.stack([rows[:, copy, copy::copies] for copy in range(copies)], axis=1)
    result = multiply(own_rows, columns.swapaxes(2, 3), addend.swapaxes(2, 3))
    return result.swapaxes(2, 3).reshape(len(result), copies * WMMA_SIZE, -1)


def shared_wmma(a: Value, b: Value, c: Value, multiply: Multiply, depth: int) -> Value:
    """gfx12's: nothing is held twice. In wave64, lane n + 32 takes over the second half of what lane n has in wave32,
    unless that is a single register."""

    def in_wave32(items: Value, count: int) -> Value:
        return items[:, :32] if items.shape[-1] == count else np.concatenate([items[:, :32], items[:, 32:]], axis=-1)

    tiling = Tiling(WMMA_SIZE, 1, band=8, lanes=32)
    rows, columns = (tiling.factor(in_wave32(items, depth // 2)) for items in (a, b))
    result = tiling.scatter(multiply(rows, columns.swapaxes(2, 3), tiling.gather(in_wave32(c, 8))))
    return result if c.shape[1] == 32 else np.concatenate(np.split(result, 2, axis=-1), axis=1)
