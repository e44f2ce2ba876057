"""Asynchronous copies, and the mbarriers that can track them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.memory import qualifiers
from wavecheck.backends.ptx.binding.operands import SPACES, resizing
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import WORD, Registers
from wavecheck.backends.ptx.machine.copies import AsyncCopies
from wavecheck.backends.ptx.machine.lanes import ActiveMask
from wavecheck.backends.ptx.machine.spaces import GLOBAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics import mbarriers
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Number, Operand
from wavecheck.backends.ptx.types import B64, PRED, U32, U64, Value, bits_of, select
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.faults import FaultKind
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.ordering import Ordering, Scope

_SHARED = ("shared", "shared::cta", "shared::cluster")
_BULK_UNIT = 16  # bytes
_UPDATE = atomics.Atomic(mbarriers.updated)


def _step(binder: Binder, act: Callable[..., object], *reads: int) -> None:
    """`act` takes the batch's copies, the threads, and each source as unsigned."""

    def run(threads: ThreadSet, registers: Registers) -> None:
        copies = AsyncCopies.of(threads.batch.spaces, threads.batch.lanes)
        act(copies, threads, *(bits_of(registers[slot]) for slot in reads))

    binder.block.is_costly = True
    binder.emit(run, reads)


def _where(active: ActiveMask, condition: Value) -> ActiveMask:
    return active.where(np.atleast_2d(condition))


