"""Stands in for a block of inline asm in a proof, as `inline_asm.py` does in a trial."""

from functools import partial, reduce

from wavecheck.backends.amdgpu.abi.asm_blocks import AsmBlock
from wavecheck.backends.amdgpu.abi.inline_asm import Reading
from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.exploration import MISSING_WAIT, Exploration, LazyRecorder
from wavecheck.backends.amdgpu.machine.recorder import holding
from wavecheck.backends.amdgpu.machine.registers import VGPR, register_set
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.stand_ins import drawn, key_of_result
from wavecheck.backends.proofs import NO_USE, CodesStandIns
from wavecheck.backends.smt.formulas import concat


def stand_in(
    exploration: Exploration, stand_ins: CodesStandIns, block: AsmBlock, readings: set[Reading], recorder: LazyRecorder
) -> int:
    (reading, *others), wave = readings, exploration.wave
    outputs = [span for _, span in reading.outputs]
    if others or any(span.half is not None for span in (*reading.inputs, *outputs)):
        raise Unsupported("inline asm that is ambiguous, or has half a register")
    reads, writes = (
        reduce(int.__or__, (register_set(span.first, span.dwords) for span in spans), 0)
        for spans in (reading.inputs, outputs)
    )
    if any(board.conflict(reads, writes, ()) for board in recorder.boards):
        raise Unsupported(MISSING_WAIT)
    happens = exploration.condition & wave.own(recorder.lanes.active)
    operands = [concat(*(wave.own(recorder.registers[each]) for each in span.numbers)) for span in reading.inputs]
    use = partial(stand_ins.perform, reading.channel) if reading.channel else stand_ins.ask
    key = use(reading.name, happens, operands)
    written = {register: wave.anything(1 if register == SCC else 32) for register in sorted(reading.clobbers)}
    for position, span in reading.outputs:
        for index, register in enumerate(span.numbers):
            written[register] = wave.anything(32) if key == NO_USE else drawn(key_of_result(key, position), index)
    for register, formula in written.items():
        (recorder.write_active if register >= VGPR else recorder.write)(register, holding(register, formula))
    return block.end
