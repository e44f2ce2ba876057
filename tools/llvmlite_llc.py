"""What `llc` means in RUN lines under the llvmlite toolchain."""

import sys

from llvmlite import binding

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.files import display_name, write_output
from wavecheck.backends.ir import llvm
from wavecheck.backends.ir.bitcode import read_ir
from wavecheck.harness.llc_call import SUFFIXES, parse_llc
from wavecheck.harness.toolchain import Llvmlite


def main(argv: list[str]) -> int:
    call = parse_llc(argv)
    if call.filetype not in SUFFIXES or call.input.endswith(".mir"):
        raise Unsupported("the llvmlite toolchain only turns IR into assembly or an object file")
    output, source = call.destination(), read_ir(call.input)
    options = call.options.for_module(source)
    if _lacks_back_end(triple := options.resolved(source).triple):
        raise Unsupported(f"the llvmlite toolchain has no back end for '{triple}'")
    code = Llvmlite().emit(source, display_name(call.input), options, sys.stderr.write, call.filetype == "obj")
    if output:
        write_output(output, code)
    return 0


def warm_up() -> None:
    llvm.warm_up()


def _lacks_back_end(triple: str) -> bool:
    """An architecture that no LLVM knows is bad input instead."""
    binding.initialize_all_targets()
    try:
        binding.Target.from_triple(triple)
    except RuntimeError:
        return bool(binding.get_triple_parts(triple).Arch != "unknown")
    return False
