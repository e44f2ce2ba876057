"""Orders a routine's blocks so that divergent threads reconverge, and finds which slots are live.

A block comes after all that lead to it, and a loop's blocks before any that follow the loop. Each loop
ends in a latch, where threads wait for those that are still in the same trip.
"""

from collections import defaultdict

from wavecheck.backends.ptx.machine import control
from wavecheck.backends.ptx.machine.code import Action, Block, Registers, Routine, Step, slot_bits
from wavecheck.backends.ptx.machine.thread_set import ThreadSet

_LONG = 16  # steps in a block that is worth leaving inactive threads out of


def arrange(routine: Routine) -> None:
    routine.blocks, rank = _ordered(routine.entry), 0
    for block in routine.blocks:
        block.rank, block.blank = rank, routine.blank
        rank = block.end_rank + 1
        block.is_costly |= len(block.steps) >= _LONG
    find_live(routine.blocks)


def _repeat(threads: ThreadSet, _: Registers) -> Block | None:
    return control.repeat(threads)


def _search(entry: Block) -> tuple[dict[Block, int], dict[Block, int]]:
    """When a depth-first search enters each block, and when it leaves. Both are in that order."""
    entered, left, stack = {entry: 0}, dict[Block, int](), [(entry, iter(entry.successors))]
    while stack:
        block, successors = stack[-1]
        following = next((each for each in successors if each not in entered), None)
        if following is None:
            left[block] = len(left)
            stack.pop()
        else:
            entered[following] = len(entered)
            stack.append((following, iter(following.successors)))
    return entered, left


def reachable(entry: Block) -> list[Block]:
    return list(_search(entry)[0])


def _ordered(entry: Block) -> list[Block]:
    """Havlak's loop nest, flattened in reverse postorder."""
    entered, left = _search(entry)
    predecessors: dict[Block, list[Block]] = defaultdict(list)
    for block in entered:
        for successor in block.successors:
            predecessors[successor].append(block)
    headers: dict[Block, Block] = {}  # of the innermost loop around each block, or around the loop that it heads
    shortcuts: dict[Block, Block] = {}
    latches: dict[Block, Block] = {}

    def outermost(block: Block) -> Block:
        path = []
        while block in shortcuts:
            path.append(block)
            block = shortcuts[block]
        shortcuts.update(dict.fromkeys(path, block))
        return block

    def reached_from(header: Block, blocks: list[Block]) -> list[Block]:
        return [each for each in blocks if entered[each] >= entered[header] and left[each] <= left[header]]

    for header in reversed(entered):
        if tails := reached_from(header, predecessors[header]):
            repeat = Step(_repeat, (), (), tails[0].end.instruction, Action.REPEAT)
            latch = latches[header] = Block(repeat, successors=[header])
            header.is_costly = True
            for tail in tails:
                tail.successors = [latch if each is header else each for each in tail.successors]
            while tails:
                if (member := outermost(tails.pop())) is not header:
                    headers[member] = shortcuts[member] = header
                    tails += reached_from(header, predecessors[member])

    members: dict[Block | None, list[Block]] = defaultdict(list, {header: [latch] for header, latch in latches.items()})
    for block in left:
        members[headers.get(block)].append(block)
    ordered, pending = [], members[None]
    while pending:
        ordered.append(pending.pop())
        pending += members.get(ordered[-1], ())
    return ordered


def find_live(blocks: list[Block]) -> None:
    kept: dict[Block, int] = {}  # a bit for each slot that the block does not write
    for block in blocks:
        inputs, written = set[int](), set[int]()
        for _, reads, writes, _, _ in (block.end, *reversed(block.steps)):
            inputs.difference_update(writes)
            inputs.update(reads)
            written.update(writes)
        block.inputs = [slot for slot in inputs if block.blank[slot] is None]
        block.live, kept[block] = slot_bits(block.inputs), ~slot_bits(written)
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            known = block.live
            for successor in block.successors:
                block.live |= successor.live & kept[block]
            changed |= block.live != known
