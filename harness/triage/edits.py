"""The ways to make a test smaller. Each lists its changes, which can be made alone or many at once.

A change may leave the IR invalid or undefined, or lose the fault. The reducer finds out by trying it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from wavecheck.backends.ir.types import VOID, FloatType, IntType, PointerType, Type
from wavecheck.harness.triage.draft import LOCAL, Draft, DraftFunction, Line
from wavecheck.harness.triage.tidy import read_phi, remove_dead_values, repair_flow, unused_values

Change = Callable[[DraftFunction], None]

_MOST_EXITS = 16  # tried at a time
_DECORATIONS = re.compile(
    r" (?:nsw|nuw|exact|disjoint|nneg|samesign|inbounds|nusw|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b"
    r"|,? ![\w.]+ !\d+| #\d+|^tail "
)
_CASE = re.compile(rf" ?i\d+ (?:-?\d+|true|false), label {LOCAL.pattern}(?! *\[)")
_PROMISES = re.compile(r" (?:noundef|noalias|nonnull|readonly|writeonly|nocapture|dso_local|internal|hidden)\b")
_ATTRIBUTE = re.compile(r'"[^"]*"(?:="[^"]*")?|\S+\([^)]*\)|\S+')


class Edit(NamedTuple):
    name: str  # for the progress line
    changes: Callable[[Draft, DraftFunction], Iterator[Change]]
    combines: bool = True  # whether several of its changes can be made at once


def edited(draft: Draft, name: str, changes: list[Change]) -> Draft:
    result = draft.copy()
    definition = result.definitions[name]
    dead_before = unused_values(definition)
    for change in changes:
        change(definition)
    repair_flow(definition)
    remove_dead_values(definition, dead_before)
    used = {name for line in definition.lines() for name in line.uses}
    for added in definition.parameters.keys() - draft.definitions[name].parameters.keys() - used:
        _drop_parameter(added, definition)
    return result


def _rewrite(old: Line, new: Line | None, definition: DraftFunction) -> None:
    for lines in definition.blocks.values():
        lines[:] = [kept for line in lines if (kept := new if line is old else line)]


def _values(definition: DraftFunction) -> list[Line]:
    """The last first, since what feeds a value dies with it."""
    return [line for line in definition.lines() if line.result and line.type != VOID][::-1]


def _effects(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    unused = unused_values(definition)
    for lines in definition.blocks.values():
        yield from (partial(_rewrite, line, None) for line in lines[:-1] if not line.result or line.result in unused)


def _branches(way: int, draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    for *_, last in definition.blocks.values():
        if len(last.targets) > 1:
            yield partial(_rewrite, last, Line("", f"br label {last.targets[way]}"))


def _cases(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    def drop(label: str, case: str, definition: DraftFunction) -> None:
        *_, last = lines = definition.blocks[label]
        lines[-1] = replace(last, text=_CASE.sub(lambda found: found[0] * (found[0] != case), last.text))

    for label, (*_, last) in definition.blocks.items():
        yield from (partial(drop, label, case) for case in _CASE.findall(last.text) if last.opcode == "switch")


def _early_exits(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    """The first value that is wrong makes a test of its own. Halving finds it in few steps."""
    if not draft.is_mentioned(definition):
        values = [line for line in _values(definition)[::-1] if not isinstance(line.type.scalar, PointerType)]
        order = sorted(range(1, len(values) + 1), key=lambda position: -(position & -position))
        yield from (partial(_end_with, values[position - 1]) for position in order[:_MOST_EXITS])


def _end_with(value: Line, definition: DraftFunction) -> None:
    returned = str(definition.return_type)
    if definition.return_type == VOID:
        out = definition.unused_name("out")
        definition.add_parameter(out, PointerType(1))
        ending = [Line("", f"store {value.type} {value.result}, {PointerType(1)} {out}"), Line("", "ret void")]
    else:
        heading = re.sub(r" (signext|zeroext|noundef)\b", "", definition.before)
        definition.before, definition.return_type = heading.removesuffix(returned) + str(value.type), value.type
        ending = [Line("", f"ret {value.type} {value.result}")]
        for lines in definition.blocks.values():
            if lines[-1].opcode == "ret":
                lines[-1] = Line("", f"ret {value.type} {_zero(value.type)}")
    for lines in definition.blocks.values():
        if value in lines:
            phis = sum(line.opcode == "phi" for line in lines)
            lines[max(lines.index(value) + 1, phis) :] = ending


def _inputs(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    if not draft.is_mentioned(definition):
        yield from (partial(make_parameter, line) for line in _values(definition))


def make_parameter(value: Line, definition: DraftFunction) -> None:
    _rewrite(value, None, definition)
    definition.add_parameter(value.result, value.type)


def _bypasses(position: int, draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    """A value gives way to one of its operands. All of a batch are replaced in turn, so each looks its own up anew."""
    types = definition.value_types()

    def operands(line: Line) -> list[str]:
        uses = read_phi(line)[1].values() if line.opcode == "phi" else line.uses
        return [name for name in uses if types.get(name) == line.type and name != line.result]

    def bypass(result: str, definition: DraftFunction) -> None:
        if found := next((operands(line) for line in definition.lines() if line.result == result), None):
            definition.substitute({result: found[position]})

    yield from (partial(bypass, line.result) for line in _values(definition) if len(operands(line)) > -position)


def _zero(type: Type) -> str:
    spellings = {IntType: "0", FloatType: "0.0", PointerType: "null"}
    return "false" if type == IntType(1) else spellings.get(type.__class__, "zeroinitializer")


def _constants(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    for line in _values(definition):
        if not isinstance(line.type.scalar, PointerType):
            yield partial(DraftFunction.substitute, names={line.result: _zero(line.type)})


def _straight_jumps(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    yield from (partial(_absorb, label) for label in list(definition.blocks)[1:])


def _absorb(label: str, definition: DraftFunction) -> None:
    """Join a block to the only one that leads to it, or go round one that only jumps."""
    blocks = definition.blocks
    sources = [source for source, lines in blocks.items() if label in lines[-1].targets]
    if len(sources) != 1 or sources == [label]:
        return
    source, lines = sources[0], blocks[label]
    if len(blocks[source][-1].targets) == 1 and lines[0].opcode != "phi":
        blocks[source][-1:] = blocks.pop(label)
    elif len(lines) == len(lines[0].targets) == 1 and lines[0].targets[0] not in blocks[source][-1].targets:
        blocks[source][-1] = blocks[source][-1].renamed({label: blocks.pop(label)[0].targets[0]})
    else:
        return
    definition.substitute({label: source})


def _drop_parameter(name: str, definition: DraftFunction) -> None:
    del definition.parameters[name], definition.types[name]


def _parameters(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    if not draft.is_mentioned(definition):
        used = {name for line in definition.lines() for name in line.uses}
        yield from (partial(_drop_parameter, name) for name in definition.parameters if name not in used)


def _decorations(draft: Draft, definition: DraftFunction) -> Iterator[Change]:
    def drop_attribute(attribute: str, definition: DraftFunction) -> None:
        definition.after = " ".join(each for each in _ATTRIBUTE.findall(definition.after) if each != attribute)

    def drop_promises(definition: DraftFunction) -> None:
        definition.before = _PROMISES.sub("", definition.before)
        definition.parameters = {name: _PROMISES.sub("", kind) for name, kind in definition.parameters.items()}

    yield drop_promises
    yield from (partial(drop_attribute, each) for each in _ATTRIBUTE.findall(definition.after))
    for line in definition.lines():
        if (plain := _DECORATIONS.sub("", line.text)) != line.text:
            yield partial(_rewrite, line, replace(line, text=plain))


# Those that can remove most in one step come first.
EDITS = (
    Edit("stores and calls", _effects),
    Edit("early exits", _early_exits, combines=False),
    Edit("branches", partial(_branches, 0)),
    Edit("branches", partial(_branches, -1)),
    Edit("cases", _cases),
    Edit("inputs", _inputs),
    Edit("operands", partial(_bypasses, 0)),
    Edit("operands", partial(_bypasses, -1)),
    Edit("constants", _constants),
    Edit("blocks", _straight_jumps),
    Edit("parameters", _parameters),
    Edit("attributes", _decorations),
)
