"""What the evaluator works out about a function once, before it runs it."""

from collections import defaultdict
from functools import lru_cache

from wavecheck.backends.ir.model import Block, Function, Value


class Plan:
    def __init__(self, function: Function) -> None:
        self._predecessors: dict[Block, list[Block]] = defaultdict(list)
        for block in function.blocks:
            for successor in block.successors:
                self._predecessors[successor].append(block)
        # Running the first block in this order at which any thread waits makes threads meet again where paths join.
        self.loops: list[list[Block]] = []  # each with its header first
        self.order = self._loops_together(_reverse_postorder(function.blocks[0]))
        self.rank = {block: rank for rank, block in enumerate(self.order)}
        self.has_plain_loops = all(map(self._is_plain, self.loops))
        self.phis = {block: [each for each in block.instructions if each.opcode == "phi"] for block in self.order}
        starts = (each for each in function.instructions() if each.callee and "llvm.lifetime.start" in each.callee.name)
        self.born_dead = {each.operands[0] for each in starts}  # allocas that live only between markers
        self.live_out: set[Value] = set()  # used outside the block that defines them
        for block in self.order:
            here = set(block.instructions)
            for instruction in block.instructions:
                used = [*instruction.operands, *([instruction.call.callee] if instruction.call else [])]
                self.live_out.update(each for each in used if instruction.opcode == "phi" or each not in here)

    def _loops_together(self, blocks: list[Block]) -> list[Block]:
        """Refine a reverse postorder so that all of a loop comes before its exits (Kosaraju's algorithm, nested)."""
        ordered, rank = [], {block: rank for rank, block in enumerate(blocks)}
        remaining = set(blocks)
        for header in blocks:
            if header not in remaining:
                continue
            remaining.remove(header)
            loop = [header]
            for block in loop:
                found = remaining.intersection(self._predecessors[block])
                remaining -= found
                loop.extend(found)
            if len(loop) > 1 or header in header.successors:
                self.loops.append(loop)
            ordered += [header, *self._loops_together(sorted(loop[1:], key=rank.__getitem__))]
        return ordered

    def _is_plain(self, loop: list[Block]) -> bool:
        """With one way in, one back and one place to go on, there is no doubt about which threads run together."""
        inside = set(loop)
        entries = {block for block in loop if not inside.issuperset(self._predecessors[block])}
        exits = {target for block in loop for target in block.successors} - inside
        return len(entries) == 1 and len(exits) <= 1 and len(inside.intersection(self._predecessors[loop[0]])) == 1


@lru_cache(maxsize=256)
def plan_of(function: Function) -> Plan:
    return Plan(function)


def _reverse_postorder(entry: Block) -> list[Block]:
    finished, seen, path = [], {entry}, [(entry, iter(entry.successors))]
    while path:
        successors = path[-1][1]
        if successor := next((each for each in successors if each not in seen), None):
            seen.add(successor)
            path.append((successor, iter(successor.successors)))
        else:
            finished.append(path.pop()[0])
    return finished[::-1]
