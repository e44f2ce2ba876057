"""Follows one path through code, and knows which hazards are open at each point."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

from wavecheck.backends.amdgpu.hazards.facts import SGPRS, Facts, facts_of
from wavecheck.backends.amdgpu.hazards.rules import Hazard, Restriction, Select
from wavecheck.backends.amdgpu.hazards.table import HAZARDS, RESTRICTIONS
from wavecheck.backends.amdgpu.isa.model import Instruction, Opcode
from wavecheck.backends.amdgpu.processors import Processor

Stage: TypeAlias = tuple[Hazard, int]  # a hazard, and the position of one of its events


@dataclass(eq=False, slots=True)
class Roles:
    """The part that one instruction plays in a processor's hazards, each with its registers."""

    facts: Facts
    opens: list[tuple[Stage, int]]  # as an event before the last
    consumes: dict[Stage, int]  # by the producer's stage
    ends: dict[Stage, int]
    breaks: Restriction | None


class RuleBook:
    """The rules that hold on one processor."""

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        features = {*processor.features, f"wavefrontsize{processor.wave_size}"}
        if processor.has("xnack-support") and processor.xnack is not False:
            features.add("xnack")

        def holds(wanted: list[str]) -> bool:
            return all((name.lstrip("!") in features) != name.startswith("!") for name in wanted)

        self.hazards = [hazard for hazard in HAZARDS if holds(hazard.features)]
        self._restrictions = [rule for rule in RESTRICTIONS if holds(rule.on.split())]
        self._candidates = cache(self._events_of)

    def _events_of(self, opcode: Opcode) -> tuple[list[tuple[Stage, Select]], ...]:
        opens, consumes, ends = (list[tuple[Stage, Select]]() for _ in range(3))
        for hazard in self.hazards:
            *earlier, consumer = hazard.events
            if consumer.applies_to(opcode):
                consumes.append(((hazard, len(earlier) - 1), consumer.registers))
            for position, event in enumerate(earlier):
                if event.applies_to(opcode):
                    opens.append(((hazard, position), event.registers))
                ends += [((hazard, position), end.registers) for end in event.ended_by if end.applies_to(opcode)]
        return opens, consumes, ends

    def roles(self, instruction: Instruction) -> Roles:
        facts = facts_of(instruction, self.processor)
        opens, consumes, ends = (
            [(stage, registers) for stage, select in events if (registers := select(facts))]
            for events in self._candidates(instruction.opcode)
        )
        ended: dict[Stage, int] = {}
        for stage, registers in ends:
            ended[stage] = ended.get(stage, 0) | registers
        applying = (rule for rule in self._restrictions if rule.opcodes.includes(instruction.opcode))
        broken = next((rule for rule in applying if rule.is_broken_by(facts)), None)
        return Roles(facts, opens, dict(consumes), ended, broken)


@cache
def rule_book(processor: Processor) -> RuleBook:
    return RuleBook(processor)


class Danger(NamedTuple):
    """Registers to which the first events of a hazard have happened."""

    registers: int
    latest: Facts | None  # the instruction of the last of them, if the wait depends on it


class Trail(NamedTuple):
    distance: int
    addresses: tuple[int, ...]  # of the instruction of each event


class Violation(NamedTuple):
    hazard: Hazard
    registers: int
    trail: Trail
    needed: int | None  # the distance, if any is enough


