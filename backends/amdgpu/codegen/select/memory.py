"""Selects loads, stores and atomics, and folds what it can of their addresses into them."""

from collections.abc import Callable

from wavecheck.backends.amdgpu.codegen.lower.simplify import possible_ones
from wavecheck.backends.amdgpu.codegen.mir import (
    FLAT,
    LOCAL,
    M0,
    PRIVATE,
    SCRATCH_DESCRIPTOR,
    Bank,
    Effect,
    MachineInstr,
    MemOperand,
    Operand,
    Register,
    Words,
    definition_of,
    is_vector,
    operand_of,
    split_offset,
    words_of,
)
from wavecheck.backends.amdgpu.codegen.select.arithmetic import on_vector_unit
from wavecheck.backends.amdgpu.codegen.select.selector import Selector
from wavecheck.backends.amdgpu.codegen.target import MAX_SCRATCH_OFFSET, Subtarget
from wavecheck.backends.simt.ordering import Scope

# By size in bytes.
LOADS = {1: "ubyte", 2: "ushort", 4: "dword", 8: "dwordx2", 12: "dwordx3", 16: "dwordx4"}
STORES = {**LOADS, 1: "byte", 2: "short"}
LDS_LOADS = {1: "u8", 2: "u16", 4: "b32", 8: "b64", 12: "b96", 16: "b128"}
LDS_STORES = {**LDS_LOADS, 1: "b8", 2: "b16"}

# By operation: its name in a flat or global instruction, and its name and type in an LDS instruction.
ATOMICS = {
    "xchg": ("swap", "wrxchg", "b"),
    "cmpxchg": ("cmpswap", "cmpst", "b"),
    "add": ("add", "add", "u"),
    "sub": ("sub", "sub", "u"),
    "and": ("and", "and", "b"),
    "or": ("or", "or", "b"),
    "xor": ("xor", "xor", "b"),
    "max": ("smax", "max", "i"),
    "min": ("smin", "min", "i"),
    "umax": ("umax", "max", "u"),
    "umin": ("umin", "min", "u"),
    "uinc_wrap": ("inc", "inc", "u"),
    "udec_wrap": ("dec", "dec", "u"),
}
SCALAR_OFFSETS, LDS_OFFSETS, LDS_PAIR_OFFSETS = range(0, 1 << 20, 4), range(1 << 16), range(0, 1020, 4)
SCRATCH_OFFSETS = range(MAX_SCRATCH_OFFSET + 1)


def _base_and_offset(address: Operand, allowed: range) -> tuple[Operand, int]:
    base, offset = (0, address) if isinstance(address, int) else split_offset(address)
    return (base, offset) if offset in allowed else (address, 0)


def _offset_text(offset: int) -> str:
    return f" offset:{offset}" if offset else ""


def _cache_bits(s: Selector, instruction: MachineInstr) -> str:
    caches, access = s.target.caches, instruction.memory
    scope = Scope.SYSTEM if access.volatile else access.scope
    by_scope = {"load": caches.load, "store": caches.store, "atomic": caches.atomic}[instruction.op]
    return "" if scope is None else by_scope.get(scope, "")


def _emit(
    s: Selector, generic: MachineInstr, op: str, defs: list[Operand], uses: list[Operand], modifiers: str
) -> MachineInstr:
    s.code.append(MachineInstr(op, defs, uses, generic.effect, modifiers.strip(), generic.access))
    return s.code[-1]


def _access(s: Selector, instruction: MachineInstr) -> None:
    space = instruction.memory.space
    if instruction.op == "load" and not is_vector(instruction.defs[0]):
        _scalar_load(s, instruction)
    else:
        (_scratch if space == PRIVATE else _lds if space == LOCAL else _flat_or_global)(s, instruction)


def _scalar_load(s: Selector, load: MachineInstr) -> None:
    words = words_of(load.defs[0])
    base, offset = _base_and_offset(load.uses[0], SCALAR_OFFSETS[:-4])
    pointer = s.sgprs(base)
    for part in (words[:2], words[2:]) if len(words) == 3 else (words,):
        _emit(s, load, f"s_load_{LOADS[4 * len(part)]}", [operand_of(part)], [pointer, f"{offset:#x}"], "")
        offset += 4 * len(part)


def no_base(target: Subtarget) -> Operand:
    """What stands for the start of the stack, in the place of a stack pointer."""
    return "off" if target.has_flat_scratch else 0


def scratch_access(
    target: Subtarget,
    direction: str,
    access: MemOperand,
    data: Operand,
    index: Operand | None,
    base: Operand,
    offset: int,
) -> MachineInstr:
    """`base` counts as SP does; `index` and `offset` count a lane's bytes."""
    is_flat, address = target.has_flat_scratch, "off" if index is None else index
    op = f"{'scratch' if is_flat else 'buffer'}_{direction}_{(LOADS if direction == 'load' else STORES)[access.size]}"
    modifiers = f"{'' if index is None or is_flat else 'offen'}{_offset_text(offset)}".strip()
    operands = [address, base] if is_flat else [address, SCRATCH_DESCRIPTOR, base]
    if direction == "load":
        return MachineInstr(op, [data], operands, Effect.READS, modifiers, access)
    operands.insert(1 if is_flat else 0, data)
    return MachineInstr(op, [], operands, Effect.WRITES, modifiers, access)


