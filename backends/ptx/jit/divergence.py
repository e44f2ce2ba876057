"""Finds where a warp's lanes may wait for each other, and which registers hold one value for the whole warp.

The first are Diamos's thread frontiers. A register varies if it is written while waiting lanes need its old value.
"""

from wavecheck.backends.ptx.jit.pieces import Piece, Pieces, in_order
from wavecheck.backends.ptx.machine.code import slot_bits

_WIDEST_FRONTIER = 32  # each piece tests all of its own. Past this, lanes part in ways that are not followed


def analyse(kernel: Pieces) -> None:
    """Fill in `varying`, and each `frontier`."""
    pieces, before = kernel.by_label.values(), None
    while (state := (kernel.varying, [(len(each.frontier), each.is_compiled) for each in pieces])) != before:
        before = state
        for piece in pieces:
            after, written = _run(piece, kernel.varying)
            kernel.varying |= written & piece.live_after & (after | piece.awaited)
            if len(piece.frontier.union(piece.successors)) > _WIDEST_FRONTIER:
                piece.is_compiled, kernel.varying = False, (1 << len(kernel.owners)) - 1
            else:
                _spread(piece, diverges=bool(after >> piece.activation.base & slot_bits(piece.block.end.reads)))


def _run(piece: Piece, varying: int) -> tuple[int, int]:
    """The registers that vary at its end, and those that it writes."""
    base, written = piece.activation.base, 0
    for statement in piece.statements:
        reads, writes = (each << base for each in statement.slots)
        varies = statement.varies or not piece.is_compiled or varying & reads
        varying, written = varying | writes if varies else varying & ~writes, written | writes
    moved = [register for register, source in piece.moves.items() if varying >> source & 1]
    writes = slot_bits([*piece.moves, *piece.unwritten])
    return varying & ~writes | slot_bits([*moved, *piece.unwritten]), written | writes


def _spread(piece: Piece, diverges: bool) -> None:
    """Whatever runs next, the lanes that are further on go on waiting."""
    waiting = set() if piece.is_barrier else piece.frontier
    for targets in [piece.successors] if diverges or not piece.successors else [[each] for each in piece.successors]:
        pending = in_order({*waiting, *targets})
        last = max(map(pending.index, targets), default=len(pending))
        for index, following in enumerate(pending[: last + 1]):
            following.frontier.update(pending[index + 1 :])
