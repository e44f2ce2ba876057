"""Keeps what the check of the memory model needs of a run."""

from collections.abc import Callable
from functools import partial

from wavecheck.backends.amdgpu.abi.run import TrialRun
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.machine.checkers.memory_model import Situation, WaveHistory, WaveLog
from wavecheck.backends.amdgpu.occupancy_requests import request_of
from wavecheck.backends.history import History
from wavecheck.backends.ir.model import Function

_MODES = ("cumode", "tgsplit")


def record_history(run: TrialRun, function: Function) -> Callable[[int], History]:
    """Call it before the run. The result gives a thread's history after it."""
    log, wave, lane = WaveLog(), run.wave, run.lane
    run.batch.checkers.append(log)
    run.batch.outside = partial(log.called, run.batch.outside)
    situation = situation_of(run.unit, function)
    return lambda thread: WaveHistory(log.of_lane(int(wave[thread]), int(lane[thread])), situation)


def situation_of(unit: TranslationUnit, function: Function) -> Situation:
    processor, kernel = unit.processor, unit.kernels.get(unit.symbol(function))
    words = function.attributes.get("target-features", "").split(",")
    modes = {word[1:]: word[0] == "+" for word in words if word[1:] in _MODES}
    if kernel and kernel.form != "config":
        modes = {"cumode": not kernel.descriptor.workgroup_processor_mode, "tgsplit": bool(kernel.descriptor.tg_split)}
        modes["tgsplit"] &= processor.has("gfx90a-insts")
    for mode, is_on in modes.items():
        processor = processor.plus(mode) if is_on else processor.plus(without=mode)
    is_called = not function.is_kernel and function.convention in ("", "ccc", "fastcc", "coldcc", "amdgpu_gfx")
    is_one_wave = request_of(function, processor).group_sizes[1] <= processor.wave_size
    invalidates = unit.build.attributes.get("amdgcn-skip-cache-invalidations") != "true"
    return Situation(processor, is_called, is_one_wave, unit.cite, invalidates)
