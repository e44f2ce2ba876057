"""Reads the files of a program, and compiles those that are IR."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING

from wavecheck.backends.errors import InputError, Place, Refusal
from wavecheck.backends.files import AnyPath, display_name, encode_text, read_bytes
from wavecheck.backends.ir.bitcode import decode_ir, is_bitcode
from wavecheck.backends.mc.objects import ELF_MAGIC, is_binary_object
from wavecheck.backends.simt.program import Source
from wavecheck.backends.targets import BACKENDS, Backend, backend_for_processor, backend_for_triple

if TYPE_CHECKING:
    from wavecheck.backends.ir.model import Function

Origin = AnyPath | bytes | bytearray | memoryview  # a file, or its contents

_LOOKS_LIKE_IR = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*(?:define |declare |target (?:triple|datalayout) =)", re.MULTILINE
)
_BEFORE_TEXT = rb"(?:\xef\xbb\xbf)?(?:\s+|//[^\n]*|/\*.*?\*/)*+"
_PROCESSOR = re.compile(r'"target-cpu"="([^"]+)"')


@dataclass
class Compiler:
    toolchain: str
    triple: str
    mcpu: str  # if it is empty, the IR fills it in
    mattr: str
    flags: tuple[str, ...]
    refused: dict[str, str] = field(default_factory=dict)  # the functions that were left out, and why
    modules: list[tuple[str, str, str]] = field(default_factory=list)  # the text, path and triple of each

    def compile(self, text: str, path: str) -> Source:
        from wavecheck.backends.amdgpu.processors import default_mcpu
        from wavecheck.backends.ir.llvm import target_of, triple_of
        from wavecheck.harness.toolchain import CompileOptions, find_toolchain

        processors = set(_PROCESSOR.findall(text))
        triple, implied = target_of(text, self.triple)
        if not (implied or processors) and triple.startswith("amdgcn") and self.toolchain != "builtin":
            implied = default_mcpu(triple)
        self.mcpu = self.mcpu or (processors.pop() if len(processors) == 1 else implied)
        if not self.mcpu:
            raise InputError("the IR names no processor: give -mcpu", Place(path))
        target = choose_target((), self.mcpu)
        triple, _ = target_of(text, triple_of(text, self.triple, target.triple), self.mcpu)
        name, *modes = self.mcpu.split(":")
        name, features = target.compiled_as or (name, "")
        mattr = ",".join(filter(None, [features, self.mattr, *(mode[-1:] + mode[:-1] for mode in modes)]))
        # The built-in compiler knows only AMDGPU.
        toolchain = "llvmlite" if self.toolchain == "builtin" and not triple.startswith("amdgcn") else self.toolchain
        compiled = find_toolchain(toolchain).compile(text, path, CompileOptions(triple, name, mattr, self.flags))
        self.modules.append((text, path, triple))
        self.refused |= compiled.refused
        return Source(f"{path} (assembly)", encode_text(compiled.assembly), triple)

    @cached_property
    def kernels(self) -> dict[str, "Function"]:
        """As the IR has them, where our reader takes what the compiler did."""
        from wavecheck.backends.ir.reader import read_module

        kernels: dict[str, Function] = {}
        for module in self.modules:
            with suppress(Refusal):
                kernels |= {each.name: each for each in read_module(*module).definitions if each.is_kernel}
        return kernels


def read_source(origin: Origin, compiler: Compiler) -> Source:
    if isinstance(origin, bytes | bytearray | memoryview):
        data, name = bytes(origin), "<bytes>"
    elif isinstance(origin, str) and "\n" in origin:
        data, name = encode_text(origin), "<text>"
    else:
        data, name = read_bytes(origin), display_name(origin)
    if is_bitcode(data) or name.lower().endswith(".ll") or (not is_binary_object(data) and _LOOKS_LIKE_IR.search(data)):
        return compiler.compile(decode_ir(data, name), name)
    return Source(name, data)


def choose_target(sources: Sequence[Source], mcpu: str) -> Backend:
    owning = (backend for backend in BACKENDS if any(_owns(backend, source) for source in sources))
    return backend_for_processor(mcpu) or next(owning, BACKENDS[0])


def _owns(backend: Backend, source: Source) -> bool:
    if source.data.startswith(ELF_MAGIC):
        return int.from_bytes(source.data[18:20], "little") == backend.elf_machine
    if source.triple:
        return backend_for_triple(source.triple) is backend
    if backend.opening and re.match(_BEFORE_TEXT + backend.opening, source.data, re.DOTALL):
        return True
    return PurePath(source.path).suffix in backend.suffixes
