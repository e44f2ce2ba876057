"""Compile LLVM IR for AMDGPU with the built-in code generator, like llc."""

import sys

from wavecheck.backends.amdgpu.codegen import CodegenOptions, Compilation, compile_module
from wavecheck.backends.amdgpu.codegen.pipeline import PASS_NAMES
from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.files import display_name, write_output
from wavecheck.backends.ir import llvm
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.harness.llc_call import SAMPLE_IR, SUFFIXES, parse_llc

USAGE = f"""usage: wavecheck llc [FILE.ll] -mcpu=PROCESSOR [FLAG...]

{__doc__}

  -o FILE                          where to write; - is standard output
  -mtriple=T -march=A -mattr=F     as for llc
  -filetype=asm|obj|null           what to write
  -O0 -O1 -O2 -O3                  -O0 leaves out the optional passes
  -frame-pointer=all|non-leaf|none
  -denormal-fp-math=MODE -denormal-fp-math-f32=MODE
  -amdhsa-code-object-version=4|5|6
  -verify-machineinstrs            check the machine code after each pass
  -opt-bisect-limit=N              run only the first N optional passes
  -print-after=PASS,...            show it on standard error; or -print-after-all

passes: {" ".join(PASS_NAMES)}"""


def main(argv: list[str]) -> int:
    if {"-h", "-help", "--help"} & set(argv):
        print(USAGE)
        return 0
    call = parse_llc(argv)
    if call.filetype not in SUFFIXES:
        raise InputError(f"invalid value '{call.filetype}' for '-filetype': it takes {', '.join(SUFFIXES)}")
    if call.input.endswith(".mir"):
        raise Unsupported("the built-in code generator does not read MIR")
    CodegenOptions.from_flags("", "", "", call.options.flags)  # a bad flag is reported before standard input is read
    output, source, path = call.destination(), read_ir(call.input), display_name(call.input)
    asked = call.options.for_module(source)
    compiled = compile_module(
        source, path, CodegenOptions.from_flags(asked.triple, asked.mcpu, asked.mattr, asked.flags)
    )
    for warning in compiled.warnings:
        print(warning, file=sys.stderr)
    _report_refusals(compiled)
    if output:
        write_output(output, _object(compiled, path) if call.filetype == "obj" else compiled.assembly)
    return 0


def warm_up() -> None:
    """Fill the tables and caches that every compilation needs."""
    llvm.warm_up()
    for mcpu in ("gfx803", "gfx900", "gfx1030"):
        compile_module(SAMPLE_IR, "<sample>", CodegenOptions.from_flags("", mcpu, "", ()))


def _report_refusals(compiled: Compilation) -> None:
    errors = [
        Unsupported(f"cannot compile @{name}: {why.message}", why.place) for name, why in compiled.refused.items()
    ]
    for error in errors[:-1]:
        print(error, file=sys.stderr)
    if errors:
        raise errors[-1]


def _object(compiled: Compilation, path: str) -> bytes:
    from wavecheck.backends.amdgpu.assembler import assemble
    from wavecheck.backends.mc.elf_writer import write_elf

    return write_elf(assemble(compiled.assembly, f"{path} (as assembly)", compiled.processor, compiled.triple))
