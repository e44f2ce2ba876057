"""Assemble or disassemble, like llvm-mc."""

import argparse
import heapq
import sys
from collections.abc import Sequence

from wavecheck.backends.errors import InputError, Place, Refusal, Unsupported, diagnostic
from wavecheck.backends.files import decode_text, display_name, read_bytes, refuse_to_overwrite, write_output
from wavecheck.backends.integers import signed
from wavecheck.backends.llvm_main import older_target
from wavecheck.backends.mc.architecture import Selection, architecture_for
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.dump.byte_lists import ByteList
from wavecheck.backends.mc.elf_writer import write_elf
from wavecheck.backends.mc.listing import Listing
from wavecheck.backends.mc.objects import ObjectFile, is_binary_object
from wavecheck.tools.flags import Flags


def _definition(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    try:
        return name, signed(int(value, 0), 64)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=INTEGER, not '{text}'") from None


def _flags() -> Flags:
    flags = Flags("mc", __doc__)
    flags.add_argument("input", nargs="?", default="-", help="assembly, or bytes to disassemble (default: stdin)")
    flags.add_argument("-o", default="-", metavar="FILE", help="where to write (default: stdout)")
    flags.add_argument("--triple", default="", help="default: the one that the source names, or amdgcn-amd-amdhsa")
    flags.add_argument("--arch", default="", help="replaces the triple's first part")
    flags.add_argument("--mcpu", default="", help="default: the processor that the source names")
    flags.add_argument("--mattr", action="append", default=[], help="features, as in +wavefrontsize64,-xnack")
    flags.add_argument("--filetype", choices=("asm", "obj", "null"), default="asm")
    flags.add_argument("--show-encoding", action="store_true", help="print each instruction's bytes")
    flags.add_argument("--disassemble", action="store_true", help="read a list of bytes, as in 0x00,0x00,0x81,0xbf")
    flags.add_argument("--assemble", action="store_false", dest="disassemble", default=False, help="the default")
    flags.add_argument("-I", action="append", default=[], metavar="FOLDER", help="where .include looks")
    flags.add_argument("--defsym", action="append", default=[], type=_definition, metavar="NAME=INTEGER")
    flags.add_argument("--amdhsa-code-object-version", type=int, choices=range(2, 7))
    flags.add_argument("--no-warn", "-W", action="store_true")
    flags.add_argument("--fatal-warnings", action="store_true")
    return flags


def warm_up() -> None:
    architecture_for(Selection())


def main(argv: list[str]) -> int:
    options = _flags().parse_as_stand_in(argv)
    refuse_to_overwrite([options.input], options.o, "-o")
    name, dash, rest = options.triple.partition("-")
    triple, mcpu = older_target((options.arch or name) + dash + rest, options.mcpu)
    selection = Selection(triple, mcpu, ",".join(options.mattr), options.amdhsa_code_object_version)
    architecture, path, data = architecture_for(selection), display_name(options.input), read_bytes(options.input)
    if is_binary_object(data):
        raise InputError("this is an object file, not text: `wavecheck objdump -d` disassembles it", Place(path))
    listing = Listing(options.show_encoding) if options.filetype != "obj" or options.disassemble else None
    result: ByteList | ObjectFile
    if options.disassemble:
        assert listing
        result = ByteList(decode_text(data, path), path)
        result.disassemble(architecture.disassembler(selection), listing)
    else:
        settings = AssemblyOptions(True, listing, options.I, dict(options.defsym))
        result = architecture.assemble(decode_text(data, path), path, selection, settings)
        try:
            result.complete()
        except Refusal as error:
            result.errors.append(error)
    errors, warnings = result.errors, [] if options.no_warn else result.warnings
    if options.fatal_warnings:
        errors, warnings = [*errors, *(InputError(*warning) for warning in warnings)], []
    _report(errors, warnings)
    if options.filetype != "null" and (not errors or (listing and options.o == "-")):
        write_output(options.o, write_elf(result) if isinstance(result, ObjectFile) and not listing else str(listing))
    return 1 if errors else 0


def _report(errors: Sequence[Refusal], warnings: Sequence[tuple[str, Place]]) -> None:
    by_line = heapq.merge(
        ((error.place.line if error.place else 0, str(error)) for error in errors),
        ((place.line, diagnostic("warning", message, place)) for message, place in warnings),
        key=lambda entry: entry[0],
    )
    sys.stderr.write("".join(f"{text}\n" for _, text in by_line))
    if unsupported := next((error for error in errors if isinstance(error, Unsupported)), None):
        from wavecheck.harness.notices import Notice, post

        post(Notice("unsupported", unsupported.message))
