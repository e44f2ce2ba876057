"""The table's traits are those that its script derives, and the source asks for no other."""

import re
import runpy
from pathlib import Path

from wavecheck.backends.amdgpu.isa.table import TABLE

SCRIPT = runpy.run_path(str(Path(__file__).parents[3] / "scripts/isa/traits.py"))
ROWS = [line for line in TABLE.read_text().splitlines() if line.startswith("    ")]


def test_each_row_has_the_traits_of_its_operation():
    assert [row for row in ROWS if row != SCRIPT["with_traits"](row.partition("  ;")[0])] == []


def test_each_trait_that_is_asked_for_holds_somewhere():
    source = "".join(path.read_text() for path in TABLE.parents[1].rglob("*.py"))
    asked = re.findall(r'(?:(?:opcode|plain|wide|form)\.has|having)\("([\w-]+)"\)', source)
    given = {*re.findall(r"[\w-]+", " ".join(re.findall(";.*", TABLE.read_text())))}
    assert len(asked) > 50
    assert {*asked} - given <= {*re.findall(r'with_trait\(.*"([\w-]+)"\)', source)}
