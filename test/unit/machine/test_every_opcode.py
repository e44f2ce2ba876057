"""Every form of every opcode runs, spares inactive lanes, and treats each wave of a batch as if it were alone."""

import random
import re

import numpy as np
import pytest

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import EXEC, M0, NULL, VCC, Instruction, Kind, Operand
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.registers import VGPR, flat_scratch
from wavecheck.backends.amdgpu.machine.wave_set import END
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.mc.link import Image, Segment
from wavecheck.backends.mc.objects import SHF_EXECINSTR, Section
from wavecheck.backends.simt.memory import ByteMemory
from wavecheck.backends.simt.sparse import Contents, SparseMemory

# What docs/run.md lists as not implemented.
LEFT_OUT = re.compile(
    r"t?buffer_\w+_format_\w+|buffer_store_lds_dword|s_scratch_\w+|ds_(\w+_gs_reg|bvh|condxchg32|ordered)\w+"
    r"|s_(cbranch_\w*(fork|join)|rfe\w+|setkill|setvskip|subvector\w+|get_waveid\w+)|v_screen_partition\w+"
)
NEEDS_MORE_CARE = re.compile(
    r"s_[gs]etreg|ds_gws|.*movrel|v_swaprel|v_s?mfma|v_wmma"
)  # tested with chosen operands elsewhere
START = 0x1000


def draw_operand(slot, rng):
    if slot.syntax:
        return Operand(Kind.IMMEDIATE, 0)
    if "c" in slot.accepts or slot.accepts == "n":
        return Operand(Kind.SGPR, VCC if "c" in slot.accepts else NULL, slot.dwords)
    choices = [
        Operand(Kind.VGPR, 32 * rng.randrange(3), slot.dwords, rng.randrange(2) if "h" in slot.accepts else None)
    ]
    choices = choices * 3 if set("vhu") & set(slot.accepts) else []
    choices += [Operand(Kind.SGPR, 16 * rng.randrange(4), slot.dwords)] * ("s" in slot.accepts)
    choices += [Operand(Kind.AGPR, 32, slot.dwords)] * ("a" in slot.accepts and not choices)
    choices += [Operand(Kind.CONSTANT, 3, slot.dwords, code=131)] * ("i" in slot.accepts)
    choices += [Operand(Kind.CONSTANT, 0x3C00, slot.dwords, code=255, literal=0x3C00)] * ("k" in slot.accepts)
    return rng.choice(choices or [Operand(Kind.OFF)])


def draw_bytes(isa, opcode, rng):
    modifiers = dict(opcode.modifiers)
    for name, limit in (("clamp", 2), ("src0_sel", 7), ("dst_sel", 7), ("dst_unused", 3), ("bound_ctrl", 2)):
        if name in modifiers:
            modifiers[name] = rng.randrange(limit)
    if "dpp_ctrl" in modifiers:
        modifiers["dpp_ctrl"] = 0x151 if "_f64" in opcode.operation or "_b64" in opcode.operation else 0x111
    data = isa.encode(Instruction(opcode, tuple(draw_operand(slot, rng) for slot in opcode.slots), modifiers, 12))
    return data[: decoded.size] if (decoded := isa.decode(data)) else data


def run(code, numbers):
    """The waves are some of the same three, each in a trial of its own."""
    spaces = [ByteMemory(SparseMemory(Contents(1, np.array([[0x3C00_4000_3F80_0123]], np.uint64)))) for _ in range(3)]
    batch, width = Batch(code, len(numbers), *spaces, trial_ids=np.arange(len(numbers))), code.processor.wave_size
    everyone = Batch(code, 3, *spaces)
    batch.registers.initial = lambda register: everyone.garbage(register)[numbers]
    batch.set(EXEC, np.array([0x0F0F_F00F_8421_FF03, 0, 2**64 - 1], np.uint64)[numbers] >> 64 - width, width // 32)
    batch.set(flat_scratch(code.processor), layout.flat_scratch_value(code.processor), 2)
    batch.set(M0, 0xFFFF_FFFF)
    batch.outside = lambda waves: END
    batch.run(START)
    return batch


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx900", "gfx908", "gfx942", "gfx1010", "gfx1100"])
def test_every_opcode(mcpu):
    processor, rng, failures = find_processor(mcpu), random.Random(mcpu), []
    isa = instruction_set(processor)
    for opcode in dict.fromkeys(each for name in isa.mnemonics for each in isa.opcodes(name)):
        if opcode.encoding == "VOPD" or opcode.fixed.get("tfe") or NEEDS_MORE_CARE.match(opcode.operation):
            continue
        if "v_cmp" in opcode.operation and not re.search("_(lt|class)_", opcode.operation):
            continue  # the others differ only in their function
        data = draw_bytes(isa, opcode, rng)
        try:
            check(processor, opcode, data)
        except Exception as error:
            failures.append(f"{opcode} {data.hex()}: {error!r}")
    assert not failures, "\n".join(failures)


def check(processor, opcode, data):
    code = Code(processor, Image([Segment(START, bytearray(data), Section(".text", flags=SHF_EXECINSTR))]))
    if LEFT_OUT.fullmatch(opcode.operation) or opcode.mnemonic + opcode.suffix == "v_pk_fmac_f16_sdwa":
        with pytest.raises(Unsupported, match=opcode.mnemonic):
            run(code, [0])
        return
    together, alone = run(code, [0, 1, 2]), run(code, [0])
    assert bool(alone.faults) == (opcode.operation in ("s_trap", "s_code_end", "s_sendmsghalt", "v_illegal"))
    active = np.array(
        [0x0F0F_F00F_8421_FF03 >> 64 - processor.wave_size + lane & 1 for lane in range(processor.wave_size)]
    )
    for register, value in list(together.registers.items()):
        assert value.ndim == 2 and value.dtype == together.garbage(register).dtype
        assert np.array_equal(together.get(register)[0], alone.get(register)[0]), register
        if register >= VGPR and opcode.operation != "v_writelane_b32":
            changed = together.get(register) != together.garbage(register)
            assert not changed[1].any() and not (changed[0] > active).any(), register
