"""What the names in RUN lines mean under a toolchain."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from wavecheck.backends.errors import InputError
from wavecheck.harness.toolchain import LlvmFolder, Llvmlite, Toolchain

_EXECUTABLE = "wavecheck.tools.main"
_STAND_INS = {"llc": "llc", "llvm-mc": "mc", "llvm-objdump": "objdump", "llvm-readobj": "readobj"}
_UTILITIES = ("not", "count", "split-file")
# These names never fall through to PATH, where some other LLVM would answer.
_LLVM_TOOL = re.compile(r"llvm-[a-z0-9-]*[a-z]|llc|lli|opt|clang(\+\+)?|ld\.lld|lld|yaml2obj|obj2yaml|bugpoint")
# The usual ones get a refusal on PATH too, for the RUN lines that start a shell or a script of their own.
_USUAL_TOOLS = ("opt", "clang", "ld.lld", "llvm-as", "llvm-dis", "llvm-readelf", "llvm-dwarfdump", *_STAND_INS)


class PythonTool(NamedTuple):
    """A program that starts at `main()` in a module, and so can run in a fork of a process that has imported it."""

    module: str
    arguments: tuple[str, ...] = ()

    @property
    def is_ours(self) -> bool:
        return self.module == _EXECUTABLE

    def command(self) -> list[str]:
        program = f"import sys; from {self.module} import main; sys.exit(main())"
        return [sys.executable, "-P", "-c", program, *self.arguments]


class Toolbox:
    def __init__(self, toolchain: Toolchain, filecheck: str) -> None:
        self.toolchain = toolchain
        self.tools: dict[str, PythonTool | str] = {name: _ours(name) for name in _UTILITIES}
        if isinstance(toolchain, LlvmFolder):
            self.tools |= {name: path for name, path in toolchain.programs.items() if _is_llvm(name)}
        else:
            self.tools |= {name: _ours(command) for name, command in _STAND_INS.items()}
        if isinstance(toolchain, Llvmlite):
            self.tools["llc"] = _ours("llvmlite-llc")
        self.tools |= {"wavecheck": _ours(), "FileCheck": _filecheck(filecheck)}
        matcher = filecheck if filecheck in ("builtin", "pypi") else "llvm"
        self.features = {"wavecheck", f"filecheck-{matcher}", *toolchain.features}

    def complaint_about(self, name: str) -> str | None:
        """None unless it is an LLVM tool that this toolchain lacks."""
        is_lacking = name not in self.tools and _LLVM_TOOL.fullmatch(name)
        return f"the {self.toolchain.name} toolchain has no {name}" if is_lacking else None

    def install(self, folder: Path) -> None:
        """Fill a folder for PATH, so that the names mean the same to any shell."""
        refusals = {name: _ours("refuse", why) for name in _USUAL_TOOLS if (why := self.complaint_about(name))}
        for name, tool in (refusals | self.tools).items():
            if isinstance(tool, str):
                (folder / name).symlink_to(tool)
            else:
                (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(tool.command())} "$@"\n')
                (folder / name).chmod(0o755)


def _ours(*arguments: str) -> PythonTool:
    return PythonTool(_EXECUTABLE, arguments)


def _is_llvm(name: str) -> bool:
    return name in _UTILITIES or bool(_LLVM_TOOL.fullmatch(name))


def _filecheck(choice: str) -> PythonTool | str:
    if choice == "builtin":
        return _ours("filecheck")
    if choice == "pypi":
        return PythonTool("filecheck.main")
    found = shutil.which(os.path.join(choice, "FileCheck") if os.path.isdir(choice) else choice)
    if found is None:
        raise InputError(f"FileCheck '{choice}' is not builtin, pypi or a program")
    return os.path.abspath(found)
