"""Reads LLVM IR. LLVM parses and verifies it, and the model is built from the text that LLVM prints."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported
from wavecheck.backends.ir import llvm
from wavecheck.backends.ir.isolate import Crash
from wavecheck.backends.ir.lines import assign_lines
from wavecheck.backends.ir.model import Module
from wavecheck.backends.ir.parser import parse
from wavecheck.backends.ir.types import DataLayout
from wavecheck.backends.ir.upgrades import upgrade

_STRING_OR_COMMENT = re.compile(r'"[^"]*"|;[^\n]*')
_INTRINSIC = re.compile(r";.*|@(llvm\.[\w.]+)")  # or a comment


def read_module(text: str, path: str, triple: str | None = None, short_pointers: bool = False) -> Module:
    """The module in `text`, which came from `path`, for the given triple, else its own, else amdgcn-amd-amdhsa.

    With `short_pointers`, the data layout is that of `llc -nvptx-short-ptr`.
    """
    triple, _ = llvm.target_of(text, triple)
    try:
        canonical = llvm.canonicalize(text, path, triple, ["-nvptx-short-ptr"] * short_pointers)
    except Crash as crash:
        raise _misused_intrinsic(text, path, triple) or crash from None
    module = Module(path, triple, DataLayout(canonical.layout), text, canonical.text)
    if canonical.complaint:
        raise InputError(canonical.complaint.partition("\n")[0], _blame(module, canonical.complaint))
    return _built(module)


def transform(module: Module, passes: Sequence[str]) -> Module:
    """A new module, after llvmlite's passes of these names: `sroa` is `add_sroa_pass`."""
    text = llvm.run_passes(module.text, module.path, passes)
    return _built(Module(module.path, module.triple, module.layout, module.source, text))


def _built(module: Module) -> Module:
    try:
        parse(module)
    except Unsupported as error:
        # LLVM prints an attribute's name as it is, and we read its text line by line.
        broken = (each.start() for each in _STRING_OR_COMMENT.finditer(module.source) if "\n" in each[0])
        if (start := next(broken, None)) is not None:
            line = module.source.count("\n", 0, start) + 1
            raise Unsupported("a name in quotes goes on in the next line", Place(module.path, line)) from None
        raise Unsupported(error.message, Place(module.path)) from None
    except RecursionError:
        raise Unsupported("types, constants or metadata are nested too deeply", Place(module.path)) from None
    assign_lines(module)
    upgrade(module)
    return module


def _misused_intrinsic(text: str, path: str, triple: str) -> InputError | None:
    """LLVM upgrades old intrinsics without checking their signatures. Hiding some of them shows which one kills it."""
    uses = list(_INTRINSIC.finditer(text))
    names = list(dict.fromkeys(use[1] for use in uses if use[1]))

    def crashes(count: int) -> bool:
        hidden = _INTRINSIC.sub(lambda use: use[0] if use[1] in names[:count] else use[0].replace(".", "_"), text)
        try:
            llvm.canonicalize(hidden, path, triple)
        except Refusal as refusal:
            return isinstance(refusal, Crash)
        return False

    if not (count := bisect_left(range(len(names)), True, key=crashes)):
        return None
    culprit = next(use for use in uses if use[1] == names[count - 1])
    return InputError(f"wrong arguments for the intrinsic {culprit[0]}", Place.of_offset(text, path, culprit.start()))


def _blame(module: Module, complaint: str) -> Place:
    """The verifier gives no line, but it prints the instructions or symbols at fault, the user of a value last."""
    try:
        _built(module)
    except (Unsupported, LookupError):  # invalid IR need not have the canonical form
        return Place(module.path)
    printed = [line.strip() for line in complaint.split("\n")[1:]]
    instructions = {entry.text: entry for function in module.definitions[::-1] for entry in function.instructions()}
    blamed = next((instructions[line] for line in reversed(printed) if line in instructions), None)
    symbols = {**module.functions, **module.variables, **module.aliases}
    named = (symbols[name] for name in re.findall(r"""[@']"?([-\w.$]+)""", complaint) if name in symbols)
    culprit = blamed or next(named, None)
    return module.place(culprit) if culprit else _blame_metadata(module, complaint)


def _blame_metadata(module: Module, complaint: str) -> Place:
    """LLVM renumbers nodes, so one is known by its contents."""
    for body in re.findall(r"^!\d+ = (.*)", complaint, re.MULTILINE):
        words = re.findall(r"!\d+|\w+|\S", body)
        pattern = r"\s*".join(r"!\d+" if re.match(r"!\d", word) else re.escape(word) for word in words)
        if found := re.search(pattern, module.source):
            return Place.of_offset(module.source, module.path, found.start())
    return Place(module.path)
