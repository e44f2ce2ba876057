"""The passes, in order."""

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavecheck.backends.amdgpu.codegen.allocate.driver import allocate_registers
from wavecheck.backends.amdgpu.codegen.branches import shorten_branches
from wavecheck.backends.amdgpu.codegen.check import MirForm, check
from wavecheck.backends.amdgpu.codegen.dead_code import remove_dead_code
from wavecheck.backends.amdgpu.codegen.divergence import find_divergence
from wavecheck.backends.amdgpu.codegen.dump import dump
from wavecheck.backends.amdgpu.codegen.frame import lay_out_frame
from wavecheck.backends.amdgpu.codegen.hazards import avoid_hazards
from wavecheck.backends.amdgpu.codegen.loops import optimize_loops
from wavecheck.backends.amdgpu.codegen.merge import merge_loads
from wavecheck.backends.amdgpu.codegen.mir import MachineFunction
from wavecheck.backends.amdgpu.codegen.options import CodegenOptions
from wavecheck.backends.amdgpu.codegen.peephole import clean_up
from wavecheck.backends.amdgpu.codegen.schedule import schedule
from wavecheck.backends.amdgpu.codegen.select.driver import select_instructions
from wavecheck.backends.amdgpu.codegen.structurize import structurize
from wavecheck.backends.amdgpu.codegen.waits import insert_waits


class Pass(NamedTuple):
    name: str  # for -print-after
    run: Callable[[MachineFunction], None]
    stage: MirForm  # the form in which it leaves the code
    is_optional: bool = False  # left out at -O0


PIPELINE = (
    Pass("structurize", structurize, MirForm.GENERIC),
    Pass("dead-code", remove_dead_code, MirForm.GENERIC),
    Pass("loops", optimize_loops, MirForm.GENERIC, is_optional=True),
    Pass("merge-loads", merge_loads, MirForm.GENERIC, is_optional=True),
    Pass("divergence", find_divergence, MirForm.GENERIC),
    Pass("select", select_instructions, MirForm.SELECTED),
    Pass("allocate", allocate_registers, MirForm.ALLOCATED),
    Pass("frame", lay_out_frame, MirForm.ALLOCATED),
    Pass("peephole", clean_up, MirForm.FINAL),
    Pass("schedule", schedule, MirForm.FINAL, is_optional=True),
    Pass("waits", insert_waits, MirForm.FINAL),
    Pass("hazards", avoid_hazards, MirForm.FINAL),
    Pass("branches", shorten_branches, MirForm.FINAL),
)
PASS_NAMES = ("lower", *(each.name for each in PIPELINE))


def run_passes(function: MachineFunction, options: CodegenOptions, numbers: Iterator[int]) -> None:
    """On a function that has just been lowered."""
    _show(function, "lower", options)
    for name, run, stage, is_optional in PIPELINE:
        if not is_optional or (options.optimize and _is_within_limit(function, name, options, next(numbers))):
            run(function)
            _show(function, name, options)
            if options.verify:
                check(function, stage, name)


def _is_within_limit(function: MachineFunction, name: str, options: CodegenOptions, number: int) -> bool:
    if options.bisect_limit is None:
        return True
    runs = options.bisect_limit < 0 or number <= options.bisect_limit
    verb = "running" if runs else "NOT running"
    print(f"BISECT: {verb} pass ({number}) {name} on function ({function.name})", file=sys.stderr)
    return runs


def _show(function: MachineFunction, name: str, options: CodegenOptions) -> None:
    if name in options.print_after or "all" in options.print_after:
        print(f"# *** After {name}: {function.name} ***\n{dump(function)}", file=sys.stderr)
