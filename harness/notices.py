"""How a command tells the lit test that runs it what `not` and pipes would hide in an exit status."""

import json
import os
from pathlib import Path
from typing import Literal, NamedTuple

NOTICE_FILE = "WAVECHECK_NOTICES"  # an environment variable


class Notice(NamedTuple):
    kind: Literal["unsupported", "internal error"]
    text: str


def post(notice: Notice) -> None:
    if path := os.environ.get(NOTICE_FILE):
        with open(path, "a", encoding="ascii") as file:
            file.write(json.dumps(notice) + "\n")


def collect(path: Path) -> list[Notice]:
    """The notices posted since the last call."""
    if not path.exists():
        return []
    lines = path.read_text(encoding="ascii").splitlines()
    path.unlink()
    return [Notice(*json.loads(line)) for line in lines]
