"""The RISC-V assembler. Its bytes and relocations are llvm-mc's, with no relaxation."""

from functools import partial

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.mc import driver
from wavecheck.backends.mc.assembler import AssemblyOptions
from wavecheck.backends.mc.objects import ObjectFile
from wavecheck.backends.vortex import DIALECTS
from wavecheck.backends.vortex.assembler.target import RiscvTarget

FEATURES = ("m", "f", "zicsr", "zicond", "zifencei", "zmmul")  # always there, whatever -mattr says
_PLAIN_PROCESSORS = ("", "generic", "generic-rv32")


def assemble(
    text: str, path: str, mcpu: str = "", mattr: str = "", options: AssemblyOptions | None = None
) -> ObjectFile:
    """Vortex's own mnemonics need a dialect as `mcpu`. `+f` in `mattr` marks the object as using the hard-float ABI."""
    if mcpu not in (*DIALECTS, *_PLAIN_PROCESSORS):
        raise InputError(f"unknown RISC-V processor '{mcpu}'; there are {' and '.join(DIALECTS)}")
    enabled = [feature.lstrip("+") for feature in mattr.split(",") if feature and not feature.startswith("-")]
    for feature in enabled:
        if feature not in FEATURES:
            raise Unsupported(f"the RISC-V feature '{feature}' is not supported")
    make_target = partial(RiscvTarget, dialect=mcpu, hard_float="f" in enabled)
    return driver.assemble(text, path, make_target, options or AssemblyOptions())
