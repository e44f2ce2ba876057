import io
import sys
from contextlib import redirect_stderr
from unittest.mock import patch

import pytest

from wavecheck.tools.main import main


@pytest.fixture(scope="module")
def check_file(tmp_path_factory):
    return tmp_path_factory.mktemp("filecheck") / "check"


@pytest.fixture(scope="module")
def filecheck(check_file):
    """Runs `wavecheck filecheck` in this process, and gives its exit status and what it said."""

    def run(checks, text, *flags):
        check_file.write_bytes(checks.encode())
        stdin = io.TextIOWrapper(io.BytesIO(text.encode()))
        with patch.object(sys, "stdin", stdin), redirect_stderr(io.StringIO()) as said:
            return main(["filecheck", str(check_file), *flags]), said.getvalue()

    return run
