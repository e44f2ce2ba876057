"""Who turns IR into assembly: our own code generator, the LLVM inside llvmlite, or a folder of LLVM binaries."""

import hashlib
import io
import os
import re
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.files import decode_text, encode_text
from wavecheck.backends.ir.isolate import SECONDS, Crash, telling_line
from wavecheck.backends.llvm_main import FIRST_RELEASE, has_new_triple, read_either

# One architecture of each back end, as `llc --version` lists it.
_BACK_ENDS = {"amdgcn": "AMDGPU", "x86-64": "X86", "ppc64": "PowerPC", "wasm32": "WebAssembly", "spirv64": "SPIRV"}
_BACK_ENDS |= {"amdgpu": "AMDGPU", "riscv32": "RISCV", "loongarch64": "LoongArch", "dxil": "DirectX"}
_BACK_ENDS |= {name.lower(): name for name in ("AArch64", "ARM", "AVR", "BPF", "Hexagon", "Lanai", "M68k", "Mips")}
_BACK_ENDS |= {name.lower(): name for name in ("MSP430", "NVPTX", "Sparc", "SystemZ", "VE", "XCore", "Xtensa")}
_ARCHITECTURES = {"x86-64": "x86_64", "x86": "i386"}  # where -march and triples differ
_TRIPLE_LINE = re.compile(r'^[ \t]*target\s+triple\s*=\s*"([^"]*)"', re.MULTILINE)


def stated_triple(source: str) -> str:
    found = _TRIPLE_LINE.search(source) if "triple" in source else None
    return found[1] if found else ""


@dataclass(frozen=True)
class CompileOptions:
    """What an llc command line asks for. An empty field means llc's default."""

    triple: str = ""
    mcpu: str = ""
    mattr: str = ""
    flags: tuple[str, ...] = ()  # all other llc flags, such as -O0
    march: str = ""  # until `for_module` folds it into the triple

    def arguments(self) -> list[str]:
        named = {"march": self.march, "mtriple": self.triple, "mcpu": self.mcpu, "mattr": self.mattr}
        return [*(f"-{name}={value}" for name, value in named.items() if value), *self.flags]

    def for_module(self, source: str) -> "CompileOptions":
        """As in llc, -march replaces the architecture alone, in -mtriple's triple or else the module's."""
        if not self.march:
            return self
        _, dash, rest = (self.triple or stated_triple(source) or "--").partition("-")
        return replace(self, triple=f"{_ARCHITECTURES.get(self.march, self.march)}{dash}{rest}", march="")

    def resolved(self, source: str) -> "CompileOptions":
        """With the module's triple if none is given, and with the processor that a subarch names."""
        from wavecheck.backends.ir.llvm import target_of

        triple, mcpu = target_of(source, self.triple, self.mcpu)
        return replace(self, triple=triple, mcpu=mcpu)


@dataclass(frozen=True)
class Compiled:
    assembly: str
    refused: Mapping[str, str] = field(default_factory=dict)  # functions left out, with the reason for each
    messages: str = ""  # what the compiler printed on standard error


class Toolchain(ABC):
    name: str  # as `--toolchain` spells it

    @property
    @abstractmethod
    def release(self) -> int:
        """The LLVM release whose calling convention the code follows."""

    @property
    @abstractmethod
    def targets(self) -> set[str]:
        """Its back ends, as LLVM's build names them."""

    @property
    def compiler(self) -> str:
        """What it is, wherever it lies."""
        return self.name

    def fingerprint(self) -> str:
        """What tells it from another build of the same compiler, if that is not part of wavecheck."""
        return ""

    @property
    def features(self) -> set[str]:
        """What `REQUIRES:` lines may ask for."""
        return {f"{target.lower()}-registered-target" for target in self.targets}

    def _llvm_features(self) -> set[str]:
        return {"llvm", f"llvm-{self.release}"}

    @abstractmethod
    def compile(self, source: str, path: str, options: CompileOptions) -> Compiled:
        """Compile the IR text `source`, read from `path`.

        Raises InputError where the compiler rejects the input, and Unsupported where it crashes, hangs or lacks a flag.
        """


class Builtin(Toolchain):
    name = "builtin"

    @property
    def release(self) -> int:
        return 12

    @property
    def targets(self) -> set[str]:
        return {"AMDGPU"}

    @property
    def features(self) -> set[str]:
        return {"builtin", *super().features}

    def compile(self, source: str, path: str, options: CompileOptions) -> Compiled:
        from wavecheck.backends.amdgpu.codegen import CodegenOptions, compile_module

        asked = CodegenOptions.from_flags(options.triple, options.mcpu, options.mattr, options.flags)
        with redirect_stderr(io.StringIO()) as messages:
            compiled = compile_module(source, path, asked)
        refused = {name: refusal.message for name, refusal in compiled.refused.items()}
        return Compiled(compiled.assembly, refused, messages.getvalue())


