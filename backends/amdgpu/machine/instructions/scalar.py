"""Scalar ALU instructions, and those that change EXEC."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.isa.model import EXEC, NULL, SCC, Kind, Operand
from wavecheck.backends.amdgpu.machine.alu import Definition
from wavecheck.backends.amdgpu.machine.alu.registry import U32, U64
from wavecheck.backends.amdgpu.machine.alu.scalar import LOGIC
from wavecheck.backends.amdgpu.machine.binding import CONDITIONS, WORDS, Reader, Site, defines
from wavecheck.backends.amdgpu.machine.operands import call, chain, plain_source, result_filters
from wavecheck.backends.amdgpu.machine.registers import number_of
from wavecheck.backends.amdgpu.machine.wave_set import Action, WaveSet
from wavecheck.backends.simt.terms import Value


def bind_arithmetic(site: Site, definition: Definition) -> Action:
    instruction, kind = site.instruction, definition.result
    if instruction.opcode.encoding == "SOPK":  # the destination may be a source too
        operands = list(instruction.operands[-len(definition.sources) :])
    else:
        operands = [operand for _, operand in instruction.sources]
    if action := _on_plain_registers(site, definition, operands):
        return action
    pairs = zip(definition.sources, operands, strict=False)
    sources = [plain_source(site, definition, *each, half=definition.high_half) for each in pairs]
    extras: dict[str, Reader] = {"flag": CONDITIONS[SCC]} if "flag" in definition.context else {}
    if kind and "old" in definition.context:
        extras["old"] = plain_source(site, definition, kind, site.operand("sdst"))
    compute = call(site, definition, sources, extras)
    if kind is None:
        return lambda waves: waves.registers.__setitem__(SCC, compute(waves))

    target, filters = number_of(instruction.operands[0]), list(result_filters(site, definition, kind))
    compute_bits = chain(compute, filters)

    def run_and_test(waves: WaveSet) -> None:
        value = compute_bits(waves)
        waves.write(target, value)
        waves.registers.set_scc(value)

    if definition.flags_nonzero:
        return run_and_test
    if not definition.sets_flag:
        return lambda waves: waves.write(target, compute_bits(waves))

    def run(waves: WaveSet) -> None:
        value, flag = compute(waves)
        waves.registers.set_scc(flag)
        for each in filters:
            value = each(value)
        waves.write(target, value)

    return run


def _on_plain_registers(site: Site, definition: Definition, operands: list[Operand]) -> Action | None:
    """Divergent code is mostly logic on lane masks, where the general way would cost several times the work itself."""
    kind = definition.result
    if not (definition.flags_nonzero and kind in (U32, U64) and definition.sources == (kind, kind)):
        return None
    if any(operand.kind != Kind.SGPR or operand.value == NULL for operand in operands) or site.register("sdst") >= NULL:
        return None
    function, target, (left, right) = definition.function, site.register("sdst"), map(number_of, operands)

    def run_on_words(waves: WaveSet) -> None:
        registers = waves.registers
        value = registers[target] = function(registers[left], registers[right])
        registers.set_scc(value)

    def run_on_pairs(waves: WaveSet) -> None:
        registers = waves.registers
        value = function(registers.pair(left), registers.pair(right))
        registers.set_pair(target, value)
        registers.set_scc(value)

    return run_on_pairs if kind is U64 else run_on_words


@defines("s_{combine}_{saves}_{dwords}", combine=LOGIC, saves={"saveexec": True, "wrexec": False}, dwords=WORDS)
def combine_with_exec(site: Site, combine: Callable[[Value, Value], Value], saves: bool, dwords: int) -> Action:
    source, target = site.reader("src0", dwords), site.register("sdst")

    def run(waves: WaveSet) -> None:
        old = waves.read_pair(EXEC) if dwords == 2 else waves.registers[EXEC]
        new = combine(source(waves), old)
        waves.write(target, old if saves else new)
        waves.write(EXEC, new)
        waves.registers.set_scc(new)

    return run
