"""An external callee reads and overwrites the allocas that it is handed, as far as the IR lets it."""

from collections.abc import Iterator, Sequence

import numpy as np

from wavecheck.backends.ir import model, types
from wavecheck.backends.ir.evaluator.frame import Frame
from wavecheck.backends.ir.evaluator.interface import LentObject
from wavecheck.backends.ir.evaluator.memory import Bytes, Located
from wavecheck.backends.ir.evaluator.purity import LENT_BYTES
from wavecheck.backends.ir.evaluator.values import Datum, Elements, stretch
from wavecheck.backends.simt.sparse import Array

_LIMITS = {"readnone": "", "byval": "", "byref": "read", "readonly": "read", "writeonly": "write"}
_LIMITS |= dict.fromkeys(("sret", "dead_on_unwind", "initializes"), "write")


def _permissions(call: model.Instruction, index: int) -> set[str]:
    """Which of `read` and `write` the callee may do through an argument."""
    assert call.call
    limits = [""] if call.flags & {"tail", "musttail"} else []
    declared = call.callee.arguments[index : index + 1] if call.callee else []
    for parameter in (call.call.parameters[index], *declared):
        limits += [limit for name, limit in _LIMITS.items() if name in parameter.attributes]
    for attributes in (call.call.attributes, call.callee.attributes if call.callee else {}):
        effects = dict(each.rpartition(": ")[::2] for each in attributes.get("memory", "readwrite").split(", "))
        limits.append(effects.get("argmem", effects.get("", "")))
    return {right for right in ("read", "write") if all(right in limit for limit in limits)}


def _reachable(frame: Frame, space: int, pointer: Elements) -> Iterator[Located]:
    """The bytes from the pointer to the end of the alloca that it points into."""
    run, everyone = frame.run, (1, frame.run.threads.count)
    usable = frame.active & ~stretch(pointer.is_open, everyone)[0]
    for region, taken, addresses in run.address_map.routes(space, stretch(pointer.bits, everyone)[0]):
        for local in region.objects if region.name == "private" else ():
            offsets, sizes = (addresses - local.start).astype(np.int64), local.sizes_for(run.threads.count)
            lengths = np.minimum(sizes - offsets, LENT_BYTES) * (taken & usable & (offsets >= 0))
            for length in np.unique(lengths[lengths > 0]).tolist():
                yield from run.memory.resolve(space, pointer, np.flatnonzero(lengths == length), length, 1)


def _seeded(frame: Frame, access: Located, argument: int) -> Array:
    """The same for a work-item's nth call in any part of a batch."""
    run = frame.run
    keys = (run.threads.item[access.threads] << 40 | run.call_counts[access.threads] << 20 | argument).astype(np.uint64)
    return run.environment.contents["private"].drawn(run.threads.trial[access.threads], keys, access.cells.size)


def lend_objects(frame: Frame, arguments: Sequence[Datum]) -> list[LentObject]:
    """All are read before any is written."""
    memory, lent = frame.run.memory, []
    for index, pointer in enumerate(arguments):
        type = frame.operand_type(index)
        if not (isinstance(type, types.PointerType) and isinstance(pointer, Elements)):
            continue
        if type.space in frame.run.address_map.spaces and (rights := _permissions(frame.instruction, index)):
            for access in _reachable(frame, type.space, pointer):
                found = memory.peek(access)
                left = _seeded(frame, access, index) if "write" in rights else None
                lent.append(
                    (
                        access,
                        LentObject(index, access.threads, found.data, ~found.open * np.uint8("read" in rights), left),
                    )
                )
    for access, record in lent:
        if record.left is not None:
            memory.write(access, Bytes.blank(*record.left.shape)._replace(data=record.left))
    return [record for _, record in lent]
