"""What llc prints, through our tools and through LLVM's."""

import re

import pytest

# For each amd_kernel_code_t, llvm-objdump 22 prints the bytes at the start of the section.
HEADER_BYTE = re.compile(r"(?<=\t\.byte\t )0x\w+")
MODULE = """
    @table = protected addrspace(1) global [2 x i32] [i32 1, i32 2]
    @pointer = addrspace(1) global ptr addrspace(1) @table
    @shared = common addrspace(1) global i32 0, align 16
    @other.name = alias void (), ptr @callee
    declare void @outside()
    define linkonce_odr void @callee() noinline {
      call void @outside()
      ret void
    }
    define protected amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
      %go = icmp ugt i32 %n, 3
      br i1 %go, label %call, label %end
    call:
      call void @callee()
      %v = load i32, ptr addrspace(1) @table
      store i32 %v, ptr addrspace(1) %out
      br label %end
    end:
      ret void
    }
"""
TARGETS = [
    *(("amdgcn-amd-amdhsa", mcpu) for mcpu in ("gfx803", "gfx90a", "gfx942", "gfx1030", "gfx11-generic")),
    *((triple, "gfx1200") for triple in ("amdgcn-amd-amdhsa", "amdgcn-amd-amdpal")),
    ("amdgcn-amd-amdhsa", "gfx700"),
    ("amdgcn--", "gfx600"),
    *((triple, "gfx900") for triple in ("amdgcn--", "amdgcn-mesa-mesa3d", "amdgcn-amd-amdpal")),
]


@pytest.fixture(params=TARGETS, ids="-".join)
def built(request, run_llvm, wavecheck, tmp_path):
    """The assembly, the flags for it, and our object."""
    triple, mcpu = request.param
    module, source, result = (tmp_path / name for name in ("a.ll", "a.s", "a.o"))
    module.write_text(MODULE)
    run_llvm("llc", f"-mtriple={triple}", f"-mcpu={mcpu}", module, "-o", source)
    flags = (f"-triple={triple}", f"-mcpu={mcpu}", "-filetype=obj", source)
    assert wavecheck("mc", *flags, "-o", result) == (0, b"", "")
    return flags, result


def test_object_equals_llvms(built, run_llvm):
    flags, result = built
    assert result.read_bytes() == run_llvm("llvm-mc", *flags)


def test_dumps_equal_llvms(built, run_llvm, wavecheck):
    flags, result = built
    files, sections = [result], ["-j.text"]
    if "amdhsa" in flags[0]:
        files.append(result.with_suffix(".so"))
        sections.append("-j.rodata")
        run_llvm("ld.lld", "-shared", result, "-o", files[1])
    for tool, *options in (
        ("objdump", "-d", "-r", *sections),
        ("objdump", "-h", "-t", "-r", "-s"),
        ("readobj", *["-h", "-S", "--sd", "--sr", "--st", "-l", "-r", "-s", "--dyn-syms", "-g", "-n", "-x", ".text"]),
        ("readobj", "-r", "--expand-relocs"),
    ):
        if "-d" in options and flags[1] in ("-mcpu=gfx600", "-mcpu=gfx700"):
            continue  # LLVM has no disassembler for them
        for file in files:
            ours, theirs = wavecheck(tool, *options, file)[1], run_llvm(f"llvm-{tool}", *options, file)
            assert HEADER_BYTE.sub("", ours.decode()) == HEADER_BYTE.sub("", theirs.decode())
