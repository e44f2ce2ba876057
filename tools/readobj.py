"""Describe an object file, like llvm-readobj."""

import argparse
import sys

from wavecheck.backends.errors import Place, diagnostic
from wavecheck.backends.files import display_name, read_bytes, write_output
from wavecheck.backends.mc.architecture import Selection, architecture_for, architecture_of
from wavecheck.backends.mc.dump.description import Description
from wavecheck.backends.mc.elf_file import elf_files
from wavecheck.tools.flags import Flags

_SWITCHES = (
    ("--file-header", "--file-headers", "-h"),
    ("--sections", "--section-headers", "-S"),
    ("--section-data", "--sd"),
    ("--section-relocations", "--sr"),
    ("--section-symbols", "--st"),
    ("--program-headers", "--segments", "-l"),
    ("--relocations", "--relocs", "-r"),
    ("--expand-relocs",),
    ("--symbols", "--syms", "-s"),
    ("--dyn-symbols", "--dyn-syms", "--dt"),
    ("--section-groups", "--elf-section-groups", "-g"),
    ("--notes", "-n"),
)


def _flags() -> Flags:
    flags = Flags("readobj", __doc__, short_help=False)
    flags.add_argument("files", nargs="+", metavar="FILE", help="`-` is standard input")
    for names in _SWITCHES:
        flags.add_argument(*names, action="store_true")
    flags.add_argument("-t", dest="by_name", action="store_true", help="LLVM 12's flag: symbols, in order of name")
    flags.add_argument("--headers", "-e", action="store_true", help="the same as -h -l -S")
    flags.add_argument("--hex-dump", "-x", action="append", default=[], metavar="SECTION")
    flags.add_argument("--string-dump", "-p", action="append", default=[], metavar="SECTION")
    return flags


def warm_up() -> None:
    architecture_for(Selection())


def main(argv: list[str]) -> int:
    options = _flags().parse_as_stand_in(argv)
    for file in (file for path in options.files for file in elf_files(read_bytes(path), display_name(path))):
        description = Description(file, architecture_of(file), options.expand_relocs)
        _describe(description, options)
        write_output("-", "".join(f"{line}\n" for line in description.lines))
        for name in (*options.string_dump, *options.hex_dump):
            if not any(description.named_sections([name])):
                print(diagnostic("warning", f"could not find section '{name}'", Place(file.path)), file=sys.stderr)
    return 0


def _describe(description: Description, options: argparse.Namespace) -> None:
    if options.file_header or options.headers:
        description.file_header()
    if options.sections or options.headers:
        description.sections(options.section_relocations, options.section_symbols, options.section_data)
    if options.program_headers or options.headers:
        description.segments()
    if options.relocations:
        description.relocations()
    if options.symbols or options.by_name:
        description.symbols(dynamic=False, by_name=options.by_name)
    if options.dyn_symbols:
        description.symbols(dynamic=True)
    description.strings(options.string_dump)
    description.hex_dump(options.hex_dump)
    if options.section_groups:
        description.groups()
    if options.notes:
        description.notes()
