"""Tells one fault from another, so that a campaign leaves one test for each."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from wavecheck.backends.errors import Refusal
from wavecheck.harness.triage.bisect import find_pass
from wavecheck.harness.triage.draft import Draft, DraftFunction, Line
from wavecheck.harness.triage.edits import edited, make_parameter
from wavecheck.harness.triage.faults import CompilerOutcome
from wavecheck.harness.triage.reduce import Reducer
from wavecheck.harness.verify.compare import WRONG_MEMORY, WRONG_RESULT

# These carry a value to where it is seen, and are seldom to blame.
_PLUMBING = {"ret", "load", "store", "getelementptr", "bitcast", "extractelement", "insertelement", "extractvalue"}
_WRONG_VALUE = (WRONG_RESULT, WRONG_MEMORY)
_TYPE = r"\b(?:v\d+)?(?:[ifp]|bf)\d+\b"
_CONTROL = {"br", "switch", "phi"}


@dataclass(frozen=True)
class FaultSignature:
    """What is left of a fault once it is reduced. Types are left out, since most faults hold for several."""

    symptom: str
    flags: frozenset[str] = frozenset()  # that it needs
    operations: frozenset[str] = frozenset()

    @property
    def is_crash(self) -> bool:
        return not self.operations

    @property
    def slug(self) -> str:
        words = ["crash", self.symptom] if self.is_crash else [*sorted(self.flags), *sorted(self.operations)[:4]]
        return "-".join(re.findall(r"[A-Za-z0-9]+", " ".join(words)))[:60].rstrip("-").lower()


def _operation(line: Line) -> str:
    intrinsic = re.search(rf"@llvm\.((?:\.?(?!{_TYPE})\w+\b)+)", line.text)
    return intrinsic[1] if intrinsic else line.opcode


def signature_of_crash(fault: CompilerOutcome) -> FaultSignature:
    return FaultSignature(re.sub(_TYPE, "", fault.symptom[1].partition("crashed: ")[2]))


def signature_of(reducer: Reducer, flags: Iterable[str]) -> FaultSignature:
    if reducer.fault.kind == "crash":
        return signature_of_crash(reducer.fault)
    operations = frozenset(map(_operation, reducer.draft.lines()))
    if len(reducer.draft.definitions) > 1 or operations & _CONTROL:  # these take many shapes, so the pass must tell
        operations = operations & {"alloca", "call"} | {"br"} | _passes_to_blame(reducer)
    symptom = _WRONG_VALUE[0] if reducer.fault.reason in _WRONG_VALUE else reducer.fault.reason
    return FaultSignature(symptom, frozenset(flags), operations - _PLUMBING or operations)


def _passes_to_blame(reducer: Reducer) -> set[str]:
    try:
        return {each.name for each in find_pass(reducer.case, reducer.fault).suspects[-1:]}
    except Refusal:
        return set()


def known_cause(reducer: Reducer, flags: Iterable[str], known: Iterable[FaultSignature]) -> FaultSignature | None:
    """A known fault that the program could hold, and without whose rarest operation it is compiled right.

    That takes one attempt, where a reduction takes a hundred. If the fault stays, the reducer goes on from there.
    """
    for signature in known:
        counts = Counter(map(_operation, reducer.draft.lines()))
        operations = signature.operations
        if operations and operations <= counts.keys() - _CONTROL - _PLUMBING and signature.flags <= set(flags):
            rarest = min(sorted(operations), key=counts.__getitem__)
            if not reducer.accepts(_without(reducer.draft, rarest)):
                return signature
    return None


def _without(draft: Draft, operation: str) -> Draft:
    for name, definition in draft.definitions.items():
        lines = [line for line in definition.lines() if line.result and _operation(line) == operation]
        if draft.is_mentioned(definition):
            changes = [partial(DraftFunction.substitute, names={line.result: "zeroinitializer" for line in lines})]
        else:
            changes = [partial(make_parameter, line) for line in lines]
        draft = edited(draft, name, [*changes])
    return draft
