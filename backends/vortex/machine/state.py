"""Cores, warps and thread masks."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt.garbage import garbage
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.vortex.machine.memory import PageTable

# A warp's registers are one list: x0 to x31, f0 to f31, and a place for results that nobody wants.
FIRST_FLOAT, DISCARD = 32, 64
Registers = list[Array]


class Shape(NamedTuple):
    cores: int = 1
    warps: int = 4  # in a core
    threads: int = 4  # in a warp

    def name_warp(self, index: int) -> str:
        core, warp = divmod(index, self.warps)
        return f"core {core}, " * (self.cores > 1) + f"warp {warp}"


MAX_SHAPE = Shape(64, 32, 32)  # masks of warps and of threads are 32 bits wide


class Mask(NamedTuple):
    bits: int
    lanes: Array  # booleans
    full: bool
    lowest: int
    highest: int
    stand_ins: Array  # for each thread, itself if it is active, else the highest that is


@lru_cache(maxsize=4096)
def make_mask(bits: int, threads: int) -> Mask:
    bits &= (1 << threads) - 1
    numbers, highest = np.arange(threads), bits.bit_length() - 1
    lanes = (bits >> numbers & 1).astype(np.bool_)
    lowest = (bits & -bits).bit_length() - 1
    return Mask(bits, lanes, bits.bit_count() == threads, lowest, highest, np.where(lanes, numbers, highest))


def splat(value: int, threads: int) -> Array:
    return np.full(threads, value & 0xFFFFFFFF, np.uint32)


@dataclass(slots=True)
class Split:
    """An entry of the stack that `split` and `join` keep."""

    whole: int  # the mask before the split
    other_side: int  # the threads that have yet to run, if any
    resume: int  # where they start


@dataclass(eq=False)
class Core:
    number: int
    memory: PageTable
    warps: list[Warp] = field(default_factory=list)
    cells: dict[int, int] = field(default_factory=dict)  # control registers that only store a value

    @property
    def active(self) -> list[Warp]:
        return [warp for warp in self.warps if warp.mask.bits]


class Warp:
    __slots__ = ("core", "fcsr", "index", "mask", "number", "pc", "registers", "splits", "steps", "threads", "waiting")

    def __init__(self, core: Core, number: int, shape: Shape, seed: int) -> None:
        self.core, self.number, self.threads = core, number, shape.threads
        self.index = core.number * shape.warps + number  # among the warps of all cores
        self.registers = self.first_values(seed)  # the arrays are replaced, never changed
        self.pc = self.steps = self.fcsr = 0
        self.mask = make_mask(0, shape.threads)
        self.splits: list[Split] = []
        self.waiting = ""  # what for

    def first_values(self, seed: int) -> Registers:
        noise = garbage(seed, self.index, DISCARD * self.threads).reshape(DISCARD, self.threads)
        return [np.zeros(self.threads, np.uint32), *noise]

    def set_mask(self, bits: int) -> None:
        """An empty mask stops the warp."""
        self.mask = make_mask(bits, self.threads)

    def restart(self, pc: int, bits: int = 1) -> None:
        self.pc, self.splits, self.waiting = pc, [], ""
        self.set_mask(bits)

    def splat(self, value: int) -> Array:
        return splat(value, self.threads)

    def write(self, register: int, values: Array) -> None:
        """For the rare instructions; the scheduler has its own copy inline."""
        self.registers[register or DISCARD] = np.where(self.mask.lanes, values, self.registers[register])
