"""Asynchronous copies, their waits, and mbarriers. Each thread copies its word, and then reads another's."""

import numpy as np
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


def test_a_tensor_is_copied_by_boxes(launch):
    """A box of 8 by 8 words hangs over two edges, goes through swizzled shared memory, and is stored at the corner."""
    fields = [
        "global_address.b64 [map], %at",
        "rank.b32 [map], 1",
        "elemtype.b32 [map], 2",
        "swizzle_mode.b32 [map], 1",
    ]
    fields += [f"{name}.b32 [map], 0" for name in ("interleave_layout", "swizzle_atomicity", "fill_mode")]
    sizes = {"box_dim": 8, "global_dim": 12, "element_stride": 1}
    fields += [f"{name}.b32 [map], {axis}, {size}" for name, size in sizes.items() for axis in (0, 1)]
    replace = "".join(
        f"@%p tensormap.replace.tile.shared::cta.b1024.{each};" for each in [*fields, "global_stride.b64 [map], 0, 48"]
    )
    text = f""".version 8.5\n.target sm_90a\n.address_size 64
    .entry k(.param .u64 data, .param .u64 room, .param .u64 seen) {{
        .shared .align 256 .b8 tile[256]; .shared .align 128 .b8 map[128]; .shared .align 8 .b64 gate;
        .reg .pred %p, %p1; .reg .b64 %at, %map; .reg .b32 %r;
        ld.param.u64 %at, [data]; ld.param.u64 %map, [room]; elect.sync _|%p, -1;
        {replace} @%p mbarrier.init.shared.b64 [gate], 1; bar.sync 0;
        tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%map], [map], 128;
        bar.sync 0; @!%p ret;
        mbarrier.arrive.expect_tx.shared.b64 _, [gate], 256;
        cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [tile], [%map, {{8, 6}}], [gate];
        {WAIT} ld.shared.u32 %r, [tile+144]; ld.param.u64 %at, [seen]; st.u32 [%at], %r;
        cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {{0, 0}}], [tile];
    }}"""
    data, seen = np.arange(144, dtype=np.uint32).reshape(12, 12), np.zeros(1, np.uint32)
    wanted = data.copy()
    wanted[:8, :8] = np.pad(data[6:, 8:], ((0, 2), (0, 4)))
    launch(text, [data, np.zeros(128, np.uint8), seen], block=32)
    assert (data == wanted).all()
    assert seen == wanted[4, 0]  # the fifth row's halves have changed places
