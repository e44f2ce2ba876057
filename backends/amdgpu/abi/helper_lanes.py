"""The lanes that fill up a pixel shader's quads. Each starts as a copy of a live pixel, and so should stay one."""

import re

import numpy as np

from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.signature import Passed
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.ir.model import InlineAsm
from wavecheck.backends.ir.reach import Reach

QUAD = 4
_NEEDS_HELPERS = re.compile(r"wqm|image\.(sample|gather|getlod)|(param|direct)\.load")
# After these a helper may rightly differ from the pixel that it copies.
_TELLS_LANES_APART = re.compile(
    r"mbcnt|lane|dpp|ballot|[if]cmp|\.ds\.|atomic|\.live|kill|demote|wwm|inactive|reduce|wqm\.vote|init\.exec|\.store"
)


def start_helper_lanes(run: TrialRun, reach: Reach, arguments: list[Passed]) -> None:
    if reach.definitions[0].convention != "amdgpu_ps" or not any(map(_NEEDS_HELPERS.search, reach.intrinsics)):
        return
    last_in_quad = run.thread_of.reshape(len(run.thread_of), -1, QUAD).max(axis=2).repeat(QUAD, axis=1)
    run.copied = np.where(run.active, run.thread_of, last_in_quad)
    sources = np.where(run.copied >= 0, run.lane[run.copied], np.arange(run.wave_size))
    for register in (home.number for passed in arguments for home in passed.homes if home.number >= VGPR):
        run.batch.set(register, np.take_along_axis(run.batch.get(register), sources, axis=1))
    is_opaque = any(each.call and isinstance(each.call.callee, InlineAsm) for each in reach.instructions)
    touches_memory = reach.opcodes & {"store", "atomicrmw", "cmpxchg"} and "load" in reach.opcodes
    is_volatile = any("volatile" in each.flags and each.opcode == "load" for each in reach.instructions)
    differs = is_opaque or touches_memory or is_volatile or reach.open_calls
    run.helpers_keep_step = not differs and not any(map(_TELLS_LANES_APART.search, reach.intrinsics))
