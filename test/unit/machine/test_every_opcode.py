"""Every form of every opcode runs, spares inactive lanes, and treats each wave of a batch as if it were alone.

Its record replays to the same registers and memory.
"""

import random
import re

import numpy as np
import pytest

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import EXEC, M0, NULL, VCC, Instruction, Kind, Operand
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.recorder import Recorder
from wavecheck.backends.amdgpu.machine.registers import VGPR, flat_scratch
from wavecheck.backends.amdgpu.machine.wave_set import END
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.mc.link import Image, ImageSegment
from wavecheck.backends.mc.objects import SHF_EXECINSTR, Section
from wavecheck.backends.simt import atomics
from wavecheck.backends.simt.effects import Guard
from wavecheck.backends.simt.memory import ByteMemory
from wavecheck.backends.simt.replay import Replay
from wavecheck.backends.simt.sparse import Contents, SparseMemory
from wavecheck.backends.simt.terms import as_term

# What docs/run.md lists as not implemented.
LEFT_OUT = re.compile(
    r"buffer_store_lds_dword|s_scratch_\w+|ds_(\w+_gs_reg|bvh|condxchg32|ordered)\w+"
    r"|s_(cbranch_\w*(fork|join)|rfe\w+|setkill|setvskip|subvector\w+|get_waveid\w+)|v_screen_partition\w+"
    r"|s_barrier_(init|join|leave)|s_get_barrier_state|global_atomic_ordered\w+"
)
NEEDS_MORE_CARE = re.compile(
    r"s_[gs]etreg|\w+_(isfirst|block)|ds_gws|.*movrel|v_swaprel|v_s?mfma|v_s?wmma"
)  # tested with chosen operands elsewhere
START = 0x1000
NOT_RECORDED = re.compile(r"s_(mem(real)?time|sendmsg_rtn|sendmsghalt|trap|code_end)|v_illegal")
seen = set()  # the forms that another processor has had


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


def prepare(code, numbers):
    """The waves are some of the same three, each in a trial of its own."""
    spaces = [ByteMemory(SparseMemory(Contents(1, np.array([[0x3C00_4000_3F80_0123]], np.uint64)))) for _ in range(3)]
    batch, width = Batch(code, len(numbers), *spaces, trial_ids=np.arange(len(numbers))), code.processor.wave_size
    everyone = Batch(code, 3, *spaces)
    batch.registers.initial = lambda register: everyone.garbage(register)[numbers]
    batch.set(EXEC, np.array([0x0F0F_F00F_8421_FF03, 0, 2**64 - 1], np.uint64)[numbers] >> 64 - width, width // 32)
    if code.processor.has("flat-address-space"):
        batch.set(flat_scratch(code.processor), layout.flat_scratch_value(code.processor), 2)
    batch.set(M0, 0xFFFF_FFFF)
    batch.outside = lambda waves: END
    # The last word of each buffer descriptor that draw_operand may choose, with a plain format.
    for first, flags in zip(range(0, 64, 16), (0x3001_4FAC, 0x1021_4FAC, 0x2081_4FAC, 0x0001_4FAC), strict=True):
        batch.set(first + 3, flags if code.processor.has("gfx10-insts") else flags & 0xF0_0FFF | 0x2_7000)
    return batch


def run(code, numbers):
    batch = prepare(code, numbers)
    batch.run(START)
    return batch


def memory_of(batch, segment):
    return {"global": batch.memory, "lds": batch.lds, "scratch": batch.scratch}[segment]


def replay_access(access, replay, batch):
    """Make a recorded access in the first wave. Gives what it found, and where."""
    size, memory = batch.processor.wave_size, memory_of(batch, access.segment)
    active = np.arange(size) == 0 if access.active is None else np.broadcast_to(replay(access.active), (1, size))[0]
    addresses, *data = (np.broadcast_to(replay(term), (1, size))[0, active] for term in (access.address, *access.data))
    owners = np.arange(size)[active] * (access.segment == "scratch")
    found = np.zeros((access.count, 1, size), f"u{access.size}")
    if access.combine and active.any():
        found[0, 0, active] = atomics.apply(memory, owners, addresses, atomics.Atomic(access.combine), data)
    elif active.any():
        if data:
            memory.store(owners, addresses, data)
        found[:, 0, active] = memory.load(owners, addresses, access.size, access.count)
    return (found[..., :1] if access.active is None else found), (owners, addresses, access.size, access.count)


def check_record(code, instruction, expected):
    batch, recorder, found, stores = prepare(code, [0]), Recorder(code.processor), {}, []
    replay = Replay(lambda name: found[name] if name in found else batch.registers[name], code.processor.wave_size)
    if "_format_" in instruction.opcode.operation:
        flags = instruction.operand("srsrc").value + 3
        recorder.write(flags, batch.registers[flags])
    recorder.run(instruction, START)
    for effect in recorder.effects:
        if isinstance(effect, Guard):
            if not replay(effect.condition).all():
                return
            continue
        elements, where = replay_access(effect, replay, batch)
        found.update({(effect, index): element for index, element in enumerate(elements)})
        stores += [(effect.segment, where)] if effect.data and len(where[0]) else []
    for segment, where in stores:
        assert np.array_equal(*(memory_of(each, segment).load(*where) for each in (batch, expected)))
    for register in {*recorder.registers, *expected.registers}:
        assert (replay(recorder.registers[register]) == expected.registers[register]).all(), register
        assert register >= VGPR or not as_term(recorder.registers[register]).varies


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx900", "gfx908", "gfx1010", "gfx1100", "gfx600", "gfx950", "gfx1200"])
def test_every_opcode(mcpu):
    processor, rng, failures = find_processor(mcpu), random.Random(mcpu), []
    isa = instruction_set(processor)
    for opcode in dict.fromkeys(each for name in isa.mnemonics for each in isa.opcodes(name)):
        if (
            opcode.encoding in ("VOPD", "MIMG", "EXP", "VINTRP", "VINTERP", "LDSDIR")
            or "interp" in opcode.operation
            or NEEDS_MORE_CARE.match(opcode.operation)
        ):
            continue
        if "v_cmp" in opcode.operation and not re.search("_(lt|class)_", opcode.operation):
            continue  # the others differ only in their function
        form = opcode.operation, opcode.extension, tuple(opcode.fixed), opcode.encoding == "MUBUF" and processor.family
        if form in seen and opcode.encoding.startswith(("SOP", "VOP")) and not processor.has("true16"):
            continue
        data = draw_bytes(isa, opcode, rng)
        try:
            check(processor, opcode, data, replays=form not in seen)
        except Exception as error:
            failures.append(f"{opcode} {data.hex()}: {error!r}")
        seen.add(form)
    assert not failures, "\n".join(failures)


def check(processor, opcode, data, replays):
    code = Code(processor, Image([ImageSegment(START, bytearray(data), Section(".text", flags=SHF_EXECINSTR))]))
    is_typed_into_lds = "_format_" in opcode.operation and opcode.fixed.get("lds")
    if (
        LEFT_OUT.fullmatch(opcode.operation)
        or is_typed_into_lds
        or opcode.mnemonic + opcode.suffix == "v_pk_fmac_f16_sdwa"
    ):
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
    if replays and not NOT_RECORDED.match(opcode.operation):
        check_record(code, instruction_set(processor).decode(data), alone)
