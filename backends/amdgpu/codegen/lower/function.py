"""Lowers a function's blocks. The result has one exit, and no branch with more than two ways."""

from collections import defaultdict

from wavecheck.backends.amdgpu.codegen.graphs import reverse_postorder
from wavecheck.backends.amdgpu.codegen.lower import calls, entry, integers, stack
from wavecheck.backends.amdgpu.codegen.lower.context import Context
from wavecheck.backends.amdgpu.codegen.lower.instructions import lower_instruction
from wavecheck.backends.amdgpu.codegen.lower.values import flatten, leaf_bits, regroup
from wavecheck.backends.amdgpu.codegen.mir import FALSE, ONES, MachineBlock, MachineFunction, MachineInstr, Word, Words
from wavecheck.backends.amdgpu.codegen.module_info import ModuleInfo
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.types import I1


class Refused(Exception):
    """A function cannot be compiled because of this instruction."""

    def __init__(self, reason: str, instruction: ir.Instruction) -> None:
        self.reason, self.instruction = reason, instruction


def lower(source: ir.Function, function: MachineFunction, info: ModuleInfo) -> None:
    _Lowering(Context(source, function, info, lower_instruction)).run()


class _Lowering:
    def __init__(self, context: Context) -> None:
        self.context, self.b = context, context.b
        self.order = reverse_postorder(context.source.blocks[0], lambda block: block.successors)
        self.blocks = {block: self.b.new_block(block.name) for block in self.order[1:]}
        self.blocks[self.order[0]] = self.b.block
        self.results: dict[MachineBlock, Words] = {}
        self.phis: dict[ir.Instruction, list[MachineInstr]] = {}
        self.feeds: dict[tuple[ir.Block, ir.Block], dict[ir.Instruction, ir.Value]] = defaultdict(dict)  # by edge

    def run(self) -> None:
        context = self.context
        self.b.block.name = self.order[0].name
        entry.receive(context)
        stack.allocate_objects(context)
        for block in self.order:
            for instruction in block.instructions:
                if instruction.opcode == "phi":
                    self._declare_phi(block, instruction)
        for block in self.order:
            if block is not self.order[0]:
                self.b.enter(self.blocks[block])
            for instruction in block.instructions:
                try:
                    if instruction is block.terminator:
                        self._leave(block)
                    elif instruction.opcode != "phi" and instruction not in context.recipes:
                        context.values[instruction] = lower_instruction(context, instruction)
                except Unsupported as error:
                    raise Refused(error.message, instruction) from None
        calls.leave(context, self._enter_exit())

    def _enter_exit(self) -> Words:
        """Go to the one block that returns, and give the result there."""
        b = self.b
        if len(self.results) == 1:
            ((last, result),) = self.results.items()
            b.enter(last)
            return result
        b.enter(b.new_block())
        for block in self.results:
            block.link(b.block)
        count = len(flatten(self.context.zeros(self.context.source.return_type)))
        return tuple([b.phi({block: words[n] for block, words in self.results.items()}) for n in range(count)])

    def _declare_phi(self, block: ir.Block, phi: ir.Instruction) -> None:
        here, self.b.block = self.b.block, self.blocks[block]
        registers = [self.b.phi({}) for _ in flatten(self.context.zeros(phi.type))]
        self.b.block = here
        if phi.type == I1:
            registers[0].zeros = ONES ^ 1
        self.phis[phi] = [register.definition for register in registers if register.definition]
        self.context.values[phi] = regroup(registers, leaf_bits(self.context.layout, phi.type))
        for origin, value in zip(phi.blocks, phi.operands, strict=True):
            self.feeds[origin, block][phi] = value

    def _edge(self, origin: ir.Block, destination: ir.Block) -> MachineBlock:
        """Give the destination's phis their operands from the current block."""
        for phi, value in self.feeds[origin, destination].items():
            words = flatten(self.context.get(value))
            for machine_phi, word in zip(self.phis[phi], words, strict=True):
                machine_phi.add_incoming(self.b.block, self.b.zero_extend(word, 1) if phi.type == I1 else word)
        return self.blocks[destination]

    def _leave(self, block: ir.Block) -> None:
        b, context, last = self.b, self.context, block.terminator
        if last.opcode in ("ret", "unreachable"):
            value = context.get(last.operands[0]) if last.operands else context.zeros(context.source.return_type)
            self.results[b.block] = flatten(value)
        elif last.opcode not in ("br", "switch"):
            raise Unsupported(f"the instruction {last.opcode}")
        elif len(set(last.blocks)) == 1:
            target = self._edge(block, last.blocks[0])
            b.block.link(target)
        elif last.opcode == "br":
            condition = b.word_to_mask(context.word(last.operands[0]))
            b.branch(condition, self._edge(block, last.blocks[0]), self._edge(block, last.blocks[1]))
        else:
            self._switch(block)

    def _switch(self, block: ir.Block) -> None:
        """Test for each destination in turn."""
        b, context, (value, *cases) = self.b, self.context, block.terminator.operands
        default, *destinations = block.terminator.blocks
        bits, groups = context.bits(value.type), defaultdict(list)
        selector = integers.extend(b, context.scalar(value), bits, False)
        for case, destination in zip(cases, destinations, strict=True):
            if destination is not default:
                groups[destination].append(context.scalar(case))
        for destination, constants in groups.items():
            taken: Word = FALSE
            for constant in constants:
                taken = b.op("mask_or", taken, integers.compare_words(b, "eq", selector, constant))
            rest = b.new_block()
            b.branch(taken, self._edge(block, destination), rest)
            b.enter(rest)
        target = self._edge(block, default)
        b.block.link(target)
