import subprocess
from pathlib import Path

import pytest

from wavecheck.harness import load


@pytest.fixture(scope="session")
def clang(llvm):
    """Compiles one of the C programs beside this file."""

    def compile_to(output, name, *flags):
        target = ["--target=riscv32", "-march=rv32imf_zicond", "-mabi=ilp32f", "-mno-relax", "-ffreestanding"]
        source = Path(__file__).with_name(name)
        subprocess.run([llvm("clang"), *target, "-fno-math-errno", *flags, source, "-o", output], check=True)
        return output

    return compile_to


@pytest.fixture(scope="session")
def console():
    """Runs files, and gives what they print."""

    def run(paths, mcpu="vortex1", **options):
        written = bytearray()
        load(paths, mcpu, **options).launch(console=written.extend)
        return bytes(written)

    return run
