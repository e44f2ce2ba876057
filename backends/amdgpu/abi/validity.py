"""Whether a function has code that the processor takes, and who is to blame where it has not."""

import re

from wavecheck.backends.amdgpu.abi.unit import TranslationUnit
from wavecheck.backends.amdgpu.processors import PROCESSORS, Processor, find_processor
from wavecheck.backends.errors import Place, Refusal, Unsupported
from wavecheck.backends.ir.model import Function, InlineAsm, Scalar
from wavecheck.backends.ir.reach import Reach
from wavecheck.backends.ir.types import ArrayType, DataLayout, Type, VectorType, members
from wavecheck.backends.trials import ILLEGAL_CODE, WrongCode, no_code_for


def require_valid_code(unit: TranslationUnit, function: Function) -> None:
    reach = Reach(function)
    if any(".nortn" in name for name in reach.intrinsics):  # its bytes name v0, which its descriptor says to spare
        raise Unsupported("an image sample with no result")
    is_damaged = any(unit.symbol(each) in unit.object.broken or not _has_code(unit, each) for each in reach.definitions)
    if is_damaged and any(_is_for_another_processor(unit.processor, each) for each in reach.definitions):
        raise Unsupported("a function whose attributes ask for more than the processor has")  # LLVM may remove it
    for each in reach.globals:
        if error := unit.object.broken.get(unit.symbol(each)):
            raise _blamed(unit, reach, error)
        if isinstance(each, Function) and each.is_intrinsic and each.name in unit.image.addresses:
            raise Unsupported("an intrinsic that the compiler does not know")
    if not _has_code(unit, function):
        raise no_code_for(function)
    if not unit.convention.packs_vectors and not unit.build.is_builtin and _lays_out_odd_vectors(unit, reach):
        raise Unsupported("vectors of odd-sized elements, which LLVM laid out differently before release 14")


def _has_code(unit: TranslationUnit, function: Function) -> bool:
    symbol = unit.image.symbols.get(unit.symbol(function))
    return symbol is not None and symbol.section is not None


def _is_for_another_processor(processor: Processor, function: Function) -> bool:
    asked = re.findall(r"\+([\w-]+)", function.attributes.get("target-features", ""))
    lacking = [feature for feature in asked if not processor.has(feature)]
    own = find_processor(function.attributes.get("target-cpu") or processor.name)
    if own.name != processor.name or ("wavefrontsize32" in asked and not processor.has("wave32")):
        return True
    return any(find_processor(name).has(each) for each in lacking for name in PROCESSORS)


def _blamed(unit: TranslationUnit, reach: Reach, error: Refusal) -> Exception:
    if isinstance(error, Unsupported) or not error.place:
        return Unsupported(f"not assembled: {error.message}", error.place)
    before = "\n".join(unit.build.assembly.split("\n")[: error.place.line])
    statements = (each.call.callee for each in reach.instructions if each.call)
    constraints = ",".join(each.constraints for each in statements if isinstance(each, InlineAsm))
    named = any(f"{{{register}}}" in constraints for register in re.findall(r"\b[sva](?:\d+|\[.*?])", error.place.text))
    if named or before.rfind("#ASMSTART") > before.rfind("#ASMEND"):
        return Unsupported("the test's inline asm is not valid on the processor", error.place)
    if _is_given_to_intrinsic(reach, error.place):
        return Unsupported("the test gives an intrinsic an immediate that the processor lacks", error.place)
    return WrongCode(ILLEGAL_CODE, *str(error).splitlines())


def _is_given_to_intrinsic(reach: Reach, place: Place) -> bool:
    """Whether the operand at fault is a number that the compiler only handed on."""
    found = re.match(r"(?:invalid_target_)?(0x[0-9a-f]+|[1-9]\d*)\b", place.text[max(place.column - 1, 0) :])
    calls = (each for each in reach.instructions if each.callee and each.callee.name.startswith("llvm.amdgcn."))
    constants = {operand.bits for call in calls for operand in call.operands if isinstance(operand, Scalar)}
    return found is not None and int(found[1], 0) in constants and not place.text.lstrip().startswith("v_")


def _lays_out_odd_vectors(unit: TranslationUnit, reach: Reach) -> bool:
    laid_out = {argument.type for each in reach.definitions if each.is_kernel for argument in each.arguments}
    for each in reach.instructions:  # an access with no stated alignment gets that of its type
        laid_out |= {each.element_type, *(operand.type for operand in each.operands if each.opcode == "store")}
    return any(_has_odd_vector(unit.module.layout, type) for type in laid_out)


def _has_odd_vector(layout: DataLayout, type: Type) -> bool:
    if isinstance(type, VectorType):
        return layout.bits(type.element) != 8 * layout.size(type.element)
    return any(
        _has_odd_vector(layout, each) for each in ([type.element] if isinstance(type, ArrayType) else members(type))
    )
