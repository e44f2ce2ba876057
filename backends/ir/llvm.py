"""The LLVM inside llvmlite: it parses, verifies, transforms and compiles IR, always in a child process."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from llvmlite import binding

from wavecheck.backends.errors import InputError, Place
from wavecheck.backends.files import decode_text, encode_text
from wavecheck.backends.ir.isolate import isolated
from wavecheck.backends.ir.llvmlite_flags import LlvmliteFlags, llvmlite_flags
from wavecheck.backends.llvm_main import older_target, read_either

RELEASE: int = binding.llvm_version_info[0]
DEFAULT_TRIPLE = "amdgcn-amd-amdhsa"

_TARGET_LINE = re.compile(r'^[ \t]*target[ \t]+(datalayout|triple)[ \t]*=[ \t]*"([^"\n]*)"', re.MULTILINE)
_TAKEN_FOR_OVERLOAD = re.compile(r"@llvm\.(amdgcn\.[\w.]+\.buffer\.load\.async\.lds)\(")  # of `buffer.load`
_PTX_KERNEL = re.compile(r"^[ \t]*define [\w ]*\bptx_kernel ", re.MULTILINE)
_DEBUG_VERSION = '"Debug Info Version"'
_INTRINSIC, _DISGUISE = "@llvm.", "@LlvM."
_MOST_UNKNOWN_INTRINSICS = 64
_FEATURES = re.compile(r'"target-features"="[^"\n]*"')  # in which release 22 refuses an empty item
# Its count of records has 64 bits in release 22 alone.
_RSRC = "amdgcn.make.buffer.rsrc"
_POINTER = r"ptr(?: addrspace\(\d+\))?"
_OTHER_RSRC = re.compile(
    rf"({_POINTER}) {re.escape(_INTRINSIC + _RSRC)}([.\w]*)\(({_POINTER})[^,\n]*,[^,\n]*,\s*(i(?!64)\d+)"
)


class Canonical(NamedTuple):
    text: str
    layout: str
    complaint: str  # the verifier's, if the IR is not valid


def triple_of(text: str, requested: str | None = None, default: str = DEFAULT_TRIPLE) -> str:
    """The requested triple, else the module's, else the default. Triton's IR for NVIDIA names none."""
    stated = requested or dict(_TARGET_LINE.findall(text)).get("triple")
    return stated or ("nvptx64-nvidia-cuda" if _PTX_KERNEL.search(text) else default)


def target_of(text: str, triple: str | None, mcpu: str = "") -> tuple[str, str]:
    """The triple and the processor that a command line and a module name together, as this LLVM spells them."""
    return older_target(triple_of(text, triple), mcpu)


def disassemble(bitcode: bytes, path: str) -> str:
    def work() -> str:
        try:
            return str(binding.parse_bitcode(bitcode))
        except RuntimeError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise InputError(f"LLVM {RELEASE} cannot read this bitcode: {reason}", Place(path)) from None

    return isolated(work, path)


def canonicalize(text: str, path: str, triple: str, options: Sequence[str] = ()) -> Canonical:
    """The module as LLVM prints it, with old syntax and intrinsics upgraded."""

    def work() -> Canonical:
        for option in options:
            binding.set_option("llc", option)
        machine = _target(triple, text, path).create_target_machine()
        module = _parse_any_intrinsics(_disguised(text), path, triple, machine)
        printed, complaint = (each.replace(_DISGUISE, _INTRINSIC) for each in (str(module), _complaint(module)))
        return Canonical(printed, str(machine.target_data), complaint)

    return isolated(work, path)


def _disguised(text: str) -> str:
    """Hides from this release what other releases take. Everything stays in its place."""
    text = text.replace(_DEBUG_VERSION, _DEBUG_VERSION.upper())  # with it, the parser runs the verifier and aborts
    text = _FEATURES.sub(lambda found: re.sub(r'(?<=[",]),|,(?=,*"$)', "", found[0]).ljust(len(found[0])), text)
    for result, suffix, base, count in sorted(set(_OTHER_RSRC.findall(text))):
        text = _with_disguised(text, _RSRC + suffix, result, f"{base}, i16, {count}, i32")
    for name in sorted(set(_TAKEN_FOR_OVERLOAD.findall(text))):
        text = _with_disguised(text, name)
    return text


def _with_disguised(text: str, intrinsic: str, result: str = "void", parameters: str = "") -> str:
    """As an ordinary function, which must be declared."""
    name = f"{_DISGUISE}{intrinsic}("
    text = text.replace(f"{_INTRINSIC}{intrinsic}(", name)
    declaration = rf"(?m)^\s*declare .*{re.escape(name)}.*"
    text, is_declared = re.subn(declaration, lambda found: found[0].replace(" immarg", " " * len(" immarg")), text)
    return text if is_declared else f"{text}\ndeclare {result} {name}{parameters})"


def _parse_any_intrinsics(text: str, path: str, triple: str, machine: Any) -> Any:
    """A later release's intrinsic needs no declaration there. Here it costs only the functions that call it."""
    for _ in range(_MOST_UNKNOWN_INTRINSICS):
        try:
            return _parse(text, path, triple, machine)
        except InputError as error:
            if not (unknown := re.fullmatch(r"unknown intrinsic 'llvm\.(.*)'", error.message)):
                raise
            text = _with_disguised(text, unknown[1])
    return _parse(text, path, triple, machine)


