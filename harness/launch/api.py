"""The Python API: `load(path).launch(name, grid, block, args)`."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.errors import InputError, Place, Unsupported, diagnostic, out_of_memory
from wavecheck.backends.files import AnyPath, encode_text
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Dimensions, Local, Outcome, Program, Settings
from wavecheck.harness.launch.arguments import adopted, contiguous, of_stated_kinds
from wavecheck.harness.launch.names import demangled, symbols_named
from wavecheck.harness.launch.sources import Compiler, Origin, choose_target, read_source
from wavecheck.harness.launch.unwritten import launch_and_rerun

__all__ = ["Fault", "InputError", "LoadedProgram", "Local", "Unsupported", "load"]

Extent = int | Sequence[int]

# IR or PTX that asks which work-item it is, or machine code with a compiler's metadata.
_FOR_MANY_WORK_ITEMS = re.compile(rb"workitem\.id|sreg\.tid|%tid|amdhsa\.kernels")


def load(
    path: Origin | Sequence[Origin],
    mcpu: str | None = None,
    *,
    mattr: str = "",
    triple: str = "",
    toolchain: AnyPath = "builtin",
    llc_flags: Sequence[str] = (),
    **options: int | str,
) -> "LoadedProgram":
    """Load IR, assembly, an object, a code object or an offload bundle: a file, bytes, or text of several lines.

    `mcpu` may be left out where the file says it. `triple`, `toolchain` and `llc_flags` say how to compile IR.
    `options` are a target's own.
    """
    paths = [path] if isinstance(path, str | os.PathLike | bytes | bytearray | memoryview) else path
    if not paths:
        raise InputError("there is no file to load")
    compiler = Compiler(os.fspath(toolchain), triple, mcpu or "", mattr, tuple(llc_flags))
    sources = [read_source(each, compiler) for each in paths]
    if llc_flags and not any(source.triple for source in sources):
        raise InputError(f"unknown flag '{llc_flags[0]}': there is no IR to compile with it")
    target = choose_target(sources, compiler.mcpu)
    for name in options.keys() - target.options.keys():
        raise InputError(f"{target.name} programs have no option '{name}'")
    with _within_memory():
        program = target.module("program").load(sources, compiler.mcpu, mattr, **options)
    place = Place(compiler.modules[0][1] if sources[0].triple else sources[0].path)
    if sources[0].triple and target.has_kernels and not (program.kernels or compiler.refused):
        raise InputError("the IR defines no kernel", place)
    texts = [encode_text(text) for text, _, _ in compiler.modules] or [source.data for source in sources]
    return LoadedProgram(program, place, compiler, texts)


class LoadedProgram:
    """Its global variables keep their values from one launch to the next."""

    def __init__(self, program: Program, place: Place, compiler: Compiler, texts: Sequence[bytes]) -> None:
        self._program, self._place, self._compiler, self._texts = program, place, compiler, texts

    @property
    def kernels(self) -> list[str]:
        return list(self._program.kernels)

    @property
    def warnings(self) -> list[str]:
        """What the assembler had to say of the source."""
        return [diagnostic("warning", *each) for each in getattr(self._program, "warnings", ())]

    def parameter_names(self, name: str | None = None) -> Sequence[str]:
        """As far as the file gives them: a name may be empty, and so may the list."""
        names = getattr(self._program, "parameter_names", None)
        return names(self._choose(name)) if names else ()

    def variable(self, name: str, dtype: DTypeLike = np.uint8) -> Array:
        """A global or constant variable, as an array over its memory: what is assigned to it, kernels see."""
        variables = self._program.variables()
        symbols = [name] if name in variables else symbols_named(name, variables)
        if len(symbols) != 1:
            raise InputError(f"there is no one variable '{name}'; the file has {_listed(variables)}", self._place)
        data, size = variables[symbols[0]], np.dtype(dtype).itemsize
        if len(data) % size:
            raise InputError(f"'{name}' has {len(data)} bytes, which are no whole elements of {np.dtype(dtype)}")
        return data.view(dtype)

    def launch(
        self,
        name: str | None = None,
        grid: Extent = 1,
        block: Extent | None = None,
        args: Sequence[Any] = (),
        **settings: Any,
    ) -> Outcome:
        """Run a kernel to its end, or raise `Fault`. Arrays are updated in place.

        `grid` counts work-groups. `name` may be left out if there is only one, and a C++ kernel may go by its name in
        the source. `settings` are the fields of `Settings`.
        """
        name = self._choose(name)
        shape = _dimensions("grid", grid), _dimensions("block", 1 if block is None else block)
        for unknown in settings.keys() - {each.name for each in fields(Settings)}:
            raise InputError(f"a launch has no setting '{unknown}'")
        values = self._typed(name, adopted(args))
        with _within_memory(), contiguous(values) as buffers:
            outcome = launch_and_rerun(self._program, name, *shape, buffers, Settings(**settings))
        has_much_data = any(each.size > 1 for each in values if isinstance(each, np.ndarray))
        if block is None and has_much_data and any(map(_FOR_MANY_WORK_ITEMS.search, self._texts)):
            warnings.warn("no block was given, so each work-group had one work-item", stacklevel=2)
        return outcome

    def _typed(self, name: str | None, args: list[Argument]) -> list[Argument]:
        has_numbers = any(isinstance(each, int | float | np.generic) for each in args)
        kernel = self._compiler.kernels.get(name) if name and has_numbers and self._compiler.modules else None
        if kernel is None:
            return args
        return of_stated_kinds(args, [each.type for each in kernel.arguments], [each.name for each in kernel.arguments])

    def _choose(self, name: str | None) -> str | None:
        kernels = self.kernels
        if name in kernels:
            return name
        mangled = symbols_named(name, kernels) if name else []
        if len(mangled) == 1:
            return mangled[0]
        for refused, reason in self._compiler.refused.items():
            if name in (refused, None) and (name or not kernels):
                raise Unsupported(f"@{refused} was not compiled: {reason}", self._place)
        if name is None and len(kernels) <= 1:
            return kernels[0] if kernels else None
        complaint = "name a kernel" if name is None else f"there is no kernel '{name}'"
        if mangled:
            raise InputError(f"'{name}' may mean {' or '.join(map(demangled, mangled))}", self._place)
        raise InputError(f"{complaint}; the file has {_listed(kernels)}", self._place)


def _listed(symbols: Iterable[str]) -> str:
    return ", ".join(f"{each} ({demangled(each)})" if each.startswith("_Z") else each for each in symbols) or "none"


def _dimensions(what: str, extent: Extent) -> Dimensions:
    sizes = list(extent) if isinstance(extent, Sequence | np.ndarray) else [extent]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) and 0 < int(size) < 1 << 32 for size in sizes):
        raise InputError(f"the {what} must be one to three positive 32-bit integers, not {extent}")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise out_of_memory(error) from None
