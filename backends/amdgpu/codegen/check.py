"""-verify-machineinstrs: what must hold of the code after each pass. A breach is a fault in the code generator."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from wavecheck.backends.amdgpu.codegen.allocate.groups import alignment_of
from wavecheck.backends.amdgpu.codegen.allocate.liveness import Liveness
from wavecheck.backends.amdgpu.codegen.dump import Dumper
from wavecheck.backends.amdgpu.codegen.emit.instructions import Printer
from wavecheck.backends.amdgpu.codegen.mir import (
    ARGUMENT_BASE,
    FRAME_BASE,
    PSEUDO_OPERATIONS,
    SCC,
    SGPRS,
    SP,
    VGPRS,
    Bank,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    Operand,
    Register,
    is_vector,
    registers_in,
    substitute,
)
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.errors import InputError


class MirForm(IntEnum):
    GENERIC = 0  # in SSA form
    SELECTED = 1  # machine instructions on virtual registers
    ALLOCATED = 2
    FINAL = 3  # with no copies left


class BadMachineCode(Exception):
    pass


def check(function: MachineFunction, stage: MirForm, after: str) -> None:
    faults = _generic_faults(function) if stage is MirForm.GENERIC else _machine_faults(function, stage)
    for instruction, complaint in faults:
        text = Dumper(function).instruction(instruction)
        raise BadMachineCode(f"after {after}, in {function.name}: {complaint}: {text}")


def _generic_faults(function: MachineFunction) -> Iterator[tuple[MachineInstr, str]]:
    defined: set[Register] = set()
    for block in function.blocks:
        for instruction in block.instructions:
            results = [register for register in instruction.written() if register.number < 0]
            if not defined.isdisjoint(results) or any(each.definition is not instruction for each in results):
                yield instruction, "a value does not have one definition"
            if instruction.op == "phi" and sorted(map(id, instruction.origins)) != sorted(map(id, block.predecessors)):
                yield instruction, "a phi does not match the predecessors of its block"
            if instruction.op == "branch" and (instruction is not block.instructions[-1] or len(block.successors) != 2):
                yield instruction, "a branch does not end a block that has two successors"
            if instruction.op != "phi" and any(each.number < 0 and each not in defined for each in instruction.read()):
                yield instruction, "a value is read before its definition"
            defined.update(results)
        for successor in block.successors:
            if successor.index <= block.index and not _is_back_edge(block, successor):
                yield block.instructions[-1], "an edge that closes no loop points backwards"


def _is_back_edge(origin: MachineBlock, target: MachineBlock) -> bool:
    return origin.loop is not None and (origin, target) == (origin.loop.latch, origin.loop.header)


def _machine_faults(function: MachineFunction, stage: MirForm) -> Iterator[tuple[MachineInstr, str]]:
    printer, assembled = Printer(function, 0), set[str]()
    undefined: set[Register] = set()
    for bank in (Bank.SCALAR, Bank.VECTOR) if stage is MirForm.SELECTED else ():
        liveness = Liveness(function, bank)
        undefined.update(liveness.listed(liveness.entering[function.blocks[0]]))
    for block in function.blocks:
        has_scc = False
        for instruction in block.instructions:
            reads, writes = instruction.read(), instruction.written()
            if not undefined.isdisjoint(reads) or (SCC in reads and not has_scc and stage < MirForm.FINAL):
                yield instruction, "a register is read that not every path has written"
            has_scc |= SCC in writes
            operands = (*instruction.defs, *instruction.uses)
            if stage >= MirForm.ALLOCATED and not all(_is_physical_run(each, function.target) for each in operands):
                yield instruction, "an operand is not a run of aligned physical registers"
            if instruction.op == "copy":
                if stage is MirForm.FINAL or (is_vector(instruction.uses[0]) and not is_vector(instruction.defs[0])):
                    yield instruction, "no move can make this copy"
            elif instruction.op not in PSEUDO_OPERATIONS:
                for line in set(printer.lines(_with_sample_registers(instruction))[0]) - assembled:
                    assembled.add(line)
                    if complaint := _assembler_complaint(function, line):
                        yield instruction, complaint


def _is_physical_run(operand: Operand, target: Subtarget) -> bool:
    words = tuple(registers_in([operand]))
    numbers = [word.number for word in words]
    if not numbers:
        return True
    return (
        numbers[0] >= 0
        and numbers[0] % alignment_of(words, target) == 0
        and numbers == list(range(numbers[0], numbers[-1] + 1))
    )


def _with_sample_registers(instruction: MachineInstr) -> MachineInstr:
    """Whether an instruction can be encoded depends on the kinds of its operands, and on which are the same."""
    samples: dict[Operand, Operand] = {}

    def sample(operand: Operand) -> Operand:
        words = registers_in([operand])
        if not words or words[0].number >= 0:
            return substitute(operand, lambda register: SP if register in (FRAME_BASE, ARGUMENT_BASE) else register)
        first = 36 + 8 * len(samples)
        return samples.setdefault(tuple(words), (VGPRS if is_vector(operand) else SGPRS)[first : first + len(words)])

    return replace(instruction, defs=list(map(sample, instruction.defs)), uses=list(map(sample, instruction.uses)))


def _assembler_complaint(function: MachineFunction, line: str) -> str:
    if "@" in line:  # a relocation, which only the whole assembler can read
        return ""
    try:
        function.target.isa.parse(line.partition(" ;")[0])
    except InputError as error:
        return f"{error.message} in `{line}`"
    return ""
