"""Triples and processors that LLVM does not know. It ignores most of them, with at most a warning."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache

from wavecheck.backends.amdgpu.processors import CODE_NAMES, PROCESSORS, find_processor
from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.llvm_main import older_triple
from wavecheck.harness.author.lint.findings import Finding
from wavecheck.harness.author.testfile import TestFile
from wavecheck.harness.suite.script import RunLine, call_of

_TOOLS = ("llc", "opt", "llvm-mc", "llvm-objdump", "llvm-mca", "run", "verify")
_FLAG = re.compile(r"(?:^| )--?m?(triple|arch|cpu)[= ](\S+)")
_IN_IR = re.compile(r'^[^;\n]*?(?:target (triple) *= *|"target-(cpu)"=)"([^"]*)"')
_GPUS = ("amdgcn", "r600", "nvptx", "nvptx64")
_OTHER_MARCH_NAMES = ("x86", "x86-64", "ppc32le", "systemz")
_NOT_GIVEN = ("", "unknown", "none", "elf", "help", "native")
_NVIDIA_PROCESSOR = re.compile(r"sm_(2[01]|3[0257]|5[023]|6[012]|7[025]|8[06-9]|90|1[0-2]\d)[af]?")


def target_findings(file: TestFile) -> Iterator[Finding]:
    in_ir = [
        (found[1] or found[2], found[3], file.place(number, found.start(3) + 1))
        for number, line in enumerate(file.lines, 1)
        if "target" in line and (found := _IN_IR.match(line))
    ]
    own_triple = next((value for kind, value, _ in in_ir if kind == "triple"), "")
    architectures = set()
    for line in file.run_lines:
        for named in _flags(line):
            architecture = older_triple(named.get("arch") or named.get("triple") or own_triple).partition("-")[0]
            architectures.add(architecture)
            for kind, value in named.items():
                place = file.place_in_script(line, rf"{kind}[= ]+({re.escape(value)})(?!\S)")
                yield from _judge(kind, value, architecture, place)
    if architectures:
        for kind, value, place in in_ir:
            yield from _judge(kind, value, architectures.copy().pop() if len(architectures) == 1 else "other", place)


def _flags(line: RunLine) -> Iterator[dict[str, str]]:
    """Those of each command that is not a test of an error message."""
    for pipeline in line.pipelines():
        for command in pipeline.commands:
            call = call_of(command)
            shows_errors = any(operator[-1] == 2 and target != "/dev/null" for operator, target in command.redirects)
            if call.tool in _TOOLS and not call.negated and not shows_errors:
                yield dict(_FLAG.findall(" ".join(call.arguments)))


def _judge(kind: str, value: str, architecture: str, place: Place) -> Iterator[Finding]:
    if "%" in value or value in _NOT_GIVEN:
        return
    if kind != "cpu" and (complaint := _triple_complaint(older_triple(value))):
        yield Finding(place, "unknown-triple", complaint)
    elif kind == "cpu" and not _is_processor(value, architecture):
        near = get_close_matches(value, [*PROCESSORS, *CODE_NAMES], n=1, cutoff=0.8)
        hint = f"; did you mean '{near[0]}'?" if near else ""
        yield Finding(place, "unknown-processor", f"unknown processor '{value}'{hint}")


def _is_processor(name: str, architecture: str) -> bool:
    if architecture.startswith("nvptx"):
        return bool(_NVIDIA_PROCESSOR.fullmatch(name))
    if architecture in ("amdgcn", "r600") or name.startswith("gfx"):
        try:
            find_processor(name)
        except Unsupported:
            return True
        except InputError:
            return False
    return True


@cache
def _triple_complaint(triple: str) -> str | None:
    from llvmlite.binding import get_triple_parts

    architecture, *others = triple.split("-")
    if triple in _OTHER_MARCH_NAMES or architecture in _NOT_GIVEN or not triple.isascii():
        return None if triple.isascii() else f"unknown triple '{triple}'"
    if get_triple_parts(triple).Arch == "unknown":
        return f"unknown architecture '{architecture}'"
    for part in others if architecture in _GPUS else ():  # elsewhere, made-up vendors are the custom
        parts = get_triple_parts(f"{architecture}-{part}")
        if part not in _NOT_GIVEN and part not in (parts.Vendor, parts.OS, parts.Env):
            return f"'{part}' in the triple '{triple}' is no vendor, system or environment that LLVM knows"
    return None