class Tracker:
    def __init__(self, hazards: Collection[Hazard]) -> None:
        self.hazards = hazards  # those to keep track of
        self.open: dict[Stage, dict[Danger, Trail]] = {}

    def copy(self) -> "Tracker":
        other = Tracker(self.hazards)
        other.open = {stage: dict(dangers) for stage, dangers in self.open.items()}
        return other

    def absorb(self, other: "Tracker") -> bool:
        """Where paths meet, the nearest event counts. Returns whether that has changed anything."""
        changed = False
        for stage, dangers in other.open.items():
            known = self.open.setdefault(stage, {})
            for danger, trail in dangers.items():
                if danger not in known or trail.distance < known[danger].distance:
                    known[danger], changed = trail, True
        return changed

    def violations(self, roles: Roles) -> Iterator[Violation]:
        """What would go wrong if this instruction came next."""
        for stage, used in roles.consumes.items():
            for danger, trail in self.open[stage].items() if stage in self.open else ():
                if (danger.registers & used).bit_count() >= stage[0].overlap:
                    needed = _needed(stage[0], danger, roles.facts)
                    if needed is None or trail.distance < needed:
                        yield Violation(stage[0], danger.registers & used, trail, needed)

    def unsettled(self, reader: Facts) -> Iterator[Violation]:
        """What code that we cannot see could run into, if it began now with an instruction like this one."""
        for (hazard, position), dangers in self.open.items():
            is_producer = position == len(hazard.lifetimes) - 1
            for danger, trail in dangers.items():
                needed = _needed(hazard, danger, reader) if is_producer else hazard.lifetimes[position]
                if (is_producer and needed is None) or trail.distance < (needed or 0):
                    yield Violation(hazard, danger.registers, trail, needed)

    def assume_unknown_past(self) -> None:
        """Code that we cannot see has settled all that can be. But what no distance or wait ends may have happened."""
        for hazard in self.hazards:
            if len(hazard.lifetimes) > 1 and hazard.lifetimes[0] is None:
                self.open[hazard, 0] = {Danger(SGPRS, None): Trail(0, (0,))}

    def step(self, roles: Roles, address: int = 0) -> None:
        opens = [each for each in roles.opens if each[0][0] in self.hazards]
        opened = [(stage, self._advanced(stage, registers, roles.facts, address)) for stage, registers in opens]
        for stage in list(self.open):
            self._age(stage, roles)
        for stage, dangers in opened:
            self._add(stage, dangers)
        for (hazard, position), registers in opens:
            if hazard.events[position].may_coincide:
                self._add((hazard, position), self._advanced((hazard, position), registers, roles.facts, address))

    def _advanced(self, stage: Stage, registers: int, facts: Facts, address: int) -> dict[Danger, Trail]:
        hazard, position = stage
        event, latest = hazard.events[position], facts if callable(hazard.wait_states) else None
        if position == 0:
            return {Danger(registers, latest): Trail(0, (address,))}
        found: dict[Danger, Trail] = {}
        for (earlier, before), trail in self.open.get((hazard, position - 1), {}).items():
            if shared := earlier & (~facts.writes if event.is_interlude else registers):
                shared |= registers if event.joins else 0
                distance = trail.distance + _distance(hazard, facts) if event.keeps_counting else 0
                danger = Danger(shared, before if event.keeps_counting else latest)
                found[danger] = Trail(distance, (*trail.addresses, address))
        return found

    def _add(self, stage: Stage, dangers: dict[Danger, Trail]) -> None:
        """A later event takes over the registers of an earlier one."""
        hazard, position = stage
        known = self.open.get(stage)
        if known is None:
            if dangers:
                self.open[stage] = dangers
            return
        for danger in dangers if not hazard.events[position].is_interlude else ():
            _remove(known, danger.registers)
        known.update(dangers)

    def _age(self, stage: Stage, roles: Roles) -> None:
        hazard, position = stage
        dangers, lifetime = self.open[stage], hazard.lifetimes[position]
        if stage in roles.ends:
            _remove(dangers, roles.ends[stage])
        if lifetime is not None and (passed := _distance(hazard, roles.facts)):
            dangers = self.open[stage] = {
                danger: Trail(distance + passed, addresses)
                for danger, (distance, addresses) in dangers.items()
                if distance + passed < lifetime
            }
        if not dangers:
            del self.open[stage]


def _needed(hazard: Hazard, danger: Danger, consumer: Facts) -> int | None:
    if not callable(hazard.wait_states):
        return hazard.wait_states
    assert danger.latest
    return hazard.wait_states(danger.latest, consumer)


def _distance(hazard: Hazard, facts: Facts) -> int:
    return hazard.counts(facts) if hazard.counts else facts.wait_states


def _remove(dangers: dict[Danger, Trail], registers: int) -> None:
    for danger in [each for each in dangers if each.registers & registers]:
        trail = dangers.pop(danger)
        if rest := danger.registers & ~registers:
            dangers.setdefault(Danger(rest, danger.latest), trail)
