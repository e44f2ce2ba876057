"""Decodes all the code that an entry point can reach, and finds where each jump, call and return can lead."""

from collections import defaultdict
from functools import lru_cache

from wavecheck.backends.amdgpu.hazards.facts import Facts
from wavecheck.backends.amdgpu.hazards.tracker import Roles, rule_book
from wavecheck.backends.amdgpu.isa.instruction_set import instruction_set
from wavecheck.backends.amdgpu.isa.memo import LONGEST_INSTRUCTION, InstructionMemo, hardware_decoder
from wavecheck.backends.amdgpu.isa.model import Kind
from wavecheck.backends.amdgpu.isa.units import Unit
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.link import Image

_WORD = 0xFFFFFFFF
_CARRY = -1  # SCC, among the numbers of SGPRs
_STOPS = ("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done", "s_code_end", "s_rfe_b64", "s_rfe_restore_b64")
_CALLS = ("s_swappc_b64", "s_call_b64")


@lru_cache(maxsize=16)
def _role_finder(processor: Processor) -> InstructionMemo[Roles]:
    return InstructionMemo(hardware_decoder(processor), rule_book(processor).roles)


class ControlFlow:
    """A call through a pointer, or to code that is not there, leads to the next instruction with nothing known."""

    def __init__(self, processor: Processor, image: Image, entry: int, end: int | None = None) -> None:
        self._image, self._isa = image, instruction_set(processor)
        self._roles_in, self._end = _role_finder(processor), end or 0
        self.roles: dict[int, Roles] = {}
        self.successors: dict[int, set[int]] = defaultdict(set)  # of each that does not simply lead to the next
        self.starts = {entry}  # where a wave may come from code that we cannot see
        self._calls: dict[int, set[int]] = defaultdict(set)  # for each function, the places that it returns to
        returns: dict[int, list[int]] = {}
        pending = [entry]
        while pending:
            function = pending.pop()
            returns[function] = self._explore(function)
            pending = pending or [each for each in self._calls if each not in returns]
        for function, places in self._calls.items():
            for address in returns[function]:
                self.successors[address] |= places

    def _decode(self, address: int) -> Roles | None:
        segment = self._image.segment_at(address)
        if segment is None or not segment.executable or address % 4:
            return None
        return self._roles_in(self._image.read(address, LONGEST_INSTRUCTION))

    def _explore(self, function: int) -> list[int]:
        """Returns the addresses of its returns, with those of the functions that it ends by jumping to."""
        returns, seen = [], set()
        pending: list[tuple[int, dict[int, int]]] = [(function, {})]
        while pending:
            address, values = pending.pop()
            while address not in seen and (roles := self.roles.get(address) or self._decode(address)):
                seen.add(address)
                self.roles[address], facts = roles, roles.facts
                operation, following = facts.operation, address + facts.instruction.size
                target = self._target(facts, address, values) if facts.unit is Unit.SALU else None
                if operation in _CALLS:
                    self._call(address, target, following)
                    if following == self._end:  # the callee does not return
                        break
                elif target is not None:
                    ways = {target} if operation in ("s_branch", "s_setpc_b64") else {target, following}
                    if operation != "s_setpc_b64":  # which may be a tail call to the function that follows
                        ways.discard(self._end)
                    self.successors[address] |= ways
                    pending += [(each, dict(values)) for each in ways]
                    break
                elif operation == "s_setpc_b64" or operation in _STOPS or following == self._end:
                    self.successors[address] = set()
                    returns += [address] * (operation == "s_setpc_b64")
                    break
                if values or operation == "s_getpc_b64":
                    self._evaluate(facts, following, values)
                address = following
        return returns

    def _call(self, address: int, callee: int | None, following: int) -> None:
        self.successors[address] = set()
        self.starts.add(following)
        if callee is not None and self._decode(callee):
            self.successors[address].add(callee)
            self._calls[callee].add(following)

    def _target(self, facts: Facts, address: int, values: dict[int, int]) -> int | None:
        if facts.operation in ("s_setpc_b64", "s_swappc_b64"):
            return _value(facts, "src0", values)
        offset = self._isa.branch_offset(facts.instruction)
        return None if offset is None else address + offset

    def _evaluate(self, facts: Facts, following: int, values: dict[int, int]) -> None:
        """Keep the values of the SGPRs that hold an address in the image: enough for how compilers form those."""
        operation, result, carry = facts.operation, None, values.pop(_CARRY, None)
        left, right = _value(facts, "src0", values), _value(facts, "src1", values)
        if operation == "s_getpc_b64":
            result = following
        elif operation in ("s_mov_b32", "s_mov_b64", "s_sext_i32_i16"):  # gfx12 extends the 48 bits of its PC
            result = left if facts.reads else None
        elif operation in ("s_add_u32", "s_addc_u32") and left is not None and right is not None and facts.reads:
            if operation == "s_add_u32" or carry is not None:
                result = left + right + (carry or 0 if operation == "s_addc_u32" else 0)
                values[_CARRY] = result >> 32
        elif operation == "s_load_dwordx2" and (base := _value(facts, "sbase", values)) is not None:
            data = self._image.read(base, 8)  # an entry of the GOT
            is_plain = not facts.value("soffset") and not facts.modifier("offset")
            result = int.from_bytes(data, "little") if is_plain else None
        elif carry is not None and not facts.writes:  # a wait
            values[_CARRY] = carry
        for number in [each for each in values if each != _CARRY and facts.writes >> each & 1]:
            del values[number]
        destination = facts.instruction.operand("sdst")
        if result is not None and destination:
            values.update({destination.value + n: result >> 32 * n & _WORD for n in range(destination.dwords)})


def _value(facts: Facts, slot: str, values: dict[int, int]) -> int | None:
    operand = facts.instruction.operand(slot)
    if operand is None or operand.kind is not Kind.SGPR:
        return operand.value if operand and operand.kind is Kind.CONSTANT else None
    numbers = range(operand.value, operand.value + operand.dwords)
    return sum(values[each] << 32 * n for n, each in enumerate(numbers)) if values.keys() >= set(numbers) else None
