"""`cp.async`, and its waits."""

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ptx.binding import mbarriers
from wavecheck.backends.ptx.binding.binder import Binder
from wavecheck.backends.ptx.binding.bulk_copies import bind_bulk_copy
from wavecheck.backends.ptx.binding.memory import qualifiers
from wavecheck.backends.ptx.binding.operands import SHARED_SPELLINGS
from wavecheck.backends.ptx.machine.access import MemoryOperation
from wavecheck.backends.ptx.machine.code import WORD
from wavecheck.backends.ptx.machine.copies import AsyncCopies
from wavecheck.backends.ptx.machine.lanes import ActiveMask
from wavecheck.backends.ptx.machine.spaces import GLOBAL, SHARED
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Number
from wavecheck.backends.ptx.types import PRED, U32, Value, select
from wavecheck.backends.simt.memory import AccessKind


def _copies(threads: ThreadSet) -> AsyncCopies:
    return AsyncCopies.of(threads.batch.spaces, threads.batch.lanes)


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
    if suffixes.flag("reduce"):
        raise Unsupported("cp.reduce is not supported")
    suffixes.one_of(("async",))
    if suffixes.flag("bulk"):
        bind_bulk_copy(binder, suffixes)
    elif suffixes.flag("mbarrier"):
        suffixes.ignore(("arrive", "b64"))
        mbarrier = mbarriers.address_of(binder, binder.operands(1)[0], suffixes.optional(SHARED_SPELLINGS))
        binder.act(lambda threads, address: _copies(threads).track(threads.active, address), mbarrier)
        mbarriers.update(binder, mbarrier, arrivals=binder.constant(np.uint64(suffixes.flag("noinc"))))
    elif action := suffixes.optional(("commit_group", "wait_group", "wait_all")):
        left = binder.group_count(*binder.operands(action == "wait_group") or [Number(0, 0)])
        if action != "wait_group":
            binder.act(lambda threads: _copies(threads).commit(threads.active.exact))
        if action != "commit_group":
            binder.act(lambda threads: _copies(threads).wait(threads.active.exact, left))
    else:
        _copy_by_thread(binder, suffixes)


def _copy_by_thread(binder: Binder, suffixes: Suffixes) -> None:
    space, _, _ = suffixes.one_of(SHARED_SPELLINGS), suffixes.one_of(("global",)), suffixes.one_of(("ca", "cg"))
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

    def copy(threads: ThreadSet, target: Value, origin: Value, amount: Value) -> None:
        _copies(threads).start(store, threads.active, target, _load_some(threads, load, origin, amount))

    binder.act(copy, binder.address(target, space), binder.address(origin, "global"), amount)
