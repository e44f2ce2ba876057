"""Registers: which ones a processor has, their names, and their codes in an instruction."""

from functools import cache

from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import EXEC, FLAT_SCRATCH, M0, NULL, TTMP, VCC, XNACK_MASK, Kind, Operand
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor

VECTOR_REGISTERS = 256
TUPLE_SIZES = frozenset((*range(1, 13), 16, 32))

_PAIRS = {
    "vcc": VCC,
    "exec": EXEC,
    "flat_scratch": FLAT_SCRATCH,
    "xnack_mask": XNACK_MASK,
    "tba": TTMP,
    "tma": TTMP + 2,
}
_SPECIALS = {
    "shared_base": model.SHARED_BASE,
    "shared_limit": model.SHARED_LIMIT,
    "private_base": model.PRIVATE_BASE,
    "private_limit": model.PRIVATE_LIMIT,
    "pops_exiting_wave_id": model.POPS_EXITING_WAVE_ID,
    "vccz": model.VCCZ,
    "execz": model.EXECZ,
    "scc": model.SCC,
    "lds_direct": model.LDS_DIRECT,
}


def _all_named_registers() -> dict[str, Operand]:
    """The printed name of a register comes after its other names."""
    named = {"m0": Operand(Kind.SGPR, M0), "null": Operand(Kind.SGPR, NULL)}
    for name, number in _PAIRS.items():
        named[name] = Operand(Kind.SGPR, number, 2)
        named[f"{name}_lo"], named[f"{name}_hi"] = Operand(Kind.SGPR, number), Operand(Kind.SGPR, number + 1)
    for name, number in _SPECIALS.items():
        named[name] = named[f"src_{name}"] = Operand(Kind.SPECIAL, number)
    return named


NAMED_REGISTERS = _all_named_registers()
# The registers that not every processor has.
_WHEN = {
    "flat_scratch": "gfx7-9",
    "xnack_mask": "gfx8-9",
    "null": "gfx10+",
    "pops_exiting_wave_id": "gfx9-10",
    **dict.fromkeys(("tba", "tma"), "gfx6-8"),
    **dict.fromkeys(("vccz", "execz"), "gfx6-10"),
    **dict.fromkeys(("shared_base", "shared_limit", "private_base", "private_limit"), "aperture-regs"),
}


@cache
def named_registers(processor: Processor) -> dict[str, Operand]:
    """Those of `NAMED_REGISTERS` that a processor has, where it has them."""
    named = {}
    for name, operand in NAMED_REGISTERS.items():
        stem = name.removeprefix("src_").removesuffix("_lo").removesuffix("_hi")
        if holds_on(processor, _WHEN.get(stem, "")) and (stem != "xnack_mask" or processor.has("xnack-support")):
            shift = (processor.flat_scratch_sgpr or 0) - FLAT_SCRATCH if stem == "flat_scratch" else 0
            named[name] = operand._replace(value=operand.value + shift)
    return named


@cache
def banks(processor: Processor) -> dict[str, tuple[Kind, int, int]]:
    """For each prefix of numbered registers: their kind, the number of the first, and how many there are."""
    return {
        "v": (Kind.VGPR, 0, VECTOR_REGISTERS),
        "a": (Kind.AGPR, 0, VECTOR_REGISTERS * processor.has("mai-insts")),
        "s": (Kind.SGPR, 0, processor.addressable_sgprs),
        "ttmp": (Kind.SGPR, M0 - processor.ttmps, processor.ttmps),
    }


def scalar_alignment(dwords: int) -> int:
    return dwords if dwords < 3 else 4


def fits_any_width(operand: Operand) -> bool:
    return operand.kind is Kind.SPECIAL or operand[:2] == (Kind.SGPR, NULL)


@cache
def _printed_names(processor: Processor) -> dict[tuple[Kind, int, int], str]:
    return {operand[:3]: name for name, operand in named_registers(processor).items()}


def find_name(processor: Processor, operand: Operand) -> str | None:
    """None if the processor has no such register."""
    kind, number, dwords = operand[:3]
    if name := _printed_names(processor).get((kind, number, 1 if fits_any_width(operand) else dwords)):
        return name
    for prefix, (bank_kind, first, count) in banks(processor).items():
        if bank_kind is kind and first <= number <= first + count - dwords:
            index = number - first
            half = "" if operand.half is None else (".l", ".h")[operand.half]
            return f"{prefix}{index}{half}" if dwords == 1 else f"{prefix}[{index}:{index + dwords - 1}]"
    return None


def register_name(processor: Processor, operand: Operand) -> str:
    name = find_name(processor, operand)
    if name is None:
        raise ValueError(f"{processor.name} has no register {operand}")
    return name


def scalar_code(processor: Processor, number: int) -> int:
    """A scalar register's code from its number, and the other way round."""
    return number ^ 1 if number in (M0, NULL) and processor.has("gfx11-insts") else number
