"""Tensor-core instructions against NumPy, with fragments placed by the PTX manual's formulas for each shape."""

from contextlib import nullcontext

import numpy as np
import pytest

from wavecheck.backends.simt.faults import Fault

GROUP, QUARTER = np.divmod(np.arange(32)[:, None], 4)
RNG = np.random.default_rng(0)


def registers(prefix, count):
    return "{" + ", ".join(f"%{prefix}{index}" for index in range(count)) + "}"


@pytest.fixture
def on_registers(launch):
    """Runs a body on inputs, `[thread, ...]`, in `%a0`, `%a1`, ..., and gives the first words of `%d0`, `%d1`, ..."""

    def run(body, count, shared=b"", **inputs):
        inputs = {name: np.ascontiguousarray(each).view(np.uint32) for name, each in inputs.items()}
        names = [f"%{name}{index}" for name, each in inputs.items() for index in range(each.shape[1])]
        data = np.hstack([*inputs.values(), np.zeros((len(inputs["a"]), count), np.uint32)])
        image, newline = np.frombuffer(shared or bytes(4), np.uint32).copy(), "\n"
        text = f""".version 8.0\n.target sm_90a\n.address_size 64
        .entry k(.param .u64 data, .param .u64 image) {{
            .shared .align 1024 .b8 tiles[{image.nbytes}]; .reg .pred %p;
            .reg .b32 %a<8>, %b<8>, %c<64>, %d<64>, %t, %i, %word; .reg .b64 %at, %from;
            mov.u32 %t, %tid.x; shl.b32 %i, %t, 2;
        fill:
            setp.ge.u32 %p, %i, {image.nbytes}; @%p bra filled;
            ld.param.u64 %from, [image]; mad.wide.u32 %from, %i, 1, %from; ld.u32 %word, [%from];
            st.shared.u32 [%i], %word; add.u32 %i, %i, {4 * len(data)}; bra fill;
        filled:
            bar.sync 0; ld.param.u64 %at, [data]; mad.wide.u32 %at, %t, {data[0].nbytes}, %at;
            {newline.join(f"ld.u32 {name}, [%at+{4 * index}];" for index, name in enumerate(names))}
            {body}
            {newline.join(f"st.u32 [%at+{4 * (len(names) + index)}], %d{index};" for index in range(count))}
        }}"""
        launch(text, [data, image], block=len(data))
        return np.ascontiguousarray(data[:, len(names) :])

    return run


