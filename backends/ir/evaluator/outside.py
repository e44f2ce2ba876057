"""How the semantics of an instruction use a stand-in, and draw its result."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.encoding import decode
from wavecheck.backends.ir.evaluator.frame import Frame
from wavecheck.backends.ir.evaluator.memory import Bytes
from wavecheck.backends.ir.evaluator.stand_ins import Use, key_of, result_keys
from wavecheck.backends.ir.evaluator.values import Datum, Elements, concatenate, regroup, stretch

ANY_DWORD = Elements.of(32, 0).open_where(np.ones((1, 1), bool))


def packed(value: Elements) -> Elements:
    """As dwords, the way registers hold a value. The bits above it are open."""
    spare = -len(value.bits) * value.width % 32
    open = regroup(stretch(value.open_bits, (len(value.bits), value.open_bits.shape[1])), value.width, 32).copy()
    if spare:
        open[-1] |= np.uint64((1 << 32) - (1 << 32 - spare))
    return Elements(32, regroup(value.bits, value.width, 32)).opened(open)


def _use(frame: Frame, name: str, channel: str, operands: Sequence[Elements]) -> Use:
    threads, all_dwords = np.flatnonzero(frame.active), concatenate([Elements.of(32, 0), *operands])
    shape = len(all_dwords.bits), frame.run.threads.count
    bits, open = (stretch(each, shape)[1:, threads] for each in (all_dwords.bits, all_dwords.open_bits))
    return Use(frame.instruction, name, channel, threads, bits.astype(np.uint32), ~open.astype(np.uint32), threads)


def ask(
    frame: Frame, name: str, operands: Sequence[Elements], *, is_required: bool = False, place: slice | None = None
) -> Elements:
    """The keys that a pure stand-in gives for these dwords."""
    run, use = frame.run, _use(frame, name, "", operands)
    keys, unsure = np.zeros(run.threads.count, np.uint64), np.zeros(run.threads.count, bool)
    if use.threads.size:
        keys[use.threads], settled = run.pure_uses.settled_keys(name, use.threads, use.operands, use.pinned)
        unsure[use.threads] = ~settled
        run.uses.append(use._replace(keys=keys[use.threads], is_required=is_required, place=place))
        run.pure_uses.add(run.uses[-1])
    return Elements.of(64, keys).open_where(unsure[None])


def perform(
    frame: Frame, channel: str, name: str, operands: Sequence[Elements], place: slice | None = None
) -> Elements:
    """The keys that an effect gives. They are the same throughout a wave."""
    keys, use = fresh_keys(frame), _use(frame, name, channel, operands)
    if use.threads.size:
        frame.run.uses.append(use._replace(keys=keys.bits[0, use.threads], place=place))
    return keys


def fresh_keys(frame: Frame) -> Elements:
    """New at each step of a wave, and the same for its lanes."""
    run = frame.run
    run.fresh_counts[frame.active] += 1
    keys = Elements.of(64, key_of("", [run.fresh_counts[frame.leaders]], run.threads.count))
    return keys.open_where(frame.has_unsure_convergence[None])


def shared(frame: Frame, value: Elements) -> Elements:
    """A register that all lanes share may get the value of any of them."""
    shape = len(value.bits), frame.run.threads.count
    bits, open = stretch(value.bits, shape), stretch(value.open_bits, shape)
    doubtful = (bits ^ bits[:, frame.leaders] | open) * frame.active
    threads = frame.run.threads
    return value.opened(np.bitwise_or.reduceat(doubtful, threads.wave_starts, axis=1)[:, threads.wave])


def drawn_bytes(frame: Frame, keys: Elements, size: int) -> Bytes:
    threads = frame.run.threads
    drawn = Bytes.blank(threads.count, size)
    drawn.data[:] = frame.run.environment.contents["global"].drawn(threads.trial, keys.bits[0], size)
    drawn.open[stretch(keys.is_open, (1, threads.count))[0]] = 0xFF
    return drawn


def drawn(frame: Frame, keys: Elements, type: types.Type) -> Datum:
    return decode(frame.layout, type, drawn_bytes(frame, keys, frame.layout.store_size(type)), any_spare_bits=True)


def drawn_elements(frame: Frame, keys: Elements, width: int) -> Elements:
    value = drawn(frame, keys, types.IntType(width))
    assert isinstance(value, Elements)
    return value


def results(frame: Frame, keys: Elements, *, by_lane: bool = False) -> Datum:
    """The instruction's, each member of a struct from keys of its own."""
    type, items = frame.instruction.type, frame.run.threads.item if by_lane else 0
    is_struct = isinstance(type, types.StructType)
    parts = tuple(
        drawn(frame, Elements(64, result_keys(keys.bits, position, items), keys.open), each)
        for position, each in enumerate(types.members(type) if is_struct else [type])
    )
    return parts if is_struct else parts[0]
