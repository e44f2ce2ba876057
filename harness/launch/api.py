"""The Python API: `load(path).launch(name, grid, block, args)`."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np

from wavecheck.backends.errors import InputError, Place, Unsupported, diagnostic
from wavecheck.backends.files import AnyPath, display_name
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.program import Argument, Dimensions, Local, Outcome, Program, Settings
from wavecheck.harness.launch.sources import Compiler, choose_target, read_source
from wavecheck.harness.launch.unwritten import launch_and_rerun

__all__ = ["Fault", "InputError", "LoadedProgram", "Local", "Unsupported", "load"]

Extent = int | Sequence[int]


def load(
    path: AnyPath | Sequence[AnyPath],
    mcpu: str | None = None,
    *,
    mattr: str = "",
    triple: str = "",
    toolchain: AnyPath = "builtin",
    llc_flags: Sequence[str] = (),
    **options: int | str,
) -> "LoadedProgram":
    """Load IR, assembly, an object, a code object or an offload bundle.

    `mcpu` may be left out where the file says it. `triple`, `toolchain` and `llc_flags` say how to compile IR.
    `options` are a target's own.
    """
    paths = [path] if isinstance(path, str | os.PathLike) else path
    if not paths:
        raise InputError("there is no file to load")
    compiler = Compiler(os.fspath(toolchain), triple, mcpu or "", mattr, tuple(llc_flags))
    sources = [read_source(each, compiler) for each in paths]
    if llc_flags and not any(source.triple for source in sources):
        raise InputError(f"unknown flag '{llc_flags[0]}': there is no IR to compile with it")
    target = choose_target(sources, compiler.mcpu)
    for name in options.keys() - target.options.keys():
        raise InputError(f"{target.name} programs have no option '{name}'")
    program = target.module("program").load(sources, compiler.mcpu, mattr, **options)
    if sources[0].triple and target.has_kernels and not (program.kernels or compiler.refused):
        raise InputError("the IR defines no kernel", Place(display_name(paths[0])))
    return LoadedProgram(program, display_name(paths[0]), compiler.refused)


class LoadedProgram:
    """Its global variables keep their values from one launch to the next."""

    def __init__(self, program: Program, path: str, refused: Mapping[str, str]) -> None:
        self._program, self._place, self._refused = program, Place(path), refused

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

    def launch(
        self,
        name: str | None = None,
        grid: Extent = 1,
        block: Extent = 1,
        args: Sequence[Argument] = (),
        **settings: Any,
    ) -> Outcome:
        """Run a kernel to its end, or raise `Fault`. Arrays are updated in place.

        `grid` counts work-groups. `name` may be left out if there is only one, and a C++ kernel may go by its plain
        name. `settings` are the fields of `Settings`.
        """
        name, shape = self._choose(name), (_dimensions("grid", grid), _dimensions("block", block))
        for unknown in settings.keys() - {each.name for each in fields(Settings)}:
            raise InputError(f"a launch has no setting '{unknown}'")
        with _contiguous(args) as buffers:
            return launch_and_rerun(self._program, name, *shape, buffers, Settings(**settings))

    def _choose(self, name: str | None) -> str | None:
        kernels = self.kernels
        if name in kernels:
            return name
        mangled = [each for each in kernels if name and re.match(rf"_ZL?{len(name)}{re.escape(name)}", each)]
        if len(mangled) == 1:
            return mangled[0]
        for refused, reason in self._refused.items():
            if name in (refused, None) and (name or not kernels):
                raise Unsupported(f"@{refused} was not compiled: {reason}", self._place)
        if name is None and len(kernels) <= 1:
            return kernels[0] if kernels else None
        complaint = "name a kernel" if name is None else f"there is no kernel '{name}'"
        raise InputError(f"{complaint}; the file has {', '.join(kernels) or 'none'}", self._place)


def _dimensions(what: str, extent: Extent) -> Dimensions:
    sizes = list(extent) if isinstance(extent, Sequence | np.ndarray) else [extent]
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) and 0 < int(size) < 1 << 32 for size in sizes):
        raise InputError(f"the {what} must be one to three positive 32-bit integers, not {extent}")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z


@contextmanager
def _contiguous(args: Sequence[Argument]) -> Iterator[list[Argument]]:
    """The arguments, with a copy for each array whose bytes are not in order. Copies are written back."""
    copies: dict[int, tuple[Any, Any]] = {}
    for index, array in enumerate(args):
        if isinstance(array, np.ndarray):
            if array.dtype.hasobject:
                raise InputError(f"argument {index} is an array of Python objects")
            if not (array.flags.c_contiguous and array.dtype.isnative) and id(array) not in copies:
                copy = np.array(array, array.dtype.newbyteorder("="), order="C")
                copy.flags.writeable = array.flags.writeable
                copies[id(array)] = array, copy
    try:
        yield [copies[id(each)][1] if id(each) in copies else each for each in args]
    finally:
        for array, copy in copies.values():
            if array.flags.writeable:
                array[...] = copy
