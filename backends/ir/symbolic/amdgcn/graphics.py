"""What a wave exchanges with other hardware: exports, interpolation, messages and requests. Each is a stand-in."""

from functools import partial
from itertools import compress

from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator.semantics.amdgcn.graphics import FROM_ATTRIBUTES, FROM_REGISTERS
from wavecheck.backends.ir.symbolic.amdgcn.lanes import read_first_lane
from wavecheck.backends.ir.symbolic.stand_ins import drawn_elements, packed
from wavecheck.backends.ir.symbolic.thread import Thread, operation
from wavecheck.backends.ir.symbolic.values import Element, Value, regrouped
from wavecheck.backends.ir.types import VOID
from wavecheck.backends.smt.formulas import TRUE


def _result(thread: Thread, key: int) -> Value:
    if thread.instruction.type == VOID:
        return []
    thread.doubt(TRUE)  # a replay draws results of its own
    return drawn_elements(key, thread.width)


def _perform(thread: Thread, channel: str, name: str, *operands: Value) -> Value:
    dwords = [dword for each in operands for dword in packed(each)]
    return _result(thread, thread.perform(channel, name, dwords))


def _ask(thread: Thread, name: str, *operands: Value, is_required: bool = False) -> Value:
    dwords = [dword for each in operands for dword in packed(each)]
    return _result(thread, thread.ask(name, dwords, is_required=is_required))


def _shared(thread: Thread, value: Value) -> Value:
    """A register that all lanes share gets the value of the first."""
    return value if value[0].poison is TRUE else read_first_lane(thread, value)


def _export(is_compressed: bool, thread: Thread, target: Value, mask: Value, *rest: Value) -> Value:
    *sources, done, valid_mask = rest
    sources = [each for each in sources for _ in range(1 + is_compressed)]
    enabled = [thread.immediate(mask) >> each & 1 for each in range(4)]
    has_mask = bool(thread.immediate(valid_mask)) and "gfx11-insts" not in thread.traits
    channel, flags = f"exp {thread.immediate(target)}", {"done": bool(thread.immediate(done)), "compr": is_compressed}
    name = names.with_modifiers(channel, enabled="".join(map(str, enabled)), **flags, vm=has_mask)
    return _perform(thread, channel, name, *compress(sources, enabled))


operation("amdgcn.exp")(partial(_export, False))
operation("amdgcn.exp.compr")(partial(_export, True))


def _from_attribute(mnemonic: str, thread: Thread, *operands: Value) -> Value:
    """The values come first, then the channel, the attribute, for 16 bits which half, and M0."""
    has_half = mnemonic.endswith("f16")
    *values, channel, attribute = operands[: -1 - has_half]
    number, is_high = thread.immediate(attribute) * 4 + thread.immediate(channel), thread.immediate(operands[-2])
    name = names.with_modifiers(mnemonic, attr=number, high=has_half and bool(is_high))
    return _ask(thread, name, *values, _shared(thread, operands[-1]))


def _from_registers(mnemonic: str, halves: tuple[int, ...], thread: Thread, *operands: Value) -> Value:
    half = [(16 * thread.immediate(operands[-1]), 16)]
    return _ask(thread, mnemonic, *(regrouped(x, half) if at in halves else x for at, x in enumerate(operands[:3])))


for _intrinsic, _mnemonic in FROM_ATTRIBUTES.items():
    operation(f"amdgcn.{_intrinsic}")(partial(_from_attribute, _mnemonic))
for _intrinsic, (_mnemonic, _halves) in FROM_REGISTERS.items():
    operation(f"amdgcn.{_intrinsic}")(partial(_from_registers, _mnemonic, _halves))
operation("amdgcn.lds.direct.load")(lambda thread, m0: _ask(thread, "lds_direct_load", _shared(thread, m0)))


@operation("amdgcn.s.sendmsg")
def send_message(thread: Thread, message: Value, m0: Value) -> Value:
    if thread.immediate(message) == names.DEALLOCATE_VGPRS and "gfx11-insts" in thread.traits:
        return []
    return _perform(thread, names.MESSAGES, f"s_sendmsg {thread.immediate(message) & 0xFFFF}", _shared(thread, m0))


@operation("amdgcn.s.ttracedata")
def trace(thread: Thread, m0: Value) -> Value:
    return _perform(thread, names.MESSAGES, "s_ttracedata", _shared(thread, m0))


def _low_bits(thread: Thread, value: Value, count: int) -> Value:
    return [Element.of(thread.bits(value[0])[:count].resized(32), value[0].poison)]


def _synchronize(mnemonic: str, thread: Thread, *operands: Value) -> Value:
    *values, resource = operands
    return _perform(thread, names.GDS, mnemonic, *values, _low_bits(thread, _shared(thread, resource), 6))


def _ordered(swaps: bool, thread: Thread, m0: Value, value: Value, *rest: Value) -> Value:
    convention = thread.reach.definitions[0].convention
    name = names.ordered_count(thread.traits, convention, swaps, *map(thread.immediate, rest[-3:]))
    return _perform(thread, names.GDS, name, value, _shared(thread, m0))


def _hint(mnemonic: str, thread: Thread, *operands: Value) -> Value:
    """The compiler may add more of its own."""
    return _ask(thread, mnemonic, *(_low_bits(thread, _shared(thread, x), 16) for x in operands), is_required=True)


for _request in names.WAVE_SYNCS:
    operation(f"amdgcn.{_request.replace('_', '.')}")(partial(_synchronize, _request))
operation("amdgcn.ds.ordered.add")(partial(_ordered, False))
operation("amdgcn.ds.ordered.swap")(partial(_ordered, True))
for _hinted in names.HINTS:
    operation(f"amdgcn.{_hinted.replace('_', '.')}")(partial(_hint, _hinted))


@operation("amdgcn.kill", "amdgcn.wqm.demote")
def kill(thread: Thread, lives: Value) -> Value:
    """A demoted pixel goes on as a helper, which has no effects and no result."""
    thread.assume(~lives[0].poison)
    thread.is_alive &= ~thread.reached | thread.bits(lives[0])
    thread.reached &= lives[0].bits
    return []


operation("amdgcn.ps.live", "amdgcn.live.mask")(lambda thread: [Element.of(TRUE)])
