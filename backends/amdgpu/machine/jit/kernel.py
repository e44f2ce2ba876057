"""A kernel, as `backends.jit` sees it."""

import pickle
from dataclasses import replace
from functools import cached_property, lru_cache

from wavecheck.backends.amdgpu.hazards.flow import ControlFlow
from wavecheck.backends.amdgpu.machine.code import Code, Step
from wavecheck.backends.amdgpu.machine.jit.premises import KernelPremises
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.jit.graph import Graph
from wavecheck.backends.jit.tiers import MOST_INSTRUCTIONS, Traits

_COMMUTING = {"add", "sub", "and", "or", "xor", "min", "max", "smin", "smax", "umin", "umax"}
_INEXACT = {"f16", "bf16", "f32", "f64", "clamp", "cond"}


class AmdgpuKernel:
    def __init__(self, source: Code, premises: KernelPremises) -> None:
        self.source, self.premises, self.start = source, premises, premises.start

    @cached_property
    def code(self) -> Code:
        """With its own blocks, which may end at each entry."""
        return Code(self.source.processor, self.source.image)

    @cached_property
    def _own_steps(self) -> list[Step]:
        return self._steps_from([self.start.pc])

    @cached_property
    def _calls(self) -> dict[int, set[int]]:
        """By its address, where each call or return may lead, as far as the code tells."""
        if not any(_has(step, "calls") for step in self._own_steps):
            return {}
        flow = ControlFlow(self.source.processor, self.source.image, self.start.pc)
        return {
            at: flow.successors[at] for at, roles in flow.roles.items() if roles.facts.instruction.opcode.has("calls")
        }

    @cached_property
    def _steps(self) -> list[Step]:
        targets = [target for each in self._calls.values() for target in each]
        return self._steps_from([*targets, self.start.pc]) if targets else self._own_steps

    def _steps_from(self, pending: list[int]) -> list[Step]:
        """It follows branches, and gives up soon after `MOST_INSTRUCTIONS`."""
        steps: dict[int, Step] = {}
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
        strays = (step.usage.is_flat or _has(step, "sets-register") for step in self._steps)
        return bool(self._calls) or len(self._steps) >= MOST_INSTRUCTIONS or any(strays)

    def identity(self) -> bytes:
        code = [(each.address, bytes(each.data)) for each in self.source.image.segments if each.executable]
        return pickle.dumps((_described(self.source.processor), repr(self.premises), code))

    def traits(self) -> Traits:
        steps = self._steps
        atomics = [step for step in steps if _has(step, "atomic") or _has(step, "lds-atomic")]
        loops = [(step.target, step.address) for step in steps if step.target is not None]
        retries = any(first <= each.address <= last for each in atomics if each.usage.writes for first, last in loops)
        polls, is_all_known = any(step.usage.polls for step in steps), all(self._calls.values())
        products = sum(_has(step, "dense-product") for step in steps)
        return Traits(
            len(steps), polls or not (is_all_known and all(map(_commutes, atomics))), polls, retries, products
        )

    def record(self, has_halves: bool) -> Graph:
        from wavecheck.backends.amdgpu.machine.jit.blocks import record  # slow to import

        return record(self.code, self.premises, self._steps, self._calls, has_halves)


@lru_cache(maxsize=16)
def _described(processor: Processor) -> str:
    """The same in each process, as the text of a set is not."""
    return repr((replace(processor, features=frozenset()), sorted(processor.features)))


def _operation(step: Step) -> str:
    return step.instruction.opcode.operation if step.instruction else ""


def _has(step: Step, trait: str) -> bool:
    return bool(step.instruction and step.instruction.opcode.has(trait))


def _commutes(atomic: Step) -> bool:
    """Whether it is an operation on integers whose order nobody learns."""
    words = set(_operation(atomic).split("_"))
    return bool(words & _COMMUTING) and not (words & _INEXACT or atomic.usage.writes)
