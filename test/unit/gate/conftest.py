import json

import pytest

from wavecheck.tools.main import main


class Project:
    """Writes results files and runs the gate on them."""

    def __init__(self, folder, capfd):
        self.folder = folder
        self.baseline = folder / "base line.json"
        self.capfd = capfd

    @staticmethod
    def function(name="f", verdict="verified", witness="", **resources):
        reason = "" if verdict == "verified" else "a reason"
        fields = {"run": "-mcpu=gfx900", "line": 1, "reason": reason, "witness": witness, "resources": resources}
        return {"name": name, "verdict": verdict, **fields}

    @staticmethod
    def test(name, code="PASS", *functions, **fields):
        return {"name": f"s :: {name}", "code": code, "output": "", "elapsed": 0.1, "functions": functions, **fields}

    def results(self, *tests, index=1, count=1, **fields):
        path = self.folder / f"results-{index}.json"
        header = {"version": 1, "shard": {"index": index, "count": count}, "selected": len(tests), "elapsed": 1}
        path.write_text(json.dumps({**header, "toolchain": "builtin", "verify": True, "tests": tests, **fields}))
        return path

    def gate(self, *arguments):
        status = main(["gate", "--baseline", str(self.baseline), *map(str, arguments)])
        return status, "".join(self.capfd.readouterr())

    def accept(self, *tests):
        assert self.gate(self.results(*tests), "--accept")[0] == 0


@pytest.fixture
def project(tmp_path, capfd):
    return Project(tmp_path, capfd)
