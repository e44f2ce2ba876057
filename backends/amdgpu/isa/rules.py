"""The limits on an instruction as a whole: the constant bus, literals, offsets, and which registers go together."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from wavecheck.backends.amdgpu.isa.constants import needs_literal
from wavecheck.backends.amdgpu.isa.fields import offsets
from wavecheck.backends.amdgpu.isa.images import DIMENSIONS
from wavecheck.backends.amdgpu.isa.model import EXEC, LDS_DIRECT, M0, NULL, VCC, Instruction, Kind, Opcode, Slot, Type
from wavecheck.backends.amdgpu.isa.modifiers import NEW_BROADCASTS
from wavecheck.backends.amdgpu.processors import Processor

_FREE_M0 = ("v_writelane_b32", "src1", M0)  # a lane select that does not use the constant bus
_LAST_X_OPCODE = 15
_DUAL_BANKS = (4, 4, 2)  # by source


class BrokenRule(Exception):
    """What is wrong, and with which of the written operands and modifiers, counted together; or with which modifier."""

    def __init__(self, message: str, culprit: int | str = -1) -> None:
        super().__init__(message)
        self.message, self.culprit = message, culprit


Rule = Callable[[Processor, Instruction], None]


def check(processor: Processor, instruction: Instruction) -> None:
    for rule in _rules_for(instruction.opcode):
        rule(processor, instruction)


@cache
def _rules_for(opcode: Opcode) -> tuple[Rule, ...]:
    encoding = opcode.encoding
    is_vector = encoding.startswith("VOP")
    applies: dict[Rule, bool] = {
        _check_scalar_sources: is_vector or encoding in ("SOP2", "SOPC"),
        _check_lds_direct: opcode.has("no-lds-direct"),
        _check_scalar_registers: any(_barred_registers(opcode, slot) for slot in opcode.slots),
        _check_offset: "offset" in opcode.modifiers or any(slot.field == "offset" for slot in opcode.slots),
        _check_data_banks: not is_vector and sum("a" in slot.accepts for slot in opcode.slots) > 1,
        _check_gds: "gds" in opcode.modifiers and "gds" not in opcode.fixed,
        _check_wave_sync: opcode.has("gws"),
        _check_wide_dpp: opcode.extension == "dpp"
        and any(slot.dwords > 1 and slot.type is not Type.MASK for slot in opcode.slots),
        _check_op_sel: opcode.operation in ("v_dot2_f16_f16", "v_dot2_bf16_bf16"),
        _check_accumulator: opcode.has("mfma") and "cbsz" in opcode.modifiers,
        _check_returning_hint: "returns" in opcode.fixed,
        _check_index_key: "index_key" in opcode.modifiers,
        _check_negation: opcode.has("byte-floats") or opcode.has("src2-not-negated"),
        _check_image: "dmask" in opcode.modifiers,
        _check_export_pairs: opcode.fixed.get("compr") == 1,
        _check_sdwa_accumulator: opcode.extension == "sdwa" and opcode.has("mac"),
    }
    return tuple(rule for rule, does in applies.items() if does)


class _BusRead(NamedTuple):
    """Something that a vector instruction takes from the constant bus. Equal ones are read once."""

    is_literal: bool
    value: int | str  # a register's number, a literal's word, or a symbolic literal's text
    dwords: int


def _bus_reads(instruction: Instruction) -> Iterator[tuple[int, _BusRead]]:
    """Each with the index of its operand."""
    opcode = instruction.opcode
    if opcode.has("reads-vcc"):
        yield -1, _BusRead(False, VCC, 2)
    if opcode.has("reads-m0"):
        yield -1, _BusRead(False, M0, 1)
    for index, (slot, operand) in enumerate(zip(opcode.slots, instruction.operands, strict=True)):
        kind = operand.kind
        if kind is Kind.VGPR or slot.is_destination:
            continue
        if needs_literal(slot, operand):
            yield (
                index,
                _BusRead(True, operand.literal if kind is Kind.CONSTANT else str(operand.expression), slot.dwords),
            )
        elif kind is Kind.SPECIAL and operand.value != LDS_DIRECT:
            yield index, _BusRead(False, operand.value, 1)
        elif kind is Kind.SGPR and operand.value != NULL and (opcode.operation, slot.name, operand.value) != _FREE_M0:
            dwords = 2 if slot.syntax == "unwritten" else operand.dwords  # VOPD's select counts as all of VCC
            yield index, _BusRead(False, operand.value, dwords)


def _check_reads(reads: list[tuple[int, _BusRead]], limit: int) -> None:
    seen = set()
    for index, read in reads:
        seen.add(read)
        if len({each.value for each in seen if each.is_literal}) > 1:
            raise BrokenRule("only one unique literal operand is allowed", index)
        if len(seen) > limit:
            raise BrokenRule("invalid operand (violates constant bus restrictions)", index)


def constant_bus_limit(processor: Processor, operation: str) -> int:
    """The wide shifts keep that of gfx9."""
    return 1 if operation in ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64") else processor.constant_bus_limit


def _check_scalar_sources(processor: Processor, instruction: Instruction) -> None:
    reads = list(_bus_reads(instruction))
    if len(reads) > 1:
        opcode = instruction.opcode
        limit = constant_bus_limit(processor, opcode.operation)
        _check_reads(reads, limit if opcode.encoding.startswith("VOP") else len(reads))


def check_dual(processor: Processor, first: Instruction, second: Instruction) -> None:
    """The halves of a VOPD instruction share the ports of the register file."""
    if first.opcode.number > _LAST_X_OPCODE:
        raise BrokenRule("this instruction can only be the second of a pair")
    _check_reads([(-1, read) for half in (first, second) for _, read in _bus_reads(half)], 2)
    if not (first.operands[0].value ^ second.operands[0].value) & 1:
        raise BrokenRule("one dst register must be even and the other odd", 0)
    if processor.has("gfx12-insts") and first.opcode.operation == second.opcode.operation == "v_mov_b32":
        return  # the second reads through the port of src2
    for index, ((_, x), (_, y)) in enumerate(zip(first.sources, second.sources, strict=False)):
        is_shared = x == y and processor.has("gfx12-insts")
        if x.kind is y.kind is Kind.VGPR and not is_shared and not (x.value - y.value) % _DUAL_BANKS[index]:
            raise BrokenRule(f"src{index} operands must use different VGPR banks", index + 1)


def _check_lds_direct(processor: Processor, instruction: Instruction) -> None:
    for index, operand in enumerate(instruction.operands):
        if operand[:2] == (Kind.SPECIAL, LDS_DIRECT):
            raise BrokenRule("lds_direct cannot be used with this instruction", index)


@cache
def _barred_registers(opcode: Opcode, slot: Slot) -> tuple[int, ...]:
    if opcode.encoding == "SMEM" and slot.field == "sdata":
        return M0, EXEC, EXEC + 1
    if slot.name == "saddr":
        return (EXEC, *[NULL] * (not opcode.has("addtid"))) if slot.dwords == 2 else (EXEC + 1,)
    if slot.name in ("srsrc", "sbase") and slot.dwords > 2:
        return (NULL,)
    return (M0,) if slot.name == "vdst" and slot.accepts == "s" else ()


def _check_scalar_registers(processor: Processor, instruction: Instruction) -> None:
    opcode = instruction.opcode
    for index, (slot, operand) in enumerate(zip(opcode.slots, instruction.operands, strict=True)):
        if operand.kind is Kind.SGPR and operand.value in _barred_registers(opcode, slot):
            raise BrokenRule("invalid operand for instruction", index)


def _check_offset(processor: Processor, instruction: Instruction) -> None:
    opcode = instruction.opcode
    culprit: int | str = "offset"
    if "offset" in instruction.modifiers:
        offset = instruction.modifiers["offset"]
    else:
        culprit = next(index for index, slot in enumerate(opcode.slots) if slot.field == "offset")
        offset = instruction.operands[culprit].value
    legal = offsets(processor, opcode.encoding)
    if opcode.has("unsigned-offset"):
        legal = range(legal.stop)
    if offset and len(legal) == 1:
        raise BrokenRule("flat offset modifier is not supported on this GPU", culprit)
    if offset not in legal:
        sign = "signed" if legal.start else "unsigned"
        raise BrokenRule(f"expected a {len(legal).bit_length() - 1}-bit {sign} offset", culprit)


def _check_returning_hint(processor: Processor, instruction: Instruction) -> None:
    returns = instruction.opcode.fixed["returns"]
    if instruction.returns_old_value != returns:
        raise BrokenRule(f"instruction must {'not ' * (not returns)}use th:TH_ATOMIC_RETURN", "th")


def _check_image(processor: Processor, instruction: Instruction) -> None:
    opcode, channels = instruction.opcode, instruction.modifiers["dmask"]
    if opcode.has("atomic") and channels not in (0b11, 0b1111 if opcode.has("cmpswap") else 0b1):
        raise BrokenRule("invalid atomic image dmask", "dmask")
    if opcode.has("gather") and channels.bit_count() != 1:
        raise BrokenRule("invalid image_gather dmask: only one bit must be set", "dmask")
    if opcode.has("msaa") and "MSAA" not in DIMENSIONS[instruction.modifiers["dim"]].name:
        raise BrokenRule("invalid dim; must be MSAA type", "dim")


def _check_index_key(processor: Processor, instruction: Instruction) -> None:
    """The key chooses a part of the register of indices, of which a lane needs a bit for each of its elements of B."""
    element_bits = 16 if instruction.opcode.has("sparse-halves") else 8
    keys = 2 if instruction.opcode.has("sparse-nibbles") else element_bits // instruction.operands[2].dwords
    if instruction.modifiers["index_key"] >= keys:
        raise BrokenRule("out of range index_key", "index_key")


def _check_negation(processor: Processor, instruction: Instruction) -> None:
    """Eight-bit floats cannot be negated, nor can an integer accumulator or the indices of a sparse matrix."""
    barred = 0b011 * instruction.opcode.has("byte-floats") | 0b100 * instruction.opcode.has("src2-not-negated")
    for name in ("neg_lo", "neg_hi"):
        if instruction.modifiers.get(name, 0) & barred:
            raise BrokenRule(f"invalid {name} operand", name)


def _check_export_pairs(processor: Processor, instruction: Instruction) -> None:
    for index in (2, 4):
        if len({operand for operand in instruction.operands[index - 1 : index + 1] if operand.kind is Kind.VGPR}) > 1:
            raise BrokenRule("a compressed export takes two channels from one register", index)


def _check_data_banks(processor: Processor, instruction: Instruction) -> None:
    pairs = zip(instruction.opcode.slots, instruction.operands, strict=True)
    if len({operand.kind for slot, operand in pairs if "a" in slot.accepts}) > 1:
        raise BrokenRule("invalid register class: data and dst should be all VGPR or AGPR")


def _check_gds(processor: Processor, instruction: Instruction) -> None:
    if instruction.modifiers["gds"] and not processor.has("gds"):
        raise BrokenRule("gds modifier is not supported on this GPU", "gds")


def _check_wave_sync(processor: Processor, instruction: Instruction) -> None:
    if processor.has("gfx90a-insts") and any(operand.value % 2 for operand in instruction.operands):
        raise BrokenRule("vgpr must be even aligned", 0)


def _check_wide_dpp(processor: Processor, instruction: Instruction) -> None:
    if instruction.modifiers["dpp_ctrl"] not in NEW_BROADCASTS:
        raise BrokenRule("DP ALU dpp only supports row_newbcast", "dpp_ctrl")


def _check_op_sel(processor: Processor, instruction: Instruction) -> None:
    if instruction.modifiers.get("op_sel", 0) & 0b11:
        raise BrokenRule("invalid op_sel operand", "op_sel")


def _check_accumulator(processor: Processor, instruction: Instruction) -> None:
    result, addend = instruction.operands[0], instruction.operands[3]
    if addend.kind not in (Kind.VGPR, Kind.AGPR):
        return
    if addend.kind is not result.kind:
        raise BrokenRule("invalid operand for instruction", 3)
    if result.dwords > 4 and 0 < abs(result.value - addend.value) < result.dwords:
        raise BrokenRule("source 2 operand must not partially overlap with dst", 3)


def _check_sdwa_accumulator(processor: Processor, instruction: Instruction) -> None:
    if instruction.modifiers["dst_sel"] != instruction.opcode.modifiers["dst_sel"]:
        raise BrokenRule("an instruction that accumulates must write a whole register", "dst_sel")
