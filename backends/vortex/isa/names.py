"""The names of registers, control registers and rounding modes."""


def _series(prefix: str, first: int, last: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(first, last + 1)]


INTEGER_NAMES = (
    *("zero", "ra", "sp", "gp", "tp", *_series("t", 0, 2), "s0", "s1"),
    *(*_series("a", 0, 7), *_series("s", 2, 11), *_series("t", 3, 6)),
)
FLOAT_NAMES = (*_series("ft", 0, 7), "fs0", "fs1", *_series("fa", 0, 7), *_series("fs", 2, 11), *_series("ft", 8, 11))

INTEGER_NUMBERS = {name: n for n in range(32) for name in (INTEGER_NAMES[n], f"x{n}")} | {"fp": 8}
FLOAT_NUMBERS = {name: n for n in range(32) for name in (FLOAT_NAMES[n], f"f{n}")}
ZERO, RA, SP, TP, T1 = (INTEGER_NUMBERS[name] for name in ("zero", "ra", "sp", "tp", "t1"))

ROUNDING_NUMBERS = {"rne": 0, "rtz": 1, "rdn": 2, "rup": 3, "rmm": 4, "dyn": 7}
ROUNDING_NAMES = {number: name for name, number in ROUNDING_NUMBERS.items()}
DYNAMIC_ROUNDING = ROUNDING_NUMBERS["dyn"]

FENCE_NAMES = ["".join(letter for bit, letter in enumerate("iorw") if number & 8 >> bit) for number in range(16)]
FENCE_NUMBERS = {name: number for number, name in enumerate(FENCE_NAMES)}

# As `.insn` names them.
_MAJOR_OPCODES = """
LOAD   LOAD_FP  CUSTOM_0 MISC_MEM OP_IMM AUIPC OP_IMM_32 -
STORE  STORE_FP CUSTOM_1 AMO      OP     LUI   OP_32     -
MADD   MSUB     NMSUB    NMADD    OP_FP  OP_V  CUSTOM_2  -
BRANCH JALR     -        JAL      SYSTEM OP_VE CUSTOM_3  -
"""
MAJOR_OPCODES = {name: number << 2 | 3 for number, name in enumerate(_MAJOR_OPCODES.split()) if name != "-"}

_COUNTERS = _series("hpmcounter", 3, 31)
# Runs of consecutive control registers, by the number of the first.
_CSR_RUNS = {
    0x001: ["fflags", "frm", "fcsr"],
    0x100: ["sstatus"],
    0x104: ["sie", "stvec", "scounteren"],
    0x140: ["sscratch", "sepc", "scause", "stval", "sip"],
    0x180: ["satp"],
    0x300: ["mstatus", "misa", "medeleg", "mideleg", "mie", "mtvec", "mcounteren"],
    0x310: ["mstatush"],
    0x320: ["mcountinhibit"],
    0x323: _series("mhpmevent", 3, 31),
    0x340: ["mscratch", "mepc", "mcause", "mtval", "mip"],
    0x3A0: _series("pmpcfg", 0, 15) + _series("pmpaddr", 0, 63),
    0xB00: ["mcycle"],
    0xB02: ["minstret", *(f"m{name}" for name in _COUNTERS)],
    0xB80: ["mcycleh"],
    0xB82: ["minstreth", *(f"m{name}h" for name in _COUNTERS)],
    0xC00: ["cycle", "time", "instret", *_COUNTERS],
    0xC80: ["cycleh", "timeh", "instreth", *(f"{name}h" for name in _COUNTERS)],
    0xF11: ["mvendorid", "marchid", "mimpid", "mhartid"],
}
CSR_NAMES = {number: name for first, names in _CSR_RUNS.items() for number, name in enumerate(names, first)}
CSR_NUMBERS = {name: number for number, name in CSR_NAMES.items()}
