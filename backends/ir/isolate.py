"""Runs work in a forked child, because LLVM aborts on some input and its options are process-wide."""

import faulthandler
import os
import pickle
import re
import resource
import signal
import tempfile
from collections.abc import Callable
from contextvars import ContextVar
from typing import IO, NoReturn, TypeVar

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.files import decode_text

SECONDS = ContextVar("seconds", default=120)  # for which any LLVM may run
_HOST_ADDRESS = re.compile(r"\b0x[0-9a-f]{10,12}\b:? ?")  # the name of a node, which differs from run to run
_TELLING = (
    r"\*\*\* (Bad machine code: .*) \*\*\*",
    r"^(?:LLVM ERROR|.*?error): (?:<unknown>:0:0: )?(.*)",
    r"(Assertion .* failed)",
    r"^(.*)\nUNREACHABLE executed",
    r"(Running pass ['\"].*?['\"])",
)

Result = TypeVar("Result")


class Crash(Unsupported):
    """A signal ended LLVM."""


def isolated(work: Callable[[], Result], path: str, listener: Callable[[str], object] = len) -> Result:
    """The result of `work`, or its exception. If LLVM ends the process instead, a refusal with LLVM's words.

    `listener` gets what LLVM printed.
    """
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as messages:
        child = os.fork()
        if not child:
            _serve(work, answer, messages)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        answer.seek(0)
        messages.seek(0)
        listener(printed := decode_text(messages.read()))
        if status:
            raise _refusal(status, printed, Place(path))
        result: Result | Exception = pickle.load(answer)
    if isinstance(result, Exception):
        raise result
    return result


def _serve(work: Callable[[], object], answer: IO[bytes], messages: IO[bytes]) -> NoReturn:
    status = 2
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(messages.fileno(), 1)
        os.dup2(messages.fileno(), 2)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(SECONDS.get())
        try:
            result = work()
        except Exception as error:
            result = error
        pickle.dump(result, answer)
        answer.flush()
        status = 0
    finally:
        os._exit(status)


def _refusal(status: int, messages: str, place: Place) -> Refusal:
    if status == -signal.SIGALRM:
        return Unsupported(f"LLVM ran for more than {SECONDS.get()} s", place)
    reason = telling_line(messages)
    if status > 0:
        return InputError(f"LLVM rejects the input: {reason}", place)
    return Crash(f"LLVM crashed: {reason or signal.strsignal(-status)}", place)


def telling_line(messages: str) -> str:
    """Why LLVM stopped, of all that it printed. A crash with no word of its own is known by its pass."""
    messages = _HOST_ADDRESS.sub("", messages)
    for pattern in _TELLING:
        if found := re.findall(pattern, messages, re.MULTILINE):
            return str(found[-1 if pattern is _TELLING[-1] else 0])
    return next((line for line in messages.strip().split("\n") if not line.startswith(("PLEASE", "BISECT"))), "")
