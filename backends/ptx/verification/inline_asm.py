"""Inline asm as a call to a stub: its inputs are compared, and its outputs are seeded. Its text is never run."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.ir import model as ir
from wavecheck.backends.ir.evaluator.interface import AsmStub
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.inline_asm import AsmOperand, Statement
from wavecheck.backends.ir.nvvm_instructions import CHANNEL
from wavecheck.backends.ptx.binding import Binder
from wavecheck.backends.ptx.machine.code import Registers
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.syntax.model import Name, Number
from wavecheck.backends.ptx.types import PRED, TYPES, U64, Type, bits_of
from wavecheck.backends.ptx.verification.passing import symbol_name
from wavecheck.backends.ptx.verification.run import TrialBatch
from wavecheck.backends.simt.masks import Array

OPCODE = "inline_asm"  # of the instruction that takes a statement's place: its number, and the registers that it names

_LLVMS_OWN = ("exit;", "trap;", "trap; exit;")  # which it puts where the IR is `unreachable`
_MARKED = re.compile(r"// begin inline asm(.*?)// end inline asm", re.DOTALL)
_DEBUG_LINE = re.compile(r"^[ \t]*(?:\.loc\s.*|\$L__tmp\d+:)$", re.MULTILINE)
_REGISTER = re.compile(r"%(?:[pfh]|r[sdq]?|fd|hh)\d+\b")
# The register classes of LangRef's "Supported Constraint Code List".
_CLASSES = {
    code: TYPES[name]
    for name, codes in {"pred": "b", "b16": "ch", "b32": "rf", "b64": "lNd", "b128": "q"}.items()
    for code in codes
}


class _Bound(NamedTuple):
    stub: AsmStub
    inputs: list[tuple[list[int], int]]  # the slots of each, and its dwords
    outputs: list[tuple[list[int], Type, int, int]]  # the slots, their type, the position and the bytes


class PtxAsmStubs:
    """`assembly` is the code with one instruction in the place of each statement, and every line where it was."""

    def __init__(self, module: ir.Module, assembly: str) -> None:
        self._layout, self._texts = module.layout, list[str]()
        self._statements = {symbol_name(each): list(_statements_in(each)) for each in module.definitions}
        self.stubs = {each.call: self._stub(each) for own in self._statements.values() for each in own}
        self.assembly = _MARKED.sub(self._replace, assembly)

    def _replace(self, found: re.Match[str]) -> str:
        text = _DEBUG_LINE.sub("", found[1])
        if text.strip() in _LLVMS_OWN and not any(text.strip() in stub.name for stub in self.stubs.values()):
            return found[0]
        self._texts.append(text)
        operands = ", ".join([str(len(self._texts) - 1), *dict.fromkeys(_REGISTER.findall(text))])
        return "\n" + f"\t{OPCODE} {operands};" * bool(text.strip()) + "\n" * (found[1].count("\n") - 1)

    def _stub(self, statement: Statement) -> AsmStub:
        inputs, outputs = (tuple(filter(statement.is_named, each)) for each in (statement.inputs, statement.outputs))
        text, widths = (
            " ".join(statement.asm.text.split()),
            [self._layout.bits(each.type) for each in (*outputs, *inputs)],
        )
        has_effects = statement.asm.has_side_effects or ("memory" in statement.clobbers and not outputs)
        name = f'asm "{text}", "{statement.asm.constraints}" on {widths} bits' if text else ""
        return AsmStub(name, CHANNEL * has_effects, inputs, outputs)

    def bind(self, binder: Binder) -> None:
        number = binder.instruction.operands[0] if binder.instruction.operands else None
        if not isinstance(number, Number) or number.value not in range(len(self._texts)):
            binder.fail(f"unknown instruction '{OPCODE}'")
        own = self._statements.get(binder.routine.function.name)
        statements = own or [each for others in self._statements.values() for each in others]
        fitting: dict[tuple[str, str], _Bound] = {}
        for statement in statements:
            stub, spellings = self.stubs[statement.call], statement.spellings(self._texts[int(number.value)])
            if stub[:2] not in fitting and spellings is not None and _all_fit(binder, spellings):
                fitting[stub[:2]] = self._bound(binder, stub, spellings)
        if not fitting:
            raise InputError("the IR has no inline asm with this text and these classes of registers")
        if len(fitting) > 1 and not all(channel for _, channel in fitting):
            raise Unsupported("statements of inline asm that cannot be told apart")
        self._emit(binder, fitting)

    def _bound(self, binder: Binder, stub: AsmStub, spellings: dict[AsmOperand, str]) -> _Bound:
        at, inputs, outputs = binder.instruction.at, [], []
        for each in stub.inputs:
            text = spellings[each]
            operand = Number(at, int(text, 0)) if re.fullmatch(r"-?\d+|0x[\da-f]+", text) else Name(at, text)
            dwords = -(-self._layout.bits(each.type) // 32)
            inputs.append((binder.vector(operand, _CLASSES.get(each.code, U64), 1), dwords))
        for each in stub.outputs:
            type = _CLASSES.get(each.code, U64)
            slots = binder.vector(Name(at, spellings[each]), type, 1, writes=True)
            outputs.append((slots, type, each.position, self._layout.store_size(each.type)))
        return _Bound(stub, inputs, outputs)

    def _emit(self, binder: Binder, fitting: dict[tuple[str, str], _Bound]) -> None:
        first = next(iter(fitting.values()))

        def run(threads: ThreadSet, registers: Registers) -> None:
            """Of statements that read alike, it is the one that the IR has next."""
            batch, active = threads.batch, threads.active
            assert isinstance(batch, TrialBatch)
            site = batch.stand_ins.site(CHANNEL, int(batch.threads(active.exact)[0])) if len(fitting) > 1 else None
            _perform(fitting.get(self.stubs[site][:2], first) if site in self.stubs else first, threads, registers)

        reads = [slot for each in fitting.values() for slots, _ in each.inputs for slot in slots]
        binder.emit(run, reads, [slot for each in fitting.values() for slots, *_ in each.outputs for slot in slots])


def _statements_in(function: ir.Function) -> Iterator[Statement]:
    for each in function.instructions():
        if each.call and isinstance(each.call.callee, ir.InlineAsm) and "*" not in each.call.callee.constraints:
            yield Statement(each)


def _all_fit(binder: Binder, spellings: dict[AsmOperand, str]) -> bool:
    """Whether each operand is in a register of its class. One with no class is an immediate, or an address."""
    for operand, text in spellings.items():
        register, wanted = binder.register_named(Name(0, text)), _CLASSES.get(operand.code)
        if register.type.bits != (wanted or U64).bits if register else wanted:
            return False
    return True


def _perform(bound: _Bound, threads: ThreadSet, registers: Registers) -> None:
    batch, active, stub = threads.batch, threads.active, bound.stub
    assert isinstance(batch, TrialBatch)
    numbers, rows = batch.threads(active.exact), list[Array]()
    for slots, count in bound.inputs:
        wide = [active.listed(bits_of(registers[slot])).astype(np.uint64) for slot in slots]
        rows += [*(part for each in wide for part in (each, each >> 32)), *[wide[0] * 0] * count][:count]
    keys = batch.keys(stub.channel, stub.name, numbers, rows)
    for slots, type, position, size in bound.outputs:
        drawn = batch.stand_ins.drawn(numbers, result_keys(keys, position, active.listed(active.lanes.threads)), size)
        words = np.pad(drawn, ((0, 0), (0, -size % 16))).view(np.uint64)
        for slot, word in zip(slots, words.T, strict=False):
            value = word & 1 != 0 if type is PRED else word.astype(type.dtype)
            registers[slot] = active.widen(value.reshape(active.exact.shape))
