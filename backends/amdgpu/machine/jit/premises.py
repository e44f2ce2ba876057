"""What compiled code takes for granted, besides its instructions."""

from typing import NamedTuple

from wavecheck.backends.amdgpu.machine.scheduler import Position

# A register of compiled code. While it is set, the interpreter must see each access, wait and barrier.
LDS_IN_FLIGHT = "LDS in flight"


class KernelPremises(NamedTuple):
    start: Position
    forbidden: int = 0  # the set of registers beyond the kernel's budget
    has_lds: bool = True
    has_scratch: bool = False
    has_host: bool = False  # one that must see each instruction that polls
    keeps_registers: bool = False
    given: tuple[int, ...] = ()  # the registers that start with no garbage
