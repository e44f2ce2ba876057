"""Inserts s_waitcnt wherever a result may not have arrived yet, or memory operations must have finished.

Each counter counts the operations of some kinds that are under way. Most finish in order, so one is known to be done
when the counter is down to the number issued after it: its age.
"""

from collections.abc import Iterable

from wavecheck.backends.amdgpu.codegen import dataflow
from wavecheck.backends.amdgpu.codegen.mir import LOCAL, Effect, MachineFunction, MachineInstr, Register
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.amdgpu.isa.units import Unit
from wavecheck.backends.amdgpu.processors import Counter, Event

# Besides the registers that loads will write, each counter tracks the latest operation of these kinds.
ANY, UNORDERED, VOLATILE, SCALAR_LOAD = "any", "unordered", "volatile", "scalar load"
MARKERS = ("drain", "order")  # which have no code of their own
CACHE_EVENTS: dict[str, Event] = {"buffer_wbl2": "store", "global_wb": "store", "global_inv": "load"}  # that count


class Ages(dict[tuple[Counter, Register | str], int]):
    def copy(self) -> "Ages":
        return Ages(self)

    def absorb(self, other: "Ages") -> bool:
        younger = {key: age for key, age in other.items() if age < self.get(key, age + 1)}
        self.update(younger)
        return bool(younger)


def insert_waits(function: MachineFunction) -> None:
    waits = _Waits(function.target)
    dataflow.rewrite(function, Ages(), waits.visit)
    if not function.is_kernel:  # a caller may leave anything under way
        function.blocks[0].instructions[:0] = waits.instructions(dict.fromkeys(waits.processor.counters, 0))


class _Waits:
    def __init__(self, target: Subtarget) -> None:
        self.target, self.processor = target, target.processor

    def visit(self, ages: Ages, instruction: MachineInstr) -> list[MachineInstr]:
        counts = self._wait(ages, self._awaited(instruction)) if ages else {}
        code = self.instructions(counts) if counts else []
        self._issue(ages, instruction)
        return code if instruction.op in MARKERS else [*code, instruction]

    def instructions(self, counts: dict[Counter, int]) -> list[MachineInstr]:
        named = {counter.name: count for counter, count in counts.items()}
        if self.processor.has("split-counters"):
            return [MachineInstr(f"s_wait_{name}", uses=[f"{count:#x}"]) for name, count in named.items()]
        fields = " ".join(f"{name}({count})" for name, count in named.items() if name != "vscnt")
        code = [MachineInstr("s_waitcnt", uses=[fields])] if fields else []
        if "vscnt" in named:
            code.append(MachineInstr("s_waitcnt_vscnt", uses=["null", f"{named['vscnt']:#x}"]))
        return code

    def _awaited(self, instruction: MachineInstr) -> list[Register | str]:
        awaited: list[Register | str] = [*instruction.read(), *instruction.written()]
        access = instruction.access
        if instruction.op in ("drain", "s_setpc_b64"):
            awaited.append(ANY)
        if instruction.effect > Effect.NONE and instruction.op != "s_endpgm":
            awaited.append(VOLATILE)
        if access and (access.operation or not instruction.defs) and self.target.unit(instruction.op) is Unit.VMEM:
            awaited.append(SCALAR_LOAD)  # which goes through another cache, and could be overtaken
        return awaited

    def _wait(self, ages: Ages, awaited: Iterable[Register | str]) -> dict[Counter, int]:
        counts = {}
        for counter in self.processor.counters:
            if (counter, ANY) in ages and (
                found := [ages[counter, each] for each in awaited if (counter, each) in ages]
            ):
                count = counts[counter] = 0 if (counter, UNORDERED) in ages else min(found)
                for key in [key for key, age in ages.items() if age >= count and key[0] is counter]:
                    del ages[key]
        return counts

    def _issue(self, ages: Ages, instruction: MachineInstr) -> None:
        unit, access = self.target.unit(instruction.op), instruction.access
        items: list[Register | str] = [ANY]
        events: list[Event]
        if unit is Unit.SMEM:
            events = ["smem"]
            items += (UNORDERED, SCALAR_LOAD)
        elif unit is Unit.LDS:
            events = ["lds"]
        elif unit is Unit.VMEM and access:
            events = ["load" if instruction.defs else "store"]
            if self.target.forms(instruction.op).general.encoding == "FLAT":
                events.append("lds")
                items.append(UNORDERED)
        elif instruction.op in CACHE_EVENTS:
            events = [CACHE_EVENTS[instruction.op]]
        else:
            return
        if access and access.volatile and access.space != LOCAL:
            items.append(VOLATILE)
        for counter in map(self.processor.counter_for, events):
            for key, age in ages.items():
                if key[0] is counter:
                    ages[key] = min(age + 1, counter.limit - 1)
            ages.update({(counter, item): 0 for item in (*items, *instruction.written())})
