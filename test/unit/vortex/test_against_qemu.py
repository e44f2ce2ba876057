"""The interpreter gives the results that qemu-riscv32 gives."""

import os
import random
import re
import subprocess

import numpy as np
import pytest

from wavecheck.backends.vortex.isa.fields import FIELDS
from wavecheck.backends.vortex.isa.opcodes import STANDARD, field_names
from wavecheck.backends.vortex.machine import binding, floating, integer
from wavecheck.harness import load

SEEDS = range(int(os.environ.get("WAVECHECK_TEST_SEEDS", "3")))
THREADS = 8

EDGES = [0, 1, 2, 31, 32, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFFFFFF, 0xFFFF, 0x1000001, 0x1000003]
FLOATS = [0.5, 1.0, 1.5, 2.5, 3.0, 1 / 3, 2.0**24, 2.0**31, 2.0**32, 2.0**-24, 2.0**-63, 2.0**64, 2.0**127, np.inf]
EDGES += np.float32(FLOATS).view(np.uint32).tolist()
EDGES += [0x7FC00000, 0x7FC12345, 0x7F800001, 0x7F7FFFFF, 0x00800000, 0x007FFFFF, 0x3F7FFFFF, 0x3F800001, 0x4EFFFFFF]

QEMU_START = """
    .globl _start, put
_start: call main;  li a7, 93;  ecall
put:    sb a0, -1(sp);  li a0, 1;  addi a1, sp, -1;  li a2, 1;  li a7, 64;  ecall;  ret
"""
VORTEX_START = """
    .globl _start, put
_start: la sp, __stack_top;  call main;  tail exit
put:    li t0, 0x10000;  sb a0, 0(t0);  ret
"""


@pytest.fixture
def qemu(llvm, installed, tmp_path):
    def run(*sources):
        command = [
            llvm("clang"),
            "--target=riscv32",
            "-march=rv32imf_zicond",
            "-mabi=ilp32f",
            "-mno-relax",
            "-nostdlib",
        ]
        subprocess.run([*command, f"--ld-path={llvm('ld.lld')}", *sources, "-o", tmp_path / "program"], check=True)
        emulator = [installed("qemu-riscv32"), tmp_path / "program"]
        return subprocess.run(emulator, stdout=subprocess.PIPE, check=True).stdout

    return run


