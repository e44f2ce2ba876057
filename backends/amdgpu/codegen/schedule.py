"""A list scheduler for allocated code. It starts the longest chains first, and fills their stalls with other work."""

import heapq
from dataclasses import dataclass, field

from wavecheck.backends.amdgpu.codegen.convention import RESERVED
from wavecheck.backends.amdgpu.codegen.mir import SCC, Access, Effect, Function, Instruction, Register

VECTOR_MEMORY_LATENCY, SHORT_MEMORY_LATENCY = 80, 16  # in instructions


@dataclass(eq=False, slots=True)
class Node:
    instruction: Instruction
    position: int
    successors: dict["Node", int] = field(default_factory=dict)  # with the latency of each edge
    unmet: int = 0  # predecessors not yet scheduled
    earliest: int = 0
    height: int = 0  # the longest chain of latencies that starts here

    def follow(self, earlier: "Node | None", latency: int = 0) -> None:
        if earlier is not None and earlier is not self:
            self.unmet += self not in earlier.successors
            earlier.successors[self] = max(latency, earlier.successors.get(self, 0))


def schedule(function: Function) -> None:
    for block in function.blocks:
        code: list[Instruction] = []
        region: list[Instruction] = []
        for instruction in block.instructions:
            if instruction.effect is Effect.BOUNDARY:
                code += [*_schedule_region(region), instruction]
                region = []
            else:
                region.append(instruction)
        block.instructions = code + _schedule_region(region)


def _latency(instruction: Instruction) -> int:
    if instruction.op.startswith(("buffer_", "global_", "flat_")):
        return VECTOR_MEMORY_LATENCY
    return SHORT_MEMORY_LATENCY if instruction.op.startswith(("ds_", "s_load")) else 1


def _is_volatile(instruction: Instruction) -> bool:
    return isinstance(instruction.detail, Access) and instruction.detail.volatile


def _dependences(region: list[Instruction]) -> list[Node]:
    nodes = [Node(instruction, position) for position, instruction in enumerate(region)]
    writers: dict[Register | None, Node] = {}  # None stands for memory
    readers: dict[Register | None, list[Node]] = {}
    for node in nodes:
        instruction = node.instruction
        reads: list[Register | None] = [*instruction.read()]
        writes: list[Register | None] = [*instruction.written()]
        if any(register not in RESERVED and register is not SCC for register in writes):
            node.height = _latency(instruction)  # the code after the region may be waiting for it
        for register in reads:
            if register in writers:
                node.follow(writers[register], _latency(writers[register].instruction))
        if instruction.effect >= Effect.READS:
            last = writers.get(None)
            must_finish = last and _is_volatile(last.instruction) and isinstance(instruction.detail, Access)
            node.follow(last, _latency(last.instruction) if last and must_finish else 0)
            (reads if instruction.effect is Effect.READS else writes).append(None)
        for register in reads:
            readers.setdefault(register, []).append(node)
        for register in writes:
            for earlier in (writers.get(register), *readers.pop(register, ())):
                node.follow(earlier)
            writers[register] = node
    for node in reversed(nodes):
        node.height = max([node.height, *(latency + later.height for later, latency in node.successors.items())])
    return nodes


def _schedule_region(region: list[Instruction]) -> list[Instruction]:
    """Among equals, one that reads the result of the last goes first, and then the earliest."""
    if len(region) < 2:
        return region
    nodes, code, cycle = _dependences(region), [], 0
    stalled = [(0, node.position) for node in nodes if not node.unmet]
    ready: list[tuple[int, int]] = []
    freed: list[Node] = []
    while stalled or ready or freed:
        if not ready and not freed:
            cycle = max(cycle, stalled[0][0])
        while stalled and stalled[0][0] <= cycle:
            position = heapq.heappop(stalled)[1]
            heapq.heappush(ready, (-nodes[position].height, position))
        freed.sort(key=lambda node: (-node.height, node.position))
        if freed and (not ready or freed[0].height >= -ready[0][0]):
            chosen = freed.pop(0)
        else:
            chosen = nodes[heapq.heappop(ready)[1]]
        for node in freed:
            heapq.heappush(ready, (-node.height, node.position))
        code.append(chosen.instruction)
        freed = []
        for node, latency in chosen.successors.items():
            node.earliest, node.unmet = max(node.earliest, cycle + latency), node.unmet - 1
            if not node.unmet and latency and node.earliest <= cycle + 1:
                freed.append(node)
            elif not node.unmet:
                heapq.heappush(stalled, (node.earliest, node.position))
        cycle += 1
    return code
