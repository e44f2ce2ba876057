"""Matrix products, whose operands are spread over the lanes of a whole wave: MFMA and WMMA."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.evaluator.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, in_any_element, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.amdgcn.conversions import small_floats
from wavecheck.backends.ir.evaluator.semantics.floats import sum_in_any_order
from wavecheck.backends.ir.evaluator.semantics.latitude import float_result
from wavecheck.backends.ir.evaluator.values import NOWHERE, Elements, reinterpret, stretch
from wavecheck.backends.simt.sparse import Array

_FORMATS = {"f16": HALF, "bf16": BFLOAT, "f32": FLOAT, "f64": DOUBLE}
_MFMA = """
    f32.32x32x1f32 f32.16x16x1f32 f32.4x4x1f32 f32.32x32x2f32 f32.16x16x4f32 f64.16x16x4f64 f64.4x4x4f64
    f32.32x32x4f16 f32.16x16x4f16 f32.4x4x4f16 f32.32x32x8f16 f32.16x16x16f16
    f32.32x32x2bf16 f32.16x16x2bf16 f32.4x4x2bf16 f32.32x32x4bf16 f32.16x16x8bf16
    f32.32x32x4bf16.1k f32.16x16x4bf16.1k f32.4x4x4bf16.1k f32.32x32x8bf16.1k f32.16x16x16bf16.1k
    i32.32x32x4i8 i32.16x16x4i8 i32.4x4x4i8 i32.32x32x8i8 i32.16x16x16i8 i32.32x32x16.i8 i32.16x16x32.i8
