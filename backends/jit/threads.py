"""The threads that run work-groups beside the main one."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_HAS_AFFINITY = hasattr(os, "sched_getaffinity")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if _HAS_AFFINITY else os.cpu_count() or 1


@lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Starting a thread takes as long as many a batch does. A forked process has none of its parent's."""
    return ThreadPoolExecutor(threads, "wavecheck")


@cache
def _libc() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)


@contextmanager
def on_other_cores(
    run: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[dict[Task, Future[Result]]]:
    """At the end, those that have not begun are cancelled, and the others are awaited."""
    others = os.sched_getaffinity(0) - {_libc().sched_getcpu()} if _HAS_AFFINITY else None

    def run_apart(task: Task) -> Result:
        if others:  # Linux wakes a thread on the core of its waker, and takes milliseconds to move it
            with suppress(OSError):
                os.sched_setaffinity(0, others)
        return run(task)

    futures: dict[Task, Future[Result]] = {}
    try:
        futures.update((task, _pool(threads, os.getpid()).submit(run_apart, task)) for task in tasks)
        yield futures
    finally:
        wait([each for each in futures.values() if not each.cancel()])
