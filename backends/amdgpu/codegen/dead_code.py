"""Removes phis that choose nothing, and instructions whose results nothing needs."""

from wavecheck.backends.amdgpu.codegen.mir import Effect, MachineFunction, MachineInstr, Register, Word, words_of


def remove_dead_code(function: MachineFunction) -> None:
    _remove_trivial_phis(function)
    pending = [instruction for instruction in function.instructions() if instruction.effect > Effect.READS]
    needed: set[MachineInstr] = set(pending)
    while pending:
        for register in pending.pop().read():
            if register.definition and register.definition not in needed:
                needed.add(register.definition)
                pending.append(register.definition)
    for block in function.blocks:
        block.instructions = [instruction for instruction in block.instructions if instruction in needed]


def _remove_trivial_phis(function: MachineFunction) -> None:
    """A constant stays in its phi: its users were built for a register, and can no longer be folded."""
    replacements: dict[Register, Word] = {}

    def resolve(word: Word) -> Word:
        while isinstance(word, Register) and word in replacements:
            word = replacements[word]
        return word

    for block in function.blocks:
        for phi in block.phis():
            (result,) = phi.written()
            choices = {resolve(words_of(use)[0]) for use in phi.uses} - {result}
            if len(choices) == 1 and isinstance(only := choices.pop(), Register):
                replacements[result] = only
    function.replace_values(replacements)
