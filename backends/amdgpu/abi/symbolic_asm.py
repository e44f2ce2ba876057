"""Stands in for a block of inline asm in a proof, as `inline_asm.py` does in a trial."""

from functools import reduce

from wavecheck.backends.amdgpu.abi.asm_blocks import AsmBlock
from wavecheck.backends.amdgpu.abi.inline_asm import Reading
from wavecheck.backends.amdgpu.isa.model import SCC
from wavecheck.backends.amdgpu.machine.exploration import MISSING_WAIT, LazyRecorder
from wavecheck.backends.amdgpu.machine.recorder import holding
from wavecheck.backends.amdgpu.machine.registers import VGPR, register_set
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.statements import output_dword
from wavecheck.backends.proofs import Behaviour
from wavecheck.backends.simt.one_lane import Wave
from wavecheck.backends.smt.formulas import Formula, concat


def stand_in(
    wave: Wave,
    behaviour: Behaviour,
    block: AsmBlock,
    readings: set[Reading],
    recorder: LazyRecorder,
    condition: Formula,
) -> int:
    reading, *others = readings
    outputs = [span for _, span in reading.outputs]
    if others or any(span.half is not None for span in (*reading.inputs, *outputs)):
        raise Unsupported("inline asm that is ambiguous, or has half a register")
    reads, writes = (
        reduce(int.__or__, (register_set(span.first, span.dwords) for span in spans), 0)
        for spans in (reading.inputs, outputs)
    )
    if any(board.conflict(reads, writes, ()) for board in recorder.boards):
        raise Unsupported(MISSING_WAIT)
    turn = len(behaviour.effects) if reading.channel else None
    if reading.channel:
        operands = [concat(*(wave.own(recorder.registers[each]) for each in span.numbers)) for span in reading.inputs]
        behaviour.effects.append((reading.name, condition & wave.own(recorder.lanes.active), operands))
    written = {register: wave.anything(1 if register == SCC else 32) for register in sorted(reading.clobbers)}
    for position, span in reading.outputs:
        written |= {each: output_dword(reading.name, turn, position, index) for index, each in enumerate(span.numbers)}
    for register, formula in written.items():
        (recorder.write_active if register >= VGPR else recorder.write)(register, holding(register, formula))
    return block.end
