"""Compare the assembler, `objdump` and `readobj` with LLVM's, on assembly files that llc printed.

    python scripts/mc/compare_with_llvm.py /usr/lib/llvm-22/bin FILE.s...

Each check is exact, on the whole object file or the whole text, but for the two patterns below.
The `assembles` check alone needs no agreement with
LLVM, so it suits the output of other releases. The last lines count the files that pass each check.
"""

import argparse
import difflib
import io
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from wavecheck.backends.amdgpu.assembler.identity import stated_target
from wavecheck.tools.main import main as wavecheck

DUMPS = {
    "objdump": ("objdump", "-d", "-r", "-h", "-t"),
    "readobj": ("readobj", "-h", "-S", "-l", "-r", "-s", "-g", "-n"),
}
CHECKS = ("assembles", "object", "listing", "links", *DUMPS)
LAYOUT = re.compile(rb"File: .*|.*Offset: .*| \(\d+\)$", re.MULTILINE)  # which would hide the cause of a difference
HEADER_BYTE = re.compile(rb"(?<=\t\.byte\t )0x\w+")  # of an amd_kernel_code_t: LLVM takes them from the wrong place
# llvm-mc prints these again as expressions over the packed words, and wavecheck as they were written.
SYMBOLIC_KERNEL = re.compile(
    rb"^\t\.amd(?:hsa_kernel .*|_kernel_code_t)\n(?=(?:\t\t.*\n)*?\t\t.*\()(?:\t\t.*\n)*", re.MULTILINE
)


def ours(*command: str | Path) -> tuple[bool, bytes]:
    out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(errors):
        status = wavecheck(list(map(str, command)))
    out.seek(0)
    return (False, errors.getvalue().encode()) if status else (True, out.buffer.read())


def theirs(*command: str | Path) -> tuple[bool, bytes]:
    done = subprocess.run(command, capture_output=True, timeout=60)
    return (False, done.stderr) if done.returncode or done.stderr else (True, done.stdout)


def difference(wanted: bytes, got: bytes) -> str:
    texts = (each.decode(errors="replace").splitlines() for each in (wanted, got))
    return (
        "" if wanted == got else "\n".join(list(difflib.unified_diff(*texts, n=0, lineterm=""))[2:12]) or "white space"
    )


def compare(source: Path, llvm: Path, checks: list[str], flags: list[str], scratch: Path) -> Iterator[tuple[str, str]]:
    """Each check that applies, with what went wrong."""
    target, built, reference = stated_target(source.read_text(errors="replace")), scratch / "ours.o", scratch / "llvm.o"
    if target:
        modes = ",".join("-+"[on] + mode for mode, on in target.modes.items())
        flags = [f"-triple={target.triple}", f"-mcpu={target.name}", f"-mattr={modes}", *flags]
    assembled, complaint = ours("mc", *flags, "-filetype=obj", source, "-o", built)
    yield "assembles", complaint.decode()[:400]
    if not assembled or checks == ["assembles"]:
        return
    if not theirs(llvm / "llvm-mc", *flags, "-filetype=obj", source, "-o", reference)[0]:
        print(f"{source}: llvm-mc refuses it")
        return
    if "object" in checks:
        same = built.read_bytes() == reference.read_bytes()
        dump = (llvm / "llvm-readobj", "-h", "-S", "--sd", "-r", "-s", "-n")
        dumps = (LAYOUT.sub(b"", theirs(*dump, each)[1]) for each in (reference, built))
        yield "object", "" if same else difference(*dumps) or "the layout"
    if "listing" in checks:
        arguments = (*flags, "-show-encoding", str(source))
        texts = (theirs(llvm / "llvm-mc", *arguments)[1], ours("mc", *arguments)[1])
        yield "listing", difference(*(SYMBOLIC_KERNEL.sub(b"", text) for text in texts))
    files = [built]
    if "links" in checks:
        linked, complaint = theirs(llvm / "ld.lld", "-shared", built, "-o", scratch / "ours.so")
        files += [scratch / "ours.so"] * linked
        if linked or theirs(llvm / "ld.lld", "-shared", reference, "-o", scratch / "llvm.so")[0]:
            yield "links", complaint.decode()
    for check, (tool, *options) in DUMPS.items():
        if check in checks:
            outputs = ((theirs(llvm / f"llvm-{tool}", *options, each), ours(tool, *options, each)) for each in files)
            yield check, "".join(difference(*(HEADER_BYTE.sub(b"", text) for _, text in pair)) for pair in outputs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("llvm", type=Path, help="the folder of LLVM's tools")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--check", action="append", choices=CHECKS, help="default: all")
    parser.add_argument("--flag", action="append", default=[], help="for both assemblers")
    options = parser.parse_args()
    tried, passed = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for source in options.files:
            for check, fault in compare(source, options.llvm, options.check or [*CHECKS], options.flag, Path(scratch)):
                tried[check] += 1
                passed[check] += not fault
                if fault:
                    print(f"{source}: {check}:\n{fault}")
    for check, count in tried.items():
        print(f"{check}: {passed[check]} of {count}")
    return int(passed != tried)


if __name__ == "__main__":
    sys.exit(main())
