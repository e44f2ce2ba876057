"""Small faults that a compiler could make, each in one or two instructions."""

import random
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from wavecheck.harness.author.amdgpu import REGISTER, InstructionLine, Reader, numbers_of
from wavecheck.harness.author.assembly import Body

# Words of a mnemonic that are easily taken for each other. A result that does not assemble is never counted.
_CONFUSIONS = """
    add/sub addc/subb subrev/sub subbrev/addc mul/add and/or xor/or andn2/and orn2/or xnor/xor not/mov brev/mov
    lshl/lshr ashr/lshr lshlrev/lshrrev ashrrev/lshrrev min/max min3/max3 med3/max3 hi/lo floor/ceil trunc/rndne
    rcp/rsq sqrt/rcp sin/cos exp/log eq/ne eq/lg eq/neq lt/le gt/ge nlt/nle ngt/nge o/u ffbh/ffbl inc/dec smin/umin
    smax/umax scc0/scc1 execz/execnz vccz/vccnz i32/u32 i16/u16 i64/u64 i24/u24 i8/u8 ubyte/sbyte ushort/sshort
    ubyte0/ubyte1 ubyte2/ubyte3 byte/short dword/short dword/ushort b8/b16 movk/addk mac/mul fmac/mul
"""
_PAIRS = [tuple(pair.split("/")) for pair in _CONFUSIONS.split()]
_NUMBER = re.compile(r"(?<![\w.$@\[])(?:(?P<real>\d+\.\d+)|0x[\da-f]+|\d+)(?![\w.\]]|:\d)")


class Mutant(NamedTuple):
    function: str
    kind: str  # opcode, operand, constant, drop or swap
    lines: range  # of the output, that are replaced
    replacement: tuple[str, ...]


def mutate(lines: list[str], mutants: list[Mutant]) -> str:
    """The mutants must not overlap."""
    lines = list(lines)
    for mutant in sorted(mutants, key=lambda each: -each.lines.start):
        lines[mutant.lines.start : mutant.lines.stop] = mutant.replacement
    return "\n".join(lines)


def mutants_of(body: Body, lines: list[str], reader: Reader, seed: int) -> list[Mutant]:
    """In a seeded order in which the kinds take turns, so that any first few are a fair sample."""
    rng = random.Random(f"{seed} {body.name}")
    statements = {index: statement for index in body.lines if (statement := reader.statement(lines[index]))}
    registers: dict[tuple[str, int], list[str]] = {}
    for register in (found for each in statements.values() for found in REGISTER.finditer(str(each))):
        registers.setdefault(_shape(register), []).append(register[0])
    kinds: dict[str, list[Mutant]] = {}
    for index, statement in statements.items():
        changes = [
            *(("opcode", each) for each in _other_opcodes(statement)),
            *(("operand", each) for each in _other_operands(statement, registers, rng)),
            *(("constant", each) for each in _other_constants(statement)),
        ]
        for kind, changed in dict.fromkeys((kind, str(each)) for kind, each in changes):
            kinds.setdefault(kind, []).append(Mutant(body.name, kind, range(index, index + 1), (changed,)))
        kinds.setdefault("drop", []).append(Mutant(body.name, "drop", range(index, index + 1), ()))
        if str(statements.get(index + 1, statement)) != str(statement):
            swapped = Mutant(body.name, "swap", range(index, index + 2), (lines[index + 1], lines[index]))
            kinds.setdefault("swap", []).append(swapped)
    pools = list(kinds.values())
    return list(in_turns([rng.sample(pool, len(pool)) for pool in rng.sample(pools, len(pools))]))


def in_turns(pools: list[list[Mutant]]) -> Iterator[Mutant]:
    return (mutant for turn in zip_longest(*pools) for mutant in turn if mutant)


def _shape(register: re.Match[str]) -> tuple[str, int]:
    return register[1], len(numbers_of(register))


def _other_opcodes(statement: InstructionLine) -> Iterator[InstructionLine]:
    """The first word that has a twin changes. Later ones are mostly types, which seldom matter."""
    words = statement.mnemonic.split("_")
    for index, word in enumerate(words):
        if twins := [first if word == second else second for first, second in _PAIRS if word in (first, second)]:
            yield from (
                statement._replace(mnemonic="_".join([*words[:index], twin, *words[index + 1 :]])) for twin in twins[:2]
            )
            return


def _other_operands(
    statement: InstructionLine, registers: dict[tuple[str, int], list[str]], rng: random.Random
) -> Iterator[InstructionLine]:
    operands, first = statement.operands, len(statement.instruction.destinations)
    for index, operand in enumerate(operands):
        if found := REGISTER.search(operand):
            drawn = (rng.choice(registers[_shape(found)]) for _ in range(8))
            other = next((each for each in drawn if each != found[0]), None) or _next_register(found)
            yield _with_operand(statement, index, operand.replace(found[0], other, 1))
    sources = operands[first : first + 2]
    if first and len(set(sources)) == 2 and " " not in sources[1]:
        yield statement._replace(operands=(*operands[:first], *sources[::-1], *operands[first + 2 :]))


def _next_register(register: re.Match[str]) -> str:
    numbers = numbers_of(register)
    if len(numbers) == 1:
        return f"{register[1]}{numbers[0] + 1}"
    return f"{register[1]}[{numbers[0] + len(numbers)}:{numbers[-1] + len(numbers)}]"


def _other_constants(statement: InstructionLine) -> Iterator[InstructionLine]:
    for index, operand in enumerate(statement.operands):
        for found in _NUMBER.finditer(operand):
            if found["real"]:
                other = "2.0" if found[0] == "1.0" else "1.0"
            else:
                is_address = "_load" in statement.mnemonic or operand[: found.start()].endswith("offset:")
                value = int(found[0], 0) ^ (4 if is_address else 1)
                other = hex(value) if found[0].startswith("0x") else str(value)
            yield _with_operand(statement, index, operand[: found.start()] + other + operand[found.end() :])


def _with_operand(statement: InstructionLine, index: int, operand: str) -> InstructionLine:
    return statement._replace(operands=(*statement.operands[:index], operand, *statement.operands[index + 1 :]))
