"""Finds where a warp's lanes may wait for each other, and which registers hold one value for the whole warp.

The first are Diamos's thread frontiers. A register that is written while waiting lanes need its old value varies.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from wavecheck.backends.ptx.jit.pieces import Piece, Pieces, in_order


def bits(numbers: Iterable[int]) -> int:
    return reduce(or_, (1 << each for each in numbers), 0)


def awaited(piece: Piece) -> int:
    """A bit for each register that lanes in its frontier need."""
    return reduce(or_, (each.live for each in piece.frontier), 0)


def analyse(kernel: Pieces) -> None:
    """Fill in `varying`, and each `frontier`."""
    pieces, varying, progress = kernel.by_label.values(), kernel.varying, -1
    while progress != (progress := varying.bit_count() + sum(len(each.frontier) for each in pieces)):
        for piece in pieces:
            after, written = _run(piece, varying)
            varying |= written & (after | awaited(piece)) & reduce(or_, (each.live for each in piece.successors), 0)
            end = piece.block.end
            _spread(piece, diverges=bool(after >> piece.activation.base & bits(end.reads)))
    kernel.varying = varying


def _run(piece: Piece, varying: int) -> tuple[int, int]:
    """The registers that vary at its end, and those that it writes."""
    base, written = piece.activation.base, 0
    for statement in piece.statements:
        varies, writes = statement.varies or not piece.is_compiled, 0
        for step in statement.steps:
            varies |= bool(varying & bits(step.reads) << base & ~writes)
            writes |= bits(step.writes) << base
        varying, written = varying | writes if varies else varying & ~writes, written | writes
    moved = bits(register for register, source in piece.moves.items() if varying >> source & 1) | bits(piece.unwritten)
    writes = bits(piece.moves) | bits(piece.unwritten)
    return varying & ~writes | moved, written | writes


def _spread(piece: Piece, diverges: bool) -> None:
    """Whatever runs next, the lanes that are further on go on waiting."""
    waiting = set() if piece.is_barrier else piece.frontier
    for targets in [piece.successors] if diverges or not piece.successors else [[each] for each in piece.successors]:
        pending = in_order({*waiting, *targets})
        last = max(map(pending.index, targets), default=len(pending))
        for index, following in enumerate(pending[: last + 1]):
            following.frontier.update(pending[index + 1 :])
