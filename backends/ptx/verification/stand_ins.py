"""Binds code for `verify`, in which some instructions and special registers give seeded values."""

from collections.abc import Iterator, Mapping

import numpy as np

from wavecheck.backends.errors import InputError, Unsupported
from wavecheck.backends.ir.evaluator.stand_ins import result_keys
from wavecheck.backends.ir.nvvm_instructions import CHANNEL, stand_in_name
from wavecheck.backends.ptx.binding import Binder
from wavecheck.backends.ptx.binding.binder import REFUSED
from wavecheck.backends.ptx.binding.memory import OutsideParameter
from wavecheck.backends.ptx.binding.operands import SINK
from wavecheck.backends.ptx.machine.code import Registers
from wavecheck.backends.ptx.machine.geometry import SPECIAL_REGISTERS
from wavecheck.backends.ptx.machine.thread_set import ThreadSet
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.syntax.model import Address, Function, Group, Module, Name, Number, Operand
from wavecheck.backends.ptx.types import B64, PRED, TYPES, U64, Type, bits_of, constant
from wavecheck.backends.ptx.verification.inline_asm import OPCODE, PtxAsmStubs
from wavecheck.backends.ptx.verification.legality import KNOWN_VERSION, check_target
from wavecheck.backends.ptx.verification.run import WINDOWS, TrialBatch
from wavecheck.backends.simt.faults import FaultKind

# The registers that a trial does not set. Each has a number of its own, so that reading another shows.
_OF_THE_MACHINE = ("%cluster", "%ncluster", "%envreg", "%pm", "%smid", "%nsmid", "%gridid", "%warpid", "%nwarpid")
FIXED_REGISTERS = {
    name: 0 if name.endswith(".w") else number
    for number, name in enumerate((each for each in SPECIAL_REGISTERS if each.startswith(_OF_THE_MACHINE)), 1)
} | {"%is_explicit_cluster": 1}
_ALSO_FOR_PLAIN_IR = ("bar", "barrier", "fence", "st")
_WITH_RESULT = ("tex", "tld4", "txq", "suld", "suq", "istypep", "mapa", "getctarank")


def _flattened(operands: list[Operand]) -> Iterator[Operand]:
    for operand in operands:
        yield from _flattened(operand.items) if isinstance(operand, Group) else [operand]


class StandInBinder(Binder):
    """`stand_ins` has those that the IR uses, by name, and whether each is pure."""

    def __init__(
        self, module: Module, function: Function, observed: bool, stand_ins: Mapping[str, bool], asm: PtxAsmStubs
    ) -> None:
        super().__init__(module, function, observed)
        self.windows, self._stand_ins = WINDOWS[module.address_bits], stand_ins
        self._asm = asm
        self._opcodes = {name.split()[0].partition(".")[0] for name in stand_ins}

    def _named_value(self, name: Name, type: Type) -> int:
        if name.text in FIXED_REGISTERS:
            return self.constant(constant(FIXED_REGISTERS[name.text], type))
        return super()._named_value(name, type)

    def dispatch(self, suffixes: Suffixes) -> None:
        check_target(self.module, self.instruction)
        if suffixes.name == OPCODE:
            self._asm.bind(self)
            return
        if suffixes.name == "brkpt":  # with no debugger, as `llvm.debugtrap` is taken
            return
        if suffixes.name == "ld" and "const" in suffixes.rest:  # which has no qualifier for a volatile load
            suffixes.rest.append("volatile")
        if (suffixes.name in self._opcodes or suffixes.name in REFUSED) and self._stands_in(suffixes):
            return
        try:
            super().dispatch(suffixes)
            suffixes.finish()
        except OutsideParameter as error:  # the IR may be as wrong, and then no trial comes here
            self._fault(error.message)
        except InputError as error:
            if self.module.version > KNOWN_VERSION and (not error.place or suffixes.name not in self.handlers):
                raise Unsupported("an instruction of a newer PTX than wavecheck knows") from None
            raise

    def _fault(self, message: str) -> None:
        def run(threads: ThreadSet, _: Registers) -> None:
            raise threads.active.exact.fault(FaultKind.BOUNDS, message)

        self.end(run, (), [])

    def _stands_in(self, suffixes: Suffixes) -> bool:
        operands = self.instruction.operands
        gives = suffixes.name in _WITH_RESULT or not {"ld", "query_cancel", "pending_count"}.isdisjoint(suffixes.rest)
        gives |= suffixes.name == "mbarrier" and any(not isinstance(each, Address) for each in operands[:1])
        sources = list(_flattened(operands[gives:]))
        name = stand_in_name(self.instruction.mnemonic, sum(1 + (self._type_of(each).bits > 64) for each in sources))
        if name not in self._stand_ins and suffixes.name in _ALSO_FOR_PLAIN_IR:
            return False
        suffixes.rest.clear()
        reads = [slot for each in sources for slot in self._slots(each)]
        results = [each for each in _flattened(operands[:gives]) if isinstance(each, Name) and each.text != SINK]
        self._emit_stand_in(
            name, reads, [(self.destination(each, self._type_of(each)), self._type_of(each)) for each in results]
        )
        return True

    def _type_of(self, operand: Operand) -> Type:
        if isinstance(operand, Number) and operand.float_bits:
            return TYPES[f"f{operand.float_bits}"]
        register = self.register_named(operand)
        return register.type if register else U64

    def _slots(self, operand: Operand) -> list[int]:
        if isinstance(operand, Address):
            named = operand.base and self.find(operand.base)
            space = getattr(named, "space", "reg")
            return [self.address(operand, "" if space == "reg" else space)]
        return self.vector(operand, self._type_of(operand), 1)

    def _emit_stand_in(self, name: str, reads: list[int], results: list[tuple[int, Type]]) -> None:
        channel = "" if self._stand_ins.get(name) else CHANNEL

        def run(threads: ThreadSet, registers: Registers) -> None:
            batch, active = threads.batch, threads.active
            assert isinstance(batch, TrialBatch)
            numbers = batch.threads(active.exact)
            wide = [active.listed(bits_of(registers[slot])).astype(np.uint64) for slot in reads]
            keys = batch.keys(channel, name, numbers, [part for each in wide for part in (each, each >> 32)])
            if results:
                keys = result_keys(keys, 0, active.listed(active.lanes.threads))
                drawn = batch.stand_ins.drawn(numbers, keys, B64.size * len(results)).view(np.uint64)
                for (slot, type), value in zip(results, drawn.T, strict=True):
                    own = value & 1 != 0 if type is PRED else value.astype(type.unsigned.dtype)
                    registers[slot] = active.widen(own.reshape(active.exact.shape))

        self.emit(run, reads, [slot for slot, _ in results])
