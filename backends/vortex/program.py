"""Vortex programs, for `wavecheck run` and `harness.load`."""

from collections.abc import Mapping, Sequence

import numpy as np

from wavecheck.backends.errors import InputError, Place, Unsupported
from wavecheck.backends.files import decode_text
from wavecheck.backends.integers import align_up
from wavecheck.backends.mc.elf_reader import read_elf
from wavecheck.backends.mc.link import Image
from wavecheck.backends.mc.objects import EM_RISCV, ET_REL, Binding, ObjectFile, is_binary_object
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.program import Argument, Dimensions, Outcome, Settings, Source, scalar_bytes
from wavecheck.backends.vortex.assembler import assemble
from wavecheck.backends.vortex.assembler.attributes import NO_COMPRESSION
from wavecheck.backends.vortex.layout import IMAGE_BASE, link_program
from wavecheck.backends.vortex.machine.memory import MAX_BYTES, PageTable
from wavecheck.backends.vortex.machine.report import dump
from wavecheck.backends.vortex.machine.scheduler import Machine
from wavecheck.backends.vortex.machine.state import MAX_SHAPE, Shape
from wavecheck.backends.vortex.machine.vortex1 import Vortex1
from wavecheck.backends.vortex.machine.vortex2 import EXIT_STATUS, MSCRATCH, Vortex2

_DIALECTS: dict[str, type[Vortex1 | Vortex2]] = {"vortex1": Vortex1, "vortex2": Vortex2}
_ARGUMENTS = 0x10000000
_USES_COMPRESSION = 0x1  # in the ELF header's flags

# What each dialect's C library does, for a program that is linked with none.
_EXIT = ".weak exit, _exit\nexit:\n_exit:\n{}\ntmc zero\n"
_EXITS = {"vortex1": _EXIT.format(""), "vortex2": _EXIT.format(f"sw a0, {EXIT_STATUS}(zero)")}


class VortexProgram:
    """Each launch is a reset: memory is loaded afresh, and warp 0 of each core starts with one thread."""

    kernels = state = ()

    def __init__(self, image: Image, entry: int, dialect: str, shape: Shape) -> None:
        self._image, self._entry, self._dialect, self._shape = image, entry, dialect, shape

    def variables(self) -> Mapping[str, Array]:
        raise Unsupported("a Vortex program's memory is loaded afresh for each launch: pass buffers, or use `dump`")

    def launch(
        self, name: str | None, grid: Dimensions, block: Dimensions, args: Sequence[Argument], settings: Settings
    ) -> Outcome:
        self._check(grid + block, args, settings)
        dialect = _DIALECTS[self._dialect](self._shape, settings.console)
        machine = Machine(self._image, dialect, settings)
        buffers = _pass_arguments(machine.memory, args)
        if args:
            for core in dialect.cores:
                core.cells[MSCRATCH] = _ARGUMENTS
        instructions = machine.start(self._entry)
        for address, array in buffers.items():
            if array.flags.writeable:
                array.flat[:] = np.frombuffer(machine.memory.read(address, array.nbytes), array.dtype)
        for line in dump(self._image, dialect, settings.seed) if settings.dump else ():
            settings.print(line)
        return Outcome(instructions, dialect.status)

    def _check(self, extents: tuple[int, ...], args: Sequence[Argument], settings: Settings) -> None:
        if max(extents) > 1:
            raise InputError("a Vortex program starts its own threads: give cores, warps and threads, and no grid")
        if args and self._dialect == "vortex1":
            raise InputError("a vortex1 program takes no arguments")
        if settings.races or settings.shared_bytes or settings.registers or settings.residue:
            raise Unsupported("Vortex has no race check, dynamic shared memory, start registers or residue report")
        warps = self._shape.cores * self._shape.warps
        if settings.trace is not None and not 0 <= settings.trace < warps:
            raise InputError(f"there is no warp {settings.trace} to trace: they are 0 to {warps - 1}")


def _pass_arguments(memory: PageTable, args: Sequence[Argument]) -> dict[int, np.ndarray]:
    """Write the arguments as a C struct, with the buffers after it. Returns those by address."""
    if sum(each.nbytes for each in args if isinstance(each, np.ndarray)) > MAX_BYTES // 2:
        raise InputError(f"the buffers are past the limit of {MAX_BYTES >> 21} MiB")
    fields, buffers, free = bytearray(), dict[int, np.ndarray](), _ARGUMENTS + (1 << 16)
    for index, argument in enumerate(args):
        if isinstance(argument, np.ndarray):
            address = next((address for address, array in buffers.items() if array is argument), free)
            buffers[address], free = argument, align_up(free + argument.nbytes + 1, 4096)
            memory.write(address, argument.tobytes())
            argument = address
        size = (
            argument.nbytes if isinstance(argument, np.generic) else len(argument) if isinstance(argument, bytes) else 4
        )
        data = scalar_bytes(argument, size)
        if not data:
            raise InputError(f"argument {index} is not a buffer, a scalar or a 32-bit number")
        fields += bytes(-len(fields) % min(size & -size, 8)) + data
    memory.write(_ARGUMENTS, fields)
    return buffers


def _open(source: Source, dialect: str, mattr: str) -> ObjectFile:
    if not is_binary_object(source.data):
        return assemble(decode_text(source.data, source.path), source.path, dialect, mattr)
    file = read_elf(source.data, source.path)
    if (file.machine, file.bits) != (EM_RISCV, 32):
        raise InputError("this is not a 32-bit RISC-V file", Place(source.path))
    if file.flags & _USES_COMPRESSION:
        raise Unsupported(NO_COMPRESSION, Place(source.path))
    return file


def _needs_exit(objects: Sequence[ObjectFile]) -> bool:
    symbols = [
        each for file in objects if file.type == ET_REL for each in file.symbols if each.binding != Binding.LOCAL
    ]
    undefined = {each.name for each in symbols} - {each.name for each in symbols if each.defined}
    return bool(undefined & {"exit", "_exit"})


def load(sources: Sequence[Source], mcpu: str, mattr: str, **counts: int) -> VortexProgram:
    if mcpu not in _DIALECTS:
        complaint = f"unknown processor '{mcpu}'" if mcpu else "the file does not say which Vortex it is for"
        raise InputError(f"{complaint}: give -mcpu={' or -mcpu='.join(_DIALECTS)}", Place(sources[0].path))
    shape = Shape(**counts)
    for what, count, most in zip(Shape._fields, shape, MAX_SHAPE, strict=True):
        if not 1 <= count <= most:
            raise InputError(f"the number of {what} must be from 1 to {most}, not {count}")
    objects = [_open(source, mcpu, mattr) for source in sources]
    if _needs_exit(objects):
        objects.append(assemble(_EXITS[mcpu], "<exit>", mcpu))
    image = link_program(objects)
    if not any(segment.executable for segment in image.segments):
        raise InputError("the program has no code", Place(sources[0].path))
    entry = image.addresses.get("_start") if image.entry is None else image.entry
    if entry is None and "main" in image.addresses:
        raise InputError("undefined symbol '_start': `main` needs a start-up file", Place(sources[0].path))
    return VortexProgram(image, IMAGE_BASE if entry is None else entry, mcpu, shape)
