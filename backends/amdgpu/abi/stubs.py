"""Stands in for external functions: takes the arguments, gives a result, and trashes all that a callee may."""

from collections.abc import Iterable, Mapping

import numpy as np

from wavecheck.backends.amdgpu.abi import releases
from wavecheck.backends.amdgpu.abi.call_state import WRONG_STACK, CallingLanes, CallState
from wavecheck.backends.amdgpu.abi.calling import CHAINS, WHOLE_WAVE
from wavecheck.backends.amdgpu.abi.run import STACK_FILLER, TrialRun
from wavecheck.backends.amdgpu.abi.signature import CallSignature
from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.isa.model import M0, SCC, VCC
from wavecheck.backends.amdgpu.machine.registers import VGPR
from wavecheck.backends.amdgpu.machine.wave_set import END, Jump, WaveSet
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Argument, Function, Instruction
from wavecheck.backends.ir.packing import to_bytes
from wavecheck.backends.ir.variadics import is_variadic_call
from wavecheck.backends.simt.sparse import LINE
from wavecheck.backends.trials import Callees, Failure

CALLEE_FRAME = 64  # bytes that a stub always overwrites beyond its stack arguments


def trash(registers: Iterable[int], waves: WaveSet) -> None:
    """Overwrite scalar registers, and the active lanes of vector ones."""
    batch = waves.batch
    for register in registers:
        if register == SCC:
            waves.registers[SCC] = ~waves.registers[SCC]
            continue
        value = waves.registers[register] * np.uint32(0x9E37_79B1) + waves.pick(batch.garbage(register))
        if register >= VGPR:
            waves.write_active(register, value)
        else:
            waves.write(register, value)


def clobbered(unit: TranslationUnit, signature: CallSignature, live: Iterable[int]) -> list[int]:
    """Those of some registers that a callee may change, with the special ones."""
    general = {each for each in live if each >= VGPR or each < unit.processor.addressable_sgprs}
    return_address = {releases.RETURN_ADDRESS, releases.RETURN_ADDRESS + 1}
    return sorted((general | {VCC, VCC + 1, M0, SCC}) - signature.preserved - return_address)


def signature_at(unit: TranslationUnit, site: Instruction, caller: Function) -> CallSignature:
    assert site.call
    declared = site.callee.return_attributes if site.callee else {}
    result = Argument(site.type, attributes={**declared, **site.call.return_attributes})
    attributes = {**(site.callee.attributes if site.callee else {}), **site.call.attributes}
    convention = unit.calling_convention(site.call.convention, attributes, caller)
    if not site.callee and is_variadic_call(site):
        raise Unsupported("a variadic call through a pointer")
    first_in_exec = convention.name in (*CHAINS, WHOLE_WAVE)
    return CallSignature(unit.passing, convention, site.call.parameters, result, first_in_exec=first_in_exec)


class Stubs:
    """`signatures` are those of the calls that may leave the module."""

    def __init__(
        self, run: TrialRun, callees: Callees, signatures: Mapping[Instruction, CallSignature], state: CallState
    ) -> None:
        self.run, self.callees, self.signatures, self.state = run, callees, signatures, state
        self.failures: dict[int, Failure] = {}
        self._chain_calls = {site for site, signature in signatures.items() if signature.convention.name in CHAINS}

    def call(self, waves: WaveSet) -> Jump:
        waves.wait()
        is_chain = self._is_chain_call(waves)
        lanes = self.run.active[waves.numbers[:, 0]] if is_chain else waves.lanes.active
        back, call = END if is_chain else waves.read_pair(releases.RETURN_ADDRESS), CallingLanes(self.run, waves, lanes)
        if (call.threads < 0).any():
            detail = f"to address {waves.pc:#x}"
            return self._fail(waves, Failure("a call is made with lanes on that were inactive", (detail,)))
        # Waves that meet at one address may come from calls of different types.
        sites = [
            self.callees.site(thread, waves.pc)
            for thread in call.threads[np.diff(self.run.wave[call.threads], prepend=-1) != 0]
        ]
        if len(set(sites)) > 1:
            numbers = np.full((len(waves.numbers), 1), -1)
            numbers[call.chosen.any(axis=1), 0] = [sites.index(site) for site in sites]
            waves.same(numbers)
        if sites and sites[0] is None:
            detail = f"machine code goes to {self._name(waves.pc)}, IR does not"
            return self._fail(waves, Failure("wrong sequence of calls", (detail,)))
        failure = self._answer(call, sites[0]) if sites and sites[0] else None
        self.run.chained.update(waves.trial_ids.ravel().tolist() if is_chain else ())
        return self._fail(waves, failure) if failure else back

    def _is_chain_call(self, waves: WaveSet) -> bool:
        """EXEC is the callee's by now, and does not tell which threads call. A chain call is the last of them all."""
        if not self._chain_calls:
            return False
        rows = self.run.thread_of[waves.numbers[:, 0]].tolist()
        due = [all(self.callees.site(each, waves.pc) in self._chain_calls for each in row if each >= 0) for row in rows]
        return bool(waves.same(np.array(due)[:, None]))

    def _name(self, address: int) -> str:
        return next(
            (f"@{name}" for name, each in self.run.unit.image.addresses.items() if each == address), hex(address)
        )

    def _fail(self, waves: WaveSet, failure: Failure) -> Jump:
        for trial in np.unique(waves.trial_ids).tolist():
            self.failures.setdefault(trial, failure)
        return END

    def _answer(self, call: CallingLanes, site: Instruction) -> Failure | None:
        run, waves, signature = self.run, call.waves, self.signatures[site]
        if breach := self.state.breach(call, site, signature):
            return breach._replace(details=(f"in the call on line {site.line} of the IR:", *breach.details))
        arguments = [call.argument(passed) for passed in signature.arguments]
        result_pointer = call.read(signature.result_pointer) if signature.result_pointer else None
        addresses = np.full(len(call.threads), waves.pc, np.uint64)
        if site in self._chain_calls:  # which leaves nothing to return to
            self.callees.answer(call.threads, addresses, arguments, call)
            return None
        frame = np.full((len(call.threads), signature.stack_size + CALLEE_FRAME), STACK_FILLER, np.uint8)
        run.write_stack(call.threads, call.stack, frame)
        run.overwrite_stack(call.threads, call.stack + frame.shape[1] // LINE * LINE)
        result = self.callees.answer(call.threads, addresses, arguments, call)
        if call.is_lent_above_stack:
            return Failure(
                WRONG_STACK, (f"the call on line {site.line} of the IR is lent an object that lies above SP",)
            )

        live = {*waves.batch.registers, *waves.registers}  # the others hold garbage already
        trash(clobbered(run.unit, signature, live), waves)
        if result_pointer is None:
            call.give(signature.result, result)
        else:
            data = to_bytes(run.unit.module.layout, site.type, result, len(call.threads))
            run.write_stack(call.threads, result_pointer, data)
        return None
