"""The Python API, on kernels that the built-in compiler and assembler make."""

import tracemalloc

import numpy as np
import pytest

from wavecheck.backends.simt import dispatch
from wavecheck.backends.simt.program import Source
from wavecheck.harness import Fault, InputError, Local, load
from wavecheck.harness.launch.sources import choose_target

KERNELS = """
define amdgpu_kernel void @scale(ptr addrspace(1) %data, i32 %factor) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 100
  %index = add i32 %first, %item
  %cell = getelementptr i32, ptr addrspace(1) %data, i32 %index
  %old = load i32, ptr addrspace(1) %cell
  %new = mul i32 %old, %factor
  store i32 %new, ptr addrspace(1) %cell
  ret void
}

define amdgpu_kernel void @rotate(ptr addrspace(1) %data, ptr addrspace(3) %tile) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i32, ptr addrspace(1) %data, i32 %item
  %own = getelementptr i32, ptr addrspace(3) %tile, i32 %item
  %value = load i32, ptr addrspace(1) %cell
  store i32 %value, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %partner = xor i32 %item, 64
  %other = getelementptr i32, ptr addrspace(3) %tile, i32 %partner
  %swapped = load i32, ptr addrspace(3) %other
  store i32 %swapped, ptr addrspace(1) %cell
  ret void
}

declare void @missing()

define amdgpu_kernel void @incomplete() {
  call void @missing()
  ret void
}
"""


@pytest.fixture(scope="module", params=["builtin", "llvmlite"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("a folder") / "kernels.ll"
    path.write_bytes(b"\xef\xbb\xbf" + KERNELS.replace("\n", "\r\n").encode())
    return load(path, "gfx900", toolchain=request.param)


def test_arrays_change_in_place_whatever_their_layout(program):
    whole, swapped = np.arange(400, dtype=np.int32), np.arange(100, dtype=">i4")
    program.launch("scale", 2, 100, [whole[::2], np.int32(3)])
    program.launch("scale", 1, 100, [swapped, -1])
    np.testing.assert_array_equal(whole, np.arange(400) * np.resize([3, 1], 400))
    np.testing.assert_array_equal(swapped, -np.arange(100))


def test_a_read_only_array_is_never_written(program):
    data = np.frombuffer(bytes(range(4)), np.int32)
    with pytest.raises(Fault, match=r"store to argument 0 \(data\), which is read-only"):
        program.launch("scale", args=[data, 2])


def test_a_local_argument_gets_its_part_of_lds(program):
    data = np.arange(128, dtype=np.int32)
    program.launch("rotate", 1, 128, [data, Local(512)], races=True, unwritten=True)
    np.testing.assert_array_equal(data, np.arange(128) ^ 64)
    with pytest.raises(Fault, match="LDS, which has 508 bytes"):
        program.launch("rotate", 1, 128, [data, Local(508)])


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ([], "takes 2 arguments, not 0"),
        ([1, 2], "argument 0 is 1"),
        ([np.zeros(1, np.int32), np.int64(1)], "argument 1 is the int64 1"),
        ([np.zeros(1, np.int32), 1 << 32], "argument 1 is 4294967296"),
        ([[1, 2], 1], "argument 0 is a list"),
    ],
)
def test_wrong_arguments_are_refused_with_the_signature(program, args, complaint):
    with pytest.raises(InputError, match=rf"{complaint}.*\n  the kernel is scale\(buffer data, 4-byte value factor\)"):
        program.launch("scale", args=args)


@pytest.mark.parametrize(
    ("launch", "complaint"),
    [
        ({"name": "other"}, "there is no kernel 'other'; the file has scale, rotate, incomplete"),
        ({"name": "incomplete"}, "calls 'missing', which is not defined"),
        ({"name": "incomplete", "grid": (1, 0)}, "the grid must be"),
        ({"name": "incomplete", "block": 1025}, "1024"),
        ({"name": "incomplete", "shared_bytes": 1 << 17}, "past the limit"),
        ({"name": "incomplete", "trace": 1}, "no wave 1"),
        ({"name": "incomplete", "colour": 1}, "no setting 'colour'"),
    ],
)
def test_a_wrong_launch_is_refused(program, launch, complaint):
    with pytest.raises(InputError, match=complaint):
        program.launch(**launch)


def test_chunks_cover_the_grid_and_report_progress(program, monkeypatch):
    monkeypatch.setattr(dispatch, "BATCH_LANES", 512)
    data, done = np.ones(1100, np.int32), []
    program.launch("scale", 11, 100, [data, 7], progress=lambda *counts: done.append(counts))
    assert (data == 7).all() and done == [(4, 11), (8, 11), (11, 11)]
    with pytest.raises(Fault, match=r"work-group \(10, 0, 0\), wave 1, lane 35"):
        program.launch("scale", 11, 100, [data[:-1], 7])


def test_memory_does_not_grow_with_the_grid(program):
    data = np.ones(4_000_000, np.int32)
    tracemalloc.start()
    program.launch("scale", len(data) // 100, 100, [data, 2], unwritten=False)  # that check copies the buffer
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (data == 2).all() and peak < 40 << 20


def test_each_kernel_has_its_own_wave_size(tmp_path):
    (tmp_path / "sizes.ll").write_text(
        "".join(
            f"""define amdgpu_kernel void @wave{size}(ptr addrspace(1) %out) "target-features"="+wavefrontsize{size}" {{
              %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
              store i64 %lanes, ptr addrspace(1) %out
              ret void
            }}\n"""
            for size in (32, 64)
        )
    )
    program, out = load(tmp_path / "sizes.ll", "gfx1030", toolchain="llvmlite"), np.zeros(1, np.uint64)
    for size in (32, 64):
        program.launch(f"wave{size}", block=64, args=[out])
        assert out[0] == 2**size - 1


@pytest.mark.parametrize(
    ("text", "target"), [(b"// by llc\r\n/* a\n */ .version 7.0\n", "ptx"), (b"// .version 7.0\ns_endpgm\n", "amdgpu")]
)
def test_text_of_any_name_finds_its_target(text, target):
    assert choose_target([Source("out.s", text)], "").name == target