class Llvmlite(Toolchain):
    name = "llvmlite"

    @cached_property
    def release(self) -> int:
        from wavecheck.backends.ir.llvm import RELEASE

        return RELEASE

    @property
    def targets(self) -> set[str]:
        return {"AMDGPU", "NVPTX", "RISCV"}

    @property
    def features(self) -> set[str]:
        return {"llvmlite", *self._llvm_features(), *super().features}

    def compile(self, source: str, path: str, options: CompileOptions) -> Compiled:
        messages: list[str] = []
        code = self.emit(source, path, options, listener=messages.append)
        return Compiled(decode_text(code), messages="".join(messages))

    def emit(
        self, source: str, path: str, asked: CompileOptions, listener: Callable[[str], object], as_object: bool = False
    ) -> bytes:
        from wavecheck.backends.ir.llvm import compile_ir

        return compile_ir(source, path, asked.triple, asked.mcpu, asked.mattr, asked.flags, as_object, listener)


class LlvmFolder(Toolchain):
    """A build or an installed release, named by its folder or by its llc."""

    def __init__(self, path: str) -> None:
        llc = shutil.which(os.path.join(path, "llc") if os.path.isdir(path) else path)
        if llc is None:
            raise InputError(f"toolchain '{path}' is not builtin, llvmlite, an llc or a folder that holds one")
        self.llc = Path(os.path.abspath(llc))
        self.name = str(self.llc.parent if os.path.isdir(path) else self.llc)

    @property
    def programs(self) -> dict[str, str]:
        """By their plain names. `llc-19` goes with `opt-19`, and an llc of any other name with nothing."""
        found = re.fullmatch(r"llc(-\d+)?", self.llc.name)
        beside = self.llc.parent.glob(f"*{found[1] or ''}") if found else ()
        programs = {path.name.removesuffix(self.llc.name[3:]): str(path) for path in beside if os.access(path, os.X_OK)}
        return programs | {"llc": str(self.llc)}

    @cached_property
    def _version_text(self) -> str:
        return decode_text(self._run_llc(["--version"]).stdout)

    @property
    def release(self) -> int:
        found = re.search(r"LLVM version (\d+)", self._version_text)
        if not found:
            raise InputError("`llc --version` names no LLVM release", Place(str(self.llc)))
        return int(found[1])

    @property
    def compiler(self) -> str:
        return f"LLVM {self.release}"

    def fingerprint(self) -> str:
        with self.llc.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @property
    def default_triple(self) -> str:
        return next(iter(re.findall(r"Default target: (\S+)", self._version_text)), "")

    @property
    def targets(self) -> set[str]:
        architectures = re.findall(r"^ +(\S+) +- ", self._version_text, re.MULTILINE)
        return {_BACK_ENDS[name] for name in architectures if name in _BACK_ENDS}

    @property
    def features(self) -> set[str]:
        asserts = {"asserts"} if "with assertions" in self._version_text else set()
        return {"llvm-tools", *asserts, *self._llvm_features(), *super().features}

    def compile(self, source: str, path: str, options: CompileOptions) -> Compiled:
        if has_new_triple(source, options.triple) and self.release < FIRST_RELEASE:
            options = options.resolved(source)
        return read_either(partial(self._compile, path, options), source, path)

    def _compile(self, path: str, options: CompileOptions, source: str) -> Compiled:
        done = self._run_llc([*options.arguments(), "-o", "-"], source)
        complaint = decode_text(done.stderr)
        if done.returncode == 0:
            return Compiled(decode_text(done.stdout), messages=complaint)
        if done.returncode < 0:
            raise Crash(f"llc crashed: {telling_line(complaint) or signal.strsignal(-done.returncode)}", Place(path))
        located = re.search(r"<stdin>:(\d+):(\d+): (?:error: )?(.*)", complaint)
        if located:
            raise InputError(located[3], Place(path, int(located[1]), int(located[2])))
        reason = telling_line(complaint).rpartition("error: ")[2].removeprefix("llc: ")
        raise InputError(f"llc failed: {reason}", Place(path))

    def _run_llc(self, arguments: list[str], source: str = "") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                [self.llc, *arguments],
                input=encode_text(source),
                capture_output=True,
                timeout=SECONDS.get(),
                env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"},  # a symbolized crash report takes seconds
            )
        except subprocess.TimeoutExpired:
            raise Unsupported(f"llc ran for more than {SECONDS.get()} s") from None
        except OSError as error:
            raise InputError(f"cannot run llc: {error.strerror}", Place(str(self.llc))) from None


def find_toolchain(name: str) -> Toolchain:
    """The toolchain that `--toolchain NAME` means."""
    if name == Builtin.name:
        return Builtin()
    if name == Llvmlite.name:
        return Llvmlite()
    return LlvmFolder(name)
