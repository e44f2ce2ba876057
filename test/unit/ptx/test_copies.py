"""Asynchronous copies, their waits, and mbarriers. Each thread copies its word, and then reads another's."""

import pytest

from wavecheck.backends.simt.faults import Fault

BEFORE = ".shared .align 16 .b32 words[64]; .shared .align 8 .b64 gate;"
START = """
    add.u32 %r1, %t, 0x01020300; st.global.u32 [%out], %r1; mov.u32 %r2, words; mad.lo.u32 %r3, %t, 4, %r2;
    xor.b32 %r4, %t, 33; mad.lo.u32 %r4, %r4, 4, %r2; setp.eq.u32 %p0, %t, 0;
"""
COPY = "cp.async.ca.shared.global [%r3], [%out], 4; cp.async.commit_group;"
READ = "ld.shared.u32 %r0, [%r4];"
WAIT = "again: mbarrier.try_wait.parity.shared.b64 %p1, [gate], 0; @!%p1 bra again;"
BULK = """@%p0 mbarrier.init.shared.b64 [gate], 1; bar.sync 0;
    @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [gate], 256;
    @%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%r2], [%base], 256, [gate];"""
TRACKED = """@%p0 mbarrier.init.shared.b64 [gate], 64; bar.sync 0;
    cp.async.ca.shared.global [%r3], [%out], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [gate];"""
PLAIN = """@%p0 mbarrier.init.shared.b64 [gate], 64; bar.sync 0; st.shared.u32 [%r3], %r1;
    mbarrier.arrive.shared.b64 %rd0, [gate];
    poll: mbarrier.test_wait.shared.b64 %p1, [gate], %rd0; @!%p1 bra poll;"""


@pytest.mark.parametrize(
    "body",
    [
        f"{COPY} cp.async.wait_all; bar.sync 0;",
        f"{COPY} cp.async.commit_group; cp.async.wait_group 1; bar.sync 0;",
        BULK + WAIT,
        TRACKED + WAIT,
        PLAIN,
    ],
)
def test_what_was_waited_for_can_be_read(run, body):
    found = run(START + body + READ, block=64, before=BEFORE, races=True)
    assert found == [0x01020300 + (thread ^ 33) for thread in range(64)]


@pytest.mark.parametrize(
    ("body", "report"),
    [
        (f"{COPY} bar.sync 0;", "missing wait"),
        (f"{COPY} cp.async.wait_group 1; bar.sync 0;", "missing wait"),
        ("cp.async.ca.shared.global [%r3], [%out], 4; cp.async.wait_group 0; bar.sync 0;", "missing wait"),
        (f"{COPY} bar.sync 0; cp.async.wait_group 0;", "data race"),
        (f"{BULK} bar.sync 0;", "missing wait"),
        (BULK.replace("[gate], 256", "[gate], 512") + WAIT, "endless loop"),
    ],
)
def test_a_missing_wait_is_reported(run, body, report):
    with pytest.raises(Fault, match=report):
        run(START + body + READ, block=64, before=BEFORE, races=True, max_steps=2000)


def test_a_short_copy_is_filled_with_zeros(run):
    body = "and.b32 %r5, %t, 7; min.u32 %r5, %r5, 4; cp.async.ca.shared.global [%r3], [%out], 4, %r5;"
    found = run(f"{START} {body} cp.async.wait_all; ld.shared.u32 %r0, [%r3];", block=6, before=BEFORE)
    assert found == [0, 1, 0x0302, 0x020303, 0x01020304, 0x01020305]
