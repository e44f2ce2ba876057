"""Time `wavecheck mc` beside llvm-mc, on llc's output at growing sizes.

    python benchmarks/assembler.py /usr/lib/llvm-22/bin FILE.s...

The files are what llc printed for one processor. They are joined into sources of up to a
million lines, with symbols renamed and the metadata merged. Times are CPU seconds, and include starting the process.
"""

import os
import re
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

from wavecheck.backends.amdgpu.assembler.identity import stated_target

WAVECHECK = Path(sys.executable).with_name("wavecheck")
SIZES = (10_000, 100_000, 1_000_000)
DEFINITION = re.compile(r"^(?:([\w.$]+):|\t\.(?:set|comm|amdhsa_kernel)\s+([\w.$]+))", re.MULTILINE)
WORD = re.compile(r"(?<![\w.$])(?<!^\t)[\w.$]+", re.MULTILINE)  # but not a mnemonic
LOAD_TABLE = """
import time
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.processors import find_processor
start = time.process_time()
isa = instruction_set(find_processor("{}"))
isa.encode(isa.parse("s_endpgm"))
print(f"{{1000 * (time.process_time() - start):.0f}}")
"""


def split(text: str, prefix: str) -> tuple[str, str]:
    """A file's code, with a prefix on the names that it defines, and its kernels' metadata."""
    code, _, metadata = re.sub(r"\t\.amdgcn_target .*\n", "", text).partition("\t.amdgpu_metadata\n")
    names = {name for found in DEFINITION.findall(code) for name in found if name}

    def rename(word: re.Match[str]) -> str:
        return re.sub(r"^(\.L)?", rf"\1{prefix}", word[0]) if word[0] in names else word[0]

    kernels = re.search(r"^amdhsa\.kernels:\n((?: .*\n)*)", metadata, re.MULTILINE)
    return WORD.sub(rename, code), kernels[1] if kernels else ""


def joined(texts: list[str], size: int) -> str:
    parts, lines = [], 0
    for number in count():
        parts.append(split(texts[number % len(texts)], f"f{number}_"))
        lines += sum(part.count("\n") for part in parts[-1])
        if lines >= size:
            break
    code, kernels = map("".join, zip(*parts, strict=True))
    return f"{code}.amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n{kernels}.end_amdgpu_metadata\n"


def measure(*command: str | Path) -> tuple[float, int]:
    """CPU seconds, and peak memory in MiB."""
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main(llvm: str, *files: str) -> None:
    texts = [Path(file).read_text() for file in files]
    # Debug tables and quoted names cannot be joined by renaming.
    texts = [text for text in texts if not re.search(r'^\t\.file|^"|\.comm\b', text, re.MULTILINE)]
    target = stated_target(texts[0])
    assert target
    flags = (f"-triple={target.triple}", f"-mcpu={target.name}", "-filetype=obj", "-o", os.devnull)
    print(f"{'lines':>9} {'wavecheck':>10} {'lines/s':>9} {'MiB':>5} {'llvm-mc':>9} {'lines/s':>9}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "joined.s")
        for size in SIZES:
            source.write_text(text := joined(texts, size))
            lines = text.count("\n")
            ours, memory = measure(WAVECHECK, "mc", *flags, source)
            theirs, _ = measure(Path(llvm, "llvm-mc"), *flags, source)
            print(f"{lines:9} {ours:9.2f}s {lines / ours:9.0f} {memory:5} {theirs:8.2f}s {lines / theirs:9.0f}")
    loading = subprocess.check_output([sys.executable, "-c", LOAD_TABLE.format(target.name)], text=True)
    print(f"loading the table of {target.name}: {loading.strip()} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
