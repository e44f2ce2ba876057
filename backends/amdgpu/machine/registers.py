"""One numbering for all of a wave's registers: the scalar file as `isa.model` has it, SCC, VGPRs, AGPRs."""

from typing import NamedTuple

import numpy as np

from wavecheck.backends.amdgpu.isa.model import EXEC, M0, SCC, TTMP, VCC, XNACK_MASK, Kind, Operand
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.simt.masks import Array

HIDDEN_FLAT_SCRATCH = 128  # a pair. From gfx10 on, no operand can name it
TRAP_STATUS = 130
VGPR = 256
AGPR = 512
REGISTERS = 768

FIRST_OF_KIND = {Kind.SGPR: 0, Kind.VGPR: VGPR, Kind.AGPR: AGPR}


def number_of(operand: Operand) -> int:
    return FIRST_OF_KIND[operand.kind] + operand.value


def flat_scratch(processor: Processor) -> int:
    return processor.flat_scratch_sgpr or HIDDEN_FLAT_SCRATCH


def name_of(register: int, processor: Processor) -> str:
    if register >= VGPR:
        return f"v{register - VGPR}" if register < AGPR else f"a{register - AGPR}"
    if register < processor.addressable_sgprs:
        return f"s{register}"
    first_ttmp = M0 - processor.ttmps
    if first_ttmp <= register < M0:
        return f"ttmp{register - first_ttmp}"
    pairs = {VCC: "vcc", EXEC: "exec", XNACK_MASK: "xnack_mask", TTMP: "tba", TTMP + 2: "tma"}
    pair = (pairs | {flat_scratch(processor): "flat_scratch"}).get(register & -2)
    return (
        f"{pair}_{('lo', 'hi')[register & 1]}"
        if pair
        else {M0: "m0", SCC: "scc", TRAP_STATUS: "trapsts"}.get(register, "null")
    )


def uniform(value: int, dtype: type[np.generic] = np.uint32) -> Array:
    """A register value that is the same in every wave and lane."""
    return np.array([[value]], dtype)


# A set of registers is an integer with two bits for each, so that the halves of a true16 register stand apart.


def register_set(first: int, count: int = 1, half: int | None = None) -> int:
    return ((1 << 2 * count) - 1 if half is None else 1 << half) << 2 * first


def lowest_member(registers: int) -> int:
    return ((registers & -registers).bit_length() - 1) // 2


class Budget(NamedTuple):
    """How many registers a wave was given."""

    sgprs: int = 106
    vgprs: int = 256
    agprs: int = 256

    def beyond(self, processor: Processor) -> int:
        """The set of registers that it may not touch."""
        files = ((0, self.sgprs, processor.addressable_sgprs), (VGPR, self.vgprs, 256), (AGPR, self.agprs, 256))
        return sum(register_set(first + given, max(most - given, 0)) for first, given, most in files)

    def describe(self, register: int) -> str:
        if register < VGPR:
            return f"{self.sgprs} SGPRs"
        return f"{self.vgprs} VGPRs" if register < AGPR else f"{self.agprs} AGPRs"
