"""What an llc command line asks of the built-in code generator."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wavecheck.backends.errors import InputError, Unsupported

SWITCH = ("", "1", "true", "0", "false")
DENORMAL_MODES = ("ieee", "preserve-sign", "positive-zero", "dynamic")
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
    "amdhsa-code-object-version": ("4", "5", "6"),
}


@dataclass
class Options:
    triple: str = ""
    mcpu: str = ""
    mattr: str = ""
    optimize: bool = True
    verify: bool = False  # check the machine code after each pass
    print_after: list[str] = field(default_factory=list)  # names of passes, or "all"
    code_object_version: int = 5  # unless the module says
    attributes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_flags(cls, triple: str, mcpu: str, mattr: str, flags: Sequence[str]) -> "Options":
        options, words = cls(triple, mcpu, mattr), iter(flags)
        for word in words:
            name, equals, value = word.lstrip("-").partition("=")
            if name not in FLAGS:
                raise Unsupported(f"the built-in code generator does not support '{word}'")
            choices = FLAGS[name]
            if not equals and "" not in (choices or ()):
                value = next(words, "")
            if choices is not None and value not in choices:
                raise InputError(
                    f"invalid value '{value}' for '-{name}': it takes {', '.join(filter(None, choices)) or 'none'}"
                )
            options._set(name, value)
        return options

    def _set(self, name: str, value: str) -> None:
        enabled = value not in ("0", "false")
        if name in ATTRIBUTE_FLAGS:
            self.attributes[name] = value
        elif name[0] == "O":
            self.optimize = (name[1:] or value) != "0"
        elif name == "verify-machineinstrs":
            self.verify = enabled
        elif name == "print-after" or (name == "print-after-all" and enabled):
            self.print_after += value.split(",") if name == "print-after" else ["all"]
        elif name == "amdhsa-code-object-version":
            self.code_object_version = int(value)
