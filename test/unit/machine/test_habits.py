"""What HIP and CUDA programs are used to: printf, assert, structures, variables, templates and source lines."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from wavecheck.harness import Fault, InputError, load

SOURCE = Path(__file__).with_name("Inputs") / "habits.hip"
DEVICE_LIBRARY = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
HIP = ["-x", "hip", "--no-gpu-bundle-output", "-S"]
BUILDS = {"hip": [*HIP, "--offload-arch=gfx942", "-g"], "cuda": ["-x", "cuda", "--offload-arch=sm_80", "-S", "-g"]}
GREETING = "{} from {:3d}: {:.2f} 1099511627776% x, and more than one piece of text"


def build(llvm, path, *flags):
    subprocess.run(
        [llvm("clang"), "-nogpulib", "-nogpuinc", "--offload-device-only", "-O2", *flags, SOURCE, "-o", path],
        check=True,
    )
    return path


@pytest.fixture(scope="module", params=BUILDS)
def path(request, llvm, tmp_path_factory):
    return build(llvm, tmp_path_factory.mktemp("habits") / "habits.s", *BUILDS[request.param])


def printed(program, block, stride):
    pieces = []
    program.launch("greet", 1, block, [stride], console=pieces.append)
    return sorted(b"".join(pieces).decode().splitlines())


def greetings(items):
    return sorted(GREETING.format("then" if item else "first", -item, item / 2) for item in items)


def test_printf(path):
    assert printed(load(path), 100, 33) == greetings([0, 33, 66, 99])


def test_printf_through_the_hostcall_buffer(llvm, tmp_path):
    names = ("ockl", "oclc_isa_version_900", "oclc_abi_version_500", "oclc_wavefrontsize64_on")
    if not DEVICE_LIBRARY.exists():
        pytest.skip("needs ROCm's device library")
    linking = [
        word
        for name in names
        for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", DEVICE_LIBRARY / f"{name}.bc")
    ]
    path = build(llvm, tmp_path / "linked.s", *HIP, "--offload-arch=gfx900", *linking)
    assert "__ockl_printf_begin@" not in path.read_text()
    assert printed(load(path), 256, 50) == greetings(range(0, 256, 50))


def test_assert(path):
    load(path).launch("insist", 1, 8, [8])
    with pytest.raises(Fault, match=r"assertion `item\(\) < limit` failed at habits.hip:25") as caught:
        load(path).launch("insist", 1, 8, [5])
    assert caught.value.who.endswith(("lane 5", "thread (5, 0, 0)"))


def test_a_structure_may_hold_pointers(path):
    data, factor = np.arange(8, dtype=np.float32), np.array([2], np.float32)
    load(path).launch("scale", 1, 8, [(np.int16(1), data[::2], (3, factor))])
    assert data.tolist() == [0, 1, 6, 3, 12, 5, 6, 7]


def test_the_host_reads_and_writes_variables(path):
    program = load(path)
    program.variable("tables::weights", np.int32)[:] = 1, 2, 3, 4
    program.launch("add_up", 2, 4)
    assert program.variable("total", np.int32).tolist() == [120]
    with pytest.raises(InputError, match=r"no one variable 'weight'.*tables::weights"):
        program.variable("weight")


def test_the_command_takes_structures_and_variables(path, capsys):
    from wavecheck.tools.run import main

    assert main([str(path), "--kernel=scale", "--block=2", "--arg={i16=0 x:f32[2]=3 i32=2 f32[]=4}"]) == 0
    variables = ["--variable=weights:i32[]=5,6", "--variable=total:i32[0]"]
    assert main([str(path), "--kernel=add_up", "--block=2", *variables, "--print=total"]) == 0
    assert capsys.readouterr().out.splitlines() == ["x[0:1] = 12.0 12.0", "arg0.3[0:0] = 4.0", "total[0:0] = 111"]


@pytest.mark.parametrize(
    ("name", "dtype", "value"),
    [
        ("ops::fill<int, 4>", "i4", 4),
        ("fill<float,4u>(float*)", "f4", 4),
        ("void ops::fill<int, 4u>(int*)", "i4", 4),
        ("fill<unsigned long long, 7>", "u8", 7),
    ],
)
def test_a_template_goes_by_its_name_in_the_source(path, name, dtype, value):
    out = np.zeros(1, dtype)
    load(path).launch(name, 1, 1, [out])
    assert out[0] == value


def test_a_name_that_fits_several_lists_them(path):
    with pytest.raises(InputError, match=r"'fill' may mean void ops::fill<int, 4u>\(int\*\) or "):
        load(path).launch("fill")


def test_a_fault_names_each_inlined_frame(path):
    text = path.read_text()
    if ".loc" in text and ".entry" in text and "inlined_at" not in text:  # nvcc says more than clang does
        calls = ".loc 1 46 3\n.loc 1 44 9, function_name a, inlined_at 1 46 3\n"
        text = re.sub(r"\.loc\s+1 43 \d+", rf"{calls}\g<0>, function_name b+8, inlined_at 1 44 9", text)
    with pytest.raises(Fault, match=r"inlined at .*habits.hip:46") as caught:
        load(text).launch("overrun", 1, 4, [np.zeros(4, np.int32)])
    assert [place.line for place in caught.value.origins] == [43, 44, 46]
