"""Matrices that a warp holds in fragments, or that lie in shared memory. The layouts are those of the PTX manual.

A fragment is a list of registers, each `[warp, lane]`. A matrix is float64 `[warp, row, column]`, in which every
product of two elements is exact. Lane `4 * group + quarter` holds parts of row `group` of each tile of eight rows.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ptx.types import Value, bits_of, unsigned
from wavecheck.backends.simt import bits, floats
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.minifloats import E4M3, E5M2

LANE = np.arange(32, dtype=np.uint32)
ROW_BYTES = 16  # of an 8x8 tile of halves, which is the unit of all layouts in shared memory


class ElementType(NamedTuple):
    bits: int
    decode: Callable[[Array], Array]  # from unsigned codes

    def unpack(self, words: Array) -> Array:
        """With the elements of each word on a new last axis."""
        codes = np.ascontiguousarray(words)[..., None].view(unsigned(max(self.bits, 8)))
        if self.bits < 8:
            codes = codes[..., None] >> np.arange(0, 8, self.bits, dtype=np.uint8) & (1 << self.bits) - 1
        values = _decoded(self).take(codes) if self.bits <= 16 else self.decode(codes).astype(np.float64)
        return values.reshape(*words.shape, -1)


@cache
def _decoded(element: ElementType) -> Array:
    """The value of each code."""
    return element.decode(np.arange(1 << element.bits, dtype=unsigned(max(element.bits, 8)))).astype(np.float64)


ELEMENTS = {
    **{f"f{width}": ElementType(width, lambda code: code.view(f"f{code.itemsize}")) for width in (16, 32, 64)},
    "bf16": ElementType(16, floats.from_bfloat16),
    "tf32": ElementType(32, lambda code: (code >> 13 << 13).view(np.float32)),
    "e4m3": ElementType(8, E4M3.decode),
    "e5m2": ElementType(8, E5M2.decode),
    "s32": ElementType(32, lambda code: code.view(np.int32)),
    "s8": ElementType(8, lambda code: code.view(np.int8)),
    "s4": ElementType(4, lambda code: (code << 4).view(np.int8) >> 4),
    **{name: ElementType(int(name[1:]), np.asarray) for name in ("u8", "u4", "b1")},
}


def factor(fragment: Sequence[Array], element: ElementType, rows: int) -> Array:
    """A, or the transpose of B. Registers go down the tiles, and then across."""
    elements = element.unpack(np.stack(fragment, axis=1))
    tiles = elements.reshape(len(elements), -1, rows // 8, 8, 4 * elements.shape[-1])
    return tiles.transpose(0, 2, 3, 1, 4).reshape(len(elements), rows, -1)


def accumulator(fragment: Sequence[Array], element: ElementType, rows: int) -> Array:
    """C, of which a lane holds two neighbours in each tile."""
    by_lane = element.unpack(np.stack(fragment, axis=2))
    tiles = by_lane.reshape(len(by_lane), 8, 4, -1, rows // 8, 2)
    return tiles.transpose(0, 4, 1, 3, 2, 5).reshape(len(by_lane), rows, -1)


def fragment_of(matrix: Array, type: str, saturates: bool) -> list[Array]:
    """The inverse of `accumulator`."""
    warps, rows, _ = matrix.shape
    by_lane = matrix.reshape(warps, rows // 8, 8, -1, 4, 2).transpose(0, 2, 4, 3, 1, 5).reshape(warps, 32, -1)
    return registers_of(by_lane, type, saturates)


def registers_of(by_lane: Array, type: str, saturates: bool) -> list[Array]:
    """Sums `[warp, lane, element]`, rounded once."""
    if type == "s32":
        codes = bits.saturate(by_lane, np.int32) if saturates else by_lane.astype(np.int64).astype(np.int32)
    else:
        codes = by_lane.astype(f"f{ELEMENTS[type].bits // 8}")
    words = np.ascontiguousarray(codes).view(np.uint64 if type == "f64" else np.uint32)
    return list(np.ascontiguousarray(words.transpose(2, 0, 1)))


def product(a: Array, b_transposed: Array, counts_differences: bool) -> Array:
    """`.xor.popc` counts the places in which two rows of bits differ."""
    b = b_transposed.transpose(0, 2, 1)
    return np.asarray(a @ (1 - b) + (1 - a) @ b if counts_differences else a @ b)


def row_addresses(given: Array, tile: int, transposed: bool) -> list[Array]:
    """Where each lane's word of a tile is, or its two halves. Lanes `8 * tile` and up give its rows' addresses."""
    group, quarter = LANE >> 2, LANE & 3
    if transposed:
        return [given[:, 8 * tile + 2 * quarter + half] + 2 * group for half in range(2)]
    return [given[:, 8 * tile + group] + 4 * quarter]


def transposed_tile(words: Array) -> list[Array]:
    halves = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 8)
    return [halves.transpose(0, 2, 1).reshape(-1, 64).view(np.uint32)]


def described_address(descriptor: Value, outer: Array, inner: Array, is_k_major: bool) -> Array:
    """Where `wgmma` finds 16 bytes of a matrix: the `inner`th such piece of row `outer`, in the order of memory."""
    start, leading, stride = ((bits_of(descriptor) >> low & 0x3FFF).astype(np.uint32) << 4 for low in (0, 16, 32))
    mode, base = ((bits_of(descriptor) >> low).astype(np.uint32) for low in (62, 49))
    pieces = np.where(mode == 0, np.uint32(1), 16 >> mode)  # in a row that is swizzled as one
    # Without a swizzle, the two offsets trade places where the rows run along M or N.
    across, down = (leading, stride) if is_k_major else np.where(mode == 0, (stride, leading), (leading, stride))
    address = start + (outer % 8 * pieces + inner % pieces) * ROW_BYTES + inner // pieces * across + outer // 8 * down
    return np.asarray(address ^ ((address >> 7) - base & pieces - 1) << 4)
