"""A PTX module as the code of an IR module."""

import re
from dataclasses import replace
from functools import partial

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.nvvm_instructions import ptx_instruction
from wavecheck.backends.ir.reach import functions_in
from wavecheck.backends.ir.variadics import expand_variadics
from wavecheck.backends.ptx.runtime.loaded import Loaded
from wavecheck.backends.ptx.syntax.model import Function, Module
from wavecheck.backends.ptx.syntax.parser import parse_module
from wavecheck.backends.ptx.verification.inline_asm import PtxAsmStubs
from wavecheck.backends.ptx.verification.legality import architecture
from wavecheck.backends.ptx.verification.passing import symbol_name
from wavecheck.backends.ptx.verification.stand_ins import StandInBinder
from wavecheck.backends.ptx.verification.subject import PtxSubject
from wavecheck.backends.trials import ILLEGAL_CODE, Build, WrongCode

WRONG_DIRECTIVE = "a kernel's directives are not those of the IR"
_DIRECTIVES = {
    "nvvm.reqntid": "reqntid",
    "nvvm.maxntid": "maxntid",
    "nvvm.maxnreg": "maxnreg",
    "nvvm.minctasm": "minnctapersm",
}
_READS_ATTRIBUTES = 21  # earlier releases take these only from !nvvm.annotations
_OPEN_STACK = 1 << 30  # sparse memory costs only what is touched


def _cut_endless_recursion(function: ir.Function, ptx: Module) -> None:
    """Tests of the convention have functions that always call themselves. On both sides, that call becomes external."""
    name, code = f"{function.name} again", ptx.functions.get(function.name)
    calls = [each for each in function.instructions() if each.callee and each.callee.name in (function.name, name)]
    takes_address = any(function in functions_in(each.operands) for each in function.instructions())
    if code and calls and calls[0] in function.blocks[0].instructions and not takes_address:
        declaration = replace(function, name=name, blocks=[])
        for each in filter(None, (each.call for each in calls)):
            each.callee = declaration
        code.scope.names[code.name] = ptx.functions[name] = replace(code, name=name, body=None, variables=[])


def _check_directives(function: ir.Function, code: Function, release: int) -> None:
    """What the IR says of a kernel's launch, its `.entry` must say too."""
    if not code.is_kernel:
        raise WrongCode(WRONG_DIRECTIVE, "the kernel is no .entry")
    for attribute, directive in _DIRECTIVES.items():
        wanted = [int(each) for each in re.findall(r"\d{1,9}", function.attributes.get(attribute, ""))]
        stated = code.tuning.get(directive, [])
        is_lost = bool(wanted) and not stated and release >= _READS_ATTRIBUTES
        if is_lost or (stated and [*wanted, 1, 1][:3] != [*stated, 1, 1][:3]):
            raise WrongCode(
                WRONG_DIRECTIVE, f"the IR's {attribute} is {wanted}, and the code's .{directive} is {stated}"
            )


class PtxTarget:
    def __init__(self, module: ir.Module, build: Build) -> None:
        self._module, self._asm = module, PtxAsmStubs(module, build.assembly)
        expand_variadics(module, module.layout.alignment)
        calls = (ptx_instruction(each) for function in module.definitions for each in function.instructions())
        binder = partial(StandInBinder, asm=self._asm, stand_ins={each.name: each.is_pure for each in calls if each})
        try:
            ptx = parse_module(self._asm.assembly, build.path, keep_going=True)
            for function in module.definitions:
                _cut_endless_recursion(function, ptx)
            self._loaded = Loaded(ptx, stack_bytes=_OPEN_STACK, binder=binder)
        except InputError as error:
            raise self._invalid(error) from None
        if 0 < architecture(build.mcpu) < architecture(ptx.target):
            raise WrongCode(ILLEGAL_CODE, f"its .target is {ptx.target}")
        if ptx.address_bits != module.layout.pointer_bits(0):
            raise WrongCode(ILLEGAL_CODE, f"its addresses have {ptx.address_bits} bits, and the triple's do not")
        self.processor, self._release = ptx.target, build.release
        # What `__nvvm_reflect` gives, as LLVM's NVVMReflect pass has it.
        self._reflected = {
            "nvvm.reflect.__CUDA_ARCH": 10 * architecture(ptx.target),
            "nvvm.reflect.__CUDA_FTZ": module.flag("nvvm-reflect-ftz") or 0,
            "nvvm.reflect.__CUDA_PREC_SQRT": module.flag("nvvm-reflect-prec-sqrt") or 0,
            **{name: int(value) for name, value in build.attributes.items() if re.fullmatch(r"\d{1,9}", value)},
        }

    def subject(self, function: ir.Function) -> PtxSubject:
        if function.convention == "ptx_kernel" and (code := self._loaded.module.functions.get(symbol_name(function))):
            _check_directives(function, code, self._release)
        try:
            return PtxSubject(self._loaded, self._module, function, self._reflected, self._asm.stubs)
        except InputError as error:
            raise self._invalid(error) from None

    def _invalid(self, error: InputError) -> Exception:
        line = error.place.text.strip() if error.place else ""
        if line and line in self._module.assembly:
            return Unsupported("the module's own asm is not valid PTX", error.place)
        return WrongCode(ILLEGAL_CODE, f"{error.place}: {error.message}", line)


def open_target(module: ir.Module, build: Build) -> PtxTarget:
    return PtxTarget(module, build)
