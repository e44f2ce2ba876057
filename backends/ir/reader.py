"""Reads LLVM IR. LLVM parses and verifies it, and the model is built from the text that LLVM prints."""

import re
from collections.abc import Sequence

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.ir import llvm
from wavecheck.backends.ir.lines import assign_lines
from wavecheck.backends.ir.model import Module
from wavecheck.backends.ir.parser import parse
from wavecheck.backends.ir.types import DataLayout


def read_module(text: str, path: str, triple: str | None = None) -> Module:
    """The module in `text`, which came from `path`, for the given triple, else its own, else amdgcn-amd-amdhsa."""
    triple = llvm.triple_of(text, triple)
    canonical = llvm.canonicalize(text, path, triple)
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
        raise Unsupported(error.message, Place(module.path)) from None
    except RecursionError:
        raise Unsupported("types, constants or metadata are nested too deeply", Place(module.path)) from None
    assign_lines(module)
    return module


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
    return module.place(culprit) if culprit else Place(module.path)
