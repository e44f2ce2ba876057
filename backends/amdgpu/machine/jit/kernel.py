"""A kernel, as `backends.jit` sees it."""

import pickle
from dataclasses import replace
from functools import cached_property

from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.jit.premises import KernelPremises
from wavecheck.backends.jit.graph import Graph
from wavecheck.backends.jit.tiers import MOST_INSTRUCTIONS, Traits

_COMMUTING = ("add", "sub", "and", "or", "xor", "min", "max", "smin", "smax", "umin", "umax")


class AmdgpuKernel:
    def __init__(self, source: Code, premises: KernelPremises) -> None:
        self.source, self.premises, self.start = source, premises, premises.start

    @cached_property
    def code(self) -> Code:
        """With its own blocks, which may end at each entry."""
        return Code(self.source.processor, self.source.image)

    @cached_property
    def steps(self) -> list[Step]:
        """It follows branches but not calls, and gives up soon after `MOST_INSTRUCTIONS`."""
        steps: dict[int, Step] = {}
        pending = [self.start.pc]
        while pending and len(steps) <= MOST_INSTRUCTIONS:
            block = [] if (address := pending.pop()) in steps else self.source.steps_from(address, self.start.mode, 1)
            for step in block:
                steps[address] = step
                pending += [] if step.target is None else [step.target]
                pending += [] if _has(step, "ends-path") else [step.next]
        return list(steps.values())

    @cached_property
    def may_stray(self) -> bool:
        """Whether the interpreter may take a wave where the proof of waits has not been."""
        strays = (
            step.usage.is_flat or _has(step, "calls") or _operation(step).startswith("s_set") for step in self.steps
        )
        return len(self.steps) >= MOST_INSTRUCTIONS or any(strays)

    def identity(self) -> bytes:
        code = [(each.address, bytes(each.data)) for each in self.source.image.segments if each.executable]
        processor = replace(self.source.processor, features=frozenset()), sorted(self.source.processor.features)
        return pickle.dumps((repr((processor, self.premises)), code))

    def traits(self) -> Traits:
        steps = self.steps
        if any(_has(step, "calls") for step in steps):
            steps = self._all_steps()
        atomics = [step for step in steps if _has(step, "atomic") or _has(step, "lds-atomic")]
        loops = [(step.target, step.address) for step in steps if step.target is not None]
        retries = any(first <= each.address <= last for each in atomics if each.usage.writes for first, last in loops)
        polls = any(step.usage.polls for step in steps)
        products = sum(_operation(step).startswith(("v_mfma", "v_wmma")) for step in self.steps)
        return Traits(len(self.steps), polls or not _commute(atomics), polls, retries, products)

    def _all_steps(self) -> list[Step]:
        """Any function may be called."""
        image, mode = self.source.image, self.start.mode
        starts = sorted({image.addresses[name] for name in image.symbols} | {self.start.pc})
        found: dict[int, Step] = {}
        for start in starts:
            found |= {} if start in found else {s.address: s for s in self.source.steps_from(start, mode, 1 << 16)}
        return list(found.values())

    def record(self, has_halves: bool) -> Graph:
        from wavecheck.backends.amdgpu.machine.jit.blocks import record  # slow to import

        return record(self.code, self.premises, {step.target for step in self.steps}, has_halves)


def _operation(step: Step) -> str:
    return step.instruction.opcode.operation if step.instruction else ""


def _has(step: Step, trait: str) -> bool:
    return bool(step.instruction and step.instruction.opcode.has(trait))


def _commute(atomics: list[Step]) -> bool:
    """Whether all are one operation on integers, whose order nobody learns."""
    words = [_operation(step).split("_") for step in atomics]
    names = {word for each in words for word in each if word in _COMMUTING}
    are_plain = all(
        set(each) & names and not {"f16", "bf16", "f32", "f64", "clamp", "cond"} & set(each) for each in words
    )
    return are_plain and len(names) <= 1 and not any(step.usage.writes for step in atomics)
