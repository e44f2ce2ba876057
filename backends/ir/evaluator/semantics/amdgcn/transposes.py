"""Loads in which the lanes of a wave fetch the rows of a matrix, and get its columns."""

from functools import partial

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.encoding import decode
from wavecheck.backends.ir.evaluator.frame import Frame, operation
from wavecheck.backends.ir.evaluator.semantics import waves
from wavecheck.backends.ir.evaluator.semantics.accesses import read_bytes
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of
from wavecheck.backends.ir.evaluator.values import Elements, reinterpret, stretch
from wavecheck.backends.simt.sparse import Array


def _fetched(frame: Frame, pointer: Elements, size: int, width: int, mask: Array) -> Elements:
    waves.require_whole_wave(frame, "transposing load")
    loaded = read_bytes(frame, space_of(frame.operand_type(0)), pointer, size, size & -size, mask & frame.active)
    words = decode(frame.layout, types.VectorType(types.IntType(32), size // 4), loaded)
    assert isinstance(words, Elements)
    return reinterpret(words, width)


def _picked(frame: Frame, rows: Elements, lanes: Array, items: Array) -> Elements:
    """Element n of each thread is its item of the lane that `lanes[n]` names."""
    threads = frame.run.threads
    sources = np.minimum(np.arange(threads.count) - threads.lane + lanes, threads.count - 1)
    columns = rows.rearranged(lambda part: stretch(part, (len(part), threads.count))[items, sources])
    return reinterpret(columns, frame.width)


def _from_global(width: int, frame: Frame, pointer: Elements) -> Elements:
    """Only 32 lanes load, eight items each. In wave64 the others take the last four rows of each column."""
    lane, count = frame.run.threads.lane, 256 // frame.run.threads.wave_size
    rows = lane % 32 // 8 * 8 + lane // 32 * 4 + np.arange(count)[:, None]
    return _picked(frame, _fetched(frame, pointer, width, width, lane < 32), rows, lane % 8)


def _from_lds(width: int, size: int, frame: Frame, pointer: Elements) -> Elements:
    """Each 16 lanes load a matrix that is 16 items wide."""
    lane, count = frame.run.threads.lane, 8 * size // width
    holders, items = np.divmod(16 * np.arange(count)[:, None] + lane % 16, count)
    return _picked(frame, _fetched(frame, pointer, size, width, lane >= 0), lane // 16 * 16 + holders, items)


for _width in (8, 16):
    operation(f"llvm.amdgcn.global.load.tr.b{8 * _width}")(partial(_from_global, _width))
for _width, _size in ((4, 8), (6, 12), (8, 8), (16, 8)):
    operation(f"llvm.amdgcn.ds.read.tr{_width}.b{8 * _size}")(partial(_from_lds, _width, _size))
