"""Loading what the assembler and LLVM's tools make."""

import struct
import subprocess
import zlib

import numpy as np
import pytest
import zstandard

from wavecheck.backends.amdgpu.assembler import assemble
from wavecheck.backends.amdgpu.assembler.code_object import find_kernels, load_image, open_code_object
from wavecheck.backends.amdgpu.processors import find_processor
from wavecheck.backends.errors import InputError, Refusal
from wavecheck.backends.mc.elf_reader import read_elf
from wavecheck.backends.mc.elf_writer import write_elf
from wavecheck.harness import load

GFX900 = find_processor("gfx900")
BASE = 0x7_0000_0000


def kernel(name, body="", settings=""):
    return f"""
        .text
        .globl {name}
        .type {name},@function
        .p2align 8
        {name}: {body}
        s_endpgm
        .size {name}, . - {name}
        .rodata
        .p2align 6
        .amdhsa_kernel {name}
          .amdhsa_next_free_vgpr 1
          .amdhsa_next_free_sgpr 1
          {settings}
        .end_amdhsa_kernel
    """


def word(image, address, size=4):
    return int.from_bytes(image.read(address, size), "little", signed=True)


@pytest.mark.parametrize("triple", ["amdgcn-amd-amdhsa", "amdgcn"])
@pytest.mark.parametrize("through_a_file", [False, True])
def test_relocations_lead_to_their_symbols(triple, through_a_file):
    text = """
        code: s_mov_b32 s0, table@rel32@lo+4
        s_mov_b32 s0, table@abs32@hi
        s_mov_b32 s0, outside@gotpcrel32@lo
        .data
        .long 0
        table: .quad code+2
    """
    file = assemble(text, "a.s", GFX900, triple)
    image = load_image(read_elf(write_elf(file), "a.o") if through_a_file else file, BASE, lambda symbol: 0x1234)
    code, table = image.addresses["code"], image.addresses["table"]
    assert code + word(image, code + 4) == table
    assert word(image, code + 12) == 7
    assert word(image, code + 20 + word(image, code + 20), 8) == 0x1234
    assert word(image, table, 8) == code + 2


def test_undefined_symbol_is_reported_at_its_line():
    with pytest.raises(InputError, match=r"a\.s:2:1: error: undefined symbol 'nowhere'"):
        load_image(assemble("s_nop 0\ns_mov_b32 s0, nowhere@abs32@lo", "a.s", GFX900), BASE)


def test_addresses_lead_back_to_lines():
    text = "f: s_nop 0\n;;#ASMSTART\n;;#ASMEND\ns_nop 1\n\t;;#ASMSTART\n\ts_nop 2\n\t;;#ASMEND\n"
    image = load_image(assemble(text, "a.s", GFX900), BASE)
    assert [image.place_of(BASE + offset).line for offset in (0, 4, 8)] == [1, 4, 6]


def test_bad_line_breaks_only_its_function():
    file = assemble(kernel("good") + kernel("bad", "v_nonsense"), "a.s", GFX900, keep_going=True)
    assert list(file.broken) == ["bad"]


def test_kernels_reuse_lds_but_for_what_they_share():
    def uses(*names):
        return "\n".join(f"s_mov_b32 s0, {name}@abs32@lo" for name in names)

    text = kernel("a", uses("rest", "shared", "own_a"), ".amdhsa_group_segment_fixed_size 6")
    text += kernel("b", uses("shared", "own_b"))
    text += ".amdgpu_lds shared, 4\n.amdgpu_lds own_a, 100\n.amdgpu_lds own_b, 8, 16\n.amdgpu_lds rest, 0, 32"
    file = assemble(text, "a.s", GFX900)
    image = load_image(file, BASE)
    assert [image.addresses[name] for name in ("shared", "own_a", "own_b", "rest")] == [8, 12, 16, 128]
    assert {name: each.lds_size for name, each in find_kernels(file, image).items()} == {"a": 128, "b": 24}