def sums(matrix):
    index = np.arange(matrix.size // 32)
    return matrix[GROUP + 8 * (index % 4 >= 2), 2 * QUARTER + index % 2 + 8 * (index // 4)]


# The row and the column of a lane's element `i` of A, and the row of its element of B.
HALVES = (
    lambda i: (GROUP + 8 * np.isin(i, (2, 3, 6, 7)), 2 * QUARTER + i % 2 + 8 * (i >= 4)),
    lambda i: 2 * QUARTER + i % 2 + 8 * (i >= 2),
)
WORDS = (lambda i: (GROUP + 8 * (i % 2), QUARTER + 4 * (i >= 2)), lambda i: QUARTER + 4 * i)
BYTES = (
    lambda i: (GROUP + 8 * (i % 8 >= 4), 4 * QUARTER + i % 4 + 16 * (i >= 8)),
    lambda i: 4 * QUARTER + i % 4 + 16 * (i >= 4),
)
ENCODERS = {
    "f16": np.float16,
    "f32": np.float32,
    "s32": np.int32,
    "s8": np.int8,
    "bf16": lambda x: (np.float32(x).view(np.uint32) >> 16).astype(np.uint16),
    "tf32": lambda x: np.float32(x).view(np.uint32) | 0x1FFF * np.uint32(x != 0),  # bits that must be ignored
    "e5m2": lambda x: (np.float16(x).view(np.uint16) >> 8).astype(np.uint8),
}


@pytest.mark.parametrize(
    ("depth", "sum", "element", "places"),
    [
        (16, "f32", "f16", HALVES),
        (8, "f16", "f16", HALVES),
        (16, "f32", "bf16", HALVES),
        (8, "f32", "tf32", WORDS),
        (4, "f32", "tf32", WORDS),
        (32, "s32", "s8", BYTES),
        (32, "f32", "e5m2", BYTES),
    ],
)
def test_mma(on_registers, depth, sum, element, places):
    a, b, c = (RNG.integers(-7, 8, shape) for shape in ((16, depth), (depth, 8), (16, 8)))
    inputs = {
        "a": ENCODERS[element](a[places[0](np.arange(depth // 2))]),
        "b": ENCODERS[element](b[places[1](np.arange(depth // 4)), GROUP]),
        "c": ENCODERS[sum](sums(c)),
    }
    counts = {name: inputs[name.replace("d", "c")][0].nbytes // 4 for name in "dabc"}
    operands = ", ".join(registers(*each) for each in counts.items())
    body = f"mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{element}.{element}.{sum} {operands};"
    assert (on_registers(body, counts["d"], **inputs).view(ENCODERS[sum]) == sums(a @ b + c)).all()


@pytest.mark.parametrize("form", ["", ".trans"])
def test_ldmatrix_stmatrix_and_movmatrix(on_registers, form):
    rows, order = np.arange(256, dtype=np.uint16).reshape(32, 8), RNG.permutation(32).astype(np.uint32)
    tiles = rows[order].reshape(4, 8, 8)
    tiles = tiles.transpose(0, 2, 1) if form else tiles
    load = f"ldmatrix.sync.aligned.m8n8.x4{form}.shared.b16 {registers('d', 4)}, [%a0];"
    store = f"""bar.sync 0; shl.b32 %i, %t, 4;
        stmatrix.sync.aligned.m8n8.x4{form}.shared.b16 [%i], {registers("d", 4)};
        bar.sync 0; ld.shared.v4.u32 {registers("d", 4)}, [%i];"""
    move = "movmatrix.sync.aligned.m8n8.trans.b16 %d0, %d0;"
    loaded, stored, moved = (
        on_registers(load + more, 4, rows.tobytes(), a=16 * order[:, None]).view(np.uint16)
        for more in ("", store, move)
    )
    assert (loaded == np.hstack([tile[GROUP, 2 * QUARTER + [0, 1]] for tile in tiles])).all()
    assert (stored == rows[order]).all()
    assert (moved[:, :2] == tiles[0].T[GROUP, 2 * QUARTER + [0, 1]]).all()


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize(("mode", "width"), [(0, 16), (3, 32), (2, 64), (1, 128)])
def test_wgmma_reads_each_canonical_layout(on_registers, mode, width, transposed):
    a, b, c = (RNG.integers(-7, 8, shape) for shape in ((64, 16), (16, 32), (64, 32)))
    (k, n), leading, stride, count = np.indices(b.shape), 4096, 1024, width // 2
    if not transposed:
        at = n % 8 * width + n // 8 * stride + 2 * (k % 8) + k // 8 * (16 if mode else leading)
    else:
        at = 2 * (n % count) + n // count * (leading if mode else stride) + k % 8 * width
        at += k // 8 * (stride if mode else leading)
    shared = np.zeros(4096, np.float16)
    shared[(at ^ (at >> 7) % (width // 16) << 4) // 2] = b
    body = "".join(f"mov.b32 %d{index}, %c{index};" for index in range(16))
    body += f"""setp.eq.u32 %p, 0, 0; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {registers("d", 16)}, {registers("a", 4)},
            {mode << 62 | stride >> 4 << 32 | leading >> 4 << 16}, %p, -1, 1, {transposed};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    left = np.vstack([np.float16(part[HALVES[0](np.arange(8))]) for part in np.split(a, 4)])
    old, new = (np.vstack([np.float32(sums(part)) for part in np.split(each, 4)]) for each in (c, c - a @ b))
    assert (on_registers(body, 16, shared.tobytes(), a=left, c=old).view(np.float32) == new).all()


def test_a_part_of_a_warp_cannot_multiply(run):
    with pytest.raises(Fault, match="needs all 32 threads of a warp, and has 8"):
        run("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r0, %r1}, {%r2}, {%r3}, {%r0, %r1};", block=40)


@pytest.mark.parametrize(
    ("m", "n", "k", "element", "sum", "counts"),
    [(16, 16, 16, "f16", "f32", (8, 8, 8)), (32, 8, 16, "f16", "f16", (8, 8, 4)), (8, 32, 16, "s8", "s32", (1, 4, 8))],
)
def test_wmma(launch, m, n, k, element, sum, counts):
    a, b, c = (RNG.integers(-7, 8, shape) for shape in ((m, k + 16), (k, n), (m, n)))
    shape, (left, right, sums) = f"sync.aligned.m{m}n{n}k{k}", map(registers, "abc", counts)
    types = f"{sum}.{sum}" if element == "f16" else f"{sum}.{element}.{element}.{sum}"
    text = f""".version 8.0\n.target sm_80\n.address_size 64
    .entry k(.param .u64 a, .param .u64 b, .param .u64 c) {{
        .reg .b32 %a<8>, %b<8>, %c<8>; .reg .b64 %at;
        ld.param.u64 %at, [a]; wmma.load.a.{shape}.row.global.{element} {left}, [%at], {k + 16};
        ld.param.u64 %at, [b]; wmma.load.b.{shape}.col.{element} {right}, [%at];
        ld.param.u64 %at, [c]; wmma.load.c.{shape}.row.{sum} {sums}, [%at];
        wmma.mma.{shape}.row.col.{types} {sums}, {left}, {right}, {sums};
        wmma.store.d.{shape}.row.{sum} [%at], {sums};
    }}"""
    result = ENCODERS[sum](c)
    launch(text, [ENCODERS[element](a), ENCODERS[element](b.T).copy(), result], block=32)
    assert (result == a[:, :k] @ b + c).all()


PRODUCT = (
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%c{0}0, %c{0}1, %c{0}2, %c{0}3}}, 0, 0, %p, 1, 1, 0, 0;".format
)
COMMIT, WAIT = "wgmma.commit_group.sync.aligned;", "wgmma.wait_group.sync.aligned {};".format
USE, OVERWRITE = "add.f32 %d0, %c12, %c12;", "bar.sync 0; st.shared.u32 [16], 0;"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([PRODUCT(1), PRODUCT(1), COMMIT, PRODUCT(2), COMMIT, WAIT(1), USE, WAIT(0), OVERWRITE], None),
        ([PRODUCT(1), COMMIT, "mov.b32 %c0, %c12;", WAIT(0), "add.f32 %d0, %c0, %c0;"], None),
        ([PRODUCT(1), COMMIT, USE], "a register is read before"),
        ([PRODUCT(1), WAIT(0), USE], "a register is read before"),
        ([PRODUCT(2), COMMIT, PRODUCT(1), COMMIT, WAIT(1), USE], "a register is read before"),
        ([PRODUCT(1), COMMIT, "mov.b32 %d0, %c12;"], "a register is read before"),
        ([PRODUCT(1), COMMIT, OVERWRITE, WAIT(0)], "store at shared address 0x10, before the wait"),
    ],
)
def test_wgmma_must_be_waited_for(on_registers, steps, message):
    with pytest.raises(Fault, match=message) if message else nullcontext():
        result = on_registers("\n".join(["setp.ne.u32 %p, 0, 0;", *steps]), 1, bytes(256), a=np.zeros((128, 1), "u4"))
        assert not result.any()
