"""Stands in for external functions: takes the arguments, gives a result, and trashes all that a callee may."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from wavecheck.backends.amdgpu.abi import implicit, launch, releases
from wavecheck.backends.amdgpu.abi.releases import Convention
from wavecheck.backends.amdgpu.abi.run import Run
from wavecheck.backends.amdgpu.abi.signature import Home, Passed, Signature
from wavecheck.backends.amdgpu.abi.unit import Unit
from wavecheck.backends.amdgpu.isa.model import EXEC, M0, SCC, VCC
from wavecheck.backends.amdgpu.machine.registers import AGPR, VGPR
from wavecheck.backends.amdgpu.machine.wave_set import END, Jump, WaveSet
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.model import Argument, Instruction
from wavecheck.backends.ir.packing import from_bytes, to_bytes
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.sparse import Array
from wavecheck.backends.trials import Callees, Failure, Leaves

CONVENTIONS = ("ccc", "fastcc", "coldcc")
CALLEE_FRAME = 64  # bytes that a stub overwrites beyond its stack arguments


@cache
def _saved(convention: Convention, processor: Processor, flat_scratch: bool) -> frozenset[int]:
    sgprs = {each for each in convention.saved_sgprs if each < processor.addressable_sgprs}
    agprs = convention.saved_agprs if processor.has("gfx90a-insts") else ()
    vectors = {VGPR + each for each in convention.saved_vgprs} | {AGPR + each for each in agprs}
    masks = range(EXEC, EXEC + processor.wave_size // 32)
    return frozenset({*sgprs, *vectors, *masks, *(() if flat_scratch else releases.SCRATCH_DESCRIPTOR)})


def saved_registers(unit: Unit, flat_scratch: bool) -> frozenset[int]:
    """What every function must give back as it found it."""
    return _saved(unit.convention, unit.processor, flat_scratch)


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


class _Call:
    """The lanes of a wave set that are making one call."""

    def __init__(self, run: Run, waves: WaveSet, flat_scratch: bool) -> None:
        self.run, self.waves = run, waves
        self.chosen = expand(waves.lanes.active, waves.shape)
        self.threads = run.thread_of[waves.numbers[:, 0]][self.chosen]
        self.stack = self.read(Home(False, releases.STACK_POINTER)) // (1 if flat_scratch else run.wave_size)

    def read(self, home: Home) -> Array:
        if home.on_stack:
            return self.run.read_stack(self.threads, self.stack + home.number, 4).view(np.uint32)[:, 0]
        return np.asarray(expand(self.waves.registers[home.number], self.waves.shape)[self.chosen])

    def argument(self, passed: Passed) -> Leaves:
        if not passed.copy:
            return passed.join([self.read(home) for home in passed.homes])
        layout = self.run.unit.module.layout
        data = self.run.read_stack(self.threads, self.stack + passed.homes[0].number, layout.size(passed.copy))
        return from_bytes(layout, passed.copy, data)

    def give(self, result: Passed, value: Leaves) -> None:
        for home, (word, mask) in zip(result.homes, result.cut(value), strict=True):
            lanes = expand(self.waves.registers[home.number], self.waves.shape).copy()
            lanes[self.chosen] = word | lanes[self.chosen] & np.uint32(~mask & 0xFFFF_FFFF)
            self.waves.write_active(home.number, lanes)


class Stubs:
    def __init__(
        self,
        run: Run,
        reach: Reach,
        callees: Callees,
        flat_scratch: bool,
        launch_value: Callable[[str], Array | int | None],
    ) -> None:
        self.run, self.reach, self.callees, self.flat_scratch = run, reach, callees, flat_scratch
        self.launch_value = launch_value
        self.failures: dict[int, Failure] = {}

    def call(self, waves: WaveSet) -> Jump:
        waves.wait()
        back = waves.read_pair(releases.RETURN_ADDRESS)
        call = _Call(self.run, waves, self.flat_scratch)
        if (call.threads < 0).any():
            return self._fail(waves, "a call is made with lanes on that were inactive", f"to address {waves.pc:#x}")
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
            return self._fail(
                waves, "wrong sequence of calls", f"machine code goes to {self._name(waves.pc)}, IR does not"
            )
        if sites and sites[0]:
            complaint = self._wrong_input(call, sites[0])
            if complaint:
                return self._fail(waves, "wrong implicit input in a call", complaint)
            self._answer(call, sites[0])
        return back

    def _name(self, address: int) -> str:
        return next(
            (f"@{name}" for name, each in self.run.unit.image.addresses.items() if each == address), hex(address)
        )

    def _fail(self, waves: WaveSet, reason: str, detail: str) -> Jump:
        for trial in np.unique(waves.trial_ids).tolist():
            self.failures.setdefault(trial, Failure(reason, (detail,)))
        return END

    def _signature(self, site: Instruction) -> Signature:
        assert site.call
        if site.call.convention not in CONVENTIONS:
            raise Unsupported(f"calling convention {site.call.convention}")
        if site.callee and site.callee.is_variadic:
            raise Unsupported("variadic functions")
        declared = site.callee.return_attributes if site.callee else {}
        result = Argument(site.type, attributes={**declared, **site.call.return_attributes})
        attributes = {**(site.callee.attributes if site.callee else {}), **site.call.attributes}
        return self.run.unit.signature(site.call.parameters, result, attributes, self.flat_scratch)

    def _answer(self, call: _Call, site: Instruction) -> None:
        run, waves, signature = self.run, call.waves, self._signature(site)
        arguments = [call.argument(passed) for passed in signature.arguments]
        result_pointer = call.read(signature.result_pointer) if signature.result_pointer else None
        frame = np.full((len(call.threads), signature.stack_size + CALLEE_FRAME), 0xA5, np.uint8)
        run.write_stack(call.threads, call.stack, frame)
        result = self.callees.answer(call.threads, np.full(len(call.threads), waves.pc, np.uint64), arguments, run)

        saved, processor = saved_registers(run.unit, self.flat_scratch), run.unit.processor
        live = {*waves.batch.registers, *waves.registers}  # the others hold garbage already
        general = {each for each in live if each >= VGPR or each < processor.addressable_sgprs}
        return_address = {releases.RETURN_ADDRESS, releases.RETURN_ADDRESS + 1}
        trash(sorted((general | {VCC, VCC + 1, M0, SCC}) - saved - return_address), waves)
        if result_pointer is None:
            call.give(signature.result, result)
        else:
            run.write_stack(
                call.threads, result_pointer, to_bytes(run.unit.module.layout, site.type, result, len(call.threads))
            )

    def _wrong_input(self, call: _Call, site: Instruction) -> str:
        """An external function may use any implicit input that no attribute waives."""
        unit = self.run.unit
        assert site.call
        inreg = any("inreg" in each.attributes for each in site.call.parameters)
        if not (unit.convention.fixed_inputs and unit.system == "amdhsa" and site.callee) or inreg:
            return ""
        waived = {*site.call.attributes, *site.callee.attributes}.union(
            *(each.attributes for each in self.reach.definitions)
        )
        for each in (implicit.DISPATCH, implicit.HIDDEN, implicit.DISPATCH_ID, *implicit.GROUP_IDS):
            value = self.launch_value(each.intrinsic)
            expected = value if isinstance(value, int) or value is None else value[call.threads]
            actual = sum(
                call.read(Home(False, each.fixed_sgpr + n)).astype(np.uint64) << 32 * n for n in range(each.dwords)
            )
            if each.waiver not in waived and np.any(actual != expected):
                return f"@{site.callee.name} does not find llvm.{each.intrinsic} in s{each.fixed_sgpr}"
        wrong_bits = (
            call.read(Home(False, VGPR + implicit.FIXED_ITEM_VGPR))
            ^ launch.packed_item_ids(self.run.trials)[call.threads]
        )
        for index, axis in enumerate("xyz"):
            if f"amdgpu-no-workitem-id-{axis}" not in waived and (wrong_bits >> 10 * index & 0x3FF).any():
                return f"@{site.callee.name} does not find llvm.amdgcn.workitem.id.{axis} in v31"
        return ""
