"""Launch a kernel from IR, assembly, an object or a code object, and print its buffers.

Other flags that start with one dash, such as -O0, go to the compiler. Exits 1 if the program faults.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from wavecheck.backends.errors import InputError, diagnostic
from wavecheck.backends.files import is_stream, refuse_to_overwrite, write_output
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument
from wavecheck.backends.targets import BACKENDS
from wavecheck.harness.launch.api import LoadedProgram, load
from wavecheck.harness.launch.notation import (
    Labelled,
    format_buffer,
    npy_bytes,
    parse_argument,
    split_label,
    structure_members,
)
from wavecheck.tools.flags import Flags
from wavecheck.tools.target_flags import TOOLCHAINS

PROGRESS_DELAY = 1.0  # seconds before the bar appears
_TARGET_OPTIONS = {name: option for backend in BACKENDS for name, option in backend.options.items()}
_SETTINGS = ("shared_bytes", "races", "unwritten", "trace", "dump", "max_steps", "seed", "residue")


def count(text: str) -> int:
    if int(text, 0) < 0:
        raise ValueError(text)
    return int(text, 0)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def assignment(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def register(text: str) -> tuple[str, list[int]]:
    name, values = assignment(text)
    return name, [int(word, 0) for word in values.split(",")]


def _flags() -> Flags:
    flags = Flags("run", __doc__)
    add = flags.add_argument
    add("files", nargs="+", metavar="FILE", help="the program, or - for standard input")
    add("--mcpu", default="", help="the processor, where the file does not say it")
    add("--mattr", action="append", default=[], help="features, as for llc")
    add("--mtriple", default="", help="for IR (default: the module's, else amdgcn-amd-amdhsa)")
    add("--toolchain", default="builtin", metavar="T", help=f"for IR: {TOOLCHAINS}")
    add("--kernel", metavar="NAME", help="may be left out if there is only one")
    add("--grid", type=counts, default=[1], metavar="X,Y,Z", help="work-groups (default: 1)")
    add("--block", type=counts, metavar="X,Y,Z", help="work-items in a work-group (default: 1)")
    add(
        "--arg",
        action="append",
        default=[],
        metavar="[LABEL:]SPEC",
        help="the next argument: i32=5, f32[64], f32[64]=iota, f32[64]=random, u8[]=1,2,3, local[256] or FILE.npy",
    )
    add(
        "--variable",
        action="append",
        default=[],
        metavar="NAME:SPEC",
        help="set the start of a global or constant variable, and print it like a buffer; NAME:f32[0] only prints",
    )
    add("--shared-bytes", type=count, default=0, metavar="N", help="dynamic shared memory (LDS) for each work-group")
    add("--print", action="append", metavar="LABEL", help="print only this buffer; may be repeated")
    add("--save", type=assignment, action="append", default=[], metavar="LABEL=FILE.npy", help="save, and do not print")
    add("--hex", action="store_true", help="print the bits of each element")
    add("--races", action=argparse.BooleanOptionalAction, help="look for races in all work-groups, not a sample")
    add("--unwritten", action=argparse.BooleanOptionalAction, help="likewise, for results from unwritten state")
    add("--trace", type=count, nargs="?", const=0, metavar="WAVE", help="print each instruction of a wave (default: 0)")
    add("--dump", action="store_true", help="print the final registers and shared memory")
    add("--max-steps", type=count, metavar="N", help="instructions that one wave may execute")
    add("--seed", type=count, default=0, help="chooses the garbage in unwritten state (default: 0)")
    add("--reg", type=register, action="append", default=[], metavar="NAME=V,...", help="for a bare program, by wave")
    add("--residue", action="store_true", help="for a bare program: print what still holds old data")
    for name, (summary, choices) in _TARGET_OPTIONS.items():
        form = {"choices": choices} if choices else {"type": count, "metavar": "N"}
        add(f"--{name.replace('_', '-')}", help=summary, **form)
    return flags


def _parse(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    flags = _flags()
    given, others = flags.parse_known_intermixed_args(argv)
    for word in others:
        if word.startswith("--") or not word.startswith("-"):
            flags.error(f"unexpected argument '{word}'")
    return given, others


def _check_outputs(given: argparse.Namespace) -> None:
    texts = [*given.arg, *given.variable, *(word for text in given.arg for word in structure_members(text))]
    arrays = [split_label(text)[1] for text in texts if text.endswith(".npy")]
    for _, path in given.save:
        refuse_to_overwrite([*given.files, *arrays], path, "--save")
    files = [os.path.realpath(path) for _, path in given.save if not is_stream(path)]
    if len(set(files)) < len(files):
        raise InputError("--save names one file twice")


def _buffers(arguments: Sequence[Labelled], names: Sequence[str]) -> dict[str, Array]:
    """By the user's label, else the parameter's name, else `argN`."""
    buffers: dict[str, Array] = {}
    for index, argument in enumerate(arguments):
        name = argument.label or (names[index] if index < len(names) else "") or f"arg{index}"
        members = [(each.label or f"{name}.{number}", each.value) for number, each in enumerate(argument.members)]
        for label, value in members or [(name, argument.value)]:
            if isinstance(value, np.ndarray):
                if label in buffers:
                    raise InputError(f"two buffers have the label '{label}'")
                buffers[label] = value
    return buffers


def _set_variable(program: LoadedProgram, name: str, value: Argument) -> Array:
    if not isinstance(value, np.ndarray | np.generic):
        raise InputError(f"--variable {name}: expected NAME:TYPE=VALUE, or NAME: and a buffer")
    variable = program.variable(name, value.dtype)
    if value.size > len(variable):
        raise InputError(f"--variable {name}: {value.size} values do not fit in {len(variable)} elements")
    variable[: value.size] = value.ravel()
    return variable


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(unit=" work-groups", delay=PROGRESS_DELAY, leave=False, miniters=0) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


def main(argv: list[str]) -> int:
    given, llc_flags = _parse(argv)
    _check_outputs(given)
    arguments = [parse_argument(text, position) for position, text in enumerate(given.arg)]
    options = {name: getattr(given, name) for name in _TARGET_OPTIONS if getattr(given, name) is not None}
    program = load(
        given.files,
        given.mcpu,
        mattr=",".join(given.mattr),
        triple=given.mtriple,
        toolchain=given.toolchain,
        llc_flags=llc_flags,
        **options,
    )
    for warning in program.warnings:
        print(warning, file=sys.stderr)
    buffers, saved = _buffers(arguments, program.parameter_names(given.kernel)), dict(given.save)
    for label, value, _ in (parse_argument(text, len(arguments) + index) for index, text in enumerate(given.variable)):
        buffers[label] = _set_variable(program, label, value)
    for label in (*(given.print or ()), *saved):
        if label not in buffers:
            raise InputError(f"no buffer has the label '{label}'; there are {', '.join(buffers) or 'none'}")
    settings = {name: getattr(given, name) for name in _SETTINGS}
    try:
        with _progress_bar() as progress, warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always", UserWarning)
            values = [argument.value for argument in arguments]
            outcome = program.launch(
                given.kernel, given.grid, given.block, values, registers=dict(given.reg), progress=progress, **settings
            )
    except Fault as fault:
        sys.stdout.flush()
        print(fault, file=sys.stderr)
        return 1
    for doubt in doubts:
        print(diagnostic("warning", str(doubt.message)), file=sys.stderr)
    for label, path in saved.items():
        write_output(path, npy_bytes(buffers[label]))
    for label in given.print or (() if saved else buffers):
        for line in format_buffer(label, buffers[label], given.hex):
            print(line)
    sys.stdout.flush()
    for note in outcome.notes:
        print(diagnostic("note", note), file=sys.stderr)
    if outcome.status:
        print(diagnostic("error", f"the program ended with status {outcome.status}"), file=sys.stderr)
    return int(outcome.status != 0)


def warm_up() -> None:
    BACKENDS[0].module("program")
