"""The function that runs work-groups, one after another. The waves of each take turns, and meet at its barriers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wavecheck.backends.jit.function import Fields, HostFunction, HostVariable, word
from wavecheck.backends.jit.graph import State
from wavecheck.backends.jit.logs import add_entry, log_of
from wavecheck.backends.jit.structures import BARRIER, INPUT, WAVE, WORKER, Logs, Timing
from wavecheck.backends.simt.terms import Term, Value

TIME_SLICE = 4096  # steps. A wave may be waiting for another, by polling


def driver(lanes: int) -> HostFunction:
    """`run(worker, first wave, end of the waves)`, which gives the first wave that it has not got to."""
    code = HostFunction("run", 3, lanes)
    worker, first = Fields(code, WORKER, code.parameters[0]), HostVariable(code, code.parameters[1])
    steps = HostVariable(code, word(0))
    with code.loop() as end:
        code.jump_if((first.value >= code.parameters[2]) | (steps.value >= worker["budget"]), end)
        group = _Group(code, worker, Fields(code, WAVE, first.value))
        group.fill_frames()
        group.run()
        with group.waves() as (wave, frame):
            steps.value += wave["steps"] + 1
            with code.when((wave["state"] != State.ENDED.value) | (worker["keeps_registers"] != 0)):
                index = (wave.address - worker["waves"]) // WAVE.itemsize
                code.copy(worker["saved"] + index * worker["frame_size"], frame, worker["frame_size"])
        first.value = group.leader.address + group.leader["group_size"] * WAVE.itemsize
    code.finish(first.value)
    return code


class _Group:
    def __init__(self, code: HostFunction, worker: Fields, leader: Fields) -> None:
        self.code, self.worker, self.leader = code, worker, leader
        self._log = log = log_of(code, worker, Logs.SHARED.value)
        self._at_barrier = {name: HostVariable(code, log[name]) for name in ("entry", "row")}  # where that log ended
        log["may_race"], worker["has_looked_for_garbage"] = 1, worker["has_used_garbage"]
        worker["clock"] *= worker["timing"] == Timing.AS_IT_RUNS.value

    @contextmanager
    def waves(self) -> Iterator[tuple[Fields, Term]]:
        """Each, with its frame."""
        with self.code.each(0, self.leader["group_size"]) as index:
            wave = Fields(self.code, WAVE, self.leader.address + index * WAVE.itemsize)
            yield wave, self.worker["frames"] + index * self.worker["frame_size"]

    def fill_frames(self) -> None:
        code, worker = self.code, self.worker
        with self.waves() as (wave, frame), code.each(worker["inputs"], worker["inputs_end"], INPUT.itemsize) as each:
            register = Fields(code, INPUT, each)
            source = (
                register["source"] + wave["group"] * register["group_stride"] + wave["number"] * register["wave_stride"]
            )
            with code.when(register["size"] == 4):  # most are, and this is far quicker than a call
                code.copy(frame + register["offset"], source, 4)
            with code.when(register["size"] != 4):
                code.copy(frame + register["offset"], source, register["size"])

    def run(self) -> None:
        """Until all have ended or had their turn, or one needs the interpreter."""
        code = self.code
        with code.loop() as end:
            furthest, any_ready = HostVariable(code, word(State.ENDED)), HostVariable(code, word(0))
            with self.waves() as (wave, frame):
                with code.when(_may_run(wave)):
                    self.worker["wave"] = wave.address
                    wave["pause"] = np.minimum(wave["steps"] + TIME_SLICE, wave["allowed"])
                    code.call("kernel", self.worker.address, wave.address, frame)
                    any_ready.value |= _may_run(wave)
                furthest.value = np.maximum(furthest.value, wave["state"])
            passes = (furthest.value == State.AT_BARRIER.value) & (self.leader["may_pass"] != 0)
            code.jump_if(~(passes | (any_ready.value != 0) & (furthest.value != State.STUCK.value)), end)
            with code.when(passes):
                self._pass_barrier()

    def _pass_barrier(self) -> None:
        code, latest = self.code, HostVariable(self.code, word(0))
        with self.waves() as (wave, _), code.when(wave["state"] == State.AT_BARRIER.value):
            wave["state"], self.worker["wave"] = State.READY, wave.address
            latest.value = np.maximum(latest.value, wave["clock"])
        with code.when(self.leader["is_watched"] != 0):
            Fields(code, WAVE, self.worker["wave"])["clock"] = latest.value
            add_entry(code, self.worker, log_of(code, self.worker, Logs.GLOBAL.value), BARRIER)
            with self.waves() as (wave, _):
                wave["clock"] = latest.value + 1
            for name, end in self._at_barrier.items():  # if nothing but loads came since the last, they cannot race
                self._log[name] = end.value = np.where(self._log["may_race"] != 0, self._log[name], end.value)
            self._log["may_race"] = 0


def _may_run(wave: Fields) -> Value:
    return (wave["state"] == State.READY.value) & (wave["steps"] < wave["allowed"])
