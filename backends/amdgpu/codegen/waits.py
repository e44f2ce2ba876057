"""Inserts s_waitcnt wherever a result may not have arrived yet, or memory operations must have finished.

Each counter counts the operations of some kinds that are under way. Most finish in order, so one is known to be done
when the counter is down to the number issued after it: its age.
"""

from collections.abc import Hashable, Iterable

from wavecheck.backends.amdgpu.codegen import dataflow
from wavecheck.backends.amdgpu.codegen.mir import LOCAL, Access, Effect, Function, Instruction
from wavecheck.backends.amdgpu.isa.counters import waitcnt_limits

# Besides the registers that loads will write, each counter tracks the latest operation of these kinds.
ANY, UNORDERED, VOLATILE, SCALAR_LOAD = "any", "unordered", "volatile", "scalar load"
COUNTERS = ("vmcnt", "lgkmcnt", "vscnt")
MARKERS = ("drain", "order")  # which have no code of their own


def insert_waits(function: Function) -> None:
    dataflow.rewrite(function, _Waits(function).visit)
    if not function.is_kernel:  # a caller may leave anything under way
        everything = {"vmcnt": 0, "expcnt": 0, "lgkmcnt": 0} | (
            {"vscnt": 0} if function.target.generation >= 10 else {}
        )
        function.blocks[0].instructions[:0] = _instructions(everything)


def _instructions(counts: dict[str, int]) -> list[Instruction]:
    fields = " ".join(f"{counter}({count})" for counter, count in counts.items() if counter != "vscnt")
    code = [Instruction("s_waitcnt", uses=[fields])] if fields else []
    return code + (
        [Instruction("s_waitcnt_vscnt", uses=["null", f"{counts['vscnt']:#x}"])] if "vscnt" in counts else []
    )


class _Waits:
    def __init__(self, function: Function) -> None:
        self.has_store_counter = function.target.generation >= 10
        self.limits = {**waitcnt_limits(function.target.processor), "vscnt": 63}

    def visit(self, ages: dataflow.Ages, instruction: Instruction) -> list[Instruction]:
        counts = self._wait(ages, self._awaited(instruction)) if ages else {}
        code = _instructions(counts) if counts else []
        self._issue(ages, instruction)
        return code if instruction.op in MARKERS else [*code, instruction]

    @staticmethod
    def _awaited(instruction: Instruction) -> list[Hashable]:
        awaited: list[Hashable] = [*instruction.read(), *instruction.written()]
        if instruction.op in ("drain", "s_setpc_b64"):
            awaited.append(ANY)
        if instruction.effect > Effect.NONE and instruction.op != "s_endpgm":
            awaited.append(VOLATILE)
        if "_store_" in instruction.op or "_atomic_" in instruction.op:
            awaited.append(SCALAR_LOAD)  # which goes through another cache, and could be overtaken
        return awaited

    @staticmethod
    def _wait(ages: dataflow.Ages, awaited: Iterable[Hashable]) -> dict[str, int]:
        counts = {}
        for counter in COUNTERS:
            found = (
                [ages[counter, item] for item in awaited if (counter, item) in ages] if (counter, ANY) in ages else []
            )
            if found:
                count = counts[counter] = 0 if (counter, UNORDERED) in ages else min(found)
                for key in [key for key, age in ages.items() if age >= count and _counter_of(key) == counter]:
                    del ages[key]
        return counts

    def _issue(self, ages: dataflow.Ages, instruction: Instruction) -> None:
        op, items = instruction.op, list[Hashable]((ANY,))
        vector = "vscnt" if self.has_store_counter and not instruction.defs else "vmcnt"
        if op.startswith(("s_load", "s_mem", "s_dcache")):
            counters = ["lgkmcnt"]
            items += (UNORDERED, SCALAR_LOAD)
        elif op.startswith("flat_"):
            counters = [vector, "lgkmcnt"]
            items.append(UNORDERED)
        elif op.startswith(("ds_", "global_", "buffer_load", "buffer_store")):
            counters = ["lgkmcnt" if op.startswith("ds_") else vector]
        else:
            return
        access = instruction.detail
        if isinstance(access, Access) and access.volatile and access.space != LOCAL:
            items.append(VOLATILE)
        for counter in counters:
            for key, age in ages.items():
                if _counter_of(key) == counter:
                    ages[key] = min(age + 1, self.limits[counter] - 1)
            ages.update({(counter, item): 0 for item in (*items, *instruction.written())})


def _counter_of(key: Hashable) -> object:
    assert isinstance(key, tuple)
    return key[0]
