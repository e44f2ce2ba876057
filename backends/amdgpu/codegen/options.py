"""What an llc command line asks of the built-in code generator."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wavecheck.backends.errors import InputError
from wavecheck.backends.ir.llc_flags import DENORMAL_MODES, SWITCH, Flag, known_flags

# Flags that stand for a function attribute, which a function's own overrides.
ATTRIBUTE_FLAGS = {
    "frame-pointer": ("all", "non-leaf", "none"),
    "denormal-fp-math": DENORMAL_MODES,
    "denormal-fp-math-f32": DENORMAL_MODES,
}
# Flags that allow what we do not do, or that ask for what we always do.
HARMLESS_FLAGS = {
    **{f"enable-no-{kind}-fp-math": SWITCH for kind in ("infs", "nans", "signed-zeros")},
    "enable-unsafe-fp-math": SWITCH,
    "asm-verbose": SWITCH[:3],
    "relocation-model": ("pic",),
}
# Each flag with the values that it takes; None if any.
FLAGS: dict[str, Sequence[str] | None] = {
    **ATTRIBUTE_FLAGS,
    **HARMLESS_FLAGS,
    **dict.fromkeys(("O0", "O1", "O2", "O3"), ("",)),
    "O": ("0", "1", "2", "3"),
    "verify-machineinstrs": SWITCH,
    "print-after-all": SWITCH,
    "print-after": None,
    "opt-bisect-limit": None,
    "amdhsa-code-object-version": ("4", "5", "6"),
}


@dataclass
class CodegenOptions:
    triple: str = ""
    mcpu: str = ""
    mattr: str = ""
    optimize: bool = True
    verify: bool = False  # check the machine code after each pass
    print_after: list[str] = field(default_factory=list)  # names of passes, or "all"
    bisect_limit: int | None = None  # how many optional passes run, counted over all functions; -1 is all
    code_object_version: int = 5  # unless the module says
    attributes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_flags(cls, triple: str, mcpu: str, mattr: str, flags: Sequence[str]) -> "CodegenOptions":
        options = cls(triple, mcpu, mattr)
        for flag in known_flags(flags, FLAGS, "the built-in code generator"):
            options._set(flag)
        return options

    def _set(self, flag: Flag) -> None:
        name, value, enabled = flag.name, flag.value, flag.is_on
        if name in ATTRIBUTE_FLAGS:
            self.attributes[name] = value
        elif name[0] == "O":
            self.optimize = (name[1:] or value) != "0"
        elif name == "verify-machineinstrs":
            self.verify = enabled
        elif name == "print-after" or (name == "print-after-all" and enabled):
            self.print_after += value.split(",") if name == "print-after" else ["all"]
        elif name == "opt-bisect-limit":
            if not value.removeprefix("-").isdecimal():
                raise InputError(f"invalid value '{value}' for '-{name}': it takes a number")
            self.bisect_limit = int(value)
        elif name == "amdhsa-code-object-version":
            self.code_object_version = int(value)
