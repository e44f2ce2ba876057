"""Requests to hardware that all work-groups share, and hints to the wave's own. Each is a stand-in."""

from functools import partial

from wavecheck.backends.ir.evaluator import amdgcn_names as names
from wavecheck.backends.ir.evaluator import outside
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.semantics.integers import bitwise_and
from wavecheck.backends.ir.evaluator.semantics.pointers import space_of, widened
from wavecheck.backends.ir.evaluator.values import Datum, Elements, wrap


def _synchronize(mnemonic: str, frame: Frame, *operands: Elements) -> None:
    *values, resource = (outside.shared(frame, each) for each in operands)
    outside.perform(frame, names.GDS, mnemonic, [*values, bitwise_and(resource, Elements.of(32, 63))])


for _request in names.WAVE_SYNCS:
    operation(f"llvm.amdgcn.{_request.replace('_', '.')}")(partial(_synchronize, _request))


def _ordered(swaps: bool, frame: Frame, m0: Elements, value: Elements, *rest: Elements) -> Datum:
    traits = frame.run.environment.traits
    name = names.ordered_count(traits, frame.function.convention, swaps, *map(immediate, rest[-3:]))
    keys = outside.perform(frame, names.GDS, name, [value, outside.shared(frame, m0)])
    return outside.drawn(frame, keys, frame.instruction.type)


operation("llvm.amdgcn.ds.ordered.add")(partial(_ordered, False))
operation("llvm.amdgcn.ds.ordered.swap")(partial(_ordered, True))


def _stream_out(mnemonic: str, frame: Frame, value: Elements, offset: Elements) -> Datum:
    """The instruction always returns 64 bits."""
    keys = outside.perform(frame, names.GDS, f"{mnemonic} offset:{immediate(offset)}", [value])
    return Elements(frame.width, wrap(outside.drawn_elements(frame, keys, 64).bits, frame.width)).open_where(
        keys.is_open
    )


for _change in ("add", "sub"):
    operation(f"llvm.amdgcn.ds.{_change}.gs.reg.rtn")(partial(_stream_out, f"ds_{_change}_gs_reg_rtn"))


def _ray_stack(form: str, frame: Frame, *operands: Elements) -> Datum:
    name = f"ds_bvh_stack_{form} offset:{immediate(operands[-1])}"
    return outside.results(frame, outside.perform(frame, names.RAY_STACKS, name, operands[:-1]), by_lane=True)


operation("llvm.amdgcn.ds.bvh.stack.rtn", "llvm.amdgcn.ds.bvh.stack.push4.pop1.rtn")(partial(_ray_stack, "rtn_b32"))
for _pops in (1, 2):
    _form = f"push8_pop{_pops}_rtn_b{32 * _pops}"
    operation(f"llvm.amdgcn.ds.bvh.stack.push8.pop{_pops}.rtn")(partial(_ray_stack, _form))


@operation("llvm.amdgcn.global.atomic.ordered.add.b64")
def ordered_add(frame: Frame, pointer: Elements, value: Elements) -> Datum:
    operands = [outside.packed(pointer), outside.packed(value)]
    keys = outside.perform(frame, names.ORDERED_ADDS, "global_atomic_ordered_add_b64", operands)
    return outside.results(frame, keys, by_lane=True)


def _request_of_wave(frame: Frame, mnemonic: str, *operands: Elements) -> Elements:
    """The compiler may add more of its own."""
    return outside.ask(frame, mnemonic, [outside.shared(frame, each) for each in operands], is_required=True)


def _low_bits(value: Elements, count: int) -> Elements:
    return bitwise_and(outside.packed(value), Elements.of(32, (1 << count) - 1))


def _hint(mnemonic: str, frame: Frame, *operands: Elements) -> None:
    _request_of_wave(frame, mnemonic, *(_low_bits(each, 16) for each in operands))


for _hinted in names.HINTS:
    operation(f"llvm.amdgcn.{_hinted.replace('_', '.')}")(partial(_hint, _hinted))


def _wait(counter: str, frame: Frame, count: Elements) -> None:
    """The compiler may make a wait stricter, so only one for zero must appear as it is."""
    if not immediate(count):
        _request_of_wave(frame, f"s_wait_{counter} 0")


for _counter in names.COUNTERS:
    operation(f"llvm.amdgcn.s.wait.{_counter}")(partial(_wait, _counter))


@operation("llvm.amdgcn.s.wait.event.export.ready")
def await_export(frame: Frame) -> None:
    """gfx11 has a bit that turns the wait off, and gfx12 another that turns it on."""
    _hint("s_wait_event", frame, Elements.of(32, 2 * ("gfx12-insts" in frame.run.environment.traits)))


@operation("llvm.amdgcn.s.prefetch.data")
def prefetch(frame: Frame, pointer: Elements, length: Elements) -> None:
    address = widened(frame, space_of(frame.operand_type(0)), pointer)
    _request_of_wave(frame, "s_prefetch_data", outside.packed(address), _low_bits(length, 5))


@operation("llvm.amdgcn.s.buffer.prefetch.data")
def prefetch_buffer(frame: Frame, buffer: Elements, offset: Elements, length: Elements) -> None:
    _request_of_wave(frame, "s_buffer_prefetch_data", outside.packed(buffer), offset, _low_bits(length, 5))


@operation("llvm.amdgcn.s.alloc.vgpr")
def allocate_vgprs(frame: Frame, count: Elements) -> Elements:
    word = outside.drawn_elements(frame, _request_of_wave(frame, "s_alloc_vgpr", count), 32)
    return Elements.of(1, word.bits & 1).open_where(word.is_open)
