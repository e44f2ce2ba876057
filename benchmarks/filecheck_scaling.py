"""CPU time and peak memory of `wavecheck filecheck` on check files of 20,000 and 200,000 lines."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

WAVECHECK = str(Path(sys.executable).with_name("wavecheck"))
SIZES = (20_000, 200_000)
FUNCTION_LINES = 100
# For each kind of file, the CHECK line for `v_add_u32_e32 v{register}, {number}, v{previous}`.
STYLES = {
    "fixed strings": "v_add_u32_e32 v{register}, {number}, v{previous}",
    "a regex a line": "v_add_u32_e32 v{{{{[0-9]+}}}}, {number}, v{previous}",
    "two variables a line": "v_add_u32_e32 [[R{register}:v[0-9]+]], {number}, [[R{previous}]]",
}
# For one group of DAG lines: the directive, and the line of input, for each number.
GROUPS = {
    "identical DAG": ("v_mov_b32 v{{{{[0-9]+}}}}, 0", "v_mov_b32 v{0}, 0"),
    "reversed DAG": ("v_mov_b32 v0, {0} ;", "v_mov_b32 v0, {0} ;"),
    "reversed DAG, a regex": ("v_mov_b32 [[R:v[0-9]+]], {0} ;", "v_mov_b32 v0, {0} ;"),
}


def write_group(folder: Path, style: tuple[str, str], size: int) -> None:
    directive, line = style
    (folder / "check").write_text("".join(f"; CHECK-DAG: {directive.format(each)}\n" for each in range(size, 0, -1)))
    (folder / "input").write_text("".join(f"\t{line.format(each)}\n" for each in range(size + 1)))


def write_case(folder: Path, style: str, size: int) -> None:
    with (folder / "check").open("w") as checks, (folder / "input").open("w") as text:
        for number in range(size):
            register = number % FUNCTION_LINES
            if register == 0:
                checks.write(f"; CHECK-LABEL: f{number}:\n")
                text.write(f"f{number}:\n")
            else:
                checks.write(
                    f"; CHECK-NEXT:    {style.format(register=register, number=number, previous=register - 1)}\n"
                )
                text.write(f"\tv_add_u32_e32 v{register}, {number}, v{register - 1}\n")


def measure(folder: Path) -> tuple[float, float]:
    command = [WAVECHECK, "filecheck", f"{folder}/check", f"--input-file={folder}/input", "-DR0=v0"]
    _, status, usage = os.wait4(os.posix_spawn(WAVECHECK, command, os.environ), 0)
    if status:
        sys.exit("the check failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cases = {name: partial(write_case, Path(folder), style) for name, style in STYLES.items()}
        cases |= {name: partial(write_group, Path(folder), style) for name, style in GROUPS.items()}
        for name, write in cases.items():
            for size in SIZES:
                write(size)
                seconds, megabytes = measure(Path(folder))
                print(f"{name:22} {size:7,} lines {seconds:6.2f} s {megabytes:5.0f} MB")


if __name__ == "__main__":
    main()
