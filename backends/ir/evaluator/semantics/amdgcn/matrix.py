"""Matrix products, whose operands are spread over the lanes of a whole wave: MFMA and WMMA, dense and sparse."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.amdgcn_names import undefined_product
from wavecheck.backends.ir.evaluator.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, in_any_element, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.amdgcn.small_floats import WIDTHS, small_floats
from wavecheck.backends.ir.evaluator.semantics.floats import sum_in_any_order
from wavecheck.backends.ir.evaluator.semantics.latitude import float_result
from wavecheck.backends.ir.evaluator.values import NOWHERE, Elements, choose, reinterpret, stretch
from wavecheck.backends.simt.sparse import Array

_FORMATS = {"f16": HALF, "bf16": BFLOAT, "f32": FLOAT, "f64": DOUBLE}
_MFMA = """
    f32.32x32x1f32 f32.16x16x1f32 f32.4x4x1f32 f32.32x32x2f32 f32.16x16x4f32 f64.16x16x4f64 f64.4x4x4f64
    f32.32x32x4f16 f32.16x16x4f16 f32.4x4x4f16 f32.32x32x8f16 f32.16x16x16f16
    f32.32x32x2bf16 f32.16x16x2bf16 f32.4x4x2bf16 f32.32x32x4bf16 f32.16x16x8bf16
    f32.32x32x4bf16.1k f32.16x16x4bf16.1k f32.4x4x4bf16.1k f32.32x32x8bf16.1k f32.16x16x16bf16.1k
    i32.32x32x4i8 i32.16x16x4i8 i32.4x4x4i8 i32.32x32x8i8 i32.16x16x16i8 i32.32x32x16.i8 i32.16x16x32.i8
    f32.16x16x8.xf32 f32.32x32x4.xf32 f32.16x16x32.f16 f32.32x32x16.f16 f32.16x16x32.bf16 f32.32x32x16.bf16
    i32.16x16x64.i8 i32.32x32x32.i8
