"""mbarriers, which count arrivals and the bytes of copies."""

import numpy as np

from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.operands import SHARED_SPELLINGS, resizing
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.copies import AsyncCopies
from wavecheck.backends.ptx.machine.spaces import SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.semantics import mbarriers
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Operand
from wavecheck.backends.ptx.types import B64, PRED, U32, U64, Value
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.ordering import Ordering, Scope

_UPDATE = atomics.Atomic(mbarriers.updated)


def update_at(site: int) -> MemoryOperation:
    """Its operands are those of `mbarriers.updated`."""
    return MemoryOperation(
        AccessKind.ATOMIC, SHARED, B64.size, 1, site, Ordering(Scope.WORKGROUP, releases=True), _UPDATE
    )


def address_of(binder: Binder, operand: Operand, spelling: str) -> int:
    """Its address in shared memory."""
    address = binder.address(operand, spelling)
    window = binder.constant(np.uint64(binder.windows.bases[SHARED]))
    return address if spelling else binder.compute(np.subtract, (address, U64), (window, U64))


def update(
    binder: Binder, mbarrier: int, arrivals: int = 0, expected_bytes: int = 0, drops: int = 0, state: int = 0
) -> None:
    """Each is a slot, of 64 bits, or 0 for none."""
    operands = [each or binder.constant(np.uint64(0)) for each in (arrivals, expected_bytes, drops)]
    binder.access(update_at(binder.instruction.at), mbarrier, operands, [state] if state else [])


def _test(binder: Binder, suffixes: Suffixes, spelling: str) -> None:
    """`try_wait` may give up at any time, so here it does at once."""
    result, place, phase, *_ = binder.operands(4, 1)
    mbarrier, state, has_ended = address_of(binder, place, spelling), binder.temporary(), binder.temporary()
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

    def see(threads: ThreadSet, address: Value, has_ended: Value) -> None:
        seeing, copies = threads.active.listed(has_ended), AsyncCopies.of(threads.batch.spaces, threads.batch.lanes)
        copies.completed(*(threads.active.listed(each)[seeing] for each in (threads.active.lanes.blocks, address)))

    binder.act(see, mbarrier, has_ended)
    binder.copy(has_ended, binder.destination(result, PRED))


@Binder.handles("mbarrier")
def _bind_mbarrier(binder: Binder, suffixes: Suffixes) -> None:
    actions = ("init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait")
    action, spelling = suffixes.one_of((*actions, "pending_count")), suffixes.optional(SHARED_SPELLINGS)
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
        binder.access(store, address_of(binder, place, spelling), [initial])
    elif action in ("expect_tx", "complete_tx"):
        place, size = binder.operands(2)
        change = count(size) if action == "expect_tx" else binder.compute(np.negative, (count(size), U64))
        update(binder, address_of(binder, place, spelling), expected_bytes=change)
    elif action != "inval":
        has_bytes = suffixes.flag("expect_tx")
        result, place, *given = binder.operands(3, not has_bytes)
        arrivals = count(given[0]) if given and not has_bytes else binder.constant(np.uint64(1))
        awaited, drops = count(given[0]) if has_bytes else 0, arrivals * (action == "arrive_drop")
        update(binder, address_of(binder, place, spelling), arrivals, awaited, drops, binder.destination(result, B64))
