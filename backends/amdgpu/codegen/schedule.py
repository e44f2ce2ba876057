"""A list scheduler for allocated code. It starts the longest chains first, and fills their stalls with other work."""

import heapq
from dataclasses import dataclass, field
from itertools import groupby

from wavecheck.backends.amdgpu.codegen.convention import reserved
from wavecheck.backends.amdgpu.codegen.mir import SCC, Effect, MachineFunction, MachineInstr, Register
from wavecheck.backends.amdgpu.codegen.target import Subtarget
from wavecheck.backends.amdgpu.isa.units import Unit

LATENCIES = {Unit.VMEM: 80, Unit.LDS: 16, Unit.SMEM: 16}  # in instructions; all others take 1


@dataclass(eq=False, slots=True)
class DagNode:
    instruction: MachineInstr
    position: int
    latency: int
    successors: dict["DagNode", int] = field(default_factory=dict)  # with the latency of each edge
    unmet: int = 0  # predecessors not yet scheduled
    earliest: int = 0
    height: int = 0  # the longest chain of latencies that starts here

    def follow(self, earlier: "DagNode | None", latency: int = 0) -> None:
        if earlier is not None and earlier is not self:
            self.unmet += self not in earlier.successors
            earlier.successors[self] = max(latency, earlier.successors.get(self, 0))


def schedule(function: MachineFunction) -> None:
    for block in function.blocks:
        block.instructions = schedule_block(block.instructions, function.target)


def schedule_block(code: list[MachineInstr], target: Subtarget) -> list[MachineInstr]:
    scheduled: list[MachineInstr] = []
    for is_boundary, run in groupby(code, lambda each: each.effect is Effect.BOUNDARY):
        region = list(run)
        scheduled += region if is_boundary else _schedule_region(region, target)
    return scheduled


def _dependences(region: list[MachineInstr], target: Subtarget) -> list[DagNode]:
    nodes = [DagNode(each, position, LATENCIES.get(target.unit(each.op), 1)) for position, each in enumerate(region)]
    writers: dict[Register | None, DagNode] = {}  # None stands for memory
    readers: dict[Register | None, list[DagNode]] = {}
    never_awaited = reserved(target) | {SCC}
    for node in nodes:
        instruction = node.instruction
        reads: list[Register | None] = [*instruction.read()]
        writes: list[Register | None] = [*instruction.written()]
        if any(register not in never_awaited for register in writes):
            node.height = node.latency  # the code after the region may be waiting for it
        for register in reads:
            if register in writers:
                node.follow(writers[register], writers[register].latency)
        if instruction.effect >= Effect.READS:
            last = writers.get(None)
            earlier_access = last.instruction.access if last and instruction.access else None
            node.follow(last, last.latency if last and earlier_access and earlier_access.volatile else 0)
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


def _schedule_region(region: list[MachineInstr], target: Subtarget) -> list[MachineInstr]:
    """Among equals, one that reads the result of the last goes first, and then the earliest."""
    if len(region) < 2:
        return region
    nodes, code, cycle = _dependences(region, target), [], 0
    stalled = [(0, node.position) for node in nodes if not node.unmet]
    ready: list[tuple[int, int]] = []
    freed: list[DagNode] = []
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
