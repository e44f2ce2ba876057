import subprocess

import pytest

from wavecheck.tools.main import main


@pytest.fixture
def wavecheck(capfdbinary):
    """Runs a command in this process. Gives its exit status, its output and its errors."""

    def run(*arguments):
        capfdbinary.readouterr()
        status = main(list(map(str, arguments)))
        output, errors = capfdbinary.readouterr()
        return status, output, errors.decode()

    return run


@pytest.fixture
def run_llvm(llvm):
    """Gives the output of one of LLVM's tools, which must have nothing to complain of."""

    def run(tool, *arguments):
        done = subprocess.run([llvm(tool), *arguments], capture_output=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    return run
