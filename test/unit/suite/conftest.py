import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest


class Run(NamedTuple):
    status: int
    output: str
    results: dict

    @property
    def tests(self):
        """By the name of the file."""
        return {test["name"].partition(" :: ")[2].rpartition("/")[2]: test for test in self.results["tests"]}

    @property
    def codes(self):
        return {name: test["code"] for name, test in self.tests.items()}


@pytest.fixture
def suite(tmp_path):
    """Writes files, and gives the folder that holds them."""

    def write(files, name="suite"):
        for path, text in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def wavecheck_test(tmp_path):
    def run(*arguments, cwd=tmp_path):
        results = tmp_path / "results.json"
        results.unlink(missing_ok=True)
        command = [Path(sys.executable).with_name("wavecheck"), "test", "-o", results, *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return Run(done.returncode, done.stdout, json.loads(results.read_text()) if results.exists() else {})

    return run
