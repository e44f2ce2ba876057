import subprocess
import sys
from pathlib import Path

FUZZER = Path(__file__).parents[3] / "scripts" / "fuzz" / "run.py"


def test_the_first_random_programs_verify():
    done = subprocess.run(
        [sys.executable, FUZZER, "--count", "24", "--trials", "16", "--check"], capture_output=True, text=True
    )
    assert done.stdout == "24 verified, 0 mismatch, 0 skipped, 0 crashed\n", done.stderr
