"""The targets, and how to tell which one is meant. A new one is a folder in `backends` and a row here."""

import importlib
import re
from collections.abc import Mapping
from types import ModuleType
from typing import NamedTuple


class Option(NamedTuple):
    """A keyword of a target's `load`, and a flag of `wavecheck run`."""

    summary: str
    choices: tuple[str, ...] = ()  # none for a count


class Backend(NamedTuple):
    name: str  # its folder, which has a module `program` as simt/program.py describes
    triple: str  # for IR that names none
    architectures: str  # a regular expression for the first part of its triples
    processors: str  # one for its values of -mcpu
    assembler: str = ""  # its module that defines an `ARCHITECTURE` (mc/architecture.py), if it has bytes
    verification: str = ""  # its module that defines `open_target` (trials.py), if `verify` judges it
    proofs: str = ""  # its module that defines `open_proof` (proofs.py), if `--prove` covers it
    elf_machine: int | None = None
    suffixes: tuple[str, ...] = ()  # of files that can only be its own
    opening: bytes = b""  # a regular expression for how its text begins, after any comments
    options: Mapping[str, Option] = {}
    has_kernels: bool = True  # or else just a start address
    compiled_as: tuple[str, str] | None = None  # the processor and features for LLVM, where it does not know this one

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"wavecheck.backends.{self.name}.{name}")


_STACK_BYTES = Option("stack for a kernel's recursion and dynamic allocas (default: 16384)")
# The first is the default.
BACKENDS = (
    Backend(
        "amdgpu",
        "amdgcn-amd-amdhsa",
        architectures=r"amdgcn|amdgpu.*",
        processors=r"gfx.*",
        assembler="assembler.architecture",
        verification="abi.target",
        proofs="abi.symbolic",
        elf_machine=224,  # EM_AMDGPU
        options={
            "vgprs": Option("VGPRs that each wave of a bare program has (default: 256)"),
            "stack_bytes": _STACK_BYTES,
        },
    ),
    Backend(
        "ptx",
        "nvptx64-nvidia-cuda",
        architectures=r"nvptx(64)?",
        processors=r"sm_\w+",
        verification="verification",
        suffixes=(".ptx", ".ptxplus"),
        opening=rb"\.version\s+\d+\.\d",
        options={
            "semantics": Option("whose meaning of PTXPlus to follow (default: hardware)", ("hardware", "gpgpu-sim")),
            "stack_bytes": _STACK_BYTES,
        },
    ),
    Backend(
        "vortex",
        "riscv32-unknown-elf",
        architectures=r"riscv32",
        processors=r"vortex\d*",
        assembler="assembler.architecture",
        elf_machine=243,  # EM_RISCV
        options={
            "cores": Option("Vortex cores (default: 1)"),
            "warps": Option("warps in a Vortex core (default: 4)"),
            "threads": Option("threads in a Vortex warp (default: 4)"),
        },
        has_kernels=False,
        compiled_as=("generic-rv32", "+m,+f,+zicond"),
    ),
)


def backend_for_triple(triple: str) -> Backend | None:
    return next((each for each in BACKENDS if re.fullmatch(each.architectures, triple.partition("-")[0])), None)


def backend_for_processor(mcpu: str) -> Backend | None:
    return next((each for each in BACKENDS if re.fullmatch(each.processors, mcpu)), None)