def frame_word(
    target: Subtarget, direction: str, register: Register, index: Register | None, base: Register, offset: int
) -> MachineInstr:
    access = scratch_access(target, direction, MemOperand(PRIVATE), register, index, base, offset)
    access.comment = "4-byte Folded Reload" if direction == "load" else "4-byte Folded Spill"
    return access


def _scratch(s: Selector, instruction: MachineInstr) -> None:
    address = instruction.uses[0]
    index: Operand | None
    index, offset = (0, address) if isinstance(address, int) else split_offset(address)
    base = no_base(s.target)
    needs_positive_index = s.target.has_flat_scratch or s.target.processor.has("private-range-checked")
    frame = definition_of(index, "frame")
    if frame and isinstance(frame.uses[1], int) and offset >= -frame.uses[1]:
        base, index, offset = frame.uses[0], 0, offset + frame.uses[1]
    if index == 0:
        index, offset = (None, offset) if offset in SCRATCH_OFFSETS else (s.vgprs(offset), 0)
    elif offset in SCRATCH_OFFSETS and not (needs_positive_index and possible_ones(words_of(index)[0]) >> 31):
        index = s.vgprs(index)
    else:
        index, offset = s.vgprs(address), 0
    data = instruction.defs[0] if instruction.op == "load" else s.vgprs(instruction.uses[1])
    s.code.append(scratch_access(s.target, instruction.op, instruction.memory, data, index, base, offset))
    s.code[-1].effect = instruction.effect


def _frame_address(s: Selector, instruction: MachineInstr) -> None:
    (result,), (base, offset) = instruction.defs, instruction.uses
    start = Register(Bank.VECTOR) if offset else result
    if s.target.stack_shift:
        on_vector_unit(s, "lshr", start, base, s.target.stack_shift)
    else:
        s.vector("v_mov_b32", [start], base)
    if offset:
        on_vector_unit(s, "add", result, start, offset)


def _returns(s: Selector, atomic: MachineInstr) -> bool:
    return any(register in s.needed for register in atomic.written())


def _lds(s: Selector, instruction: MachineInstr) -> None:
    access = instruction.memory
    address, *data = instruction.uses
    defs, is_pair = instruction.defs, access.size == 8 and access.align < 8
    base, offset = _base_and_offset(address, LDS_PAIR_OFFSETS if is_pair else LDS_OFFSETS)
    modifiers = _offset_text(offset)
    if is_pair:
        op, modifiers = "ds_read2_b32", f"{f'offset0:{offset // 4}' if offset else ''} offset1:{offset // 4 + 1}"
    elif instruction.op == "load":
        op = f"ds_read_{LDS_LOADS[access.size]}"
    elif instruction.op == "store":
        op = f"ds_write_{LDS_STORES[access.size]}"
    else:
        _, stem, type = ATOMICS[access.operation]
        defs = defs if _returns(s, instruction) or access.operation == "xchg" else []
        if stem == "cmpst":  # which takes the expected value first, unlike the cmpstore of gfx11
            stem, data = (stem, data[::-1]) if s.target.has("ds_cmpst_b32") else ("cmpstore", data)
        op = f"ds_{stem}{'_rtn' * len(defs)}_{type}{8 * access.size}"
    selected = _emit(s, instruction, op, defs, [s.vgprs(operand) for operand in (base, *data)], modifiers)
    if s.target.processor.has("lds-requires-m0-init"):
        selected.implicit_uses = (M0,)  # the limit of its addresses


def _global_address(s: Selector, address: Operand) -> tuple[Operand, Operand, int]:
    """A VGPR pair and `off`, or an unsigned 32-bit offset in a VGPR and an SGPR pair; then a constant."""
    base, offset = _base_and_offset(address, s.target.processor.global_offsets)
    if not is_vector(base):
        return s.vgprs(0), s.sgprs(base), offset
    addition = definition_of(base, "add64")
    for pointer, index in (addition.uses, addition.uses[::-1]) if addition else ():
        if not is_vector(pointer) and words_of(index)[1] == 0:
            return s.vgprs(words_of(index)[0]), s.sgprs(pointer), offset
    return s.vgprs(base), "off", offset


def _flat_or_global(s: Selector, instruction: MachineInstr) -> None:
    access = instruction.memory
    address, *values = instruction.uses
    tail: list[Operand] = []
    if access.space == FLAT or not s.target.processor.has("flat-global-insts"):
        prefix, base, offset = "flat", s.vgprs(address), 0  # the address space is picked before an offset is added
    else:
        prefix, (base, *tail, offset) = "global", _global_address(s, address)
    defs = instruction.defs if _returns(s, instruction) or instruction.op == "load" else []
    returns = s.target.caches.returns if defs and instruction.op == "atomic" else ""
    modifiers = " ".join(filter(None, (_offset_text(offset), returns, _cache_bits(s, instruction))))
    if instruction.op == "atomic":
        op = f"{prefix}_atomic_{ATOMICS[access.operation][0]}{'_x2' * (access.size == 8)}"
    else:
        op = f"{prefix}_{instruction.op}_{(LOADS if instruction.op == 'load' else STORES)[access.size]}"
    words: Words = tuple([word for value in values for word in words_of(value)])
    _emit(s, instruction, op, defs, [base, *([s.vgprs(operand_of(words))] if words else []), *tail], modifiers)


RULES: dict[str, Callable[[Selector, MachineInstr], None]] = {
    **dict.fromkeys(("load", "store", "atomic"), _access),
    "frame": _frame_address,
}