def _load_some(threads: ThreadSet, access: MemoryOperation, origin: Value, amount: Value) -> list[Value]:
    """The first `amount` bytes, and zeros after them."""
    perform, total = threads.batch.spaces.perform, WORD * access.elements
    words: list[Value] = [np.uint32(0)] * access.elements
    if (whole := _where(threads.active, amount >= total)).count:
        words = [select(word, np.uint32(0), amount >= total) for word in perform(access, whole, origin)]
    for offset in range(total):
        if not (some := _where(threads.active, (offset < amount) & (amount < total))).count:
            break
        (byte,) = perform(access._replace(size=1, elements=1), some, origin + offset)
        placed = byte.astype(np.uint32) << offset % WORD * 8
        words[offset // WORD] = words[offset // WORD] | placed * ((offset < amount) & (amount < total))
    return words


@Binder.handles("cp")
def _copy(binder: Binder, suffixes: Suffixes) -> None:
    if not suffixes.flag("async") or {"tensor", "reduce", "multicast::cluster", "cp_mask"} & set(suffixes.rest):
        raise Unsupported("tensor, reducing, multicast and masked forms of 'cp' are not supported")
    if suffixes.flag("bulk"):
        _copy_in_bulk(binder, suffixes)
    elif suffixes.flag("mbarrier"):
        suffixes.ignore(("arrive", "b64"))
        mbarrier = _mbarrier(binder, binder.operands(1)[0], suffixes.optional(_SHARED))
        _step(binder, lambda copies, threads, address: copies.track(threads.active, address), mbarrier)
        _update(binder, mbarrier, arrivals=binder.constant(np.uint64(suffixes.flag("noinc"))))
    elif action := suffixes.optional(("commit_group", "wait_group", "wait_all")):
        (left,) = binder.operands(action == "wait_group") or [Number(0, 0)]
        if not isinstance(left, Number):
            binder.fail("expected a number of groups", left)
        if action != "wait_group":
            _step(binder, lambda copies, threads: copies.commit(threads.active.exact))
        if action != "commit_group":
            _step(binder, lambda copies, threads: copies.wait(threads.active.exact, int(left.value)))
    else:
        _copy_by_thread(binder, suffixes)


def _copy_by_thread(binder: Binder, suffixes: Suffixes) -> None:
    space, _, _ = suffixes.one_of(_SHARED), suffixes.one_of(("global",)), suffixes.one_of(("ca", "cg"))
    hints = qualifiers(suffixes)[2]
    target, origin, size, *rest = binder.operands(4 + hints, 1)
    if not isinstance(size, Number) or size.value not in (4, 8, 16):
        binder.fail("cp.async copies 4, 8 or 16 bytes", size)
    wanted = rest[0] if len(rest) > hints else size
    if (register := binder.register_named(wanted)) and register.type is PRED:
        amount = binder.compute(lambda ignored: ~ignored * np.uint32(16), (binder.source(wanted, PRED), PRED))
    else:
        amount = binder.source(wanted, U32)
    load = MemoryOperation(AccessKind.LOAD, GLOBAL, WORD, int(size.value) // WORD, binder.instruction.at)
    store = load._replace(kind=AccessKind.STORE, space=SHARED)

    def copy(copies: AsyncCopies, threads: ThreadSet, target: Value, origin: Value, amount: Value) -> None:
        copies.start(store, threads.active, target, _load_some(threads, load, origin, amount))

    _step(binder, copy, binder.address(target, space), binder.address(origin, "global"), amount)


def _copy_in_bulk(binder: Binder, suffixes: Suffixes) -> None:
    """One into global memory is complete at once, so there is nothing to wait for."""
    if suffixes.optional(("commit_group", "wait_group", "prefetch")):
        suffixes.rest.clear()
        return
    to, source = (suffixes.one_of((*_SHARED, "global")) for _ in range(2))
    suffixes.one_of(("bulk_group",) if to == "global" else ("mbarrier::complete_tx::bytes",))
    target, origin, size, *rest = binder.operands(3 + (to != "global") + qualifiers(suffixes)[2])
    load = MemoryOperation(AccessKind.LOAD, SPACES[source], WORD, _BULK_UNIT // WORD, binder.instruction.at)
    store = load._replace(kind=AccessKind.STORE, space=SPACES[to])

    def copy(
        copies: AsyncCopies, threads: ThreadSet, target: Value, origin: Value, size: Value, *mbarrier: Value
    ) -> None:
        threads.active.forbid(size % _BULK_UNIT != 0, FaultKind.ILLEGAL, "{} bytes are no multiple of 16", size)
        perform = threads.batch.spaces.perform
        for offset in range(0, int(threads.active.listed(size).max()), _BULK_UNIT):
            some = _where(threads.active, offset < size)
            write = partial(copies.start, mbarrier=mbarrier[0]) if mbarrier else perform
            write(store, some, target + offset, perform(load, some, origin + offset))

    amount, mbarrier = binder.source(size, U32), [binder.address(each, to) for each in rest[: to != "global"]]
    _step(binder, copy, binder.address(target, to), binder.address(origin, source), amount, *mbarrier)
    if mbarrier:
        _update(binder, mbarrier[0], expected_bytes=binder.compute(lambda n: -n.astype(np.uint64), (amount, U32)))


def _mbarrier(binder: Binder, operand: Operand, spelling: str) -> int:
    """Its address in shared memory."""
    address = binder.address(operand, spelling)
    window = binder.constant(np.uint64(binder.windows.bases[SHARED]))
    return address if spelling else binder.compute(np.subtract, (address, U64), (window, U64))


def _update(
    binder: Binder, mbarrier: int, arrivals: int = 0, expected_bytes: int = 0, drops: int = 0, state: int = 0
) -> None:
    """Each is a slot, of 64 bits, or 0 for none."""
    ordering, site = Ordering(Scope.WORKGROUP, releases=True), binder.instruction.at
    access = MemoryOperation(AccessKind.ATOMIC, SHARED, B64.size, 1, site, ordering, _UPDATE)
    operands = [each or binder.constant(np.uint64(0)) for each in (arrivals, expected_bytes, drops)]
    binder.access(access, mbarrier, operands, [state] if state else [])


def _test(binder: Binder, suffixes: Suffixes, spelling: str) -> None:
    """`try_wait` may give up at any time, so here it does at once."""
    result, place, phase, *_ = binder.operands(4, 1)
    mbarrier, state, has_ended = _mbarrier(binder, place, spelling), binder.temporary(), binder.temporary()
    ordering = Ordering(Scope.WORKGROUP, acquires=True)
    binder.access(
        MemoryOperation(AccessKind.LOAD, SHARED, 8, 1, binder.instruction.at, ordering), mbarrier, (), [state]
    )
    if suffixes.flag("parity"):
        parity = binder.source(phase, U32)
    else:
        parity = binder.compute(mbarriers.parity, (binder.source(phase, B64), U64))
    binder.compute(
        lambda now, awaited: mbarriers.parity(now) != awaited & 1, (state, U64), (parity, U32), into=has_ended
    )

    def see(copies: AsyncCopies, threads: ThreadSet, address: Value, has_ended: Value) -> None:
        seeing = threads.active.listed(has_ended)
        copies.completed(*(threads.active.listed(each)[seeing] for each in (threads.active.lanes.blocks, address)))

    _step(binder, see, mbarrier, has_ended)
    binder.copy(has_ended, binder.destination(result, PRED))


@Binder.handles("mbarrier")
def _bind_mbarrier(binder: Binder, suffixes: Suffixes) -> None:
    actions = ("init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait")
    action, spelling = suffixes.one_of((*actions, "pending_count")), suffixes.optional(_SHARED)
    suffixes.ignore(("release", "acquire", "relaxed", "cta", "cluster", "noComplete"))
    suffixes.type(("b64",))

    def count(operand: Operand) -> int:
        return binder.compute(resizing(U64), (binder.source(operand, U32), U32))

    if action in ("test_wait", "try_wait"):
        _test(binder, suffixes, spelling)
    elif action == "pending_count":
        result, state = binder.operands(2)
        binder.compute(mbarriers.pending, (binder.source(state, B64), U64), into=binder.destination(result, U32))
    elif action == "init":
        place, expected = binder.operands(2)
        store = MemoryOperation(AccessKind.STORE, SHARED, B64.size, 1, binder.instruction.at)
        initial = binder.compute(mbarriers.initial, (count(expected), U64))
        binder.access(store, _mbarrier(binder, place, spelling), [initial])
    elif action in ("expect_tx", "complete_tx"):
        place, size = binder.operands(2)
        change = count(size) if action == "expect_tx" else binder.compute(np.negative, (count(size), U64))
        _update(binder, _mbarrier(binder, place, spelling), expected_bytes=change)
    elif action != "inval":
        has_bytes = suffixes.flag("expect_tx")
        result, place, *given = binder.operands(3, not has_bytes)
        arrivals = count(given[0]) if given and not has_bytes else binder.constant(np.uint64(1))
        size, drops = count(given[0]) if has_bytes else 0, arrivals * (action == "arrive_drop")
        _update(binder, _mbarrier(binder, place, spelling), arrivals, size, drops, binder.destination(result, B64))
