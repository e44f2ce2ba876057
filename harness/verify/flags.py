"""What llc's flags add to the meaning of the IR."""

from collections.abc import Iterable

# Each switch acts as the function attribute of this name.
_SWITCHES = {
    "enable-unsafe-fp-math": "unsafe-fp-math",
    "enable-no-nans-fp-math": "no-nans-fp-math",
    "enable-no-infs-fp-math": "no-infs-fp-math",
    "enable-no-signed-zeros-fp-math": "no-signed-zeros-fp-math",
    "enable-approx-func-fp-math": "approx-func-fp-math",
    "amdgpu-fixed-function-abi": "amdgpu-fixed-function-abi",
    "amdgpu-enable-flat-scratch": "amdgpu-enable-flat-scratch",
}
_VALUED = ("denormal-fp-math", "denormal-fp-math-f32", "fp-contract")


def implied_attributes(flags: Iterable[str]) -> dict[str, str]:
    """The attributes that these flags give to every function that does not set them itself."""
    attributes = {}
    words = iter(flags)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if name in _SWITCHES:
            attributes[_SWITCHES[name]] = "false" if value.lower() in ("0", "false") else "true"
        elif name in _VALUED:
            attributes[name] = value if equals else next(words, "")
    return attributes
