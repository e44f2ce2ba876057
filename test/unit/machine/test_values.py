"""Every arithmetic operation has a row in `manual.py`, and its instruction gives what that row says."""

import inspect
import math
from functools import cache

import numpy as np
import pytest

from wavecheck.backends.amdgpu.isa.constants import LITERAL
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.model import EXEC, SCC, VCC, Instruction, Kind, Operand, Type
from wavecheck.backends.amdgpu.machine.alu import OPERATIONS
from wavecheck.backends.amdgpu.machine.batch import Batch
from wavecheck.backends.amdgpu.machine.binding import Site
from wavecheck.backends.amdgpu.machine.code import Code
from wavecheck.backends.amdgpu.machine.instructions import bind
from wavecheck.backends.amdgpu.machine.mode import DEFAULT_MODE
from wavecheck.backends.amdgpu.machine.registers import number_of
from wavecheck.backends.amdgpu.machine.wave_set import WaveSet
from wavecheck.backends.amdgpu.processors import PROCESSORS, find_processor
from wavecheck.backends.mc.link import Image

from .manual import LOGIC, ROWS, TESTED_ELSEWHERE, rounded

CASES = 64  # a wave for each, of which the lane with the wave's number is looked at
TRUTH_TABLE = 0x6D
# An operation is run on the first of these that has it. gfx942 comes last because its fp8 is not the usual one.
NAMES = "gfx950 gfx1200 gfx1150 gfx1100 gfx1030 gfx1011 gfx908 gfx900 gfx90a gfx803 gfx700 gfx600 gfx942"


@cache
def opcodes():
    found = {}
    for name in filter(PROCESSORS.get, NAMES.split()):
        processor = find_processor(name, "+wavefrontsize64")
        isa = instruction_set(processor)
        for opcode in (each for mnemonic in isa.mnemonics for each in isa.opcodes(mnemonic)[:1]):
            if opcode.encoding != "VOPD":
                found.setdefault(opcode.operation, (processor, opcode))
    return found


def dtype_of(kind):
    return np.dtype(f"{kind[0] if kind[0] in 'fi' else 'u'}{int(kind[-2:]) // 8}")


def draw(kind, rng):
    """Noise, small numbers, fractions and the ends of the range. `raw` is for a float's bits."""
    dtype = dtype_of(kind.replace("raw", "f"))
    noise, small = np.frombuffer(rng.bytes(CASES * dtype.itemsize), dtype), rng.integers(-40, 70, CASES)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = np.array([0, 1, 0.5, 2.5, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal], dtype)
        edges, small = np.concatenate([edges, -edges]), small / rng.choice([1, 4, 37], CASES)
        noise = noise if kind.startswith("raw") else np.where(np.isnan(noise), 1, noise)
    else:
        top = 1 << 8 * dtype.itemsize - 1
        edges = np.array([0, 1, top - 1, top, 2 * top - 1, 0x0009_0005, 0x0C08_0B03, 0x0A09_0407], np.uint64)
    choices = [noise, small.astype(dtype), rng.choice(edges, CASES).astype(dtype)]
    values = np.choose(rng.integers(0, 3, CASES), choices)
    return values.view(dtype_of(kind))


def bits_of(parts):
    """Some values side by side, as uint64."""
    width = parts[0].itemsize
    return sum(part.view(f"u{width}").astype(np.uint64) << 8 * width * index for index, part in enumerate(parts))


def execute(operation, sources, old, flags):
    """Gives the destination, the flag and EXEC. A source that the instruction holds itself has one value."""
    processor, opcode = opcodes()[operation]
    batch, operands, unused = Batch(Code(processor, Image([])), CASES, None, None, None), [], iter(sources)
    batch.set(SCC, flags)
    batch.set(VCC, flags.astype(np.uint64) << np.arange(CASES, dtype=np.uint64), 2)
    for index, slot in enumerate(opcode.slots):
        kind = Kind.VGPR if set("vhu") & set(slot.accepts) else Kind.AGPR if "a" in slot.accepts else Kind.SGPR
        operand = Operand(kind, 8 * index, slot.dwords, 0 if "h" in slot.accepts else None)
        if slot.type is Type.MASK:
            operand = Operand(Kind.SGPR, VCC, 2)
        elif is_constant(slot):
            operand = Operand(Kind.IMMEDIATE if slot.syntax else Kind.CONSTANT, int(next(unused)[0]), code=LITERAL)
        else:
            values = old if slot.is_destination else next(unused)
            batch.set(number_of(operand), values if slot.dwords == 2 else values.astype(np.uint32), slot.dwords)
        operands.append(operand)
    modifiers = {**opcode.modifiers, "bitop3": TRUTH_TABLE}
    waves = WaveSet(batch)
    bind(Site(processor, DEFAULT_MODE, Instruction(opcode, tuple(operands), modifiers, 8)))(waves)
    waves.settle()

    def own_lane(values):
        return np.broadcast_to(values, (CASES, 64)).diagonal()

    def own_bit(register):
        return own_lane(waves.read_pair(register) >> np.arange(64, dtype=np.uint64) & 1)

    result = waves.read_pair(number_of(operands[0])) if operands[0].kind in (Kind.VGPR, Kind.AGPR, Kind.SGPR) else 0
    flag = own_bit(EXEC if operation.startswith(("v_cmpx", "v_cmpsx")) else VCC)
    return (
        own_lane(result),
        own_lane(waves.registers[SCC]) if operation.startswith("s_") else flag,
        waves.read_pair(EXEC),
    )


