"""Declarations, rarer instructions, and the limits of a launch."""

import numpy as np
import pytest

from wavecheck.backends.errors import InputError
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.program import Settings

DOUBLE = ".func (.reg .u32 y) double(.reg .u32 x) { add.u32 y, x, x; }"
HEAP = ".extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);"


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("", "mov.u32 %r0, (1 << 4 | 0b11) * 2 - 010 + (WARP_SZ > 1 ? -7 / 2 : 0);", [27] * 3),
        ("", "mov.f32 %r0, -0f3F800000; add.f32 %r0, %r0, 2.5; cvt.rpi.u32.f32 %r0, %r0;", [2] * 3),
        (".const .u16 m[][2] = {{1, 2}, {3}, {5, 6}};", "ld.const.u16 %r0, m[4];", [5] * 3),
        (".global .f32 f[] = {1, 0f40000000, 0.5};", "ld.global.u32 %r0, [f+8];", [0x3F00_0000] * 3),
        (
            ".global .u8 v; .global .u8 bytes[] = {0xFF(v+3), 0xFF00(v)};",
            "ld.global.u8 %r0, [bytes]; mov.u64 %rd0, v; cvt.u32.u8 %r1, %rd0; sub.u32 %r0, %r0, %r1;",
            [3] * 3,
        ),
        (f"{DOUBLE} .alias twice, double;", "call (%r0), twice, (21);", [42] * 3),
        (
            "",
            """list: .branchtargets Two, Zero, One; mov.u32 %r0, 0; brx.idx %t, list;
            Two: add.u32 %r0, %r0, 1; One: add.u32 %r0, %r0, 1; Zero:""",
            [2, 0, 1],
        ),
        (
            "",
            """stacksave.u64 %rd0; mul.wide.u32 %rd1, %t, 8; alloca.u64 %rd2, %rd1, 8; alloca.u64 %rd2, 4, 16;
            stackrestore.u64 %rd0; alloca.u64 %rd3, 4; sub.u64 %rd2, %rd2, %rd3; cvt.u32.u64 %r0, %rd2;""",
            [0, 16, 16],
        ),
        (
            ".local .align 16 .b128 slot;",
            """.reg .b128 %q; cvt.u64.u32 %rd0, %t; mov.b128 %q, {%base, %rd0}; st.local.b128 [slot], %q;
            ld.local.u32 %r0, [slot+8];""",
            [0, 1, 2],
        ),
        (
            ".global .align 8 .f32 pair[2];",
            "mov.f32 %r1, 1.0; atom.global.add.v2.f32 {%r2, %r3}, [pair], {%r1, %r1}; cvt.rni.u32.f32 %r0, %r3;",
            [0, 1, 2],
        ),
        ("", "add.u32 %r1, %t, 1; fns.b32 %r0, 0xA2, 0, %r1;", [1, 5, 7]),
        ("", "prmt.b32.rc8 %r0, 0x04030201, 0, %t;", [0x0101_0101, 0x0202_0202, 0x0303_0303]),
        ("", "mad.lo.s32 %r1, %t, 200, -100; cvt.pack.sat.u8.s32.b32 %r0, %r1, 7, 1;", [0x1_0007, 0x1_6407, 0x1_FF07]),
        ("", ".reg .b16 %h; mov.b16 %h, 0x38C0; cvt.rn.f16x2.e4m3x2 %r0, %h;", [0x3C00_C000] * 3),
        ("", "vadd2.s32.s32.s32.sat %r0, 0x7FFF0001, 0x00010001, %t;", [0x7FFF_0002] * 3),
        ("", "mov.u32 %r0, %lanemask_le;", [1, 3, 7]),
    ],
)
def test_result(run, before, body, expected):
    assert run(body, 1, 3, before) == expected


@pytest.mark.parametrize(
    ("before", "body", "complaint"),
    [
        ("", "setp.eq.u32 %p0, %t, 2; @%p0 trap;", r"trap: the thread ran trap\n.*thread \(2, 0, 0\)"),
        ("", "list: .branchtargets L, L; brx.idx %t, list; L:", "the list has no target 2"),
        ("", "mov.u64 %rd0, 8; call %rd0;", "call to address 0x8, where no function is"),
        (DOUBLE, "mov.u64 %rd0, double; call (%r0), %rd0;", "do not fit the parameters of double"),
        (".func again() { call again; }", "call again;", "nested more than 1024 deep"),
        (HEAP, "call (%rd0), malloc, (4); st.u32 [%rd0+4], 0;", "offset 4 of a block from malloc"),
        (HEAP, "call (%rd0), malloc, (4); call free, (%rd0); ld.u32 %r0, [%rd0];", "out-of-bounds access"),
        (HEAP, "call free, (%base);", "which is not allocated"),
    ],
)
def test_fault(run, before, body, complaint):
    with pytest.raises(Fault, match=complaint):
        run(body, 1, 3, before)


def test_variables_last_from_one_launch_to_the_next(load, kernel):
    program = load(kernel("atom.global.add.u32 %r0, [n], 1; st.global.u32 [%out], %r0;", ".global .u32 n = 5;"))
    out, found = np.zeros(1, np.uint32), []
    for _ in range(3):
        program.launch("k", (1, 1, 1), (1, 1, 1), [out], Settings())
        found.append(int(out[0]))
    assert found == [5, 6, 7]


def test_a_grid_larger_than_a_batch(run):
    assert run("mov.u32 %r0, %i;", 600, 256) == list(range(600 * 256))


@pytest.mark.parametrize(
    ("directive", "block", "complaint"),
    [("", 1025, "limit of 1024"), (".maxntid 8, 2", 17, "limit of 16"), (".reqntid 8", 4, r"a block of \(8, 1, 1\)")],
)
def test_a_block_must_suit_the_kernel(launch, directive, block, complaint):
    with pytest.raises(InputError, match=complaint):
        launch(f".version 7.0 .target sm_70 .entry k() {directive} {{}}", [], block=block)
