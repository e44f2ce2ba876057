"""Learns the convention of a release that is newer than our table, from what its llc makes of a few probes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from wavecheck.backends.amdgpu.abi.releases import BASE_POINTER, STACK_POINTER, Convention, Inreg
from wavecheck.backends.errors import Refusal, Unsupported

_PROCESSOR, _SGPRS = "gfx90a", 102  # it has AGPRs, and a scratch descriptor
_RESERVED = frozenset(range(STACK_POINTER, BASE_POINTER + 1))
_UNKNOWN = "the calling convention of this LLVM is not one that we know"


def _clobbering(file: str, numbers: Iterable[int]) -> str:
    clobbers = ",".join(f"~{{{file}{number}}}" for number in numbers)
    return f'define void @clobbers_{file}() {{\n call void asm sideeffect "", "{clobbers}"()\n ret void\n}}\n'


def _picking(index: int) -> str:
    parameters = ", ".join(f"i32 %a{number}" for number in range(33))
    return f"define i32 @argument_{index}({parameters}) {{\n ret i32 %a{index}\n}}\n"


_PROBES = "".join(
    [
        _clobbering("s", (number for number in range(4, _SGPRS) if number not in _RESERVED)),
        _clobbering("v", range(256)),
        _clobbering("a", range(256)),
        _picking(30),
        _picking(31),
        "define i32 @uniform(i32 inreg %a) {\n ret i32 %a\n}\n",
        "define i32 @item() {\n %x = call i32 @llvm.amdgcn.workitem.id.x()\n ret i32 %x\n}\n",
        "define amdgpu_kernel void @kernel() {\n ret void\n}\n",
    ]
)


def learn_convention(latest: Convention, compile: Callable[[str, str], str]) -> Convention:
    """What the probes cannot show is taken from `latest`."""
    try:
        assembly = compile(_PROBES, _PROCESSOR)
    except Refusal as refusal:
        raise Unsupported(f"{_UNKNOWN}: {refusal.message}") from None
    code = dict(re.findall(r"^(\w+):(.*?)^\.Lfunc_end", assembly, re.MULTILINE | re.DOTALL))

    def numbers(function: str, pattern: str) -> frozenset[int]:
        return frozenset(map(int, re.findall(pattern, code.get(function, ""))))

    version = re.search(r"\.amdhsa_code_object_version (\d+)", assembly)
    moved = r"v_mov_b32\w* v0, {}(\d+)"
    inreg = {4: Inreg.ANY_SGPRS, 16: Inreg.FREE_SGPRS, None: Inreg.VGPRS}.get(
        min(numbers("uniform", moved.format("s")), default=None)
    )
    in_registers = numbers("argument_30", moved.format("v")) == {30} and numbers("item", r"v0, .*\bv(\d+)") == {31}
    if not (version and inreg and in_registers and re.search(r"load_dword v0, .*s32\n", code.get("argument_31", ""))):
        raise Unsupported(_UNKNOWN)
    saved = numbers("clobbers_s", r"v_writelane_b32 v\d+, s(\d+)")
    beyond_the_probe = range(_SGPRS, 106) if _SGPRS - 1 in saved else ()
    return replace(
        latest,
        saved_sgprs=frozenset(number for number in saved if number > BASE_POINTER).union(_RESERVED, beyond_the_probe),
        saved_vgprs=numbers("clobbers_v", r"(?:store_dword|v_accvgpr_write_b32 a\d+,) v(\d+)"),
        saved_agprs=numbers("clobbers_a", r"(?:store_dword|v_accvgpr_read_b32 v\d+,) a(\d+)"),
        inreg=inreg,
        code_object=int(version[1]),
        infers_inputs=numbers("kernel", r"user_sgpr_dispatch_ptr (\d)") == {0},
        queue_in_v5=numbers("kernel", r"user_sgpr_queue_ptr (\d)") == {1},
    )