def run_passes(text: str, path: str, passes: Sequence[str]) -> str:
    """Transform canonical text. Passes have llvmlite's names: `sroa` is `add_sroa_pass`."""

    def work() -> str:
        module = binding.parse_assembly(text)
        machine = _target(module.triple).create_target_machine()
        builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=0))
        manager = binding.create_new_module_pass_manager()
        for name in passes:
            getattr(manager, f"add_{name}_pass")()
        manager.run(module, builder)
        return str(module)

    return isolated(work, path)


def compile_ir(
    text: str,
    path: str,
    triple: str | None = None,
    cpu: str = "",
    features: str = "",
    flags: Sequence[str] = (),
    object_file: bool = False,
    listener: Callable[[str], object] = len,
) -> bytes:
    """What `llc -mtriple=triple -mcpu=cpu -mattr=features flags` gives. Flags that we have not listed are refused."""
    triple, cpu = target_of(text, triple, cpu)
    options = llvmlite_flags(flags)

    def work() -> bytes:
        for option in options.process_wide:
            binding.set_option("llc", option)
        machine = _target(triple, text, path).create_target_machine(
            cpu, features, options.level, options.relocation, codemodel="default", abiname=options.abi
        )
        module = _parse(text, path, triple, machine)
        if complaint := _complaint(module):
            raise InputError(complaint.partition("\n")[0], Place(path))
        if options.attributes:
            module = binding.parse_assembly(_with_attributes(str(module), options))
        if object_file:
            return bytes(machine.emit_object(module))
        machine.set_asm_verbosity(options.verbose)
        return str(machine.emit_assembly(module)).encode()

    return isolated(work, path, listener)


def warm_up() -> None:
    """For a process that will fork many times: set LLVM up once, here."""
    _target(DEFAULT_TRIPLE).create_target_machine()


def _target(triple: str, text: str = "", path: str = "") -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        return binding.Target.from_triple(triple)
    except RuntimeError:
        place = Place.of_offset(text, path, text.find(f'"{triple}"'))
        raise InputError(f"unknown target triple '{triple}'", place if place.line else None) from None


def _parse(text: str, path: str, triple: str, machine: Any) -> Any:
    """As llc does, use the target's data layout whatever the text says. It decides default alignments."""
    if (nul := text.find("\0")) >= 0:
        place = Place.of_offset(text, path, nul)._replace(text="")
        raise InputError("NUL byte: the file is not LLVM IR, or is not UTF-8", place)
    heading = f'target datalayout = "{machine.target_data}" target triple = "{triple}"\n'
    return read_either(partial(_parse_under, heading, path), text, path)


def _parse_under(heading: str, path: str, text: str) -> Any:
    body = _TARGET_LINE.sub(lambda found: " " * len(found[0]), text)
    body = re.sub("[\udc80-\udcff]", lambda found: f"\\{ord(found[0]) & 0xFF:02X}", body)
    try:
        return binding.parse_assembly(heading + body)
    except (RuntimeError, UnicodeDecodeError) as error:
        raise _located(str(error), text, path) from None


def _located(message: str, text: str, path: str) -> InputError:
    found = re.search(r"<string>:(\d+):(\d+): error: (.*)", message)
    if not found:
        return InputError("LLVM cannot parse this IR", Place(path))
    lines = text.split("\n")
    line = min(max(int(found[1]) - 1, 1), len(lines))
    column = len(decode_text(encode_text(lines[line - 1])[: int(found[2]) - 1])) + 1  # LLVM counts bytes
    return InputError(found[3], Place(path, line, column, lines[line - 1]))


def _complaint(module: Any) -> str:
    try:
        module.verify()
    except RuntimeError as error:
        return str(error)
    return ""


def _with_attributes(text: str, options: LlvmliteFlags) -> str:
    """Give each function the attributes that llc's flags stand for. Its own come later, and so win."""
    added = " ".join(f'"{name}"="{value}"' for name, value in options.attributes.items())
    header = r'^define [^@\n]*@(?:"[^"]*"|[^(]+)\((?:[^()"]|"[^"]*"|\((?:[^()]|\([^()]*\))*\))*\)(?: \w*unnamed_addr)?'
    text = re.sub(header + r"(?= [^#])", rf"\g<0> {added}", text, flags=re.MULTILINE)
    return re.sub(r"^attributes #\d+ = \{", rf"\g<0> {added}", text, flags=re.MULTILINE)
