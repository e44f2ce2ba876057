"""Processor time of `test --verify` on LLVM's own tests, with an empty cache and again, against lit with native tools.

usage: python benchmarks/suite_cost.py llvm/test/CodeGen/AMDGPU LLVM_FOLDER [EVERY]

The folder needs llc, opt, not and FileCheck, or PATH does. It takes every 25th file unless told otherwise.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lit_speed import BIN, STOCK_CONFIG


def measure(*command: str | Path) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.run(command, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def main(tests: str, llvm: str, every: str = "25") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(tests, f"{scratch}/tests", ignore=shutil.ignore_patterns("*.mir", "lit.*")))
        files = sorted(folder.rglob("*.ll"))[:: int(every)]
        (folder / "lit.cfg.py").write_text(STOCK_CONFIG.format(os.path.abspath(llvm)))
        native, _ = measure(BIN / "lit", *files)
        (folder / "lit.cfg.py").unlink()
        print(f"{'lit, native tools':28} {native:6.1f} s for {len(files)} files")
        os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
        for name, flags in (("test", []), ("test --verify", ["--verify"]), ("test --verify, again", ["--verify"])):
            seconds, output = measure(BIN / "wavecheck", "test", *files, "--toolchain", llvm, *flags)
            verdicts = output.partition("\nFunctions: ")[2].partition("\n")[0]
            print(f"{name:28} {seconds:6.1f} s, {seconds / native:5.2f} times native  {verdicts}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
