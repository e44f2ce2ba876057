"""Varies a given test. A test shows a pattern that the compiler matches, and its near misses show a missing guard.

A mutant keeps its types, and is nearly always valid. It may be undefined for some inputs, which `verify` leaves out.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import replace
from random import Random

from wavecheck.backends.ir.types import FloatType, IntType, Type
from wavecheck.harness.triage.draft import LOCAL, Draft, DraftFunction, Line
from wavecheck.harness.triage.tidy import remove_dead_values, unused_values

# Each word may stand for any other of its row.
_KIN = (
    "add sub mul and or xor",
    "shl lshr ashr",
    "udiv sdiv urem srem",
    "fadd fsub fmul fdiv",
    "zext sext",
    "uitofp sitofp",
    "fptoui fptosi",
    "eq ne",
    "sgt sge slt sle ugt uge ult ule",
    "smin smax umin umax",
    "sadd uadd ssub usub",
    "minnum maxnum minimum maximum copysign",
    "floor ceil trunc rint roundeven fabs canonicalize",
    "ctlz cttz",
    "fshl fshr",
    "fma fmuladd",
    "ubfe sbfe",
)
_KIN_OF = {word: row.split() for row in _KIN for word in row.split()}
# Apart, since `fcmp` shares four of its predicates with `icmp`.
_FLOAT_PREDICATES = ["oeq", "one", "ogt", "oge", "olt", "ole", "ueq", "une", "ugt", "uge", "ult", "ule", "ord", "uno"]
_KIN_IN_FCMP = dict.fromkeys(_FLOAT_PREDICATES, _FLOAT_PREDICATES)
_WORD = re.compile(r"(?<![%@\w.])[a-z]+\b|(?<=@llvm\.)[a-z]+\b|(?<=@llvm\.amdgcn\.)[a-z]+\b")
_FLAGS = re.compile(r" (nsw|nuw|exact|disjoint|nneg|samesign|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b")
_NUMBER = re.compile(r"(?<=[ ,(])-?(0x[0-9A-Fa-f]+|\d[\d.e+-]*)(?=[,)>]|$)")
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 4.0, -4.0, 3.0, 65504.0, 2.0**-14, float("inf"), float("nan"))
_KEEPS_ITS_OPERANDS = {"phi", "alloca", "getelementptr", "extractvalue", "insertvalue", "load", "store", "atomicrmw"}

Mutation = Callable[["MutationSite"], list[Line] | None]


class MutationSite:
    """One instruction, with the values that it may use."""

    def __init__(self, rng: Random, definition: DraftFunction, block: list[Line], index: int) -> None:
        self.rng, self.definition, self.line = rng, definition, block[index]
        self.types = definition.value_types()
        self.earlier = [*definition.parameters, *(line.result for line in block[:index] if line.result)]
        self.operands = [
            use
            for use in LOCAL.finditer(self.line.text)
            if use[0] in self.types and isinstance(self.types[use[0]].scalar, IntType | FloatType)
        ]

    def with_text(self, place: re.Match[str], text: str) -> Line:
        return replace(self.line, text=self.line.text[: place.start()] + text + self.line.text[place.end() :])


def _kin(site: MutationSite) -> list[Line] | None:
    kin = _KIN_IN_FCMP if site.line.opcode == "fcmp" else _KIN_OF
    if not (words := [word for word in _WORD.finditer(site.line.text) if word[0] in kin]):
        return None
    word = site.rng.choice(words)
    line = site.with_text(word, site.rng.choice(kin[word[0]]))
    return [replace(line, text=_FLAGS.sub("", line.text))]


def _no_flag(site: MutationSite) -> list[Line] | None:
    flags = list(_FLAGS.finditer(site.line.text))
    return [site.with_text(site.rng.choice(flags), "")] if flags else None


def _other_constant(site: MutationSite) -> list[Line] | None:
    type = site.types[site.operands[0][0]].scalar if site.operands else site.line.type.scalar
    numbers = list(_NUMBER.finditer(site.line.text.partition(", align")[0]))
    if not numbers or site.line.opcode in _KEEPS_ITS_OPERANDS or not isinstance(type, IntType | FloatType):
        return None
    number = site.rng.choice(numbers)
    if not re.fullmatch(r"-?\d+", number[0]):
        return [site.with_text(number, _scalar(site.rng, FloatType("double", 64)))]
    old = int(number[0])
    near = (old + 1, old - 1, old * 2, old * 2 + 1, old // 2, -old, ~old, old + 8, old - 8, old << 8, old >> 8)
    return [site.with_text(number, str(site.rng.choice(near)))]


def _other_operand(site: MutationSite) -> list[Line] | None:
    if not site.operands or site.line.opcode == "phi":
        return None
    use = site.rng.choice(site.operands)
    type = site.types[use[0]]
    others = [name for name in site.earlier if site.types[name] == type and name != use[0]]
    return [site.with_text(use, site.rng.choice([*others[-6:], _constant(site.rng, type)]))]


def _swapped_operands(site: MutationSite) -> list[Line] | None:
    names = list(dict.fromkeys(use[0] for use in site.operands))[-2:]
    if len(names) < 2 or site.types[names[0]] != site.types[names[1]] or site.line.opcode == "phi":
        return None
    return [site.line.renamed({names[0]: names[1], names[1]: names[0]})]


def _wrapped_operand(site: MutationSite) -> list[Line] | None:
    """Negations, masks and extensions are what a selector likes to fold into their users."""
    if not site.operands or site.line.opcode == "phi":
        return None
    rng, use, name = site.rng, site.rng.choice(site.operands), site.definition.unused_name("m")
    type = site.types[use[0]]
    if isinstance(type.scalar, FloatType):
        with_constant = f"{rng.choice(('fadd', 'fsub', 'fmul'))} {type} {_constant(rng, type)}, {use[0]}"
        text = rng.choice((f"fneg {type} {use[0]}", with_constant))
    else:
        opcode = rng.choice(("and", "and", "or", "xor", "add", "shl", "lshr", "ashr"))
        text = f"{opcode} {type} {use[0]}, {_constant(rng, type, is_shift='sh' in opcode)}"
    return [Line(name, text, type), site.with_text(use, name)]


def _scalar(rng: Random, type: Type, is_shift: bool = False) -> str:
    if not isinstance(type, IntType):
        return "0x" + struct.pack(">d", rng.choice(_FLOATS)).hex()
    width = rng.choice((rng.randrange(type.bits), 8, 16, 24, type.bits - 1)) % type.bits
    return str(width if is_shift else rng.choice((1 << width, (1 << width) - 1, -1 << width, -1, 1)) % (1 << type.bits))


def _constant(rng: Random, type: Type, is_shift: bool = False) -> str:
    if type == type.scalar:
        return _scalar(rng, type, is_shift)
    same, count = _scalar(rng, type.scalar, is_shift), getattr(type, "count", 0)
    elements = [same] * count if rng.random() < 0.6 else [_scalar(rng, type.scalar, is_shift) for _ in range(count)]
    return f"<{', '.join(f'{type.scalar} {each}' for each in elements)}>"


_MUTATIONS: tuple[Mutation, ...] = (
    *(_kin, _other_constant, _wrapped_operand) * 2,
    *(_no_flag, _other_operand, _swapped_operands),
)


def mutant(draft: Draft, name: str, rng: Random) -> Draft:
    """The draft with up to three changes to one function."""
    draft = draft.copy()
    definition, wanted = draft.definitions[name], rng.choice((1, 1, 2, 3))
    dead_before = unused_values(definition)
    for _ in range(10 * wanted):
        block, index = rng.choice([(block, at) for block in definition.blocks.values() for at in range(len(block))])
        old, new = block[index], rng.choice(_MUTATIONS)(MutationSite(rng, definition, block, index))
        if new and new != [old]:
            block[index : index + 1] = new
            _declare(draft, old, new[-1])
            if not (wanted := wanted - 1):
                break
    remove_dead_values(definition, dead_before)
    return draft


def _declare(draft: Draft, old: Line, new: Line) -> None:
    """An intrinsic has the signature of the one that it stands for."""
    before, after = (re.search(r"@llvm\.[\w.]+\(", line.text) for line in (old, new))
    if before and after and not any(after[0] in each for each in draft.others):
        draft.others += [each.replace(before[0], after[0]) for each in draft.others if before[0] in each]