@pytest.mark.parametrize("as_object", [False, True])
def test_file_says_the_processor_its_modes_and_its_wave_size(as_object):
    text = '.amdgcn_target "amdgcn-amd-amdhsa--gfx1010:xnack-"' + kernel("k", settings=".amdhsa_wavefront_size32 0")
    data = write_elf(assemble(text, "a.s")) if as_object else text.encode()
    assert open_code_object(data, "a")[1] == find_processor("gfx1010", "-xnack,+wavefrontsize64")
    for other in ("gfx900", "gfx1010:xnack+"):
        with pytest.raises(InputError, match="is for gfx1010:xnack-, not"):
            open_code_object(data, "a", other)


@pytest.mark.parametrize("version", [3, 4, 5, 6])
def test_code_object_versions(version):
    data = write_elf(assemble(f".amdhsa_code_object_version {version}" + kernel("k"), "a.s", GFX900))
    file, processor = open_code_object(data, "a.o")
    image = load_image(file, BASE)
    assert (file.abi_version, processor.name) == (version - 2, "gfx900")
    assert find_kernels(file, image)["k"].entry == image.addresses["k"]


def bundle(*processors):
    entries = {"host-x86_64-unknown-linux-gnu-": b""}
    for name in processors:
        entries[f"hipv4-amdgcn-amd-amdhsa--{name}"] = write_elf(assemble("s_endpgm", "a.s", find_processor(name)))
    table, contents = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, data in entries.items():
        table += struct.pack("<3Q", 4096 + len(contents), len(data), len(name)) + name.encode()
        contents += data
    return table.ljust(4096, b"\0") + contents


def compressed(method, compress):
    def pack(data):
        packed = compress(data)
        return b"CCOB" + struct.pack("<2H2I8x", 2, method, 24 + len(packed), len(data)) + packed

    return pack


PACKINGS = pytest.mark.parametrize("pack", [bytes, compressed(0, zlib.compress), compressed(1, zstandard.compress)])


@PACKINGS
def test_processor_chooses_from_a_bundle(pack):
    data = pack(bundle("gfx90a:xnack+", "gfx90a:xnack-", "gfx1100"))
    assert open_code_object(data, "b", "gfx90a:xnack-")[1].target_id == "gfx90a:xnack-"
    assert open_code_object(data, "b", "gfx1100")[1].name == "gfx1100"
    assert open_code_object(pack(bundle("gfx942")), "b")[1].name == "gfx942"
    for mcpu, message in ((None, "choose one"), ("gfx90a", "choose one"), ("gfx900", "not for gfx900")):
        with pytest.raises(InputError, match=message):
            open_code_object(data, "b", mcpu)


@PACKINGS
def test_truncated_bundle_is_refused(pack):
    data = pack(bundle("gfx900"))
    for size in range(24, len(data) - 8, 37):
        with pytest.raises(Refusal, match="truncated or malformed offload bundle"):
            open_code_object(data[:size], "b")


HIP = """
    struct dim3 { unsigned x, y, z; };
    extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    __attribute__((device)) int table[4] = {1, 2, 3, 4};
    __attribute__((device)) int *third = &table[2];
    extern "C" __attribute__((global)) void k(int *out, int n) {
        int i = __builtin_amdgcn_workitem_id_x();
        out[i] = table[i] * n + *third;
    }
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-c",
        "--cuda-device-only --offload-compress",
        "--cuda-device-only --no-gpu-bundle-output -mcode-object-version=4",
    ],
)
def test_hip_program_runs_as_clang_left_it(flags, llvm, tmp_path):
    llvm("ld.lld")
    command = [
        llvm("clang"),
        *["-x", "hip", "-O2", "-nogpulib", "-nogpuinc", "--offload-arch=gfx942:xnack-"],
        *flags.split(),
    ]
    (tmp_path / "k.hip").write_text(HIP)
    subprocess.run([*command, tmp_path / "k.hip", "-o", tmp_path / "k.out"], check=True)
    out = np.zeros(4, np.int32)
    load(tmp_path / "k.out").launch("k", grid=(1, 1, 1), block=(4, 1, 1), args=[out, np.int32(10)])
    assert out.tolist() == [13, 23, 33, 43]
