"""The directives that all targets share, one topic a module."""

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
