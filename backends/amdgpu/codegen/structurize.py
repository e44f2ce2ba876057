"""Puts the blocks in the order in which a wave will visit them.

Afterwards every loop has one preheader, one header and one latch, and its blocks stand together. Every other edge
points forwards, and the blocks that one block dominates follow it. No code is duplicated.
"""

from wavecheck.backends.amdgpu.codegen.graphs import components, postorder, reverse_postorder
from wavecheck.backends.amdgpu.codegen.mir import (
    TRUE,
    Bank,
    Effect,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    MachineLoop,
    Register,
    Word,
    define,
)
from wavecheck.backends.errors import Unsupported

MAX_LOOP_DEPTH = 100


def structurize(function: MachineFunction) -> None:
    entry = function.blocks[0]
    last = next(block for block in function.blocks if not block.successors)
    _find_loops(function, function.blocks, None, last)
    order = reverse_postorder(entry, lambda block: block.successors)
    function.blocks = order
    function.number_blocks()
    children = _find_parents(order)
    function.blocks = postorder([entry], lambda block: reversed(children[block]), set())[::-1]
    function.number_blocks()


def _find_loops(
    function: MachineFunction, region: list[MachineBlock], outer: MachineLoop | None, last: MachineBlock
) -> None:
    """The cycles in a region that do not pass through its header are its loops."""
    header = outer.header if outer else None
    for cycle in components(region, lambda block: [each for each in block.successors if each is not header]):
        if len(cycle) == 1 and (cycle[0] is header or cycle[0] not in cycle[0].successors):
            continue
        loop = _make_loop(cycle, outer, last)
        if loop.depth > MAX_LOOP_DEPTH:
            raise Unsupported(f"loops nested more than {MAX_LOOP_DEPTH} deep")
        function.loops.append(loop)
        _find_loops(function, cycle, loop, last)


def _make_loop(cycle: list[MachineBlock], outer: MachineLoop | None, last: MachineBlock) -> MachineLoop:
    """Adds the blocks that it makes to `cycle`."""
    inside = set(cycle)
    entries = [block for block in cycle if not inside.issuperset(block.predecessors)]
    header = entries[0] if len(entries) == 1 else _single_entry(entries, cycle, outer)
    inside = set(cycle)
    entering = [block for block in header.predecessors if block not in inside]
    returning = [block for block in header.predecessors if block in inside]
    preheader = entering[0]
    if len(entering) > 1 or len(preheader.successors) > 1:
        preheader = _funnel(entering, header)
        preheader.loop = outer
    latch = returning[0]
    if len(returning) > 1 or any(block in inside for block in latch.successors if block is not header):
        latch = _funnel(returning, header)
        cycle.append(latch)
        inside.add(latch)
    if all(inside.issuperset(block.successors) for block in cycle):
        _add_unused_exit(latch, last)
    loop = MachineLoop(preheader, header, latch, outer, outer.depth + 1 if outer else 1)
    for block in cycle:
        block.loop = loop
    return loop


def _funnel(origins: list[MachineBlock], target: MachineBlock) -> MachineBlock:
    """A new block, through which the edges from `origins` now reach `target`."""
    funnel, moved = MachineBlock(predecessors=list(origins)), set(origins)
    for origin in origins:
        origin.successors = [funnel if block is target else block for block in origin.successors]
    target.predecessors = [block for block in target.predecessors if block not in moved]
    funnel.link(target)
    for phi in target.phis():
        incoming = phi.incoming
        merged = Register()
        funnel.instructions.append(define("phi", merged, [incoming.pop(origin) for origin in origins], origins))
        phi.origins, phi.uses = (*incoming, funnel), [*incoming.values(), merged]
    return funnel


def _single_entry(entries: list[MachineBlock], cycle: list[MachineBlock], outer: MachineLoop | None) -> MachineBlock:
    """Make an irreducible cycle a loop. All edges to its entries meet in a hub, and a phi says where each was bound."""
    hub, inside, bound_for = MachineBlock(), set(cycle), {}
    for number, entry in enumerate(entries):
        for origin in list(entry.predecessors):
            step = _funnel([origin], entry)
            step.loop, bound_for[step] = outer, number
            if origin in inside:
                cycle.append(step)
    for entry in entries:
        for phi in entry.phis():
            incoming = phi.incoming
            carried = Register()
            hub.instructions.append(define("phi", carried, [incoming.get(step, 0) for step in bound_for], bound_for))
            phi.op, phi.uses, phi.origins = "copy", [carried], ()
        entry.predecessors = []
    for step in bound_for:
        step.link(hub)
    selector = Register()
    hub.instructions.append(define("phi", selector, bound_for.values(), bound_for))
    test = hub
    for number, entry in enumerate(entries[:-1]):
        cycle.append(test)
        rest, chosen = entries[-1] if number == len(entries) - 2 else MachineBlock(), Register(Bank.MASK)
        test.instructions += [define("cmp_eq_u32", chosen, [selector, number]), _branch(chosen)]
        test.link(entry, rest)
        test = rest
    return hub


def _branch(condition: Word) -> MachineInstr:
    return MachineInstr("branch", uses=[condition], effect=Effect.BOUNDARY)


def _add_unused_exit(latch: MachineBlock, last: MachineBlock) -> None:
    """With an edge that no lane takes, even an endless loop comes before the function's end."""
    latch.instructions.append(_branch(TRUE))
    latch.successors.append(last)
    last.predecessors.append(latch)
    for phi in last.phis():
        phi.add_incoming(latch, 0)


def _find_parents(order: list[MachineBlock]) -> dict[MachineBlock, list[MachineBlock]]:
    """The dominator tree, except that what follows a loop hangs from above the loop."""
    dominators: dict[MachineBlock, MachineBlock] = {}
    children: dict[MachineBlock, list[MachineBlock]] = {block: [] for block in order}
    for block in order[1:]:
        earlier = sorted(
            (each for each in block.predecessors if each.index < block.index), key=lambda each: -each.index
        )
        dominator = earlier[0]
        for other in earlier[1:]:
            while other is not dominator:
                if other.index > dominator.index:
                    other = dominators[other]
                else:
                    dominator = dominators[dominator]
        dominators[block] = parent = dominator
        while parent.loop and not _encloses(parent.loop, block):
            parent = parent.loop.preheader
        block.parent = parent
        children[parent].append(block)
    return children


def _encloses(loop: MachineLoop, block: MachineBlock) -> bool:
    inner = block.loop
    while inner and inner is not loop:
        inner = inner.parent
    return inner is loop
