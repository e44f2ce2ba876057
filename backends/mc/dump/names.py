"""What llvm-readobj calls the numbers that all ELF targets share."""

from wavecheck.backends.mc import objects as elf


def _numbered(prefix: str, names: str, first: int = 0) -> dict[int, str]:
    return {number: prefix + name for number, name in enumerate(names.split(), first) if name != "-"}


FILE_TYPES = _numbered("", "None Relocatable Executable SharedObject Core")
OS_ABIS = _numbered("", "SystemV HPUX NetBSD GNU/Linux") | {255: "Standalone"}
SECTION_TYPES = {
    **_numbered("SHT_", "NULL PROGBITS SYMTAB STRTAB RELA HASH DYNAMIC NOTE NOBITS REL SHLIB DYNSYM"),
    **_numbered("SHT_", "INIT_ARRAY FINI_ARRAY PREINIT_ARRAY GROUP SYMTAB_SHNDX RELR", elf.SHT_INIT_ARRAY),
    **_numbered("SHT_LLVM_", "ADDRSIG DEPENDENT_LIBRARIES", elf.SHT_LLVM_ADDRSIG),
    **_numbered("SHT_GNU_", "ATTRIBUTES HASH - - - - - - verdef verneed versym", 0x6FFF_FFF5),
}
SECTION_FLAGS = {
    **{
        name: 1 << bit
        for bit, name in _numbered(
            "SHF_", "WRITE ALLOC EXECINSTR - MERGE STRINGS INFO_LINK LINK_ORDER OS_NONCONFORMING GROUP TLS COMPRESSED"
        ).items()
    },
    "SHF_GNU_RETAIN": elf.SHF_GNU_RETAIN,
    "SHF_EXCLUDE": elf.SHF_EXCLUDE,
}
SEGMENT_TYPES = {
    **_numbered("PT_", "NULL LOAD DYNAMIC INTERP NOTE SHLIB PHDR TLS"),
    **_numbered("PT_GNU_", "EH_FRAME STACK RELRO PROPERTY", 0x6474_E550),
}
SEGMENT_FLAGS = {"PF_X": 1, "PF_W": 2, "PF_R": 4}
BINDINGS = _numbered("", "Local Global Weak") | {elf.Binding.UNIQUE.value: "Unique"}
SYMBOL_TYPES = _numbered("", "None Object Function Section File Common TLS - - - GNU_IFunc")
VISIBILITIES = _numbered("STV_", "- INTERNAL HIDDEN PROTECTED")


def special_section(index: int) -> str:
    if index in (0, elf.SHN_ABS, elf.SHN_COMMON):
        return {0: "Undefined", elf.SHN_ABS: "Absolute", elf.SHN_COMMON: "Common"}[index]
    return "Processor Specific" if index < 0xFF20 else "Operating System Specific" if index < 0xFF40 else "Reserved"
