"""A branch reaches 128 KiB. One that must go further hops over islands, each a branch that other code steps over."""

from wavecheck.backends.amdgpu.codegen.emit.instructions import LONGEST_INSTRUCTION, Printer
from wavecheck.backends.amdgpu.codegen.mir import Effect, MachineBlock, MachineFunction, MachineInstr

STRETCH = 40 * 1024  # the bytes of code between two islands


def shorten_branches(function: MachineFunction) -> None:
    ops = [instruction.op for instruction in function.instructions()]
    if len(function.blocks) == 1 or (2 * LONGEST_INSTRUCTION * len(ops) < 3 * STRETCH and "asm" not in ops):
        return
    stretches = _cut(function)
    places = {block: index for index, stretch in enumerate(stretches) for block in stretch}
    islands: list[dict[MachineBlock, MachineBlock]] = [
        {} for _ in stretches
    ]  # after each stretch: the hop towards each target

    def within_reach(origin: int, target: MachineBlock) -> MachineBlock:
        """What to branch to from a stretch, or from the island after it."""
        if abs(places[target] - origin) <= 1:
            return target
        stop = origin + (1 if places[target] > origin else -1)
        if target not in islands[stop]:
            islands[stop][target] = MachineBlock(instructions=[_jump(within_reach(stop, target))])
        return islands[stop][target]

    for block, index in places.items():
        for instruction in block.instructions:
            if instruction.destination:
                instruction.destination = within_reach(index, instruction.destination)
    function.blocks = []
    for stretch, island, following in zip(stretches, islands, [*stretches[1:], []], strict=True):
        if island:
            stretch[-1].instructions.append(_jump(following[0]))
        function.blocks += [*stretch, *island.values()]
    function.number_blocks()


def _jump(target: MachineBlock) -> MachineInstr:
    return MachineInstr("s_branch", effect=Effect.BOUNDARY, destination=target)


def _cut(function: MachineFunction) -> list[list[MachineBlock]]:
    printer, size = Printer(function, 0), 0
    stretches: list[list[MachineBlock]] = [[]]
    for block in function.blocks:
        code, block.instructions = block.instructions, []
        stretches[-1].append(block)
        for instruction in code:
            if size >= STRETCH:
                stretches.append([MachineBlock()])
                size = 0
            stretches[-1][-1].instructions.append(instruction)
            size += printer.lines(instruction)[1]
    return stretches
