"""Checks every path from an entry point, across branches and calls, whether or not a run would take it."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from wavecheck.backends.amdgpu.hazards.facts import name_of
from wavecheck.backends.amdgpu.hazards.flow import ControlFlow
from wavecheck.backends.amdgpu.hazards.rules import Certainty
from wavecheck.backends.amdgpu.hazards.tracker import Tracker, Violation
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.link import Image
from wavecheck.backends.simt.faults import FaultKind


class HazardReport(NamedTuple):
    kind: FaultKind
    rule: str
    address: int  # of the instruction that goes wrong
    lines: list[str]  # one for each instruction that takes part


def find_hazard(
    processor: Processor, image: Image, entry: int, end: int | None = None, is_compiled: bool = True
) -> HazardReport | None:
    """The first that is found. `end` is where the code stops if it has no last instruction, as in part of a shader.

    Compiled code must be right with XNACK on, unless it says that it is off. Other code is taken at its word.
    """
    if not is_compiled and processor.xnack is None:
        processor = replace(processor, xnack=False)
    least = Certainty.DISPUTED if is_compiled else Certainty.KNOWN
    flow = ControlFlow(processor, image, entry, end)
    reporter = _Reporter(processor, image, flow)
    for address, roles in flow.roles.items():
        if roles.breaks and roles.breaks.certainty >= least:
            return HazardReport(FaultKind.ILLEGAL, roles.breaks.name, address, [reporter.cite(address)])
    return next((reporter.finding(*found) for found in _violations(flow, least)), None)


def _violations(flow: ControlFlow, least: Certainty) -> Iterator[tuple[Violation, int]]:
    """Each with the address of its consumer."""
    hazards = {
        hazard for roles in set(flow.roles.values()) for hazard, _ in roles.consumes if hazard.certainty >= least
    }
    meetings = flow.starts.union(*flow.successors.values())
    entering = {address: Tracker(hazards) for address in flow.starts}
    pending, queued = sorted(flow.starts) if hazards else [], set(flow.starts)
    while pending:
        address = heapq.heappop(pending)
        queued.remove(address)
        tracker, leads_to = entering[address].copy(), set[int]()
        while not leads_to and address in flow.roles:
            roles = flow.roles[address]
            if tracker.open or roles.opens:
                yield from ((each, address) for each in tracker.violations(roles))
                tracker.step(roles, address)
            if address in flow.successors:
                leads_to = flow.successors[address]
                break
            address += roles.facts.instruction.size
            if address in meetings:
                leads_to = {address}
        for target in leads_to:
            is_new = target not in entering
            if (entering.setdefault(target, Tracker(hazards)).absorb(tracker) or is_new) and target not in queued:
                heapq.heappush(pending, target)
                queued.add(target)


class _Reporter:
    def __init__(self, processor: Processor, image: Image, flow: ControlFlow) -> None:
        self.processor, self.image, self.flow, self.isa = processor, image, flow, instruction_set(processor)

    def cite(self, address: int) -> str:
        place = self.image.place_of(address)
        where = f"{place.path}:{place.line}" if place else self.image.label(address)
        return f"{where}: {self.isa.format(self.flow.roles[address].facts.instruction)}"

    def finding(self, violation: Violation, address: int) -> HazardReport:
        hazard, registers, (distance, earlier), needed = violation
        name = name_of(registers, self.processor)
        notes = [
            f"{each.verb} {name}" if name and each.verb and not each.is_interlude else "" for each in hazard.events
        ]
        verb = f"{hazard.events[-1].verb} it" if notes[-1] else "comes"
        if hazard.remedy:
            kind, notes[-1] = (
                FaultKind.WAIT,
                f"{verb} with no `{self.isa.format(self.isa.parse(hazard.remedy))}` before",
            )
        else:
            kind = FaultKind.HAZARD
            notes[-1] = f"{verb} after {distance} wait state{'s' * (distance != 1)}, and needs {needed}"
        texts = [self.cite(each) for each in (*earlier, address)]
        width = max(map(len, texts)) + 3
        lines = [(text.ljust(width) + note).rstrip() for text, note in zip(texts, notes, strict=True)]
        return HazardReport(kind, hazard.name, address, lines)
