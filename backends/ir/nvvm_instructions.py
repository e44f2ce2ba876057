"""The `llvm.nvvm.*` intrinsics that `verify` does not compute, each as the one PTX instruction that it names.

Both sides stand a seeded function in for it, so that what is compared is the instruction's modifiers and operands.
The rows follow LLVM's "User Guide for NVPTX Back-end" and the PTX manual.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wavecheck.backends.ir import types
from wavecheck.backends.ir.model import Instruction, Scalar, Value

# Takes the name's match and the call's operands. Gives more modifiers, and the operands in PTX's order.
Arrange = Callable[[re.Match[str], list[Value]], tuple[str, Sequence[Value]]]

CHANNEL = "ptx"  # all effects keep their order
_MBARRIER, _HINT, _MULTICAST = ".mbarrier::complete_tx::bytes", ".L2::cache_hint", ".multicast::cluster"
_IMPLIED = {
    "cp": ("tile",),
    "mbarrier": ("cta", "acquire", "release"),
    **dict.fromkeys(("mapa", "getctarank"), ("u32", "u64")),
}
_KEEPS_ITS_PLACE = re.compile(r"shared.*|global|[bsuf]\d+")  # other modifiers may come in any order


class PtxInstruction(NamedTuple):
    name: str  # as `stand_in_name` gives it
    operands: list[Value]  # without its result
    is_pure: bool


def stand_in_name(mnemonic: str, sources: int) -> str:
    """The same for all spellings of one instruction."""
    opcode, *words = mnemonic.replace("shared::cta", "shared").split(".")
    words = [word for word in words if word not in _IMPLIED.get(opcode, ())]
    words.sort(key=lambda word: "~" if _KEEPS_ITS_PLACE.fullmatch(word) else word)
    return f"{'.'.join([opcode, *words])} of {sources} operands"


def _number(operand: Value) -> int:
    return operand.bits if isinstance(operand, Scalar) else 0


def _with_options(operands: Sequence[Value], *options: tuple[str, Value, Value]) -> tuple[str, list[Value]]:
    """Each option is a modifier, the operand that it adds, and the flag that asks for both."""
    taken = [(modifier, operand) for modifier, operand, flag in options if _number(flag)]
    return "".join(modifier for modifier, _ in taken), [*operands, *(operand for _, operand in taken)]


def _hinted(_: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    return _with_options(operands[:-2], (_HINT, operands[-2], operands[-1]))


def _masked(name: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    modifiers, ordered = _hinted(name, operands[:-1])
    return modifiers, [*ordered, operands[-1]]


def _bulk_load(_: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    target, mbarrier, origin, size, *rest = operands
    options = zip((_MULTICAST, _HINT)[2 - len(rest) // 2 :], rest, rest[len(rest) // 2 :], strict=False)
    return _with_options([target, origin, size, mbarrier], *options)


def _tensor_load(name: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    group = _number(operands.pop()) if operands[-1].type != types.I1 else 0
    count, options = int(name["rank"]), (_HINT,) if name["own"] else (_MULTICAST, _HINT)
    target, mbarrier, *place = operands[: -2 * len(options)]
    given = operands[-2 * len(options) :]
    ordered = [target, *place[: 1 + count], mbarrier, *place[1 + count :]]
    modifiers, ordered = _with_options(ordered, *zip(options, given, given[len(options) :], strict=False))
    modifiers += f".cta_group::{group}" if group else ""
    return f".{'shared' if name['own'] else 'shared::cluster'}.global{modifiers}", ordered


def _tensor_store(name: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    modifiers, ordered = _hinted(name, [*operands[1:-2], operands[0], *operands[-2:]])
    return modifiers + ".im2col_no_offs" * (name["mode"] == "im2col"), ordered


def _packed(name: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    return (".pack::16b" if name[1] == "ld" else ".unpack::16b") * _number(operands[-1]), operands[:-1]


def _sized(name: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    return "", [*operands[:2], Scalar(types.I32, int(name["size"])), *operands[2:]]


def _sampled(name: re.Match[str], operands: list[Value]) -> tuple[str, Sequence[Value]]:
    """A vector of three coordinates or gradients gets a fourth, which repeats the last."""
    start = next(index for index, each in enumerate(operands) if each.type != types.I64)
    axes, layers = 3 if name["shape"] == "cube" else int(name["shape"][0]), bool(name["array"])
    ordered, rest = operands[:start], operands[start:]
    for count in (axes + layers, *[axes] * 2 * (".grad." in name[0])):
        ordered, rest = [*ordered, *rest[:count], *rest[2:3] * (count == 3)], rest[count:]
    return f".{'a' * layers}{name['shape']}", [*ordered, *rest]


_SHAPE = r"(?P<shape>[123]d|cube)(?P<array>\.array)?"
_TENSOR = r"(?P<mode>tile|im2col)\.(?P<rank>\d)d"
# A pattern for the name without `llvm.nvvm.` and its overloaded types, and a template for the mnemonic.
_ROWS: list[tuple[str, str] | tuple[str, str, Arrange]] = [
    (r"((?:prefetchu?|applypriority|discard)(?:\.global|\.local)?\.L[12])", r"\1"),
    (r"((?:prefetch|applypriority)(?:\.global)?\.L2)\.evict\.(\w+)", r"\1::evict_\2"),
    (r"nanosleep", "nanosleep.u32"),
    (r"pm\.event\.mask", "pmevent.mask"),
    (r"griddepcontrol\.launch\.dependents", "griddepcontrol.launch_dependents"),
    (r"griddepcontrol\.wait|(setmaxnreg|wgmma|barrier\.cluster)\..*|(mapa|getctarank)", r"\g<0>"),
    (r"(mapa|getctarank)\.shared\.cluster", r"\1.shared::cluster"),
    (r"barrier\.cta\.(sync|arrive)\.count", r"barrier.\1"),
    (r"barrier\.cta\.(sync|arrive)\.aligned\.count", r"bar.\1"),
    (r"fence\.proxy\.tensormap_generic(.*)", r"fence.proxy.tensormap::generic\1"),
    (r"fence\.proxy\.(alias|async|async\.global)", r"\g<0>"),
    (r"fence\.proxy\.async\.shared_(\w+)", r"fence.proxy.async.shared::\1"),
    (r"fence\.mbarrier_init\..*", r"\g<0>"),
    (r"(fence\.\w+\.sync_restrict)\.space\.(\w+)\.scope(.*)", r"\1::shared::\2\3"),
    (r"(fence\.proxy\.async)_(generic.*restrict)\.space\.(\w+)\.scope(.*)", r"\1::\2::shared::\3\4"),
    (r"istypep\.(sampler|surf|tex)\w*", r"istypep.\1ref"),
    (r"st\.bulk(?:(\.shared)\.cta)?", r"st.bulk\1"),
    # Copies and mbarriers
    (r"mbarrier\.(init|inval|arrive)(\.noComplete)?(\.shared)?|cp\.async\.mbarrier\..*", r"\g<0>.b64"),
    (r"mbarrier\.(arrive|test|pending)\.(drop|wait|count)(\.noComplete)?(\.shared)?", r"mbarrier.\1_\2\3\4.b64"),
    (r"(cp\.async\.c[ag]\.shared\.global)\.(?P<size>\d+)(\.s)?", r"\1", _sized),
    (r"(cp\.async(?:\.bulk)?\.(?:commit|wait))\.(.*)", r"\1_\2"),
    (r"cp\.async\.bulk\.global\.to\.shared\.(\w+)", rf"cp.async.bulk.shared::\1.global{_MBARRIER}", _bulk_load),
    (r"cp\.async\.bulk\.shared\.cta\.to\.cluster", f"cp.async.bulk.shared::cluster.shared{_MBARRIER}", _bulk_load),
    (r"cp\.async\.bulk\.shared\.cta\.to\.global", "cp.async.bulk.global.shared.bulk_group", _hinted),
    (r"cp\.async\.bulk\..*\.bytemask", "cp.async.bulk.global.shared.bulk_group.cp_mask", _masked),
    (r"cp\.async\.bulk\.prefetch\.L2", r"\g<0>.global", _hinted),
    (rf"(.*tensor)\.g2s(?P<own>\.cta)?\.{_TENSOR}", rf"\1.\g<rank>d.\g<mode>{_MBARRIER}", _tensor_load),
    (rf"(.*tensor)\.s2g\.{_TENSOR}", r"\1.\g<rank>d.global.shared.bulk_group", _tensor_store),
    (rf"cp(.*tensor)\.reduce(\.\w+)\.{_TENSOR}", r"cp.reduce\1\2.\g<rank>d.global.shared.bulk_group", _tensor_store),
    (rf"(.*tensor\.prefetch)\.{_TENSOR}", r"\1.\g<rank>d.\g<mode>.L2.global", _hinted),
    (r"(clusterlaunchcontrol\.try_cancel\.async)\.shared", rf"\1.shared{_MBARRIER}.b128"),
    (r"(clusterlaunchcontrol\.try_cancel\.async)\.multicast\.shared", rf"\1.shared{_MBARRIER}{_MULTICAST}::all.b128"),
    (r"clusterlaunchcontrol\.query_cancel\.is_canceled", r"\g<0>.pred.b128"),
    (r"(clusterlaunchcontrol\.query_cancel\.get_first_ctaid)\.([xyz])", r"\1::\2.b32.b128"),
    # Tensor memory
    (r"(tcgen05\.(?:de)?alloc(?:\.shared)?)\.cg(\d)", r"\1.cta_group::\2.sync.aligned.b32"),
    (r"tcgen05\.relinq\.alloc\.permit\.cg(\d)", r"tcgen05.relinquish_alloc_permit.cta_group::\1.sync.aligned"),
    (r"(tcgen05\.commit)(?:\.shared)?\.cg(\d)", r"\1.cta_group::\2.mbarrier::arrive::one.shared::cluster.b64"),
    (
        r"(tcgen05\.commit)\.mc(?:\.shared)?\.cg(\d)",
        rf"\1.cta_group::\2.mbarrier::arrive::one.shared::cluster{_MULTICAST}.b64",
    ),
    (r"tcgen05\.fence\.(\w+)\.thread\.sync", r"tcgen05.fence::\1_thread_sync"),
    (r"tcgen05\.wait\.(ld|st)", r"tcgen05.wait::\1.sync.aligned"),
    (r"(tcgen05\.shift\.down)\.cg(\d)", r"\1.cta_group::\2"),
    (r"tcgen05\.(ld|st)\.\w+\.x\d+", r"\g<0>.sync.aligned.b32", _packed),
    # Textures and surfaces
    (rf"tex(?:\.unified)?\.{_SHAPE}(\.grad|\.level)?\.v4(\w+\.\w+)", r"tex\3.v4.\4", _sampled),
    (rf"tld4(?:\.unified)?(\.[rgba])\.{_SHAPE}\.v4(\w+\.\w+)", r"tld4\1.v4.\4", _sampled),
    (rf"suld\.{_SHAPE}(\.v\d)?\.?i(\d+\.\w+)", r"suld.b\3.b\4", _sampled),
    (rf"(sust\.[bp])\.{_SHAPE}(\.v\d)?\.?i(\d+\.\w+)", r"\1\4.b\5", _sampled),
]


def _respelled(name: str) -> str | None:
    """Names that a template cannot spell."""
    if found := re.fullmatch(r"tcgen05\.cp\.(\d+x\d+b)(?:_(warpx\d)(?:_(\w+))?)?(\.b\w+)?\.cg(\d)", name):
        shape, warps, pairs, format, group = found.groups("")
        options = f".{warps}" * bool(warps) + f"::{pairs}" * bool(pairs) + f".b8x16{format}" * bool(format)
        return f"tcgen05.cp.cta_group::{group}.{shape}{options}"
    if found := re.fullmatch(r"(mbarrier\..*)\.scope(\.\w+)\.space\.(\w+)", name):
        action = re.sub(r"\.(drop|tx|wait)", r"_\1", found[1].replace(".tl", ""))
        is_relaxed = action in ("mbarrier.expect_tx", "mbarrier.complete_tx")
        return f"{action}{'.relaxed' * is_relaxed}{found[2]}.shared::{found[3]}.b64"
    if found := re.fullmatch(r"(txq|suq)\.(.*)", name):
        return f"{found[1]}.{found[2].replace('.', '_')}.b32"
    return None


def ptx_instruction(call: Instruction) -> PtxInstruction | None:
    if not call.callee or not call.callee.name.startswith("llvm.nvvm."):
        return None
    name, operands = call.callee.name.removeprefix("llvm.nvvm."), list(call.operands)
    mnemonic = _respelled(name)
    for pattern, template, *arrange in _ROWS:
        if not mnemonic and (found := re.fullmatch(pattern, name)):
            modifiers, ordered = arrange[0](found, operands) if arrange else ("", operands)
            mnemonic, operands = found.expand(template) + modifiers, list(ordered)
    if not mnemonic:
        return None
    is_pure = call.type != types.VOID and "write" not in call.callee.attributes.get("memory", "write")
    count = sum(types.element_count(each.type) + (each.type == types.IntType(128)) for each in operands)
    return PtxInstruction(stand_in_name(mnemonic, count), operands, is_pure)
