"""Runs lit's tests on workers of our own. lit's pool waits for ever on a worker that was killed."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any, NoReturn

import lit.run
import lit.worker
from lit import Test

from wavecheck.harness.processes import Died, Worker, leaving_no_process

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Runner(lit.run.Run):  # type: ignore[misc]
    """However the run ends, no command of a RUN line is left running."""

    stopped_by: int | None = None  # a signal

    def execute(self) -> None:
        workers: list[Worker[int, Any]] = []
        try:
            with leaving_no_process(), self._stoppable():
                self._run_all(workers)
                for worker in workers:
                    worker.close()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            self._stop(signal.SIGINT)
        finally:
            for worker in workers:
                if worker.is_running:
                    worker.close()
            for test in self.tests:
                if test.result is None:
                    test.setResult(Test.Result(Test.SKIPPED))

    def _run_all(self, workers: list[Worker[int, Any]]) -> None:
        limits = {name: most for name, most in self.lit_config.parallelism_groups.items() if most is not None}
        lit.worker.initialize(self.lit_config, {name: multiprocessing.Semaphore(most) for name, most in limits.items()})
        signal.signal(signal.SIGINT, self._stop)  # which lit has just set aside
        pending, failures = deque(range(len(self.tests))), 0
        deadline = self.timeout and time.monotonic() + self.timeout
        busy: dict[Any, tuple[Worker[int, Any], int]] = {}
        while pending or busy:
            while pending and len(busy) < self.workers:
                idle = [worker for worker in workers if worker.connection not in busy]
                if not idle:
                    workers.append(Worker(self._answer))
                worker = idle[0] if idle else workers[-1]
                worker.send(pending[0])
                busy[worker.connection] = worker, pending.popleft()
            if not (ready := wait(list(busy), max(deadline - time.monotonic(), 0) if deadline else None)):
                raise lit.run.TimeoutError
            for worker, index in map(busy.pop, ready):
                test = self.tests[index]
                try:
                    test.result, test.requires = worker.receive()
                except Died as death:
                    workers.remove(worker)
                    test.result = Test.Result(Test.UNRESOLVED, f"The process that ran this test has died: {death}\n", 0)
                self.progress_callback(test)
                failures += test.isFailure()
                if failures == self.max_failures:
                    raise lit.run.MaxFailuresError

    def _answer(self, index: int) -> Any:
        test = lit.worker.execute(self.tests[index])
        return test.result, test.requires

    @contextlib.contextmanager
    def _stoppable(self) -> Iterator[None]:
        before = {number: signal.getsignal(number) for number in _STOPPING}
        for number, handler in before.items():
            if handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._stop)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _stop(self, number: int, _: object = None) -> NoReturn:
        self.stopped_by = number
        raise KeyboardInterrupt
