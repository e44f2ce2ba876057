"""What `update` and `audit` need to know of AMDGPU assembly, as text, so that any processor will do."""

import re
from typing import NamedTuple

REGISTER = re.compile(r"(?<![\w.$@])([vsa])(?:(\d+)|\[(\d+):(\d+)\])(?![\w@])")

_INSTRUCTION = re.compile(r"(\s+)([a-z]+_\w+)(\s*)([^;]*?)(\s*(?:;.*)?)")
_OPERAND_END = re.compile(r",\s*(?![^\[(]*[\])])")
_WRITES_NOTHING = re.compile(
    r"\w*_store|ds_write|ds_gws|s_(bit)?cmp|s_set(pc|reg|_gpr)|s_c?branch|s_waitcnt|s_dcache|v_cmpx\w*_e32|s_rfe"
    r"|ds_(?!\w*rtn|read|load|\w*permute|swizzle|append|consume|ordered)|(buffer|image|s_buffer|s)_atomic"
)
_WRITES_TWO = re.compile(r"v_(addc|subb|subbrev)_|v_\w+_co_|v_div_scale|v_mad_[iu]64|v_swap")
_KEEPS_OLD_VALUE = re.compile(r"v_(pk_)?f?mac_|v_dot\dc|v_writelane|\w*_d16|s_(addk|mulk|cmov|bitset)|v_swap")


class Statement(NamedTuple):
    """An instruction. Modifiers stay with the last operand."""

    indent: str
    mnemonic: str
    operands: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.indent}{self.mnemonic} {', '.join(self.operands)}".rstrip()

    @property
    def destinations(self) -> int:
        """How many operands at the start are written."""
        mnemonic = self.mnemonic
        if re.match(r"(flat|global)_atomic", mnemonic):
            return int(bool(re.search(r"\b(glc|sc0|TH_ATOMIC_RETURN)\b", self.operands[-1])))
        if _WRITES_NOTHING.match(mnemonic) or not self.operands:
            return 0
        has_carry = re.match(r"v_(add|sub|subrev)_[iu]32", mnemonic) and len(self.operands) == 4  # before gfx9
        return 2 if has_carry or _WRITES_TWO.match(mnemonic) else 1

    @property
    def keeps_old_value(self) -> bool:
        return bool(_KEEPS_OLD_VALUE.match(self.mnemonic))


def parse_statement(line: str) -> Statement | None:
    """None for a label, a directive or a comment."""
    found = _INSTRUCTION.fullmatch(line)
    if not found or not (found[3] or not found[4]):
        return None
    return Statement(found[1], found[2], tuple(_OPERAND_END.split(found[4])) if found[4] else ())


def numbers_of(register: re.Match[str]) -> range:
    return range(int(register[2] or register[3]), int(register[2] or register[4]) + 1)


def is_amdgpu(assembly: str) -> bool:
    return bool(re.search(r"^\s+s_(endpgm|set_?pc|wait)", assembly, re.MULTILINE))
