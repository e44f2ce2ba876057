"""`wmma`, which CUDA's `nvcuda::wmma` compiles to. PTX keeps its fragments opaque, so the layout is our own.

Element `e` of lane `l` is number `32 * e + l` of the matrix, by rows. A fragment with room to spare repeats the matrix.
"""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.matrices import SUMS, by_warps
from wavecheck.backends.ptx.binding.operands import SPACES
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.spaces import GENERIC
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics import matrices
from wavecheck.backends.ptx.semantics.matrices import ELEMENTS, LANE
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Operand
from wavecheck.backends.ptx.types import B32, B64, U32, join, split
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

_SHAPES = {f"m{m}n{n}k{k}": (m, n, k) for m, n, k in ((16, 16, 16), (32, 8, 16), (8, 32, 16), (16, 16, 8), (8, 8, 4))}
_LAYOUTS = ("row", "col")


class _Fragment(NamedTuple):
    rows: int
    columns: int
    type: str
    per_lane: int  # elements

    def slots(self, binder: Binder, operand: Operand, writes: bool = False) -> list[int]:
        bits = ELEMENTS[self.type].bits
        return binder.vector(operand, B64 if bits == 64 else B32, self.per_lane * bits // max(bits, 32), writes=writes)

    def matrix(self, words: tuple[Array, ...]) -> Array:
        by_lane = ELEMENTS[self.type].unpack(np.stack(words, axis=2)).reshape(-1, WARP_SIZE, self.per_lane)
        flat = by_lane.transpose(0, 2, 1).reshape(len(by_lane), -1)
        return flat[:, : self.rows * self.columns].reshape(-1, self.rows, self.columns)


def _fragment(role: str, shape: tuple[int, int, int], type: str) -> _Fragment:
    m, n, k = shape
    rows, columns = {"a": (m, k), "b": (k, n)}.get(role, (m, n))
    return _Fragment(rows, columns, type, 16 if role in "ab" and type == "f16" else rows * columns // WARP_SIZE)


@Binder.handles("wmma")
def _bind(binder: Binder, suffixes: Suffixes) -> None:
    if {"b1", "s4", "u4", "rz", "rm", "rp"} & set(suffixes.rest) or not _SHAPES.keys() & set(suffixes.rest):
        raise Unsupported("wmma on elements of less than a byte, or with directed rounding, is not supported")
    suffixes.ignore(("sync", "aligned", "rn"))
    action, shape = suffixes.one_of(("load", "store", "mma")), _SHAPES[suffixes.one_of(_SHAPES)]
    if action == "mma":
        _multiply(binder, suffixes, shape)
    else:
        role = suffixes.one_of(("a", "b", "c") if action == "load" else ("d",))
        _transfer(binder, suffixes, _fragment(role, shape, suffixes.one_of(ELEMENTS)), action == "store")


def _transfer(binder: Binder, suffixes: Suffixes, fragment: _Fragment, stores: bool) -> None:
    by_rows, spelling = suffixes.one_of(_LAYOUTS) == "row", suffixes.optional(("global", "shared", "shared::cta"))
    first, second, *given = binder.operands(3, 1)
    place, data = (first, second) if stores else (second, first)
    dense = binder.constant(np.uint32(fragment.columns if by_rows else fragment.rows))
    slots, size = fragment.slots(binder, data, writes=not stores), ELEMENTS[fragment.type].bits // 8
    kind = AccessKind.STORE if stores else AccessKind.LOAD
    access = MemoryOperation(kind, SPACES.get(spelling, GENERIC), size, 1, binder.instruction.at)

    def transfer(threads: ThreadSet, start: Array, stride: Array, *words: Array) -> list[Array]:
        active, share, loaded = threads.active, fragment.per_lane // len(slots), list[Array]()
        values = [active.widen(part.reshape(active.exact.shape)) for word in words for part in split(word, share)]
        for index in range(fragment.per_lane):
            row, column = divmod((WARP_SIZE * index + LANE) % (fragment.rows * fragment.columns), fragment.columns)
            addresses = start + (row * stride + column if by_rows else column * stride + row) * size
            addresses = active.widen(addresses.reshape(active.exact.shape))
            loaded += map(active.listed, threads.batch.spaces.perform(access, active, addresses, values[index:][:1]))
        return [join(*loaded[index : index + share]) for index in range(0, len(loaded), share)]

    reads = [binder.address(place, spelling), binder.source(given[0], U32) if given else dense]
    by_warps(binder, transfer, reads + slots * stores, slots * (not stores))


def _multiply(binder: Binder, suffixes: Suffixes, shape: tuple[int, int, int]) -> None:
    suffixes.ignore(_LAYOUTS)
    result, saturates = suffixes.one_of(SUMS), suffixes.flag("satfinite")
    factors = [suffixes.one_of(ELEMENTS) for _ in "ab"] if len(suffixes.rest) > 1 else ["f16"] * 2
    types, (d, *operands) = (*factors, suffixes.one_of(SUMS)), binder.operands(4)
    fragments = [_fragment(role, shape, type) for role, type in zip("abc", types, strict=True)]
    slots = [each.slots(binder, operand) for each, operand in zip(fragments, operands, strict=True)]

    def compute(_: ThreadSet, *words: Array) -> list[Array]:
        ends = np.cumsum([len(each) for each in slots])
        a, b, c = (
            each.matrix(words[end - len(own) : end]) for each, own, end in zip(fragments, slots, ends, strict=True)
        )
        return matrices.registers_of((a @ b + c).reshape(len(c), -1, WARP_SIZE).transpose(0, 2, 1), result, saturates)

    reads = [slot for own in slots for slot in own]
    by_warps(binder, compute, reads, _fragment("d", shape, result).slots(binder, d, writes=True))
