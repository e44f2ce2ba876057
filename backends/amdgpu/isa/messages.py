"""The operand of s_sendmsg: `sendmsg(message, operation, stream)`."""

from functools import cache

from wavecheck.backends.amdgpu.isa.cursor import OperandCursor
from wavecheck.backends.amdgpu.isa.table import holds_on
from wavecheck.backends.amdgpu.processors import Processor
from wavecheck.backends.mc.expressions import error_at

_MESSAGES = (
    ("INTERRUPT", 1, ""),
    ("GS", 2, "gfx6-10"),
    ("GS_DONE", 3, "gfx6-10"),
    ("HS_TESSFACTOR", 2, "gfx11+"),
    ("DEALLOC_VGPRS", 3, "gfx11+"),
    ("SAVEWAVE", 4, "gfx8-10"),
    ("STALL_WAVE_GEN", 5, "gfx9-11"),
    ("HALT_WAVES", 6, "gfx9-11"),
    ("ORDERED_PS_DONE", 7, "gfx9-10"),
    ("EARLY_PRIM_DEALLOC", 8, "gfx9-10"),
    ("GS_ALLOC_REQ", 9, "gfx9+"),
    ("GET_DOORBELL", 10, "gfx9-10"),
    ("GET_DDID", 11, "gfx10"),
    ("SYSMSG", 15, ""),
    ("RTN_GET_DOORBELL", 128, "gfx11+"),
    ("RTN_GET_DDID", 129, "gfx11+"),
    ("RTN_GET_TMA", 130, "gfx11+"),
    ("RTN_GET_REALTIME", 131, "gfx11+"),
    ("RTN_SAVE_WAVE", 132, "gfx11+"),
    ("RTN_GET_TBA", 133, "gfx11+"),
    ("RTN_GET_TBA_TO_PC", 134, "gfx11+"),
    ("RTN_GET_SE_AID_ID", 135, "gfx12"),
)
_GS, _GS_DONE, _SYSMSG = 2, 3, 15
_GS_OPERATIONS = {"GS_OP_NOP": 0, "GS_OP_CUT": 1, "GS_OP_EMIT": 2, "GS_OP_EMIT_CUT": 3}
_SYSTEM_OPERATIONS = {"SYSMSG_OP_ECC_ERR_INTERRUPT": 1, "SYSMSG_OP_REG_RD": 2, "SYSMSG_OP_TTRACE_PC": 4}


@cache
def _messages(processor: Processor) -> dict[str, int]:
    return {f"MSG_{name}": number for name, number, when in _MESSAGES if holds_on(processor, when)}


def _operations(processor: Processor, message: int) -> dict[str, int]:
    if message == _SYSMSG:
        return _SYSTEM_OPERATIONS | ({"SYSMSG_OP_HOST_TRAP_ACK": 3} if not processor.has("gfx9-insts") else {})
    return _GS_OPERATIONS if message in (_GS, _GS_DONE) and not processor.has("gfx11-insts") else {}


def _takes_stream(processor: Processor, message: int, operation: int) -> bool:
    return _operations(processor, message) is _GS_OPERATIONS and operation != 0


def _is_valid_operation(processor: Processor, message: int, operation: int) -> bool:
    operations = _operations(processor, message)
    return operation in operations.values() and (message, operation) != (_GS, 0) if operations else operation == 0


def _read_named(cursor: OperandCursor, names: dict[str, int], limit: int, what: str) -> int:
    word = cursor.next_word()
    if word in names:
        cursor.accept(word)
        return names[word]
    if word.startswith(("MSG_", "GS_OP_", "SYSMSG_OP_")):
        raise cursor.error(f"specified {what} is not supported on this GPU")
    return cursor.bounded(0, limit, what)


def read_message(processor: Processor, cursor: OperandCursor) -> int:
    """A message that is given by name must have just the operation and the stream that it takes."""
    if not cursor.accept_call("sendmsg"):
        return cursor.bounded(0, 0xFFFF, "immediate")
    start, is_named = cursor.position, cursor.next_word() in _messages(processor)
    message = _read_named(cursor, _messages(processor), 255 if processor.has("gfx11-insts") else 15, "message id")
    operations = _operations(processor, message)
    operation = _read_named(cursor, operations, 7, "operation id") if cursor.accept(",") else None
    stream = cursor.bounded(0, 3, "message stream id") if cursor.accept(",") else None
    cursor.expect(")")
    if is_named and bool(operations) != (operation is not None):
        raise error_at(start, "missing message operation" if operations else "message does not support operations")
    if is_named and not _is_valid_operation(processor, message, operation or 0):
        raise error_at(start, "invalid operation id")
    if is_named and stream is not None and not _takes_stream(processor, message, operation or 0):
        raise error_at(start, "message operation does not support streams")
    return message | (operation or 0) << 4 | (stream or 0) << 8


def format_message(processor: Processor, value: int) -> str:
    message, operation, stream = (
        (value & 255, 0, 0) if processor.has("gfx11-insts") else (value & 15, value >> 4 & 7, value >> 8 & 3)
    )
    name = next((name for name, number in _messages(processor).items() if number == message), None)
    takes_stream = _takes_stream(processor, message, operation)
    if name and _is_valid_operation(processor, message, operation) and (takes_stream or not stream):
        names = [each for each, number in _operations(processor, message).items() if number == operation]
        return f"sendmsg({', '.join([name, *names, *[str(stream)] * takes_stream])})"
    is_exact = value == message | operation << 4 | stream << 8
    return f"sendmsg({message}, {operation}, {stream})" if is_exact else str(value)
