"""Work in forks of this process, which start with all that it has already loaded."""

import contextlib
import ctypes
import fcntl
import gc
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, ClassVar, Generic, NoReturn, TypeVar

Request = TypeVar("Request")
Answer = TypeVar("Answer")

WORTH_SHARING = 0.25  # seconds of work that are still expected; a fork costs a few hundredths
_PR_SET_CHILD_SUBREAPER = 36


class Died(Exception):
    """A worker ended without an answer."""


class Worker(Generic[Request, Answer]):
    """A child that answers one request at a time. It ends when it is closed, or when its parent has gone."""

    _children: ClassVar[set["Worker[Any, Any]"]] = set()
    _to_parent: ClassVar[Connection | None] = None

    def __init__(self, answer: Callable[[Request], Answer]) -> None:
        self.connection, theirs = Pipe()
        self._children.add(self)
        sys.stdout.flush()
        self.pid = os.fork()
        if not self.pid:
            self._serve(answer, theirs)
        theirs.close()

    @property
    def is_running(self) -> bool:
        """False in a fork, too."""
        return self in self._children

    def send(self, request: Request) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` tells
            self.connection.send(request)

    def receive(self) -> Answer:
        try:
            answer: Answer = self.connection.recv()
        except (EOFError, ConnectionResetError):
            status = self.close()
            raise Died(signal.strsignal(-status) if status < 0 else f"exit status {status}") from None
        return answer

    def close(self) -> int:
        """Wait for it to end, and give its exit status."""
        self._children.remove(self)
        self.connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def kill(self) -> None:
        """With all that it has started."""
        import psutil

        _kill([self.pid, *(child.pid for child in psutil.Process(self.pid).children(recursive=True))])
        self.close()

    def _serve(self, answer: Callable[[Request], Answer], connection: Connection) -> NoReturn:
        status, Worker._to_parent = 1, connection
        try:
            gc.freeze()  # or a collection would copy every page
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:
                    signal.signal(number, signal.SIG_DFL)
            with contextlib.suppress(EOFError, ConnectionError):
                while True:
                    connection.send(answer(connection.recv()))
            for child in list(self._children):
                child.close()
            status = 0
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status)

    @classmethod
    def disown(cls) -> None:
        """In a new fork, which would otherwise keep each side of a connection from seeing the other go."""
        if cls._to_parent:
            cls._to_parent.close()
        while cls._children:
            cls._children.pop().connection.close()


os.register_at_fork(after_in_child=Worker.disown)


def _kill(pids: Sequence[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def leaving_no_process() -> Iterator[None]:
    """Kill whatever was started inside and still runs at the end. On Linux, that includes orphans."""
    import psutil

    def running() -> set[int]:
        pids = set()
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                pids |= {child.pid} if child.status() != psutil.STATUS_ZOMBIE else set()
        return pids

    earlier = running()
    _adopt_orphans(True)
    try:
        yield
    finally:
        for _ in range(100):  # one may start another before it is hit
            if not (left := running() - earlier):
                break
            _kill(sorted(left))
            time.sleep(0.01)
        _adopt_orphans(False)


def _adopt_orphans(wanted: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)


class Cores:
    """The cores that the processes of a run share. Each is a lock on a file, so a kill gives it back."""

    def __init__(self, folder: Path, count: int) -> None:
        self._paths = [folder / f"core-{number}" for number in range(count)]
        self._own: int | None = None

    def occupy(self) -> None:
        """Mark one as busy with this process. If none is idle, it goes on all the same."""
        if self._own is None:
            self._own = self._take()

    def vacate(self) -> None:
        if self._own is not None:
            fcntl.flock(self._own, fcntl.LOCK_UN)  # our children have copies, so closing would not do
            os.close(self._own)
            self._own = None

    @contextlib.contextmanager
    def occupied(self) -> Iterator[None]:
        self.occupy()
        try:
            yield
        finally:
            self.vacate()

    def map(self, work: Callable[[Request], Answer], items: Sequence[Request]) -> list[Answer]:
        """In order. Whenever a core is idle and enough is left, a fork takes half of that."""
        answers: list[Answer] = []
        helpers: list[Worker[None, list[Answer]]] = []
        started, end = time.process_time(), len(items)
        while (done := len(answers)) < end:
            self.occupy()
            expected = (time.process_time() - started) / max(done, 1) * (end - done)
            if end - done > 1 and expected > WORTH_SHARING and (core := self._take()) is not None:
                middle = (done + end + 1) // 2
                helpers.insert(0, self._helper(core, work, items[middle:end]))
                end = middle
            answers.append(work(items[done]))
        for helper in helpers:
            self.vacate()
            answers += helper.receive()
            helper.close()
        return answers

    def _helper(
        self, core: int, work: Callable[[Request], Answer], items: Sequence[Request]
    ) -> Worker[None, list[Answer]]:
        def help_out(_: None) -> list[Answer]:
            self._own = core
            with self.occupied():
                return self.map(work, items)

        helper = Worker(help_out)
        helper.send(None)
        os.close(core)
        return helper

    def _take(self) -> int | None:
        for path in self._paths:
            lock = os.open(path, os.O_WRONLY | os.O_CREAT)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return lock
            os.close(lock)
        return None
