"""Running Python programs in forks of a process that has already imported them."""

import gc
import importlib
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NoReturn

from wavecheck.harness.suite.toolbox import PythonTool

Program = Callable[[], int | None]


class ForkedProgram:
    """A child that runs a program with the given standard streams. It waits like `subprocess.Popen`."""

    def __init__(self, program: Program, streams: Sequence[int], folder: str, environment: Mapping[str, str]) -> None:
        self.pid = os.fork()
        if self.pid == 0:
            _run_child(program, streams, folder, environment)

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def load_tool(tool: PythonTool, arguments: Sequence[str]) -> Program:
    argv = [*tool.arguments, *arguments]
    main = _warm(tool.module, argv[0] if tool.is_ours and argv else None)

    def program() -> int | None:
        sys.argv = [tool.module, *argv]
        return main()

    return program


@cache
def _warm(module_name: str, command: str | None) -> Program:
    module = importlib.import_module(module_name)
    if command:
        module.warm_up(command)
    gc.freeze()  # or a collection in the child would copy every page
    main: Program = module.main
    return main


def _run_child(program: Program, streams: Sequence[int], folder: str, environment: Mapping[str, str]) -> NoReturn:
    status = None
    try:
        _become_new_process(streams, folder, environment)
        try:
            status = program() or 0
        except SystemExit as request:
            status = request.code if isinstance(request.code, int) else int(request.code is not None)
        sys.stdout.flush()
    except BaseException:  # nothing may unwind into the parent's stack
        traceback.print_exc()
        status = None
    finally:
        if status is None:
            os.kill(os.getpid(), signal.SIGKILL)
        os._exit(status or 0)


def _become_new_process(streams: Sequence[int], folder: str, environment: Mapping[str, str]) -> None:
    for target, source in enumerate([os.dup(stream) for stream in streams]):
        os.dup2(source, target)
    gc.freeze()  # the parent's file objects must not be collected, and close descriptors that are reused here
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, buffering, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
        for number, (mode, buffering) in enumerate((("r", -1), ("w", -1), ("w", 1)))
    )
    os.chdir(folder)
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.SIG_DFL)
