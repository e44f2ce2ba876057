"""Repairs a draft after an edit, and drops what the edit left unused."""

import re
from collections import Counter
from collections.abc import Collection

from wavecheck.harness.triage.draft import GLOBAL, LOCAL, Draft, DraftFunction, Line, split_list

_ENTITY = re.compile(rf"{GLOBAL.pattern}|{LOCAL.pattern}|[#!]\d+")
_DEFINES = re.compile(rf"(?:declare\b[^@]*|attributes\s+)?({_ENTITY.pattern})")


def unused_values(definition: DraftFunction) -> set[str]:
    used = {name for line in definition.lines() for name in line.uses}
    return {line.result for line in definition.lines() if line.result and line.result not in used}


def remove_dead_values(definition: DraftFunction, kept: Collection[str]) -> None:
    """Dead code may be what shows a fault, so `kept` names that which was dead before the edit."""
    lines = {line.result: line for line in definition.lines() if line.result and not _has_effect(line)}
    work = [line for line in definition.lines() if line.result not in lines or line.result in kept]
    live = {line.result for line in work}
    while work:
        reached = {name for name in work.pop().uses if name in lines} - live
        live |= reached
        work += [lines[name] for name in reached]
    for block in definition.blocks.values():
        block[:] = [line for line in block if line.result in live]


def _has_effect(line: Line) -> bool:
    is_call = line.opcode == "call" and "@llvm." not in line.text
    return is_call or line.opcode in ("atomicrmw", "cmpxchg") or "volatile " in line.text


def repair_flow(definition: DraftFunction) -> None:
    """Drop the blocks that nothing reaches, and make the phis agree with the branches."""
    blocks = definition.blocks
    work = reached = [next(iter(blocks))]
    while work:
        work = list({target: None for label in work for target in blocks[label][-1].targets if target not in reached})
        reached = reached + work
    definition.blocks = blocks = {label: lines for label, lines in blocks.items() if label in reached}
    edges = Counter((label, target) for label, lines in blocks.items() for target in lines[-1].targets)
    settled = {}
    for label, lines in blocks.items():
        for index, line in enumerate(lines):
            if line.opcode == "phi":
                heading, incoming = read_phi(line)
                pairs = [(value, source) for source, value in incoming.items() for _ in range(edges[source, label])]
                lines[index] = Line(line.result, heading + ", ".join(f"[ {v}, {s} ]" for v, s in pairs), line.type)
                if len(pairs) == 1:
                    settled[line.result] = pairs[0][0]
    definition.substitute(settled)


def read_phi(line: Line) -> tuple[str, dict[str, str]]:
    """The text up to its list, and the value that comes from each block."""
    incoming, first, at = {}, 0, 0
    while (start := line.text.find("[", at)) >= 0:
        items, at = split_list(line.text, start)
        if len(items) == 2:  # an array type has no comma of its own
            incoming[items[1]], first = items[0], first or start
    return line.text[:first], incoming


def remove_unused_entities(draft: Draft) -> None:
    """Declarations, variables, types, attribute groups and metadata nodes that nothing names."""
    defined = {found[1]: each for each in draft.others if (found := _DEFINES.match(each))}
    roots = set(draft.others) - {each for name, each in defined.items() if not name.startswith("@llvm.") or "(" in each}
    work, live = [*roots, *map(str, draft.definitions.values())], roots
    while work:
        reached = {defined[name] for name in _ENTITY.findall(work.pop()) if name in defined} - live
        live |= reached
        work += reached
    draft.others = [each for each in draft.others if each in live]


def alone(draft: Draft, name: str) -> Draft:
    """One function, with all that it or the module's variables and metadata reach."""
    kept, work = {name}, [str(draft.definitions[name]), *draft.others]
    while work:
        reached = (set(GLOBAL.findall(work.pop())) & draft.definitions.keys()) - kept
        kept |= reached
        work += [str(draft.definitions[each]) for each in reached]
    result = Draft({each: body for each, body in draft.definitions.items() if each in kept}, draft.others).copy()
    remove_unused_entities(result)
    return result
