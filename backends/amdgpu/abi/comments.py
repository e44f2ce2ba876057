"""What the comments that follow each function say about it."""

import re
from collections import defaultdict
from collections.abc import Collection

_LINE = re.compile(
    r'^(?:"(?P<quoted>.*)":|(?P<label>[^\s;:"]+):|; LDSVariable: (?P<variable>.*) (?P<offset>\d+)$'
    r"|; (?P<figure>[\w:]+): (?P<value>\d+)(?!\S))",
    re.MULTILINE,
)


class Comments:
    """By symbol. A figure that llc could only print as an expression is left out."""

    def __init__(self, assembly: str, functions: Collection[str]) -> None:
        self.figures: dict[str, dict[str, int]] = defaultdict(dict)  # such as NumVgprs
        self.lds_offsets: dict[str, dict[str, int]] = defaultdict(dict)  # which only the built-in codegen states
        current = ""
        for found in _LINE.finditer(assembly):
            if found["figure"]:
                self.figures[current][found["figure"]] = int(found["value"])
            elif found["variable"]:
                self.lds_offsets[current][found["variable"]] = int(found["offset"])
            elif found["quoted"]:
                current = re.sub(r"\\(.)", r"\1", found["quoted"])
            elif found["label"] in functions:
                current = found["label"]
