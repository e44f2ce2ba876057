"""Disassemble an object file and list its tables, like llvm-objdump."""

import argparse
import sys
from collections.abc import Iterator

from wavecheck.backends.errors import Place, diagnostic
from wavecheck.backends.files import display_name, read_bytes, write_output
from wavecheck.backends.mc.architecture import Columns, Selection, architecture_for, architecture_of
from wavecheck.backends.mc.dump import tables
from wavecheck.backends.mc.dump.disassembly import Disassembly, Request
from wavecheck.backends.mc.elf_file import ElfFile, elf_files
from wavecheck.tools.flags import Flags


def _flags() -> Flags:
    flags = Flags("objdump", __doc__, short_help=False)
    flags.add_argument("files", nargs="+", metavar="FILE", help="`-` is standard input")
    flags.add_argument("--disassemble", "-d", action="store_true", help="the sections that hold code")
    flags.add_argument("--disassemble-all", "-D", action="store_true", help="all sections")
    flags.add_argument("--disassemble-symbols", action="extend", type=lambda text: text.split(","), default=[])
    flags.add_argument("--disassemble-zeroes", "-z", action="store_true", help="do not skip runs of zeros")
    flags.add_argument("--reloc", "-r", action="store_true", help="relocations; with -d, among the code")
    flags.add_argument("--section-headers", "--headers", "-h", action="store_true")
    flags.add_argument("--syms", "-t", action="store_true")
    flags.add_argument("--full-contents", "-s", action="store_true")
    flags.add_argument("--section", "-j", action="append", default=[], help="only this section")
    flags.add_argument("--no-show-raw-insn", action="store_true")
    flags.add_argument("--no-leading-addr", "--no-addresses", action="store_true")
    flags.add_argument("--triple", "--arch-name", default="", help="the file's own is always used")
    flags.add_argument("--mcpu", default="", help="default: the processor that the file names")
    flags.add_argument("--mattr", action="append", default=[])
    return flags


def warm_up() -> None:
    architecture_for(Selection())


def main(argv: list[str]) -> int:
    flags = _flags()
    options = flags.parse_as_stand_in(argv)
    options.disassemble = options.disassemble or options.disassemble_all or bool(options.disassemble_symbols)
    if not any((options.disassemble, options.reloc, options.section_headers, options.syms, options.full_contents)):
        flags.error("say what to show: -d, -r, -h, -t or -s")
    for file in (file for path in options.files for file in elf_files(read_bytes(path), display_name(path))):
        write_output("-", "".join(f"{line}\n" for line in _dump(file, options)))
        _warn_of_missing(file, options)
    return 0


def _dump(file: ElfFile, options: argparse.Namespace) -> Iterator[str]:
    architecture = architecture_of(file)
    sections = [section for section in file.sections if not options.section or section.name in options.section]
    yield from ("", f"{file.path}:\tfile format {architecture.format}")
    if options.section_headers:
        yield from tables.section_table(file, sections)
    if options.syms:
        yield from tables.symbol_table(file)
    if options.reloc and not options.disassemble:
        yield from tables.relocation_table(file, architecture, sections)
    if options.full_contents:
        yield from tables.section_contents(file, sections)
    if options.disassemble:
        disassembler = architecture.disassembler(Selection("", options.mcpu, ",".join(options.mattr)), file)
        request = Request(
            options.disassemble_all,
            options.section,
            options.disassemble_symbols,
            options.reloc,
            options.disassemble_zeroes,
            Columns(not options.no_leading_addr, not options.no_show_raw_insn),
        )
        yield from Disassembly(file, architecture, disassembler, request).lines()


def _warn_of_missing(file: ElfFile, options: argparse.Namespace) -> None:
    sections = set(options.section) - {section.name for section in file.sections}
    symbols = set(options.disassemble_symbols) - {symbol.name for symbol in file.all_symbols()}
    for kind, names in (("section", sections), ("symbol", symbols)):
        for name in sorted(names):
            print(diagnostic("warning", f"there is no {kind} '{name}'", Place(file.path)), file=sys.stderr)
