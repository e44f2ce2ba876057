"""Telling the mutants that change behaviour from those that do not, by executing them."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from wavecheck.backends.errors import Refusal
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.trials import ILLEGAL_CODE
from wavecheck.harness.author.audit.mutations import Mutant, mutate
from wavecheck.harness.suite.compilation import LlcCompilation
from wavecheck.harness.verify.module import Verifier
from wavecheck.harness.verify.records import Effort, Record

_BATCH = 12  # functions, whose IR side the verifier keeps while their mutants run


class Executor:
    def __init__(self, compilation: LlcCompilation, assembly: str, path: str, seed: int) -> None:
        self.lines = assembly.split("\n")
        release, effort = compilation.toolchain.release, Effort(seed=seed, explain=False)
        self.verifier = Verifier(compilation.source, path, compilation.options, release, effort)
        self.functions = {function.name: function for function in self.verifier.functions}

    def batches(self, names: list[str]) -> Iterator[list[str]]:
        """Groups in which no function calls another, so that one run can try a mutant of each."""
        reach = {name: {each.name for each in Reach(self.functions[name]).definitions} for name in names}
        pending = names
        while pending:
            batch: list[str] = []
            for name in pending:
                if len(batch) < _BATCH and not any(name in reach[other] or other in reach[name] for other in batch):
                    batch.append(name)
            pending = [name for name in pending if name not in batch]
            yield batch

    def unchanged(self, names: list[str]) -> list[Record]:
        return self.verifier.check("\n".join(self.lines), functions=names)

    def verdicts(self, mutants: Mapping[str, list[Mutant]]) -> Iterator[tuple[Mutant, Record]]:
        """For the mutants of each function of a batch. Those that cannot be assembled or run are `skipped`."""
        queues = [deque(each) for each in mutants.values()]
        while together := [queue.popleft() for queue in queues if queue]:
            yield from self._try(together)

    def _try(self, mutants: list[Mutant]) -> Iterator[tuple[Mutant, Record]]:
        by_name = {mutant.function: mutant for mutant in mutants}
        try:
            records = self.verifier.check(mutate(self.lines, mutants), functions=by_name)
        except Refusal as refusal:
            if len(mutants) == 1:
                yield mutants[0], Record(mutants[0].function, "skipped", refusal.message)
            for mutant in mutants if len(mutants) > 1 else ():
                yield from self._try([mutant])
        else:
            for record in records:
                is_illegal = record.reason == ILLEGAL_CODE
                yield by_name[record.name], replace(record, verdict="skipped") if is_illegal else record
