"""Takes work out of loops: what does not change is computed before them, and addresses step instead of multiplying."""

from wavecheck.backends.amdgpu.codegen.mir import (
    ONES,
    Effect,
    MachineFunction,
    MachineInstr,
    MachineLoop,
    Operand,
    Register,
    Word,
    define,
    definition_of,
    words_of,
)


def optimize_loops(function: MachineFunction) -> None:
    replacements: dict[Register, Word] = {}
    for loop in reversed(function.loops):
        varying = _hoist(function, loop)
        for block in function.blocks[loop.header.index : loop.latch.index + 1]:
            for instruction in list(block.instructions) if block.loop is loop else ():
                if stepped := _as_induction(loop, instruction, varying):
                    replacements[instruction.written()[0]] = stepped
                    varying.add(stepped)
    function.replace_values(replacements)


def _hoist(function: MachineFunction, loop: MachineLoop) -> set[Register]:
    """Returns the values that stay in the loop."""
    varying: set[Register] = set()
    for block in function.blocks[loop.header.index : loop.latch.index + 1]:
        kept = []
        for instruction in block.instructions:
            reads = instruction.read()
            if instruction.effect is Effect.NONE and instruction.op != "phi" and varying.isdisjoint(reads):
                loop.preheader.instructions.append(instruction)
            else:
                kept.append(instruction)
                varying.update(instruction.written())
        block.instructions = kept
    return varying


def _counter(loop: MachineLoop, operand: Operand) -> tuple[Word, int] | None:
    """The start and the step of a value that grows by a constant in each turn."""
    phi = definition_of(operand, "phi")
    if phi is None or set(phi.origins) != {loop.preheader, loop.latch}:
        return None
    incoming = phi.incoming
    increment = definition_of(incoming[loop.latch], "add")
    if increment is None or increment.uses[0] is not operand or not isinstance(increment.uses[1], int):
        return None
    return words_of(incoming[loop.preheader])[0], increment.uses[1]


def _as_induction(loop: MachineLoop, addition: MachineInstr, varying: set[Register]) -> Register | None:
    """A phi to replace `base + (counter << shift)`."""
    if addition.op != "add" or addition.uses[0] in varying or not (scaled := definition_of(addition.uses[1], "shl")):
        return None
    counter, shift = _counter(loop, scaled.uses[0]), scaled.uses[1]
    if counter is None or not isinstance(shift, int):
        return None
    (start, step), first = counter, addition.uses[0]
    if start != 0:
        offset, first = Register(), Register()
        loop.preheader.instructions.append(define("shl", offset, [start, shift]))
        loop.preheader.instructions.append(define("add", first, [addition.uses[0], offset]))
    stepped, following = Register(zeros=addition.written()[0].zeros), Register()
    loop.header.instructions.insert(0, define("phi", stepped, [first, following], [loop.preheader, loop.latch]))
    loop.latch.append_before_branch([define("add", following, [stepped, step << shift % 32 & ONES])])
    return stepped
