"""What an instruction uses and what it counts in, for the checks on waits, registers and endless loops."""

from collections.abc import Iterator
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.counters import unpack_waitcnt
from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, VCC, Instruction, Kind, Opcode
from wavecheck.backends.amdgpu.isa.units import Unit, unit_of
from wavecheck.backends.amdgpu.machine.registers import FIRST_OF_KIND, number_of, register_set
from wavecheck.backends.amdgpu.machine.scoreboard import (
    EVERYTHING,
    Limits,
    PendingOperation,
    Queue,
    Scoreboard,
    limits_of,
    queue_on,
)
from wavecheck.backends.amdgpu.processors import Processor

_EXEC = register_set(EXEC, 2)


class Issue(NamedTuple):
    queue: Queue
    writes: int = 0
    reads: int = 0  # the registers that it reads only later


class Usage(NamedTuple):
    reads: int = 0  # sets of registers
    writes: int = 0
    follows: tuple[Queue, ...] = ()  # earlier loads in these queues write their results before it does
    issues: tuple[Issue, ...] = ()
    waits: Limits | None = None
    is_flat: bool = False  # then its addresses say which of its two issues are real
    is_event: bool = False  # it accesses memory, controls a cache, waits or is a barrier
    signals_barrier: bool = False  # a split one
    is_coherent: bool = False  # it goes past a cache to see what others have stored
    polls: bool = False  # it is a way to wait for another work-group. A plain load may hit a stale cache for ever

    def conflict_in(self, board: Scoreboard) -> tuple[int, Queue, PendingOperation, int] | None:
        """An interpolation waits first, and then reads its registers."""
        return (board.wait(self.waits) if self.waits else board).conflict(self.reads, self.writes, self.follows)


def usage_of(instruction: Instruction, processor: Processor) -> Usage:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    reads, writes = _registers(instruction, processor)
    unit, follows = unit_of(opcode), tuple[Queue, ...]()
    issues = tuple(_issues(instruction, processor, reads, writes))
    if unit is Unit.LDS or (unit is Unit.VMEM and processor.has("vmem-write-vgpr-in-order")):
        follows = tuple(issue.queue for issue in issues if issue.writes)
    if processor.has("true16"):  # a load of one half may put back the old value of the other (D16Writes32BitVgpr)
        halves = (1 << 2 * -(-writes.bit_length() // 2)) // 3
        writes = ((writes | writes >> 1) & halves) * 3
    is_coherent = any(map(modifiers.get, ("glc", "scc", "dlc", "scope")))
    polls = is_coherent or any(map(modifiers.get, ("slc", "gds", "th"))) or opcode.has("invalidates")
    waits, is_flat = _waits(instruction, processor), opcode.encoding == "FLAT"
    signals = opcode.has("signals-barrier")
    is_event = bool(issues or waits) or unit in Unit.SMEM | Unit.VMEM or opcode.has("barrier")
    return Usage(reads, writes, follows, issues, waits, is_flat, is_event, signals, is_coherent, polls)


def _registers(instruction: Instruction, processor: Processor) -> tuple[int, int]:
    opcode = instruction.opcode
    data_half = 1 if opcode.has("data-high") else 0 if opcode.has("data-low") else None
    reads = register_set(VCC, processor.wave_size // 32) if opcode.has("reads-vcc") else 0
    writes = _EXEC if opcode.has("cmpx") or opcode.has("updates-exec") else 0
    for slot, operand in zip(opcode.slots, instruction.operands, strict=True):
        if operand.kind in FIRST_OF_KIND and number_of(operand) != NULL:
            is_data = slot.name in ("vdst", "vdata", "data0")
            half = operand.half or data_half if data_half is not None and is_data else operand.half
            registers = register_set(number_of(operand), operand.dwords, half)
            if slot.is_destination:
                writes |= registers
            else:
                reads |= registers
            if slot.name in ("vdata", "sdata") and _returns_in_place(instruction):
                writes |= register_set(number_of(operand), operand.dwords >> opcode.has("cmpswap"))
    if instruction.dual:
        more_reads, more_writes = _registers(instruction.dual, processor)
        return reads | more_reads, writes | more_writes
    return reads, writes


def _returns_in_place(instruction: Instruction) -> bool:
    return instruction.opcode.has("atomic") and instruction.returns_old_value and not instruction.destinations


def _issues(instruction: Instruction, processor: Processor, reads: int, writes: int) -> Iterator[Issue]:
    opcode, unit = instruction.opcode, unit_of(instruction.opcode)
    vgprs = reads & -register_set(FIRST_OF_KIND[Kind.VGPR], half=0)
    if opcode.has("uncounted"):
        return
    if unit is Unit.SMEM or opcode.has("counts-as-smem"):
        yield from [Issue(Queue.SCALAR, writes)] * bool(writes)
    elif unit is Unit.LDS and instruction.modifiers.get("gds"):
        yield from (Issue(Queue.GDS, writes), Issue(Queue.GDS_DATA, reads=vgprs | _EXEC))
    elif unit is Unit.LDS:
        yield Issue(Queue.LDS, writes)
    elif unit is Unit.EXPORT:
        yield Issue(Queue.EXPORT, reads=vgprs | _EXEC)
    elif unit is Unit.LDS_DIRECT:
        yield Issue(Queue.EXPORT, writes)
    elif unit is Unit.VMEM:
        yield Issue(queue_on(processor, _vector_queue(opcode, writes)), writes)
        if opcode.encoding == "FLAT" and not processor.has("tgsplit"):  # under which there is no LDS
            yield Issue(Queue.LDS, writes)
        data = instruction.operand("vdata") if opcode.has("store") or writes else None
        if data and not processor.has("ci-insts"):  # GCNSubtarget.h, `vmemWriteNeedsExpWaitcnt`
            yield Issue(Queue.STORE_DATA, reads=register_set(number_of(data), data.dwords))


def _vector_queue(opcode: Opcode, writes: int) -> Queue:
    if opcode.has("samples"):
        return Queue.SAMPLE
    if opcode.has("ray-test"):
        return Queue.BVH
    return Queue.LOAD if writes or opcode.has("load") or opcode.operation == "global_inv" else Queue.STORE


def _waits(instruction: Instruction, processor: Processor) -> Limits | None:
    operation, operand = instruction.opcode.operation, instruction.operand("simm16")
    if operation == "s_wait_idle" or (operation == "s_barrier" and processor.has("auto-waitcnt-before-barrier")):
        return EVERYTHING
    if (count := instruction.modifiers.get("wait_exp")) is not None:  # RDNA3 manual, VINTERP's WAITEXP field
        return limits_of(processor, {"expcnt": count})
    if operation == "s_waitcnt" and operand:
        if processor.has("split-counters"):  # it is left as another name for s_wait_idle
            return EVERYTHING
        return limits_of(processor, unpack_waitcnt(processor, operand.value))
    if operand and (named := [each for each in processor.counters if instruction.opcode.has(f"awaits-{each.name}")]):
        counts = {each.name: operand.value >> 8 * byte & each.limit for byte, each in enumerate(reversed(named))}
        return limits_of(processor, counts)
    return None
