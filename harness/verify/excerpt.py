"""The assembly around the instruction that a witness names."""

import re

CONTEXT = 3  # lines on each side


def with_excerpt(witness: str, assembly: str, path: str, is_saved: bool) -> str:
    """The excerpt goes before the command that replays the witness."""
    body, separator, replay = witness.partition("\n  replay: ")
    named = {int(number) for number in re.findall(rf"{re.escape(path)}:(\d+)", body.partition("\n")[2])}
    if not named:
        return witness
    lines, first = assembly.split("\n"), min(named)
    shown = range(max(first - CONTEXT, 1), min(first + CONTEXT, len(lines)) + 1)
    texts = {number: " ".join(lines[number - 1].split()) for number in shown}
    rows = [f"{'>' * (number in named):>5}{number:5}  {text}".rstrip() for number, text in texts.items()]
    rows += [] if is_saved else [f"  `--save-asm {path}` keeps all the assembly"]
    return "\n".join([body, *rows]) + separator + replay
