"""What a target gives to `wavecheck run` and to `harness.load`.

A target's `program` module has `load(sources, mcpu, mattr, **options) -> Program`, and a row in
`backends/targets.py`. The harness has already read the files, compiled any IR, checked grids and
blocks for form, and made every buffer C-contiguous. `mcpu` is empty if the user gave none.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeGuard

import numpy as np

from wavecheck.backends.errors import InputError
from wavecheck.backends.files import write_output
from wavecheck.backends.simt.buffers import Watch
from wavecheck.backends.simt.masks import Array

Dimensions = tuple[int, int, int]


class Source(NamedTuple):
    """One input file: assembly text or a binary."""

    path: str
    data: bytes
    triple: str = ""  # that it was compiled for, if it was IR


class Local(NamedTuple):
    """An argument that points to `size` bytes of the work-group's shared memory."""

    size: int


# An array is a buffer. A Python number takes the size of its parameter, and bytes are passed by value.
# So is a tuple, as a C structure of its members.
Argument = Array | np.generic | int | float | bytes | Local | tuple[Any, ...]


def _to_standard_output(data: bytes) -> None:
    write_output("-", data)


@dataclass(frozen=True)
class Settings:
    """How to run a launch."""

    max_steps: int | None = None  # instructions that one wave may execute; None is the target's default
    seed: int = 0  # of the garbage in unwritten registers and memory
    shared_bytes: int = 0  # dynamic shared memory (LDS) for each work-group
    races: bool | None = None  # look for races: in all work-groups, in none, or by default in a sample
    unwritten: bool | None = None  # likewise, for results that depend on unwritten state
    watch: Watch | None = None  # for `Buffers`
    is_rerun: bool = False  # for the check of unwritten state
    only_sample: bool = False  # run just the work-groups of `dispatch.sample_of`
    trace: int | None = None  # the wave to trace, counted through the whole launch
    dump: bool = False  # print the final registers and shared memory
    registers: Mapping[str, Sequence[int]] = field(default_factory=dict)  # for a bare program: start values, by wave
    residue: bool = False  # for a bare program: print what still holds old data
    print: Callable[[str], object] = print  # takes each line of a trace, dump or report
    console: Callable[[bytes], object] = _to_standard_output  # takes what the program itself writes
    progress: Callable[[int, int], object] | None = None  # takes the work-groups done and their total


class Outcome(NamedTuple):
    instructions: int  # summed over waves
    status: int = 0  # the exit status, where a program has one
    notes: tuple[str, ...] = ()  # what was checked only in part, and what hardware would have ignored


class Program(Protocol):
    """One may also have `parameter_names(name) -> Sequence[str]`, by which `wavecheck run` then labels buffers,
    and `warnings: Sequence[tuple[str, Place]]`, which it prints.
    """

    @property
    def kernels(self) -> Sequence[str]:
        """The names that can be launched; none if the program has just a start address."""

    @property
    def state(self) -> Sequence[Array]:
        """The memory that lasts from one launch to the next."""

    def variables(self) -> Mapping[str, Array]:
        """The bytes of each global or constant variable, by its symbol."""

    def launch(
        self, name: str | None, grid: Dimensions, block: Dimensions, args: Sequence[Argument], settings: Settings
    ) -> Outcome:
        """Run to the end, or raise `Fault`. `name` is one of `kernels`, or None if there are none."""


def scalar_bytes(argument: Any, size: int) -> bytes | None:
    """A by-value argument as `size` bytes, or None if it is not one or does not fit."""
    if isinstance(argument, np.generic):
        argument = argument.tobytes()
    elif isinstance(argument, float) and size in (2, 4, 8):
        argument = np.array(argument, f"f{size}").tobytes()
    elif isinstance(argument, int) and -(1 << 8 * size - 1) <= argument < 1 << 8 * size:
        argument = argument.to_bytes(size, "little", signed=argument < 0)
    return argument if isinstance(argument, bytes) and len(argument) == size else None


def is_structure(argument: object) -> TypeGuard[tuple[Any, ...]]:
    return isinstance(argument, tuple) and not isinstance(argument, Local)


def members_of(args: Sequence[Argument]) -> Iterator[tuple[int, Argument]]:
    """All that is no structure, at any depth, with the number of its argument."""
    for index, argument in enumerate(args):
        inner = (each for _, each in members_of(argument)) if is_structure(argument) else [argument]
        yield from ((index, each) for each in inner)


def replace_members(args: Sequence[Any], replacements: Mapping[int, Argument]) -> list[Argument]:
    """At any depth, and by the `id` of each."""
    return [
        tuple(replace_members(each, replacements)) if is_structure(each) else replacements.get(id(each), each)
        for each in args
    ]


def with_structures(
    args: Sequence[Argument], address_of: Callable[[str, Array], int], pointer_size: int
) -> list[Argument]:
    """With the bytes of each structure. A Python number in one takes 4."""

    def lay_out(member: Argument, name: str) -> tuple[bytes, int]:
        if isinstance(member, np.ndarray):
            return address_of(name, member).to_bytes(pointer_size, "little"), pointer_size
        if not is_structure(member):
            size = len(member) if isinstance(member, bytes) else getattr(member, "itemsize", 4)
            if not (data := scalar_bytes(member, size)):
                raise InputError(f"{name} is {describe_argument(member)}, which a structure cannot hold")
            return data, 1 if isinstance(member, bytes) else size
        whole, most = b"", 1
        for data, alignment in (lay_out(each, f"member {index} of {name}") for index, each in enumerate(member)):
            whole, most = whole + bytes(-len(whole) % alignment) + data, max(most, alignment)
        return whole + bytes(-len(whole) % most), most

    return [lay_out(each, f"argument {index}")[0] if is_structure(each) else each for index, each in enumerate(args)]


def describe_argument(argument: object) -> str:
    if isinstance(argument, np.ndarray):
        return f"a buffer of {argument.dtype}"
    if isinstance(argument, np.generic):
        return f"the {argument.dtype} {argument}"
    if isinstance(argument, bytes):
        return f"a {len(argument)}-byte value"
    return repr(argument) if isinstance(argument, int | float | Local) else f"a {type(argument).__name__}"
