"""All that an instruction can see or change: the registers and memories of a batch of waves."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from wavecheck.backends.amdgpu.isa.model import EXEC, SCC
from wavecheck.backends.amdgpu.machine.device import Device
from wavecheck.backends.amdgpu.machine.listing import ImageListing
from wavecheck.backends.amdgpu.machine.mode import DEFAULT_MODE
from wavecheck.backends.amdgpu.machine.register_file import Registers, split
from wavecheck.backends.amdgpu.machine.registers import VGPR, Budget, uniform
from wavecheck.backends.amdgpu.machine.scoreboard import Scoreboard
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.garbage import garbage
from wavecheck.backends.simt.masks import Array, from_integer, to_integer
from wavecheck.backends.simt.memory import Memory, expand, flatten
from wavecheck.backends.simt.scheduler import DEFAULT_MAX_STEPS

# Some waves of a batch, by the scoreboard that they share. A set of waves is an integer with a bit for each.
Scoreboards = list[tuple[Scoreboard, int]]


class BatchState:
    """`trial_ids` and `groups` number each wave's trial (by default 0) and work-group (by default its trial).

    An access's owner is its trial in `memory`, its work-group in `lds`, and `wave * wave_size + lane` in
    `scratch`, whose addresses are private ones. Every register starts as garbage, except that EXEC is full.
    """

    def __init__(
        self,
        code: ImageListing,
        waves: int,
        memory: Memory,
        lds: Memory,
        scratch: Memory,
        trial_ids: Array | None,
        groups: Array | None,
        seed: int,
    ) -> None:
        self.code, self.processor, self.count, self.seed = code, code.processor, waves, seed
        self.memory, self.lds, self.scratch = memory, lds, scratch
        self.wave_numbers = np.arange(waves)[:, None]
        self.trial_ids = uniform(0, np.intp) if trial_ids is None else trial_ids.astype(np.intp).reshape(-1, 1)
        self.groups = self.trial_ids if groups is None else groups.astype(np.intp).reshape(-1, 1)
        self.group_of_wave = flatten(self.groups, (waves, 1))
        # Not a method: with no cycle of references, a batch's arrays are freed, and used again, as soon as it is done.
        self.garbage = partial(_garbage, seed, (waves, self.processor.wave_size))
        self.registers = Registers(self.garbage)
        self.registers[EXEC] = uniform(0xFFFF_FFFF)
        self.registers[EXEC + 1] = uniform(0xFFFF_FFFF if self.processor.wave_size == 64 else 0)
        self.unshared: dict[int, Array] = {}  # values that only `registers` refers to, and that can change in place

        # What to set before `run`
        self.mode = DEFAULT_MODE
        self.budget = Budget()
        self.max_steps = DEFAULT_MAX_STEPS
        self.device: Device | None = None  # for GDS and GWS, which only a batch with one trial can have
        self.heartbeat: Callable[[], object] | None = None  # called now and then, while the batch runs
        self.keeps_registers = True  # False if nobody will look at those of a wave that has ended
        self.resumes_halted_waves = False
        self.ignores_indexing_past_budget = False  # as hardware does such a write

        # What `run` leaves
        self.faults: dict[int, Fault] = {}  # by trial
        self.executed = np.zeros(waves, np.int64)  # instructions, by wave
        self.forbidden = 0  # the set of registers beyond the budget
        self.clock = 0
        self.arrivals = np.zeros(waves, np.int64)  # how often each has asked whether it is first at a barrier
        self.may_spin = False  # a wave has run an instruction with which it could wait for another work-group

    def set(self, register: int, values: ArrayLike, dwords: int = 1) -> None:
        """Give a register, or a pair, one value, one for each wave, or `[wave, lane]`. The array is not copied."""
        array = np.asarray(values, np.bool_ if register == SCC else np.uint32 if dwords == 1 else np.uint64)
        array = array if array.ndim == 2 else array.reshape(-1, 1)
        self.registers.update(enumerate(split(array) if dwords == 2 else [array], register))

    def get(self, register: int) -> Array:
        """`[wave]` for an SGPR and `[wave, lane]` for a VGPR; not to be written to."""
        if register >= VGPR:
            return expand(self.registers[register], (self.count, self.processor.wave_size))
        return expand(self.registers[register], (self.count, 1))[:, 0]

    def update(self, register: int, rows: Array, value: Array) -> None:
        """Change a register in some waves."""
        old = self.registers[register]
        if old.size == 1 == value.size and old.item() == value.item():
            return
        if old is not self.unshared.get(register) or value.shape[1] > old.shape[1]:
            new = np.empty((self.count, max(old.shape[1], value.shape[1])), old.dtype)
            new[...] = old
            old = self.registers[register] = self.unshared[register] = new
        old[rows] = value

    def rows(self, members: int) -> Array:
        """The numbers of a set of waves."""
        return from_integer(members, self.count).nonzero()[0]

    def members(self, chosen: Array) -> int:
        """The set of some waves, from their numbers or a flag for each."""
        if chosen.dtype != np.bool_:
            numbers, chosen = chosen, np.zeros(self.count, np.bool_)
            chosen[numbers] = True
        return to_integer(chosen)


def _garbage(seed: int, shape: tuple[int, int], register: int) -> Array:
    """What a register holds if it is neither set nor written."""
    if register >= VGPR:
        return garbage(seed, register, shape[0] * shape[1]).reshape(shape)
    words = garbage(seed, register, shape[0])[:, None]
    return (words & 1).astype(np.bool_) if register == SCC else words
