"""Appends generic operations to a block, folding constants and reusing what the block has already computed."""

from collections.abc import Callable, Sequence

from wavecheck.backends.amdgpu.codegen.lower import simplify
from wavecheck.backends.amdgpu.codegen.lower.simplify import possible_ones, sign_bits
from wavecheck.backends.amdgpu.codegen.mir import (
    FALSE,
    ONES,
    TRUE,
    Bank,
    Effect,
    MachineBlock,
    MachineFunction,
    MachineInstr,
    MemOperand,
    Operand,
    Register,
    Registers,
    Word,
    Words,
    constant_of,
    definition_of,
    fresh,
    registers_in,
    words_of,
)
from wavecheck.backends.integers import signed


class MirBuilder:
    def __init__(self, function: MachineFunction) -> None:
        self.function = function
        self.target = function.target
        self.block = self.new_block()
        self._computed: dict[tuple[object, ...], MachineInstr] = {}

    # Instructions

    def emit(
        self,
        op: str,
        defs: Sequence[Operand] = (),
        uses: Sequence[Operand] = (),
        effect: Effect = Effect.NONE,
        modifiers: str = "",
        access: MemOperand | None = None,
    ) -> MachineInstr:
        instruction = MachineInstr(op, list(defs), list(uses), effect, modifiers, access)
        for register in registers_in(defs):
            if register.number < 0:
                register.definition = instruction
        self.block.instructions.append(instruction)
        return instruction

    def compute(
        self,
        op: str,
        *uses: Operand,
        words: int = 1,
        bank: Bank = Bank.SCALAR,
        effect: Effect = Effect.NONE,
        access: MemOperand | None = None,
    ) -> Registers:
        """The result of an operation that has one. It is reused unless it touches memory."""
        key = (op, access, *uses)
        found = self._computed.get(key) if effect <= Effect.PINNED else None
        if found is None:
            result = fresh(bank, words)
            found = self._computed[key] = self.emit(op, [result if words > 1 else result[0]], uses, effect, "", access)
            simplify.record_known_bits(result[0], op, uses)
        return tuple(registers_in(found.defs))

    def per_lane(self, op: str, *uses: Operand, modifiers: str = "") -> Register:
        """An instruction that looks at other lanes, or whose result differs between lanes whatever its operands."""
        result = Register(Bank.VECTOR, divergent=True)
        self.emit(op, [result], uses, Effect.PINNED, modifiers=modifiers)
        return result

    def first_lane(self, word: Word) -> Word:
        return word if isinstance(word, int) else self.compute("first_lane", word, effect=Effect.PINNED)[0]

    def op(self, op: str, *uses: Word) -> Word:
        """An operation from words to a word, or from masks to a mask."""
        if op in simplify.FOLDS and constant_of(uses) is not None:
            return simplify.FOLDS[op](*uses) & ONES
        if len(uses) == 2:
            left, right = uses
            if op in simplify.COMMUTATIVE and isinstance(left, int):
                left, right = uses = right, left
            simpler = self._simplify(op, left, right)
            if simpler is not None:
                return simpler
        return self.compute(op, *uses, bank=Bank.MASK if op in simplify.MASK_LOGIC else Bank.SCALAR)[0]

    def _simplify(self, op: str, left: Word, right: Word) -> Word | None:
        if isinstance(right, int):
            simpler = self._simplify_with_constant(op, left, right)
            if simpler is not None:
                return simpler
        if op in ("shl", "lshr", "ashr") and left == 0:
            return 0
        if op == "ashr" and possible_ones(left) >> 31 == 0:
            return self.op("lshr", left, right)
        if op == "mul" and (possible_ones(left) | possible_ones(right)) >> 24 == 0:
            return self.op("mul_u24", left, right)
        if op == "mul" and min(sign_bits(left), sign_bits(right)) > 8:
            return self.op("mul_i24", left, right)
        return None

    def _simplify_with_constant(self, op: str, left: Word, constant: int) -> Word | None:
        if simplify.IDENTITIES.get(op) == constant:
            return left
        if simplify.ABSORBERS.get(op) == constant:
            return constant
        if op in ("and", "lshr", "shl", "umulh") and not simplify.POSSIBLE_ONES[op](left, constant) & ONES:
            return 0
        if (op == "and" and not possible_ones(left) & ~constant) or (op == "sext" and sign_bits(left) > 32 - constant):
            return left
        if op == "sext" and (field := definition_of(left, "and")) and field.uses[1] == (1 << constant) - 1:
            return self.op(op, words_of(field.uses[0])[0], constant)
        if op == "sub":
            return self.op("add", left, -constant & ONES)
        if op == "mul" and constant.bit_count() == 1:
            return self.op("shl", left, constant.bit_length() - 1)
        inner = definition_of(left, op) if op in simplify.ASSOCIATIVE else None
        if inner and isinstance(inner.uses[1], int):
            return self.op(op, words_of(inner.uses[0])[0], self.op(op, inner.uses[1], constant))
        return None

    def select(self, condition: Word, if_true: Word, if_false: Word) -> Word:
        if isinstance(condition, int) or if_true == if_false:
            return if_false if condition == FALSE else if_true
        return self.compute("select", condition, if_true, if_false)[0]

    def select_words(self, condition: Word, if_true: Words, if_false: Words) -> Words:
        return tuple([self.select(condition, *pair) for pair in zip(if_true, if_false, strict=True)])

    def zero_extend(self, word: Word, bits: int) -> Word:
        return self.op("and", word, (1 << bits) - 1)

    def sign_extend(self, word: Word, bits: int) -> Word:
        if bits == 1:
            return self.select(self.word_to_mask(word), ONES, 0)
        return self.op("sext", word, bits)

    # Lane masks

    def test(self, op: str, *uses: Operand) -> Word:
        return self.compute(op, *uses, bank=Bank.MASK)[0]

    def compare(self, relation: str, left: Word, right: Word, is_signed: bool = False) -> Word:
        """`relation` is eq, ne, lt, le, gt or ge."""
        if isinstance(left, int) and isinstance(right, int):
            pair = (signed(left, 32), signed(right, 32)) if is_signed else (left, right)
            return TRUE if simplify.COMPARISONS[relation](*pair) else FALSE
        return self.test(f"cmp_{relation}_{'i' if is_signed else 'u'}32", left, right)

    def invert(self, mask: Word) -> Word:
        source = mask.definition if isinstance(mask, Register) else None
        if source and source.op in simplify.OPPOSITES:
            return self.test(simplify.OPPOSITES[source.op], *source.uses)
        return self.op("mask_xor", mask, TRUE)

    def select_mask(self, condition: Word, if_true: Word, if_false: Word) -> Word:
        if if_true == TRUE:
            return self.op("mask_or", condition, if_false)
        chosen = self.op("mask_and", condition, if_true)
        if if_false == TRUE:
            return self.op("mask_or", self.invert(condition), if_true)
        return self.op("mask_or", chosen, self.op("mask_and", self.invert(condition), if_false))

    def mask_to_word(self, mask: Word) -> Word:
        return self.select(mask, 1, 0)

    def word_to_mask(self, word: Word) -> Word:
        """The word's lowest bit."""
        source = definition_of(word, "select")
        if source and source.uses[1:] == [1, 0]:
            return words_of(source.uses[0])[0]
        return self.compare("ne", self.op("and", word, 1), 0)

    # Control flow

    def new_block(self, name: str = "") -> MachineBlock:
        block = MachineBlock(name)
        self.function.blocks.append(block)
        return block

    def enter(self, block: MachineBlock) -> None:
        self.block = block
        self._computed = {}

    def forget(self) -> None:
        """Reuse nothing from before this point: it would have to be kept across a call."""
        self._computed = {}

    def branch(self, condition: Word, if_true: MachineBlock, if_false: MachineBlock) -> None:
        if if_true is if_false:
            self.block.link(if_true)
        else:
            self.emit("branch", uses=[condition], effect=Effect.BOUNDARY)
            self.block.link(if_true, if_false)

    def phi(self, incoming: dict[MachineBlock, Word]) -> Register:
        result = Register()
        self.emit("phi", [result], list(incoming.values())).origins = tuple(incoming)
        return result

    def when(self, condition: Word, body: Callable[[], Words], otherwise: Words = ()) -> Words:
        """Build `body() if condition else otherwise`."""
        before, inside, after = self.block, self.new_block(), self.new_block()
        self.branch(condition, inside, after)
        self.enter(inside)
        results = body()
        end = self.block
        end.link(after)
        self.enter(after)
        return tuple([self.phi({before: old, end: new}) for old, new in zip(otherwise, results, strict=True)])

    def repeat(self, start: Words, body: Callable[[Words], tuple[Words, Word]]) -> Words:
        """Build `do { state, again = body(state) } while (again)`, and return the last state, which may have grown."""
        before, header = self.block, self.new_block()
        before.link(header)
        self.enter(header)
        state, again = body(tuple([self.phi({before: word}) for word in start]))
        for phi, word in zip(header.phis(), state, strict=False):
            phi.add_incoming(self.block, word)
        after = self.new_block()
        self.branch(again, header, after)
        self.enter(after)
        return state