""".split()  # noqa: SIM905
_MFMA += [f"f32.{shape}.{a}8.{b}8" for shape in ("16x16x32", "32x32x16") for a in ("fp", "bf") for b in ("fp", "bf")]


class Factor(NamedTuple):
    """Where each element of the result finds its row or its column."""

    numbers: Array  # [item, thread]
    lanes: Array  # [k, element, lane]
    items: Array  # [k, 1, 1]

    def gathered(self, frame: Frame, k: int) -> Array:
        """`[element, thread]`"""
        threads = frame.run.threads
        sources = np.arange(threads.count) - threads.lane + self.lanes[k][:, threads.lane]
        return np.asarray(self.numbers[self.items[k, 0, 0]].take(sources, mode="clip"))


def _numbers(frame: Frame, kind: str, value: Elements, signed: bool = True) -> Array:
    width = int(re.sub(r"\D", "", kind))
    parts = reinterpret(value, width)
    if kind in _FORMATS:
        numbers = _FORMATS[kind].decode(parts.bits)
    else:
        numbers = parts.numbers(signed) if kind[0] == "i" else small_floats(frame, kind, parts.numbers(False))
    return stretch(numbers, (len(numbers), frame.run.threads.count))


def _has_denormals(frame: Frame, kind: str, numbers: Array) -> Array:
    tiny = _FORMATS[kind].smallest_normal if kind in _FORMATS else 0
    return waves.in_any_lane(frame, in_any_element((numbers != 0) & (np.abs(numbers) < tiny)))


def _is_open(frame: Frame, left: Elements, right: Elements) -> Array:
    return waves.in_any_lane(frame, in_any_element(left.is_open) | in_any_element(right.is_open))


def _require_whole_wave(frame: Frame) -> None:
    """The instructions ignore the execution mask."""
    frame.stop_where(~waves.is_whole_wave(frame), "matrix product in part of a wave")


def _product_sum(frame: Frame, format: Format | None, rows: Factor, columns: Factor, addend: Elements) -> Elements:
    """For floats, neither the order of the sum nor its rounding is specified."""
    total = addend.signed() if format is None else format.decode(addend.bits)
    scale, depth = np.abs(total), len(rows.lanes)
    for k in range(depth):
        term = rows.gathered(frame, k) * columns.gathered(frame, k)
        total, scale = total + term, scale + np.abs(term)
    if format is None:
        return Elements.of(addend.width, total)
    return float_result(frame, sum_in_any_order(format, total, total, scale, depth + 1))


def _mfma_places(size: int, blocks: int, count: int, is_double: bool) -> tuple[Array, Array, Array]:
    """The block, row and column of each `[element, lane]` of the result."""
    element, (stripe, column) = np.arange(count)[:, None], np.divmod(np.arange(64), size)
    if is_double and size == 4:
        block, row = stripe % 4, stripe // 4
    else:  # a lane holds runs of consecutive rows, and the blocks lie one under the other
        run = 1 if is_double else 4
        block, row = np.divmod((element // run * (64 // size) + stripe) * run + element % run, size)
    block, row, column = np.broadcast_arrays(block, row, column, element)[:3]
    return block % blocks, row, column


def _regrouped_lanes(lanes: Array, pattern: int) -> Array:
    """`blgp`: the lanes from which B is really read."""
    return [lanes, lanes % 32, lanes % 32 + 32, (lanes + 16) % 64, *(lanes % 16 + 16 * row for row in range(4))][
        pattern
    ]


def _mfma(name: str, frame: Frame, left: Elements, right: Elements, addend: Elements, *modifiers: Elements) -> Elements:
    _require_whole_wave(frame)
    found = re.fullmatch(r"(\w+)\.(\d+)x\d+x(\d+)\.?(\w+)(?:\.1k|\.(\w+))?", name)
    assert found
    result, size, depth, kinds = found[1], int(found[2]), int(found[3]), (found[4], found[5] or found[4])
    broadcast, source, pattern = map(immediate, modifiers)
    a, b = (_numbers(frame, kind, each) for kind, each in zip(kinds, (left, right), strict=True))
    blocks = 64 * len(a) // (size * depth)
    if 1 << broadcast > blocks or source >> broadcast or pattern > 7 or (result == "f64" and broadcast | pattern):
        return addend.open_where(~NOWHERE)
    block, row, column = _mfma_places(size, blocks, len(addend.bits), result == "f64")
    group, item = np.divmod(np.arange(depth)[:, None, None], len(a))
    rows = Factor(a, row + size * ((block >> broadcast << broadcast | source) + blocks * group), item)
    columns = Factor(b, _regrouped_lanes(column + size * (block + blocks * group), pattern), item)
    flushes = _has_denormals(frame, kinds[0], a) | _has_denormals(frame, kinds[1], b)
    product = _product_sum(frame, _FORMATS.get(result), rows, columns, addend)
    return product.open_where(flushes | _is_open(frame, left, right) | addend.is_open)


def _wmma(frame: Frame, kind: str, format: Format | None, a: Array, b: Array, addend: Elements) -> Elements:
    """Each sixteen lanes must hold the same rows and columns."""
    _require_whole_wave(frame)
    threads = frame.run.threads
    lane, item = np.arange(threads.wave_size), np.arange(16)[:, None, None]
    row = np.arange(len(addend.bits))[:, None] * (threads.wave_size // 16) + lane // 16
    rows, columns = (Factor(numbers, lanes + 0 * row * item, item) for numbers, lanes in ((a, row), (b, lane % 16)))
    first = threads.in_lane(threads.lane % 16)
    differs = in_any_element((a != a[:, first]) | (b != b[:, first]))
    flushes = _has_denormals(frame, kind, a) | _has_denormals(frame, kind, b)
    return _product_sum(frame, format, rows, columns, addend).open_where(waves.in_any_lane(frame, differs) | flushes)


def _float_wmma(
    kind: str, frame: Frame, left: Elements, right: Elements, addend: Elements, half: Elements | None = None
) -> Elements:
    a, b = _numbers(frame, kind, left), _numbers(frame, kind, right)
    if half is None:
        result = _wmma(frame, kind, FLOAT, a, b, addend)
    else:  # 16-bit results fill one half of each register, and the other half is not specified
        chosen = addend.rearranged(lambda part: part[immediate(half) :: 2])
        result = _wmma(frame, kind, _FORMATS[kind], a, b, chosen).rearranged(lambda part: part.repeat(2, axis=0))
        result = result.open_where(np.arange(len(addend.bits))[:, None] % 2 != immediate(half))
    return result.open_where(_is_open(frame, left, right) | addend.is_open)


def _integer_wmma(kind: str, frame: Frame, *operands: Elements) -> Elements:
    left_signed, left, right_signed, right, addend, clamp = operands
    a, b = (
        _numbers(frame, kind, each, bool(immediate(signed)))
        for each, signed in ((left, left_signed), (right, right_signed))
    )
    result = _wmma(frame, kind, None, a, b, addend)
    # Whether the clamp applies to the whole sum or to each step is not specified.
    may_clamp = (np.abs(addend.signed()) > (1 << 31) - (1 << 21)) & bool(immediate(clamp))
    return result.open_where(_is_open(frame, left, right) | addend.is_open | may_clamp)


for _name in _MFMA:
    operation(f"llvm.amdgcn.mfma.{_name}")(partial(_mfma, _name))
for _kind in ("f16", "bf16"):
    _names = f"f32.16x16x16.{_kind}", f"{_kind}.16x16x16.{_kind}", f"{_kind}.16x16x16.{_kind}.tied"
    operation(*(f"llvm.amdgcn.wmma.{name}" for name in _names))(partial(_float_wmma, _kind))
for _width in (4, 8):
    operation(f"llvm.amdgcn.wmma.i32.16x16x16.iu{_width}")(partial(_integer_wmma, f"i{_width}"))
