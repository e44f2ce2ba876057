"""The targets that programs can run on, and how to tell which one is meant."""

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from wavecheck.backends.mc.objects import ELF_MAGIC, EM_AMDGPU, EM_RISCV
from wavecheck.backends.simt.program import Program, Source

_BEFORE_TEXT = rb"(?:\xef\xbb\xbf)?(?:\s+|//[^\n]*|/\*.*?\*/)*+"


class Option(NamedTuple):
    """A keyword of a target's `load`, and a flag of `wavecheck run`."""

    summary: str
    choices: tuple[str, ...] = ()  # none for a count


class Target(NamedTuple):
    name: str  # its folder in backends, which has a module `program`
    processors: str  # a regular expression for its values of -mcpu
    suffixes: tuple[str, ...] = ()  # of files that can only be its own
    elf_machine: int | None = None
    opening: bytes = b""  # a regular expression for how its text begins, after any comments
    triple: str = ""  # for IR that names none; other triples with its architecture are its own too
    options: Mapping[str, Option] = {}
    has_kernels: bool = True  # or else just a start address
    compiled_as: tuple[str, str] | None = None  # the processor and features for LLVM, where it does not know this one

    @property
    def load(self) -> Callable[..., Program]:
        load: Callable[..., Program] = importlib.import_module(f"wavecheck.backends.{self.name}.program").load
        return load

    def owns(self, source: Source) -> bool:
        if source.data.startswith(ELF_MAGIC):
            return int.from_bytes(source.data[18:20], "little") == self.elf_machine
        if source.triple:
            return source.triple.startswith(self.triple.partition("-")[0].removesuffix("64"))
        if self.opening and re.match(_BEFORE_TEXT + self.opening, source.data, re.DOTALL):
            return True
        return PurePath(source.path).suffix in self.suffixes


_STACK_BYTES = Option("stack for a kernel's recursion and dynamic allocas (default: 16384)")
# The first is the default.
TARGETS = (
    Target(
        "amdgpu",
        r"gfx.*",
        elf_machine=EM_AMDGPU,
        triple="amdgcn-amd-amdhsa",
        options={
            "vgprs": Option("VGPRs that each wave of a bare program has (default: 256)"),
            "stack_bytes": _STACK_BYTES,
        },
    ),
    Target(
        "ptx",
        r"sm_\w+",
        (".ptx", ".ptxplus"),
        opening=rb"\.version\s+\d+\.\d",
        triple="nvptx64-nvidia-cuda",
        options={
            "semantics": Option("whose meaning of PTXPlus to follow (default: hardware)", ("hardware", "gpgpu-sim")),
            "stack_bytes": _STACK_BYTES,
        },
    ),
    Target(
        "vortex",
        r"vortex\d*",
        elf_machine=EM_RISCV,
        triple="riscv32-unknown-elf",
        has_kernels=False,
        compiled_as=("generic-rv32", "+m,+f,+zicond"),
        options={
            "cores": Option("Vortex cores (default: 1)"),
            "warps": Option("warps in a Vortex core (default: 4)"),
            "threads": Option("threads in a Vortex warp (default: 4)"),
        },
    ),
)


def choose_target(sources: Sequence[Source], mcpu: str) -> Target:
    named = (target for target in TARGETS if re.fullmatch(target.processors, mcpu))
    owning = (target for target in TARGETS if any(map(target.owns, sources)))
    return next(named, None) or next(owning, TARGETS[0])
