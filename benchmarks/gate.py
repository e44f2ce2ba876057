"""Time `wavecheck gate` on 50,000 tests in 10 shards, each test with two verified functions."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS, SHARDS = 50_000, 10
WAVECHECK = Path(sys.executable).with_name("wavecheck")


def test_result(number: int, regressed: bool) -> dict[str, object]:
    changed = regressed and number % 100 == 0
    resources = {"vgprs": 10 + changed, "sgprs": 20, "scratch": 0, "code_size": 400, "executed": 90}
    function = {"run": "-mcpu=gfx900", "line": 1, "verdict": "verified", "reason": "", "witness": ""}
    functions = [{"name": name, **function, "resources": resources} for name in ("first", "second")]
    code = "FAIL" if changed else "PASS"
    return {
        "name": f"suite :: {number}.ll",
        "code": code,
        "output": "log\n" * 50,
        "elapsed": 0.1,
        "functions": functions,
    }


def write_shards(folder: Path, regressed: bool) -> list[Path]:
    paths = [folder / f"{index}.json" for index in range(SHARDS)]
    for index, path in enumerate(paths):
        header = {"version": 1, "selected": TESTS, "toolchain": "builtin", "verify": True, "elapsed": 1.0}
        tests = [test_result(number, regressed) for number in range(index, TESTS, SHARDS)]
        path.write_text(json.dumps({**header, "shard": {"index": index + 1, "count": SHARDS}, "tests": tests}))
    return paths


def measure(title: str, *arguments: str | Path) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([WAVECHECK, "gate", *arguments], stdout=subprocess.PIPE, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{title:<12} {seconds:5.2f} s of CPU  {done.stdout.splitlines()[-1]}")


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    baseline = ("--baseline", folder / "baseline.json")
    measure("accept", *write_shards(folder, regressed=False), *baseline, "--accept")
    shards = write_shards(folder, regressed=True)
    measure("compare", *shards, *baseline)
    measure("all reports", *shards, *baseline, *(f"--{form}={folder / form}" for form in ("junit", "markdown", "html")))