def is_constant(slot):
    return bool(slot.syntax) or "k" in slot.accepts


def agrees(bits, exact, kind):
    dtype = dtype_of(kind.strip("~"))
    if dtype.kind != "f":
        return exact is None or (bits - exact) % (1 << 8 * dtype.itemsize) == 0
    got = np.array(bits % (1 << 8 * dtype.itemsize), f"u{dtype.itemsize}").view(dtype).item()
    want = got if exact is None else rounded(exact, kind.strip("~"))
    if kind.startswith("~") and math.isclose(got, want, rel_tol=2 * np.finfo(dtype).eps, abs_tol=1e-44):
        return True
    return repr(got) == repr(want)


def check(operation):
    (signature, function), rng = ROWS[operation], np.random.default_rng(list(operation.encode()))
    *kinds, _, result = signature.removesuffix(".h").split()
    slots = [slot for slot in opcodes()[operation][1].slots if not slot.is_destination and slot.type is not Type.MASK]
    halves = range(2 if operation.startswith("v_pk_") else 1)
    sources = [
        [draw(kind, rng)[: 1 if is_constant(slot) else None] for _ in halves]
        for kind, slot in zip(kinds, slots, strict=True)
    ]
    old, flags = [draw("b32" if result == "flag" else result.strip("~"), rng) for _ in halves], rng.random(CASES) < 0.5
    bits, new_flags, _ = execute(operation, [bits_of(each) for each in sources], bits_of(old), flags)
    wanted = inspect.signature(function).parameters if inspect.isfunction(function) else ()
    for half in halves:
        columns = [np.resize(each[half], CASES).tolist() for each in sources]
        for case, values in enumerate(zip(*columns, strict=True)):
            context = {"flag": int(flags[case]), "old": old[half][case].item(), "lane": case, "modifier": TRUTH_TABLE}
            exact = function(*values, **{name: value for name, value in context.items() if name in wanted})
            exact, flag = (
                (None, exact) if result == "flag" else exact if isinstance(exact, tuple) else (exact, flags[case])
            )
            got = int(bits[case]) >> 8 * old[0].itemsize * (half or signature.endswith(".h"))
            if bool(new_flags[case]) != bool(flag) or not (result == "flag" or agrees(got, exact, result)):
                return f"{operation}{values} gives {got:#x} and {new_flags[case]}, and not {exact} and {flag}"
    return None


def test_every_arithmetic_operation_has_a_row():
    assert not (opcodes().keys() & OPERATIONS.keys()) - ROWS.keys() - TESTED_ELSEWHERE


@pytest.mark.parametrize("prefix", ["s_", "v_cmp", "v_"])
def test_values(prefix):
    chosen = [name for name in ROWS if name in opcodes() and name.startswith(prefix)]
    with np.errstate(all="ignore"):
        failures = [check(name) for name in chosen if name.startswith("v_cmp") == (prefix == "v_cmp")]
    assert failures and not any(failures), "\n".join(filter(None, failures))


@pytest.mark.parametrize("logic", LOGIC)
def test_logic_on_exec(logic):
    """EXEC starts full."""
    source = draw("b64", np.random.default_rng(0))
    expected = [LOGIC[logic](each, 2**64 - 1) % 2**64 for each in source.tolist()]
    saved, scc, mask = execute(f"s_{logic}_saveexec_b64", [source], source, np.zeros(CASES, bool))
    assert (saved == 2**64 - 1).all() and scc.tolist() == list(map(bool, expected))
    assert np.resize(mask, CASES).tolist() == expected
