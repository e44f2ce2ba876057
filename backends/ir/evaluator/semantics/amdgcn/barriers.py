"""gfx12's split barriers. Waves meet at the work-group's. A named one is a stand-in, and orders no access."""

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.semantics.system import barrier
from wavecheck.backends.ir.evaluator.values import Datum, Elements, undefined


def _number_at(frame: Frame, pointer: Elements) -> Elements:
    """Each named barrier has 16 bytes of addresses."""
    if pointer.open is not None:
        frame.run.unchecked.add("the numbers that the compiler gives to named barriers")
    return Elements(32, pointer.bits >> 4, pointer.open_bits >> 4)


def _request(frame: Frame, mnemonic: str, number: Elements, members: Elements | None = None) -> Elements:
    bits, open = (each & names.BARRIER_NUMBER for each in (number.bits, number.open_bits))
    if members:
        bits = bits | members.bits << 16 & names.BARRIER_MEMBERS
        open = open | members.open_bits << 16 & names.BARRIER_MEMBERS
    return outside.perform(frame, names.BARRIERS, mnemonic, [outside.shared(frame, Elements(32, bits, open))])


@operation("llvm.amdgcn.s.barrier.signal")
def signal(frame: Frame, number: Elements) -> None:
    if names.is_named_barrier(immediate(number)):
        _request(frame, "s_barrier_signal", number)


@operation("llvm.amdgcn.s.barrier.signal.var")
def signal_named(frame: Frame, pointer: Elements, members: Elements) -> None:
    _request(frame, "s_barrier_signal", _number_at(frame, pointer), members)


@operation("llvm.amdgcn.s.barrier.signal.isfirst")
def signal_and_ask(frame: Frame, number: Elements) -> Datum:
    if names.is_named_barrier(immediate(number)):
        raise Unsupported("the first wave at a named barrier")
    return undefined(frame.layout, frame.instruction.type)


@operation("llvm.amdgcn.s.barrier.wait")
def wait(frame: Frame, number: Elements) -> None:
    if names.is_named_barrier(immediate(number)):
        _request(frame, "s_barrier_wait", number)
    else:
        barrier(frame)


@operation("llvm.amdgcn.s.get.barrier.state")
def state(frame: Frame, number: Elements) -> Datum:
    return outside.results(frame, _request(frame, "s_get_barrier_state", number))


@operation("llvm.amdgcn.s.get.named.barrier.state")
def state_of_named(frame: Frame, pointer: Elements) -> Datum:
    return state(frame, _number_at(frame, pointer))
