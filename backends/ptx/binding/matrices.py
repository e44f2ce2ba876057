"""The instructions of the tensor cores, which all 32 threads of a warp run as one."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding.accumulators import products_of
from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.operands import SPACES
from wavecheck.backends.ptx.machine import collectives
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import WORD, Block, Registers
from wavecheck.backends.ptx.machine.spaces import GENERIC, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics import matrices, warp
from wavecheck.backends.ptx.semantics.matrices import ELEMENTS, LANE, ROW_BYTES, ElementType
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.syntax.model import Group, Number, Operand
from wavecheck.backends.ptx.types import B32, B64, PRED, TYPES, U32, bits_of, join, split
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

_SHAPE = re.compile(r"m(8|16|64)n(\d{1,3})k(\d{1,3})")
SUMS = ("f16", "f32", "f64", "s32")
_WARPGROUP = 4  # warps


def by_warps(binder: Binder, compute: Callable[..., Sequence[Array]], reads: list[int], writes: list[int]) -> None:
    """`compute` takes the threads, and then each source as unsigned `[warp, lane]`."""
    name = binder.instruction.mnemonic.partition(".")[0]
    gathering = collectives.WarpCollective(name, warp.nothing)

    def is_whole(threads: ThreadSet) -> bool:
        return threads.active.count == WARP_SIZE * threads.active.warps

    def gather(threads: ThreadSet, _: Registers) -> Block | None:
        return threads.block.successors[0] if is_whole(threads) else collectives.in_warp(threads, gathering)

    def run(threads: ThreadSet, registers: Registers) -> None:
        active = threads.active
        if not is_whole(threads):
            _, firsts, sizes = np.unique(active.listed(active.lanes.warps), return_index=True, return_counts=True)
            message = f"{name} needs all {WARP_SIZE} threads of a warp, and has {sizes.min()}"
            raise active.exact.fault(FaultKind.DIVERGENCE, message, int(firsts[sizes.argmin()]))
        sources = (active.listed(bits_of(registers[slot])).reshape(-1, WARP_SIZE) for slot in reads)
        for slot, result in zip(writes, compute(threads, *sources), strict=True):
            registers[slot] = active.widen(result.reshape(active.exact.shape))

    binder.pause(gather, [binder.constant(np.uint32(0xFFFF_FFFF))])
    binder.block.is_costly = True
    binder.emit(run, reads, writes)


def _tile_form(suffixes: Suffixes) -> None:
    suffixes.ignore(("sync", "aligned"))
    if not suffixes.flag("m8n8"):
        raise Unsupported(f"'{suffixes.name}' is supported only in the shape .m8n8")
    suffixes.type(("b16",))


@Binder.handles("ldmatrix stmatrix")
def _transfer_tiles(binder: Binder, suffixes: Suffixes) -> None:
    _tile_form(suffixes)
    count, transposed = int(suffixes.one_of(("x1", "x2", "x4"))[1]), suffixes.flag("trans")
    spelling, stores = suffixes.optional(("shared", "shared::cta")), suffixes.name == "stmatrix"
    place, data = binder.operands(2)[:: 1 if stores else -1]
    words, parts = binder.vector(data, B32, count, writes=not stores), 1 + transposed
    addresses = [binder.temporary() for _ in range(count * parts)]

    def locate(threads: ThreadSet, given: Array) -> list[Array]:
        if (astray := (given % ROW_BYTES != 0) & (8 * count > LANE)).any():
            message = f"a row of a matrix at {given[astray][0]:#x}, which is no multiple of {ROW_BYTES}"
            raise threads.active.exact.fault(FaultKind.ALIGNMENT, message, int(astray.argmax()))
        return [each for tile in range(count) for each in matrices.row_addresses(given, tile, transposed)]

    by_warps(binder, locate, [binder.address(place, spelling)], addresses)
    kind = AccessKind.STORE if stores else AccessKind.LOAD
    access = MemoryOperation(kind, SPACES.get(spelling, GENERIC), WORD // parts, 1, binder.instruction.at)
    for tile, word in enumerate(words):
        pieces = [binder.temporary() for _ in range(parts)]
        if stores:
            binder.compute_several(partial(split, count=parts), [(word, U32)], pieces)
        for address, piece in zip(addresses[tile * parts :], pieces, strict=False):
            binder.access(access, address, [piece] * stores, [piece] * (not stores))
        if not stores:
            binder.compute(join, *((piece, TYPES[f"u{32 // parts}"]) for piece in pieces), into=word)


@Binder.handles("movmatrix")
def _transpose(binder: Binder, suffixes: Suffixes) -> None:
    _tile_form(suffixes)
    suffixes.one_of(("trans",))
    result, source = binder.operands(2)
    reads, writes = [binder.source(source, B32)], [binder.destination(result, B32)]
    by_warps(binder, lambda _, words: matrices.transposed_tile(words), reads, writes)


class _Product(NamedTuple):
    """The suffixes that `mma` and `wgmma` share."""

    rows: int
    columns: int
    depth: int
    result: str
    a: ElementType
    b: ElementType
    saturates: bool
    counts_differences: bool


def _product(binder: Binder, suffixes: Suffixes) -> _Product:
    suffixes.ignore(("sync", "aligned", "popc", "and", "rn"))
    if any(word.startswith(("sp", "kind::", "rz", "rm", "rp")) for word in suffixes.rest):
        raise Unsupported(f"sparse, block-scaled and directed forms of '{suffixes.name}' are not supported")
    if not (shape := next(filter(None, map(_SHAPE.fullmatch, suffixes.rest)), None)):
        binder.fail(f"{suffixes.name} needs a shape, such as .m16n8k16")
    suffixes.flag(shape[0])
    result, a, b = suffixes.one_of(SUMS), ELEMENTS[suffixes.one_of(ELEMENTS)], ELEMENTS[suffixes.one_of(ELEMENTS)]
    rows, columns, depth = map(int, shape.groups())
    if (rows, depth, a.bits) == (8, 4, 16):
        raise Unsupported("mma.m8n8k4 on .f16 is not supported")
    row_bits, (short, long) = depth * a.bits, ((256, 1024) if a.bits == 64 else (128, 256))
    if suffixes.name == "wgmma":
        fits = (rows, row_bits) == (64, 256) and columns in range(8, 257, 8)
    else:
        fits = rows <= 16 and columns == 8 and short <= row_bits <= long and row_bits.bit_count() == 1
    if not fits or a.bits != b.bits:
        binder.fail(f"{suffixes.name} has no shape .{shape[0]} for these types")
    return _Product(min(rows, 16), columns, depth, result, a, b, suffixes.flag("satfinite"), suffixes.flag("xor"))


def _fragment(binder: Binder, operand: Operand, elements: int, element: ElementType, writes: bool = False) -> list[int]:
    type = B64 if element.bits == 64 else B32
    return binder.vector(operand, type, elements * element.bits // type.bits // WARP_SIZE, writes=writes)


@Binder.handles("mma")
def _multiply(binder: Binder, suffixes: Suffixes) -> None:
    form = _product(binder, suffixes)
    addend, (d, a, b, c) = ELEMENTS[suffixes.one_of(SUMS)], binder.operands(4)
    suffixes.one_of(("row",))
    suffixes.one_of(("col",))
    left, right = _fragment(binder, a, form.rows * form.depth, form.a), _fragment(binder, b, 8 * form.depth, form.b)

    def compute(_: ThreadSet, *words: Array) -> list[Array]:
        factors = len(left) + len(right)
        a = matrices.factor(words[: len(left)], form.a, form.rows)
        b = matrices.factor(words[len(left) : factors], form.b, 8)
        total = matrices.product(a, b, form.counts_differences) + matrices.accumulator(
            words[factors:], addend, form.rows
        )
        return matrices.fragment_of(total, form.result, form.saturates)

    reads = [*left, *right, *_fragment(binder, c, 8 * form.rows, addend)]
    by_warps(binder, compute, reads, _fragment(binder, d, 8 * form.rows, ELEMENTS[form.result], writes=True))


class _Described(NamedTuple):
    """Rows of A, or columns of B, that `wgmma` reads from shared memory."""

    element: ElementType
    length: int
    is_k_major: bool
    site: int

    def load(self, threads: ThreadSet, descriptor: Array, first: Array | int) -> Array:
        """The lanes of a warp share the work, 16 bytes each at a time."""
        active, total, loaded = threads.active, 2 * self.length, []
        access = MemoryOperation(AccessKind.LOAD, SHARED, WORD, ROW_BYTES // WORD, self.site)
        for start in range(0, total, WARP_SIZE):
            outer, inner = np.divmod((start + LANE) % total, 2 if self.is_k_major else self.length // 8)
            outer, inner = (outer + first, inner) if self.is_k_major else (outer, inner + first // 8)
            addresses = matrices.described_address(descriptor, outer, inner, self.is_k_major)
            addresses = addresses.reshape(active.exact.shape)
            words = threads.batch.spaces.perform(access, active, active.widen(addresses))
            products_of(threads).reading(active.exact, addresses)
            loaded.append(np.stack([active.listed(word).reshape(-1, WARP_SIZE) for word in words], axis=2))
        elements = self.element.unpack(np.concatenate(loaded, axis=1)[:, :total])
        if self.is_k_major:
            return elements.reshape(len(elements), self.length, -1)
        return elements.reshape(len(elements), -1, self.length).transpose(0, 2, 1)


def _choice(binder: Binder, operand: Operand, choices: tuple[int, int]) -> int:
    if not isinstance(operand, Number) or operand.value not in choices:
        binder.fail("expected {} or {}".format(*choices), operand)
    return int(operand.value)


@Binder.handles("wgmma")
def _multiply_in_warpgroup(binder: Binder, suffixes: Suffixes) -> None:
    """Each warp of the four has 16 rows."""
    if (action := suffixes.one_of(("mma_async", "fence", "commit_group", "wait_group"))) != "mma_async":
        suffixes.ignore(("sync", "aligned"))
        if action == "commit_group":
            binder.act(lambda threads: products_of(threads).commit(threads.active.exact))
        elif action == "wait_group":
            pending = binder.group_count(binder.operands(1)[0])
            binder.act(lambda threads: products_of(threads).wait(threads.active.exact, pending))
        return
    form = _product(binder, suffixes)
    in_registers = any(isinstance(each, Group) for each in binder.instruction.operands[1:2])
    scales, transposes = 2 * (form.result != "s32"), (2 - in_registers) * (form.a.bits == 16)
    d, a, b, adds, *choices = binder.operands(4 + scales + transposes)
    sign = np.prod([_choice(binder, each, (1, -1)) for each in choices[:scales]])
    *_, a_flipped, b_flipped = 0, 0, *(_choice(binder, each, (0, 1)) for each in choices[scales:])
    rows = _Described(form.a, form.rows, not a_flipped, binder.instruction.at)
    columns = _Described(form.b, form.columns, not b_flipped, binder.instruction.at)
    left = _fragment(binder, a, form.rows * form.depth, form.a) if in_registers else [binder.source(a, B64)]

    def compute(threads: ThreadSet, adds: Array, descriptor: Array, *words: Array) -> list[Array]:
        active = threads.active
        rank = active.listed(active.lanes.threads)[::WARP_SIZE, None].astype(np.uint32) // WARP_SIZE % _WARPGROUP
        if in_registers:
            a = matrices.factor(words[: len(left)], form.a, form.rows)
        else:
            a = rows.load(threads, words[0], rank * form.rows)
        total = sign * matrices.product(a, columns.load(threads, descriptor, 0), False)
        old = matrices.accumulator(words[len(left) :], ELEMENTS[form.result], form.rows)
        return matrices.fragment_of(np.where(adds[:, :1, None], total + old, total), form.result, form.saturates)

    sums = partial(_fragment, binder, d, form.rows * form.columns, ELEMENTS[form.result])
    reads = [binder.source(adds, PRED), binder.source(b, B64), *left, *sums()]
    by_warps(binder, compute, reads, sums(writes=True))