""".split()  # noqa: SIM905
_BYTE_FLOATS = [f"{a}8.{b}8" for a in ("fp", "bf") for b in ("fp", "bf")]
_MFMA += [f"f32.{shape}.{kinds}" for shape in ("16x16x32", "32x32x16") for kinds in _BYTE_FLOATS]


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
    if kind == "xf32":  # the last 13 bits do not count
        numbers = np.where(np.isnan(FLOAT.decode(parts.bits)), np.nan, FLOAT.decode(parts.bits >> 13 << 13))
    elif kind in _FORMATS:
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
    """The instructions ignore the execution mask. No lane can store their result before all have loaded operands."""
    frame.run.memory.synchronize(waves.single_converged_waves(frame), roles=("reader",))
    waves.require_whole_wave(frame, "matrix product")


def _product_sum(frame: Frame, format: Format | None, rows: Factor, columns: Factor, addend: Elements) -> Elements:
    """For floats, neither the order of the sum nor its rounding is specified."""
    total = scale = np.zeros((1, 1), rows.numbers.dtype)
    depth = len(rows.lanes)
    for k in range(depth):
        term = rows.gathered(frame, k) * columns.gathered(frame, k)
        total, scale = total + term, scale + np.abs(term)
    if format is None:
        return Elements.of(addend.width, addend.signed() + total).open_where(addend.is_open)
    start = addend.floats(format)
    result = sum_in_any_order(format, start.low + total, start.high + total, start.magnitude + scale, depth + 1)
    return float_result(frame, result.or_anything(start.nan))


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
    if (source >> broadcast or 1 << broadcast > blocks) and result != "f64":
        # No manual says what that does, but LLVM's tests ask for it.
        operands = [outside.packed(each) for each in (left, right, addend)]
        keys = outside.ask(frame, undefined_product(name, broadcast, source, pattern), operands)
        return reinterpret(outside.drawn_elements(frame, keys, 32 * len(addend.bits)), 32)
    if pattern > 7 or (result == "f64" and broadcast | source | pattern):
        return addend.open_where(~NOWHERE)
    block, row, column = _mfma_places(size, blocks, len(addend.bits), result == "f64")
    group, item = np.divmod(np.arange(depth)[:, None, None], len(a))
    rows = Factor(a, row + size * ((block >> broadcast << broadcast | source) + blocks * group), item)
    columns = Factor(b, _regrouped_lanes(column + size * (block + blocks * group), pattern), item)
    flushes = _has_denormals(frame, kinds[0], a) | _has_denormals(frame, kinds[1], b)
    product = _product_sum(frame, _FORMATS.get(result), rows, columns, addend)
    return product.open_where(flushes | _is_open(frame, left, right))


def _in_runs(numbers: Array, lines: Array, size: int, run: int) -> Factor:
    """Each group of `size` lanes in turn holds `run` items along k of the rows, or columns, that `lines` numbers."""
    turn, place = np.divmod(np.arange(len(numbers) * 64 // size)[:, None, None], run)
    return Factor(numbers, lines + size * (turn % (64 // size)), turn // (64 // size) * run + place)


def _scaled_mfma(
    size: int, frame: Frame, left: Elements, right: Elements, addend: Elements, *rest: Elements
) -> Elements:
    """Each 32 along k share a scale, which is a byte of exponent. Constant zeros for both mean that there is none."""
    _require_whole_wave(frame)
    formats, scales = [immediate(each) for each in rest[:2]], rest[3::2]
    if max(formats) >= len(WIDTHS):
        return addend.open_where(~NOWHERE)
    is_scaled = any(scale.bits.shape[1] > 1 or scale.bits.any() for scale in scales)
    threads, factors, unsure = frame.run.threads, [], _is_open(frame, left, right) | _is_open(frame, *scales)
    _, *lines = _mfma_places(size, 1, len(addend.bits), is_double=False)
    for value, format, byte, scale, line in zip((left, right), formats, rest[2::2], scales, lines, strict=True):
        kind = list(WIDTHS)[format]
        numbers, run = _numbers(frame, kind, value)[:32], 16 if WIDTHS[kind] == 8 else 32
        if is_scaled:
            exponents = waves.by_thread(frame, scale.bits >> 8 * (immediate(byte) % 4) & 0xFF).astype(np.int32)
            k = np.arange(32)[:, None] // run * (run * 64 // size) + threads.lane // size * run
            numbers = np.ldexp(numbers, exponents[threads.in_lane(threads.lane % size + k // 32 * size)] - 127)
            unsure = unsure | waves.in_any_lane(frame, exponents[None] == 0xFF)
        factors.append(_in_runs(numbers, line, size, run))
    return _product_sum(frame, FLOAT, factors[0], factors[1], addend).open_where(unsure)


def _expanded(frame: Frame, numbers: Array, indices: Elements, key: int = 0) -> tuple[Array, Array]:
    """Each two items stand for four, at places that two bits of the index give. Also where that is open."""
    count = len(numbers)
    places = waves.numbers_of(frame, indices) >> 2 * (key * count % 16 + np.arange(count)[:, None]) & 3
    dense = np.zeros((2 * count, numbers.shape[1]), numbers.dtype)
    for item in range(count):
        dense[item // 2 * 4 + places[item], np.arange(numbers.shape[1])] += numbers[item]
    return dense, waves.in_any_lane(frame, indices.is_open)


def _sparse_mfma(size: int, kinds: str, frame: Frame, left: Elements, right: Elements, *rest: Elements) -> Elements:
    _require_whole_wave(frame)
    (addend, indices, broadcast, key), (a_kind, *_, b_kind) = rest, kinds.split(".") * 2
    a, b = _numbers(frame, a_kind, left), _numbers(frame, b_kind, right)
    dense, unsure = _expanded(frame, a, indices, 0 if immediate(broadcast) & 3 else immediate(key))
    _, row, column = _mfma_places(size, 1, len(addend.bits), is_double=False)
    rows, columns = _in_runs(dense, row, size, len(dense)), _in_runs(b, column, size, 8 if "f16" in kinds else 16)
    unsure = unsure | _has_denormals(frame, a_kind, a) | _has_denormals(frame, b_kind, b) | _is_open(frame, left, right)
    return _product_sum(frame, None if kinds == "i8" else FLOAT, rows, columns, addend).open_where(unsure)


def _shared_factors(frame: Frame, a: Array, b: Array, depth: int) -> tuple[Factor, Factor]:
    """On gfx12 each sixteen lanes hold a part of k, and of the result's rows. In wave64 the third part comes second."""
    lane, count = np.arange(frame.run.threads.wave_size), 256 // frame.run.threads.wave_size
    row = lane // 16 % 2 * 8 + lane // 32 * 4 + np.arange(count)[:, None]

    def factor(numbers: Array, lines: Array) -> Factor:
        part, item = np.divmod(np.arange(depth)[:, None, None], len(numbers))
        return Factor(numbers, lines + 16 * (part if 2 * len(numbers) == depth else part // 2 + part % 2 * 2), item)

    return factor(a, row), factor(b, lane % 16 + 0 * row)


def _wmma(frame: Frame, kind: str, format: Format | None, a: Array, b: Array, addend: Elements, depth: int) -> Elements:
    """On gfx11, each sixteen lanes must hold the same rows and columns."""
    _require_whole_wave(frame)
    flushes = _has_denormals(frame, kind, a) | _has_denormals(frame, kind, b)
    if "gfx12-insts" in frame.run.environment.traits:
        return _product_sum(frame, format, *_shared_factors(frame, a, b, depth), addend).open_where(flushes)
    threads = frame.run.threads
    lane, item = np.arange(threads.wave_size), np.arange(16)[:, None, None]
    row = np.arange(len(addend.bits))[:, None] * (threads.wave_size // 16) + lane // 16
    rows, columns = (Factor(numbers, lanes + 0 * row * item, item) for numbers, lanes in ((a, row), (b, lane % 16)))
    first = threads.in_lane(threads.lane % 16)
    differs = in_any_element((a != a[:, first]) | (b != b[:, first]))
    return _product_sum(frame, format, rows, columns, addend).open_where(waves.in_any_lane(frame, differs) | flushes)


def _float_wmma(result_kind: str, kinds: str, depth: int, is_tied: bool, frame: Frame, *operands: Elements) -> Elements:
    """A fourth operand has a sparse product's indices, or on gfx11 names the halves that a 16-bit result fills."""
    (left, right, addend, *more), (kind, *_, b_kind) = operands, kinds.split(".") * 2
    a, b, unsure = _numbers(frame, kind, left), _numbers(frame, b_kind, right), _is_open(frame, left, right)
    if depth > 16:
        a, unsure_places = _expanded(frame, a, more[0])
        unsure = unsure | unsure_places
    if not more or "gfx12-insts" in frame.run.environment.traits:
        return _wmma(frame, kind, _FORMATS[result_kind], a, b, addend, depth).open_where(unsure)
    chosen = addend.rearranged(lambda part: part[immediate(more[0]) :: 2])
    result = _wmma(frame, kind, _FORMATS[kind], a, b, chosen, depth).rearranged(lambda part: part.repeat(2, axis=0))
    is_other_half = np.arange(len(addend.bits))[:, None] % 2 != immediate(more[0])
    return choose(is_other_half, addend if is_tied else addend.open_where(~NOWHERE), result.open_where(unsure))


def _integer_wmma(kind: str, depth: int, frame: Frame, *operands: Elements) -> Elements:
    left_signed, left, right_signed, right, addend, *indices, clamp = operands
    a, b = (
        _numbers(frame, kind, each, bool(immediate(signed)))
        for each, signed in ((left, left_signed), (right, right_signed))
    )
    a, unsure = _expanded(frame, a, indices[0]) if indices else (a, NOWHERE)
    result = _wmma(frame, kind, None, a, b, addend, depth).open_where(unsure)
    # Whether the clamp applies to the whole sum or to each step is not specified.
    may_clamp = (np.abs(addend.signed()) > (1 << 31) - (1 << 21)) & bool(immediate(clamp))
    return result.open_where(_is_open(frame, left, right) | may_clamp)


for _name in _MFMA:
    operation(f"llvm.amdgcn.mfma.{_name}")(partial(_mfma, _name))
for _size, _depth in ((16, 128), (32, 64)):
    operation(f"llvm.amdgcn.mfma.scale.f32.{_size}x{_size}x{_depth}.f8f6f4")(partial(_scaled_mfma, _size))
    for _kinds in ("f16", "bf16", "i8", *_BYTE_FLOATS):
        _stem = f"llvm.amdgcn.smfmac.{'i32' if _kinds == 'i8' else 'f32'}.{_size}x{_size}"
        operation(*(f"{_stem}x{_depth >> less}.{_kinds}" for less in range(3)))(partial(_sparse_mfma, _size, _kinds))
for _result, _kinds in (("f16", "f16"), ("bf16", "bf16"), *(("f32", each) for each in ("f16", "bf16", *_BYTE_FLOATS))):
    _name = f"llvm.amdgcn.wmma.{_result}.16x16x16.{_kinds}"
    operation(_name)(partial(_float_wmma, _result, _kinds, 16, False))
    operation(f"{_name}.tied")(partial(_float_wmma, _result, _kinds, 16, True))
    operation(f"llvm.amdgcn.swmmac.{_result}.16x16x32.{_kinds}")(partial(_float_wmma, _result, _kinds, 32, False))
for _width, _depth in ((4, 16), (8, 16), (4, 32), (8, 32), (4, 64)):
    _names = (f"llvm.amdgcn.{stem}.i32.16x16x{_depth}.iu{_width}" for stem in ("wmma", "swmmac"))
    operation(*_names)(partial(_integer_wmma, f"i{_width}", _depth))
