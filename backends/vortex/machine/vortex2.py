"""The 2.x dialect: thread masks, predicates, votes and shuffles."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.integers import signed
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array, to_integer
from wavecheck.backends.vortex.machine.dialect import Dialect, illegal
from wavecheck.backends.vortex.machine.memory import PAGE_BITS
from wavecheck.backends.vortex.machine.state import Core, Shape, Split, Warp

CONSOLE, CONSOLE_SLOTS, EXIT_STATUS = 0x40, 64, 0x88
LOCAL_MEMORY = 0xFFFF0000
MSCRATCH, THREAD_ID, HART_ID = 0x340, 0xCC0, 0xF14
_ACROSS_CORES = 1 << 31  # in a barrier's id
_ALWAYS_ZERO = {*range(0x300, 0x306), 0x341, 0x342}
_PERFORMANCE_COUNTERS = {*range(0xB00, 0xB20), *range(0xB80, 0xBA0)}

_VOTES: dict[str, Callable[[int, int], int]] = {
    "all": lambda true, active: true == active,
    "any": lambda true, active: true != 0,
    "uni": lambda true, active: true in (0, active),
    "ballot": lambda true, active: true,
}
# The lane that each thread reads, from its own number, the distance, and the bits that name its segment.
_SHUFFLES: dict[str, Callable[[Array, Array, Array], Array]] = {
    "up": lambda thread, distance, segment: thread - distance,
    "down": lambda thread, distance, segment: thread + distance,
    "bfly": lambda thread, distance, segment: thread ^ distance,
    "idx": lambda thread, distance, segment: thread & segment | distance & ~segment,
}


def _true_threads(warp: Warp, register: int, negated: bool = False) -> int:
    return (to_integer(warp.registers[register] & 1) ^ -negated) & warp.mask.bits


def _vote(decide: Callable[[int, int], int], warp: Warp, rd: int, rs1: int) -> None:
    warp.write(rd, warp.splat(decide(_true_threads(warp, rs1), warp.mask.bits)))


def _shuffle(name: str, warp: Warp, rd: int, rs1: int, rs2: int) -> None:
    thread, control = np.arange(warp.threads), warp.registers[rs2].astype(np.int64)
    distance, clamp, segment = control & 63, control >> 6 & 63, control >> 12 & 63
    source, lowest = _SHUFFLES[name](thread, distance, segment), thread & segment
    valid = source >= lowest if name == "up" else source <= lowest | clamp & ~segment
    warp.write(rd, warp.registers[rs1][np.where(valid & (source < warp.threads), source, thread)])


def _split(negated: bool, warp: Warp, rd: int, rs1: int) -> None:
    whole, true = warp.mask.bits, _true_threads(warp, rs1, negated)
    warp.write(rd, warp.splat(len(warp.splits)))
    if true not in (0, whole):
        if len(warp.splits) == warp.threads - 1:
            message = f"more than {warp.threads - 1} divergent splits are open"
            raise Fault(FaultKind.DIVERGENCE, message)
        first = max(true, whole & ~true, key=int.bit_count)
        warp.splits.append(Split(whole, whole & ~first, warp.pc))
        warp.set_mask(first)


def _stop_core(warp: Warp) -> None:
    for each in warp.core.warps:
        each.restart(each.pc, 0)


class Vortex2(Dialect):
    name = "vortex2"
    device_page = CONSOLE >> PAGE_BITS
    local_page = LOCAL_MEMORY >> PAGE_BITS
    counters = {0xB00: 0, 0xB02: 0, 0xB80: 32, 0xB82: 32}  # noqa: RUF012

    def __init__(self, shape: Shape, console: Callable[[bytes], object]) -> None:
        super().__init__(shape, console)
        self._lines: dict[int, bytearray] = defaultdict(bytearray)
        self._spawns: dict[Warp, tuple[int, int]] = {}  # that wait for the other warps to stop
        self._global_barriers: dict[int, set[Warp]] = defaultdict(set)
        self.instructions = {
            "tmc": lambda warp, rs1: warp.set_mask(self.uniform(warp, rs1)),
            "wspawn": self._ask_to_spawn,
            "split": partial(_split, False),
            "split.n": partial(_split, True),
            "join": self._join,
            "pred": partial(self._predicate, False),
            "pred.n": partial(self._predicate, True),
            "bar": self._barrier,
            **{f"vote.{name}": partial(_vote, decide) for name, decide in _VOTES.items()},
            **{f"shfl.{name}": partial(_shuffle, name) for name in _SHUFFLES},
            **dict.fromkeys(("ecall", "ebreak"), _stop_core),
        }

    def leader(self, warp: Warp) -> int:
        return warp.mask.highest

    def read_own_csr(self, warp: Warp, number: int) -> Array:
        if number in (THREAD_ID, HART_ID):
            first = warp.index * warp.threads if number == HART_ID else 0
            return np.arange(first, first + warp.threads, dtype=np.uint32)
        if number in _ALWAYS_ZERO or number in _PERFORMANCE_COUNTERS:
            return warp.splat(0)
        core = warp.core
        if number == 0xCC3:
            return warp.splat(sum(1 << each.number for each in core.active))
        values = {
            MSCRATCH: core.cells.get(MSCRATCH, 0),
            0xCC1: warp.number,
            0xCC2: core.number,
            0xCC4: warp.mask.bits,
            0xFC0: self.shape.threads,
            0xFC1: self.shape.warps,
            0xFC2: self.shape.cores,
            0xFC3: LOCAL_MEMORY,
        }
        return warp.splat(values[number]) if number in values else illegal(f"vortex2 has no CSR {number:#x}")

    def write_own_csr(self, warp: Warp, number: int, value: int) -> None:
        if number == MSCRATCH:
            warp.core.cells[number] = value
        elif number not in _ALWAYS_ZERO:
            illegal(f"CSR {number:#x} cannot be written")

    def store_to_device(self, warp: Warp, thread: int, address: int, value: int, size: int) -> bool:
        if address == EXIT_STATUS:
            self.status = signed(value, 32)
        slot = address - CONSOLE
        if not 0 <= slot < CONSOLE_SLOTS:
            return False
        if size != 1:
            raise Fault(FaultKind.BOUNDS, f"the console at {address:#x} takes only single bytes", thread)
        self._lines[slot].append(value)
        if value == ord("\n"):
            self.console(b"#%d: %s" % (slot, self._lines.pop(slot)))
        return True

    def flush_console(self) -> None:
        for slot, text in sorted(self._lines.items()):
            self.console(b"#%d: %s\n" % (slot, text))

    def _ask_to_spawn(self, warp: Warp, rs1: int, rs2: int) -> None:
        self._spawns[warp] = self.uniform(warp, rs1), self.uniform(warp, rs2)
        warp.waiting = "wspawn waits for the other warps to stop"

    def before_round(self) -> None:
        for warp in [warp for warp in self._spawns if len(warp.core.active) <= 1] if self._spawns else ():
            count, start = self._spawns.pop(warp)
            if warp.waiting:  # else its core was stopped
                warp.waiting = ""
                for other in warp.core.warps[1:count]:
                    other.restart(start)

    def _join(self, warp: Warp, rs1: int) -> None:
        token, depth = self.uniform(warp, rs1), len(warp.splits)
        if token > depth > 0:
            message = f"unmatched join: no open split gave the token {token}"
            raise Fault(FaultKind.DIVERGENCE, message, self.leader(warp))
        if token != depth:
            self.take_other_side(warp)

    def _predicate(self, negated: bool, warp: Warp, rs1: int, rs2: int) -> None:
        warp.set_mask(_true_threads(warp, rs1, negated) or self.uniform(warp, rs2))

    def _barrier(self, warp: Warp, rs1: int, rs2: int) -> None:
        barrier, count = self.uniform(warp, rs1), self.uniform(warp, rs2)
        if barrier & _ACROSS_CORES and count > 1:
            self._wait_across_cores(warp, barrier - _ACROSS_CORES, count)
        elif count > 1:
            self.wait_at_barrier(warp, barrier, count)

    def _wait_across_cores(self, warp: Warp, barrier: int, count: int) -> None:
        arrived = self._global_barriers[barrier]
        arrived.add(warp)
        warp.waiting = f"global barrier {barrier} waits for all warps of {count} cores"
        whole: list[Core] = [core for core in self.cores if (active := core.active) and arrived.issuperset(active)]
        if len(whole) >= count:
            for each in (each for core in whole for each in core.active):
                each.waiting = ""
                arrived.remove(each)
