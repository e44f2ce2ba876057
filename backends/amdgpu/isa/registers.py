"""Registers: which ones a processor has, their names, and their codes in an instruction."""

from functools import cache

from wavecheck.backends.amdgpu.isa import model
from wavecheck.backends.amdgpu.isa.model import EXEC, FLAT_SCRATCH, M0, NULL, TTMP, VCC, XNACK_MASK, Kind, Operand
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


def _named_registers() -> dict[str, Operand]:
    """The printed name of a register comes after its other names."""
    named = {"m0": Operand(Kind.SGPR, M0), "null": Operand(Kind.SGPR, NULL)}
    for name, number in _PAIRS.items():
        named[name] = Operand(Kind.SGPR, number, 2)
        named[f"{name}_lo"], named[f"{name}_hi"] = Operand(Kind.SGPR, number), Operand(Kind.SGPR, number + 1)
    for name, number in _SPECIALS.items():
        named[name] = named[f"src_{name}"] = Operand(Kind.SPECIAL, number)
    return named


NAMED_REGISTERS = _named_registers()


def has_named_register(processor: Processor, name: str) -> bool:
    generation = processor.generation
    match name.removeprefix("src_").removesuffix("_lo").removesuffix("_hi"):
        case "flat_scratch":
            return generation < 10
        case "xnack_mask":
            return generation < 10 and processor.has("xnack-support")
        case "tba" | "tma":
            return generation == 8
        case "null":
            return generation >= 10
        case "shared_base" | "shared_limit" | "private_base" | "private_limit":
            return generation > 8
        case "pops_exiting_wave_id":
            return generation in (9, 10)
        case "vccz" | "execz":
            return generation < 11
    return True


@cache
def banks(processor: Processor) -> dict[str, tuple[Kind, int, int]]:
    """For each prefix of numbered registers: their kind, the number of the first, and how many there are."""
    first_ttmp = TTMP + 4 if processor.generation == 8 else TTMP
    return {
        "v": (Kind.VGPR, 0, VECTOR_REGISTERS),
        "a": (Kind.AGPR, 0, VECTOR_REGISTERS * processor.has("mai-insts")),
        "s": (Kind.SGPR, 0, processor.addressable_sgprs),
        "ttmp": (Kind.SGPR, first_ttmp, M0 - first_ttmp),
    }


def scalar_alignment(dwords: int) -> int:
    return dwords if dwords < 3 else 4


def fits_any_width(operand: Operand) -> bool:
    return operand.kind is Kind.SPECIAL or operand[:2] == (Kind.SGPR, NULL)


@cache
def _printed_names(processor: Processor) -> dict[tuple[Kind, int, int], str]:
    return {operand[:3]: name for name, operand in NAMED_REGISTERS.items() if has_named_register(processor, name)}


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
    return number ^ 1 if number in (M0, NULL) and processor.generation >= 11 else number
