"""Inline asm: its constraints become register operands, and its clobbers implicit results."""

import re

from wavecheck.backends.amdgpu.codegen.convention import reserved
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.integers import word_count
from wavecheck.backends.amdgpu.codegen.lower.values import Value, leaf_bits, length, pack, unpack
from wavecheck.backends.amdgpu.codegen.mir import (
    FLAT_SCRATCH,
    M0,
    SCC,
    SGPRS,
    VCC,
    VGPRS,
    AsmTemplate,
    Bank,
    Effect,
    Operand,
    Register,
    Registers,
    Word,
    Words,
    constant_of,
    operand_of,
)
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.integers import signed
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.inline_asm import Statement, output_types
from wavecheck.backends.ir.types import Type

NAMED = {"vcc": VCC, "vcc_lo": VCC[:1], "vcc_hi": VCC[1:], "m0": (M0,), "scc": (SCC,)}
NUMBERED = re.compile(r"([sv])(?:gpr)?\[?(\d+)(?::(\d+))?]?")
IMMEDIATES = frozenset(("i", "n", "I", "J", "A", "B", "C", "DA", "DB"))
PLACEHOLDER = re.compile(r"\$(?:(\d+)|\{(\d+)(?::(\w))?}|(.?))", re.DOTALL)


def _registers(target: Subtarget, name: str) -> Registers:
    """None at all for a name such as `memory`."""
    found = NUMBERED.fullmatch(name.lower())
    if not found:
        named = {**NAMED, "flat_scratch": FLAT_SCRATCH} if target.processor.flat_scratch_sgpr else NAMED
        return named.get(name.lower(), ())
    return (SGPRS[:106] if found[1] == "s" else VGPRS)[int(found[2]) : int(found[3] or found[2]) + 1]


def _place(context: Context, code: str, type: Type) -> Registers:
    """The registers that a constraint asks for."""
    target, count = context.b.target, word_count(context.layout.bits(type))
    if len(leaf_bits(context.layout, type)) != length(type) or context.bits(type) == 1:
        raise Unsupported(f"an inline asm operand of type {type}")
    if code in ("v", "s", "r"):
        is_vector = code == "v"
        return tuple([Register(Bank.VECTOR if is_vector else Bank.SCALAR, divergent=is_vector) for _ in range(count)])
    registers = _registers(target, code.strip("{}")) if code.startswith("{") else ()
    if len(registers) != count or SCC in registers or not reserved(target).isdisjoint(registers):
        raise Unsupported(f"the inline asm constraint '{code}' for {type}")
    return registers


def lower(context: Context, call: ir.Instruction, asm: ir.InlineAsm) -> Value:
    b, statement = context.b, Statement(call)
    outputs, inputs = statement.outputs, statement.inputs
    for found in PLACEHOLDER.finditer(asm.text):
        if (
            found[4] not in (None, "$")
            or found[3] not in (None, "r", "c")
            or int(found[1] or found[2] or -1) >= len(outputs + inputs)
        ):
            raise Unsupported(f"'{found[0]}' in inline asm")
    results = [_place(context, each.code, each.type) for each in outputs]
    values = [pack(b, context.get(operand), context.bits(operand.type)) for operand in call.operands]
    uses: list[Operand] = []
    for operand, words in zip(inputs, values, strict=True):
        if operand.code in IMMEDIATES and (known := constant_of(words)) is not None:
            uses.append(str(signed(known, context.layout.bits(operand.type))))
        else:
            uses.append(operand_of(_fill(context, _place(context, operand.code, operand.type), words)))
    instruction = b.emit("asm", list(map(operand_of, results)), uses, Effect.ORDERED)
    instruction.template = AsmTemplate(asm.text, tuple([each.tied_to for each in inputs]))
    instruction.early_clobber = "&" in asm.constraints
    clobbers = (register for name in statement.clobbers for register in _registers(b.target, name))
    instruction.implicit_defs = tuple([register for register in clobbers if register not in reserved(b.target)])
    taken = [tuple([_take(context, register) for register in registers]) for registers in results]
    shapes = zip(taken, output_types(call), strict=True)
    return [leaf for words, type in shapes for leaf in unpack(b, words, context.bits(type), length(type))]


def _fill(context: Context, place: Registers, words: Words) -> Words:
    for register, word in zip(place, words, strict=True):
        source = word if register.bank is Bank.VECTOR else context.b.first_lane(word)
        context.b.emit("copy", [register], [source], Effect.WRITES)
    return place


def _take(context: Context, register: Register) -> Word:
    return register if register.number < 0 else context.b.compute("copy", register, effect=Effect.READS)[0]
