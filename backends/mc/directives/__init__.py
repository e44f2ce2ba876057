"""The directives that all targets share, one topic a module. The driver adds `debug`'s, which keep state."""

import re

from wavecheck.backends.mc.assembler import Directive
from wavecheck.backends.mc.directives import conditions, data, macros, sections, symbols

DIRECTIVES: dict[str, Directive] = {
    **conditions.DIRECTIVES,
    **data.DIRECTIVES,
    **macros.DIRECTIVES,
    **sections.DIRECTIVES,
    **symbols.DIRECTIVES,
}
# What llvm-mc knows and we do not. Any other word is a mistake.
UNSUPPORTED = re.compile(
    r"\.(?:reloc|weakref|symver|subsection|(?:no)?altmacro|macros_o(?:n|ff)|cg_profile|base64|abort|line|stabs|version"
    r"|(?:cfi|bundle|cv|lto)_\w+|(?:dc|dcb|ds)(?:\.\w)?|loc_label|memtag|pseudoprobe|prefalign)"
)
