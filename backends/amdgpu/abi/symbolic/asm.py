"""Stands in for a block of inline asm in a proof, as `inline_asm.py` does in a trial."""

from functools import reduce

from wavecheck.backends.amdgpu.abi.asm_blocks import AsmBlock
from wavecheck.backends.amdgpu.abi.inline_asm import CHANNEL, InlineAsmPlan, Reading
from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.exploration import MISSING_WAIT, Exploration, LazyRecorder
from wavecheck.backends.amdgpu.machine.recorder import holding
from wavecheck.backends.amdgpu.machine.registers import VGPR, register_set
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.stand_ins import drawn, key_of_result
from wavecheck.backends.proofs import NO_USE, CodesStandIns
from wavecheck.backends.smt.formulas import concat


def _reading(plan: InlineAsmPlan, block: AsmBlock, stand_ins: CodesStandIns) -> Reading:
    """Where statements of several kinds have the block's text, it is taken for the one that is due."""
    readings, due = plan.readings[block], stand_ins.due(CHANNEL)
    first, *others = dict.fromkeys(readings.values())
    if others and not (first.channel and due and plan.first_alike[due] in readings):
        raise Unsupported("inline asm that is ambiguous")
    return readings[plan.first_alike[due]] if others and due else first


def stand_in(
    exploration: Exploration, stand_ins: CodesStandIns, plan: InlineAsmPlan, block: AsmBlock, recorder: LazyRecorder
) -> int:
    reading, wave = _reading(plan, block, stand_ins), exploration.wave
    outputs = [span for _, span in reading.outputs]
    if any(span.half is not None for span in (*reading.inputs, *outputs)):
        raise Unsupported("inline asm that has half a register")
    reads, writes = (
        reduce(int.__or__, (register_set(span.first, span.dwords) for span in spans), 0)
        for spans in (reading.inputs, outputs)
    )
    if any(board.conflict(reads, writes, ()) for board in recorder.boards):
        raise Unsupported(MISSING_WAIT)
    operands = [concat(*(wave.own(recorder.registers[each]) for each in span.numbers)) for span in reading.inputs]
    if reading.channel:
        happens = exploration.condition & wave.own(recorder.lanes.active)
        key = stand_ins.perform(reading.channel, reading.name, happens, operands)
    else:  # a scalar output reaches our lane even while that is off
        key = stand_ins.ask(reading.name, exploration.condition, operands)
    written = {register: wave.anything(1 if register == SCC else 32) for register in sorted(reading.clobbers)}
    for position, span in reading.outputs:
        for index, register in enumerate(span.numbers):
            written[register] = wave.anything(32) if key == NO_USE else drawn(key_of_result(key, position), index)
    for register, formula in written.items():
        (recorder.write_active if register >= VGPR else recorder.write)(register, holding(register, formula))
    return block.end