def saved(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("flags", ["-O0 -S", "-O2 -c", "-Os -fPIC -S", "-O2 -S -emit-llvm"])
def test_c_program(qemu, clang, console, tmp_path, flags):
    flags = [*flags.split(), "-march=rv32imf"]  # this qemu may predate Zicond
    expected = qemu(
        saved(tmp_path / "linux.s", QEMU_START), clang(tmp_path / "a.o", "workout.c", flags[0], flags[-1], "-c")
    )
    assert expected.count(b"\n") == 15
    assert (
        console([saved(tmp_path / "start.s", VORTEX_START), clang(tmp_path / "ours", "workout.c", *flags)]) == expected
    )


def test_executable_from_gnu_ld(installed, clang, console, tmp_path):
    start = saved(tmp_path / "start.s", VORTEX_START.replace("tail exit", ".word 0x6b"))
    subprocess.run(
        [installed("riscv64-unknown-elf-as"), "-march=rv32imf", "-mabi=ilp32f", start, "-o", "start.o"],
        cwd=tmp_path,
        check=True,
    )
    program = clang(tmp_path / "workout.o", "workout.c", "-O2", "-c", "-march=rv32imf", "-mrelax")
    flags = ["-melf32lriscv", "-Ttext=0x80000000", "--defsym=__stack_top=0x6ffff000", "--no-relax"]
    subprocess.run([installed("riscv64-unknown-elf-ld"), *flags, "start.o", program], cwd=tmp_path, check=True)
    assert console(tmp_path / "a.out") == console([tmp_path / "start.o", program]) != b""


def random_value(generator):
    edge = generator.choice(EDGES) ^ generator.getrandbits(1) << 31
    near_one = generator.getrandbits(32) & 0x81FFFFFF | 0x3E000000
    return generator.choice([edge, edge, edge, near_one, generator.getrandbits(32)])


def random_step(generator):
    """One instruction on a0-a5 and fa0-fa5. Its result and exceptions go to s1; s0 points to 256 bytes of values."""
    names = [*integer.OPERATIONS, *floating.OPERATIONS, *floating.OPERATIONS, *binding.LOADS, *binding.STORES, "lui"]
    opcode = STANDARD[generator.choice([name for name in names if "czero" not in name])]
    words = {}
    for field in field_names(opcode.syntax):
        if field == "rm":
            words[field] = generator.choice(["rne", "rtz", "rdn", "rup", "rmm", "dyn"])
        elif field[0] in "rf":
            words[field] = "f" * (field[0] == "f") + f"a{generator.randrange(6)}"
        else:
            words[field] = generator.choice(FIELDS[field].values)
    if "(" in opcode.syntax:
        size = {"b": 1, "h": 2}.get(opcode.name[1], 4)
        words |= {"rs1": "s0", **dict.fromkeys(("imm", "offset"), generator.randrange(0, 256, size))}
    sources = [words[field] for field in words if field[1] == "s" and words[field] != "s0" and generator.random() < 0.8]
    lines = [f"{'flw' if name[0] == 'f' else 'lw'} {name}, {4 * generator.randrange(64)}(s0)" for name in sources]
    lines += [
        f"fsrmi {generator.randrange(5)}",
        f"{opcode.name} " + re.sub(r"\w+", lambda name: str(words[name[0]]), opcode.syntax),
    ]
    result = f"fsw {words['fd']}, 0(s1)" if "fd" in words else f"sw {words.get('rd', 'zero')}, 0(s1)"
    return "; ".join([*lines, result, "fsflags t0, zero", "sw t0, 4(s1)", "addi s1, s1, 8"])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_sequences(qemu, tmp_path, seed):
    generator = random.Random(seed)
    steps = [random_step(generator) for _ in range(1000)]
    values = np.array([[random_value(generator) for _ in range(64)] for _ in range(THREADS)], np.uint32)
    first = "".join(f"lw a{n}, {4 * n}(s0); flw fa{n}, {4 * n}(s0)\n" for n in range(6))
    body = "body:\n" + first + "\n".join(steps) + "\nret\n"
    size = 8 * len(steps)
    linux = f"""
        .globl _start
    _start: la s0, values;  la s1, results
        .rept {THREADS};  call body;  addi s0, s0, 256;  .endr
        li a0, 1;  la a1, results;  li a2, {size * THREADS};  li a7, 64;  ecall;  li a0, 0;  li a7, 93;  ecall
        {body}
        .data
    values: .word {", ".join(map(str, values.flat))}
    results: .zero {size * THREADS}
    """
    expected = np.frombuffer(qemu(saved(tmp_path / "linux.s", linux)), np.uint32).reshape(THREADS, -1, 2).copy()
    expected[..., 1] = np.bitwise_or.reduce(expected[..., 1])  # a warp has one set of flags
    vortex = f"""
    _start: li t0, -1;  tmc t0;  csrr t0, 0xcc0;  csrr t1, mscratch;  lw s0, 0(t1);  lw s1, 4(t1)
        slli t1, t0, 8;  add s0, s0, t1;  li t1, {size};  mul t1, t1, t0;  add s1, s1, t1
        call body;  tmc zero
        {body}
    """
    results = np.zeros_like(expected)
    load(saved(tmp_path / "vortex.s", vortex), "vortex2", threads=THREADS).launch(args=[values, results])
    wrong = np.argwhere(results != expected)
    assert not len(wrong), (steps[wrong[0][1]], wrong[0], hex(results[tuple(wrong[0])]), hex(expected[tuple(wrong[0])]))
