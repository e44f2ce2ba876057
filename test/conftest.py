import atexit
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from wavecheck.backends.jit import runner

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# No test reads a verdict from an earlier run, or leaves one in the user's cache.
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="wavecheck-")
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

LLVM_FOLDER = os.environ.get("WAVECHECK_TEST_LLVM", "/usr/lib/llvm-22/bin")


@pytest.fixture(scope="session")
def llvm():
    """Gives the path of one of LLVM 22's tools, or skips the test."""
    return lambda tool: shutil.which(tool, path=LLVM_FOLDER) or pytest.skip(f"REQUIRES: {tool} of LLVM 22")


@pytest.fixture(scope="session")
def installed():
    """Gives the path of any other program, or skips the test."""
    return lambda program: shutil.which(program) or pytest.skip(f"REQUIRES: {program}")


@pytest.fixture(scope="session")
def corpus():
    """The folder of outside test data, where it lies beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "corpus"
    return folder if folder.is_dir() else pytest.skip("REQUIRES: the corpus")


@pytest.fixture
def compiled_steps(monkeypatch):
    """For each call of compiled code, the instructions that it ran."""
    steps, run = [], runner.NativeCode.run

    def counted(*arguments):
        result = run(*arguments)
        steps.append(result[0].sum())
        return result

    monkeypatch.setattr(runner.NativeCode, "run", counted)
    return steps
