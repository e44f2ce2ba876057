"""Short random programs leave the same registers, memory and faults, whether they are compiled or interpreted."""

import random
from functools import partial

import numpy as np
import pytest

from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import EXEC, M0, Instruction, Kind, Operand
from wavecheck.backends.amdgpu.machine import layout
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.jit.kernel import AmdgpuKernel
from wavecheck.backends.amdgpu.machine.jit.premises import KernelPremises
from wavecheck.backends.amdgpu.machine.jit.scheduler import TieredWaveScheduler
from wavecheck.backends.amdgpu.machine.mode import DEFAULT_MODE
from wavecheck.backends.amdgpu.machine.registers import VGPR, flat_scratch
from wavecheck.backends.amdgpu.machine.scheduler import Position
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.jit import host
from wavecheck.backends.jit.tiers import Profile, Tiers
from wavecheck.backends.mc.link import Image, ImageSegment
from wavecheck.backends.mc.objects import SHF_EXECINSTR, Section
from wavecheck.backends.simt.buffers import Buffers
from wavecheck.backends.simt.garbage import garbage_bytes
from wavecheck.backends.simt.races import RaceDetector
from wavecheck.backends.simt.segments import Segments

from .test_every_opcode import LEFT_OUT, NEEDS_MORE_CARE, NOT_RECORDED, START, draw_bytes

WAVES = 24
SPLIT_BARRIER = bytes.fromhex("c14e80be ffff94bf")  # s_barrier_signal -1, s_barrier_wait -1
MEMORY = (
    "DS",
    "FLAT",
    "GLOBAL",
    "SCRATCH",
    "MUBUF",
    "MTBUF",
    "SMEM",
    "SMRD",
    "VBUFFER",
    "VFLAT",
    "VGLOBAL",
    "VSCRATCH",
)
EDGES = [0, 1, 2, 15, 16, 31, 32, 33, 63, 64, 0x7F_FFFF, 0x80_0000, 0x3F80_0000, 0x4F00_0000, 0x4F80_0000, 0x7F7F_FFFF]
EDGES += [0x7F80_0000, 0x7F80_0001, 0x7FC0_1234, 0x7FF0_0000, 0x7FEF_FFFF, 0x10_0000, 0x7C00_7C01, 0x7BFF_03FF]


def usable_opcodes(isa):
    """Those for arithmetic, and those for memory."""
    opcodes = [
        each
        for each in dict.fromkeys(each for name in isa.mnemonics for each in isa.opcodes(name))
        if not any(pattern.match(each.operation) for pattern in (LEFT_OUT, NEEDS_MORE_CARE, NOT_RECORDED))
        and not any(word in each.operation for word in ("interp", "pc_", "call", "barrier", "gpr_idx"))
    ]
    arithmetic = [each for each in opcodes if each.encoding.startswith(("SOP", "VOP"))]
    accesses = [each for each in opcodes if each.encoding in MEMORY and not each.fixed.get("lds")]
    return [each for each in arithmetic if each.encoding not in ("SOPP", "VOPD")], accesses


def control(isa, mnemonic, value=0):
    opcode = isa.opcodes(mnemonic)[0]
    operands = tuple(Operand(Kind.IMMEDIATE, value & 0xFFFF) for _ in opcode.slots)
    return isa.encode(Instruction(opcode, operands, dict(opcode.modifiers), 4))


