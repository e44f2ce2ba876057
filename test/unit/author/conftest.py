from pathlib import Path
from typing import NamedTuple

import pytest

from wavecheck.tools.main import main


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def wavecheck(tmp_path, monkeypatch, capfd):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: Done(main(list(map(str, arguments))), *capfd.readouterr())


@pytest.fixture
def write(tmp_path):
    def write(text, name="t.ll") -> Path:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write
