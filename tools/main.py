"""The `wavecheck` executable: picks a command, and turns refusals into messages and exit codes."""

import importlib
import os
import sys

from wavecheck.backends.errors import Refusal

# Each command is the module of that name, imported only when it runs. It has `main(argv) -> int`.
COMMANDS = {
    "test": "run lit tests",
    "verify": "execute machine code and compare it with the IR",
    "run": "launch a kernel and print its buffers",
    "update": "write or refresh CHECK lines",
    "lint": "find broken CHECK lines",
    "audit": "measure what CHECK lines would miss",
    "gate": "compare a run with a baseline",
    "llc": "compile LLVM IR, like llc",
    "mc": "assemble and disassemble, like llvm-mc",
    "objdump": "disassemble an object file, like llvm-objdump",
    "readobj": "describe an object file, like llvm-readobj",
    "filecheck": "match text against CHECK lines, like FileCheck",
}
# These exit 1 on bad input, as their LLVM namesakes do. The others exit 2.
LLVM_STAND_INS = {"llc", "mc", "objdump", "readobj"}


def usage() -> str:
    rows = "".join(f"  {name:<10} {summary}\n" for name, summary in COMMANDS.items())
    return f"usage: wavecheck COMMAND [ARGUMENT...]\n\n{rows}\n`wavecheck COMMAND --help` describes one command."


def main(argv: list[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    command, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if command in ("-h", "--help"):
        print(usage())
        return 0
    if command not in COMMANDS:
        print(usage(), file=sys.stderr)
        return 2
    try:
        status: int = importlib.import_module(f"wavecheck.tools.{command}").main(arguments)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 1 if command in LLVM_STAND_INS else 2
    return status
