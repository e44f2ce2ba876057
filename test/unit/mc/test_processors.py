import pytest

from wavecheck.backends.amdgpu.assembler.sources import assemble
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.processors import (
    CODE_NAMES,
    PROCESSORS,
    default_mcpu,
    find_processor,
    operating_system,
    processor_for_elf_machine,
)
from wavecheck.backends.errors import InputError, Unsupported

VERSION = ".long .amdgcn.gfx_generation_number, .amdgcn.gfx_generation_minor, .amdgcn.gfx_generation_stepping\n"
GENERIC = [name for name in PROCESSORS if name.endswith("-generic")]


@pytest.mark.parametrize("mcpu", [*PROCESSORS, *(name for name in CODE_NAMES if not name.startswith("generic"))])
def test_header_and_version_equal_llvms(mcpu, run_llvm, tmp_path):
    (tmp_path / "a.s").write_text(VERSION)
    theirs = run_llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-filetype=obj", tmp_path / "a.s")
    ours = assemble(VERSION, "a.s", find_processor(mcpu))
    assert ours.flags == int.from_bytes(theirs[48:52], "little")
    assert ours.section(".text").data == theirs[64:76]


def test_the_default_depends_on_the_system():
    names = [find_processor(default_mcpu(triple)).name for triple in ("amdgcn--", "amdgcn-amd-amdhsa")]
    assert names == ["gfx600", "gfx700"]


@pytest.mark.parametrize("mcpu", ["gfx1250", "gfx1251", "gfx1310", "gfx12-5-generic", "cypress"])
def test_real_processors_that_are_not_modelled_are_unsupported(mcpu):
    with pytest.raises(Unsupported, match=f"processor {mcpu} is not supported"):
        find_processor(mcpu)


def test_an_object_for_a_later_processor_is_refused_by_its_name():
    with pytest.raises(Unsupported, match="processor gfx1250 is not supported"):
        processor_for_elf_machine(0x49)


def test_a_mistyped_processor_is_an_error():
    with pytest.raises(InputError, match="not a recognized processor"):
        find_processor("gfx9000")


@pytest.mark.parametrize("mcpu", GENERIC)
def test_a_generic_target_has_what_all_members_have_and_every_members_faults(mcpu):
    generic = find_processor(mcpu)
    for member in map(find_processor, generic.members):
        assert set(instruction_set(generic).mnemonics) <= set(instruction_set(member).mnemonics)
        assert {name for name in member.features if name.endswith(("-bug", "-hazard"))} <= generic.features


def test_gfx6_reserves_no_flat_scratch_from_the_last_sgprs():
    text = "k:\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 1\n.amdhsa_next_free_sgpr 102\n.end_amdhsa_kernel\n"
    assert not assemble(text, "a.s", find_processor("gfx600")).errors
    with pytest.raises(InputError, match="value out of range"):
        assemble(text, "a.s", find_processor("gfx700"))


def test_a_system_is_known_by_how_its_name_begins():
    triples = "amdgcn-amd-amdhsa2", "amdgcn--amdpal", "amdgcn-mesa-mesa3d-llvm", "amdgcn--"
    assert list(map(operating_system, triples)) == ["amdhsa", "amdpal", "mesa3d", ""]
