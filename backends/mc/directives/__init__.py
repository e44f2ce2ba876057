"""The directives that all targets share, one topic a module."""

import re

from wavecheck.backends.mc.directives import conditions, data, debug, macros, sections, symbols
from wavecheck.backends.mc.target import Directive

DIRECTIVES: dict[str, Directive] = {
    **conditions.DIRECTIVES,
    **data.DIRECTIVES,
    **debug.DIRECTIVES,
    **macros.DIRECTIVES,
    **sections.DIRECTIVES,
    **symbols.DIRECTIVES,
}
# What llvm-mc knows and we do not. Any other word is a mistake.
UNSUPPORTED = re.compile(
    r"\.(?:reloc|weakref|symver|subsection|(?:no)?altmacro|macros_o(?:n|ff)|cg_profile|base64|abort|line|stabs|version"
    r"|(?:cfi|bundle|cv|lto)_\w+|(?:dc|dcb|ds)(?:\.\w)?|loc_label|memtag|pseudoprobe|prefalign)"
)