def prepare(code, mode, seed, opcode):
    """A third of the waves hold plain numbers, a third hold noise, and the rest hold edge cases in a few lanes."""
    width, memory = code.processor.wave_size, Buffers()
    memory.add("data", garbage_bytes(seed, 0, (WAVES - 1) * 4096 + 1000), 0)
    lds, scratch = Segments("LDS", WAVES, 2000, seed), Segments("scratch", WAVES * width, 64, seed, interleaved=True)
    batch = Batch(code, WAVES, memory, lds, scratch, trial_ids=np.arange(WAVES))
    scratch.contents()  # its garbage depends on the order in which it is first touched
    has_access, is_buffer = opcode.encoding in MEMORY, "buffer" in opcode.operation
    regions = np.arange(WAVES)[:, None] * 4096 * (not opcode.operation.startswith(("ds_", "scratch_")))
    kinds = np.arange(WAVES)[:, None] % 3

    def initial(register):
        rng, noise = np.random.default_rng([seed, register]), batch.garbage(register)
        if noise.dtype == np.bool_:
            return noise
        edges = rng.choice(np.uint32(EDGES), noise.shape) | noise & 1 << 31
        values = np.choose(kinds, [noise & 0x87FF_87FF | 0x3800_3800, noise, edges])
        if has_access and register >= VGPR and register % 32 < 2:  # addresses, of which a few are wrong
            steps, starts = rng.choice([0, 32], (WAVES, 1)), rng.choice([0, 0, 0, 1, 4, 8, 60], (WAVES, 1))
            addresses = np.arange(width) * steps + starts + regions * (not is_buffer)
            return np.uint32(addresses * (register % 32 == 0))
        if has_access and register < 64:  # descriptors
            plain = 0x3001_4FAC if code.processor.has("gfx10-insts") else 0x2_7FAC
            return np.full_like(noise, {0: regions * is_buffer, 2: 1500, 3: plain}.get(register % 16, 0))
        return values

    batch.registers.initial, batch.mode = initial, mode
    rng = random.Random(seed)
    masks = [(2**width - 1, rng.getrandbits(width), 3 << rng.randrange(width - 1))[kind] for kind in kinds[:, 0]]
    batch.set(EXEC, np.uint64([*masks[:-1], 0]), width // 32)
    batch.set(M0, 0xFFFF_FFFF)
    if code.processor.has("flat-address-space"):
        batch.set(flat_scratch(code.processor), layout.flat_scratch_value(code.processor), 2)
    return batch


def differences(compiled, interpreted):
    faults = [{trial: str(fault) for trial, fault in each.faults.items()} for each in (compiled, interpreted)]
    if faults[0] != faults[1]:
        yield f"faults {faults}"
    well = ~np.isin(np.arange(WAVES), list(interpreted.faults))
    for register in {*compiled.registers, *interpreted.registers}:
        if not np.array_equal(compiled.get(register)[well], interpreted.get(register)[well]):
            yield f"register {register}"
    for name, part in {
        "steps": lambda batch: batch.executed[well],
        "LDS": lambda batch: batch.lds.contents(),
        "scratch": lambda batch: batch.scratch.contents(),
        "memory": lambda batch: batch.memory.buffers[0].data,
    }.items():
        if not np.array_equal(part(compiled), part(interpreted)):
            yield name


def compare(processor, mode, programs, rng):
    """They are parts of one kernel, in which each follows a barrier, so that compiled code can start there."""
    isa, data, starts = instruction_set(processor), b"", []
    barrier = SPLIT_BARRIER if processor.has("split-barriers") else control(isa, "s_barrier")
    for opcodes in programs:
        data += barrier
        starts.append(START + len(data))
        for opcode in opcodes:
            data += draw_bytes(isa, opcode, rng) + (control(isa, "s_waitcnt") if opcode.encoding in MEMORY else b"")
        data += control(isa, "s_endpgm")
    entry = START + len(data)
    for start in starts:
        data += control(isa, "s_cbranch_scc1", (start - len(barrier) - START - len(data) - 4) // 4)
    data += control(isa, "s_endpgm")
    code = Code(processor, Image([ImageSegment(START, bytearray(data), Section(".text", flags=SHF_EXECINSTR))]))
    tiers = Tiers(Profile(AmdgpuKernel(code, KernelPremises(Position(entry, mode), keeps_registers=True))), 1)
    tiers.note(1e12)
    races, failures, compiled_throughout = RaceDetector(processor.wave_size, True, False), [], 0
    compiled_steps = {}
    tiers.account = lambda label, steps, *_: compiled_steps.setdefault(label.pc, steps)
    races.begin_batch(np.arange(WAVES), np.zeros(WAVES, np.bool_))
    for start, opcodes in zip(starts, programs, strict=True):
        compiled, interpreted = (prepare(code, mode, start, opcodes[0]) for _ in range(2))
        compiled.scheduler_type = partial(TieredWaveScheduler, tiers, races)
        try:
            interpreted.run(start)
        except Unsupported:
            continue
        compiled.run(start)
        compiled_throughout += compiled_steps.get(start) == interpreted.executed.max()
        if found := list(differences(compiled, interpreted)):
            steps = code.block(start, mode)
            failures.append(f"{found[:3]} after {'; '.join(code.text(step.address) for step in steps)}")
    assert not failures, "\n".join(failures)
    assert compiled_throughout > len(programs) * 0.7


OLDEST_X86 = host.Host("x86-64", "")  # no FMA, no halves, and no vectors past 128 bits
AVX2 = host.Host("x86-64-v3", "+f16c")


@pytest.mark.parametrize(
    ("mcpu", "mode", "target", "size"),
    [
        ("gfx900", DEFAULT_MODE, None, 24),
        ("gfx1200", DEFAULT_MODE ^ 0xF0, None, 24),
        ("gfx1030", DEFAULT_MODE, OLDEST_X86, 8),
        ("gfx942", DEFAULT_MODE ^ 0x05, AVX2, 8),
    ],
)
def test_random_programs(mcpu, mode, target, size, monkeypatch):
    if target and "+avx2" not in host.this_host().features.split(","):
        pytest.skip("the host is no recent x86")
    if target:
        monkeypatch.setattr(host, "this_host", lambda: target)
    processor, rng = find_processor(mcpu), random.Random(mcpu)
    arithmetic, accesses = usable_opcodes(instruction_set(processor))
    arithmetic = [each for each in arithmetic if "v_cmp" not in each.operation or rng.random() < 0.2]
    programs = [rng.choices(arithmetic, k=3) for _ in range(size)]
    compare(processor, mode, programs + [[rng.choice(accesses), rng.choice(arithmetic)] for _ in range(size)], rng)


@pytest.mark.parametrize(
    ("mcpu", "mnemonics"),
    [
        ("gfx942", ["v_mfma_f32_16x16x16_f16", "v_mfma_f32_4x4x1_16b_f32", "v_mfma_i32_16x16x32_i8"]),
        ("gfx1100", ["v_wmma_f32_16x16x16_bf16"]),
    ],
)
def test_matrices(mcpu, mnemonics):
    processor = find_processor(mcpu)
    programs = [instruction_set(processor).opcodes(name)[:1] for name in mnemonics]
    compare(processor, DEFAULT_MODE, programs, random.Random(0))
