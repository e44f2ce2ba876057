"""All that the inputs of a function depend on. Many functions of a test have equal aims, and so share their trials."""

from collections.abc import Collection
from typing import NamedTuple

from wavecheck.backends.ir.evaluator.descriptors import FAT_POINTER, RESOURCE, STRIDED_POINTER
from wavecheck.backends.ir.evaluator.interface import AddressSpace
from wavecheck.backends.ir.group_sizes import required_size, size_limits
from wavecheck.backends.ir.model import Argument, Instruction, Scalar
from wavecheck.backends.ir.types import FloatType, PointerType, Type, leaves
from wavecheck.backends.trials import Setting
from wavecheck.harness.verify.descriptors import DESCRIPTOR_TRAITS
from wavecheck.harness.verify.survey import ATOMIC_OPCODES, Survey

_BUFFER_POINTERS = {PointerType(space) for space in (RESOURCE, FAT_POINTER, STRIDED_POINTER)}


class Parameter(NamedTuple):
    type: Type
    is_uniform: bool
    repeats_by_row: bool  # each sixteen lanes must hold it alike
    may_alias: bool
    descriptor_words: tuple[tuple[int, int], ...]  # a leaf, and the word of a buffer descriptor that it must hold
    lane_count_at: int | None  # the first of the seven bits in which `llvm.amdgcn.init.exec.from.input` finds it


class ValueAims(NamedTuple):
    integers: tuple[int, ...]  # the function's constants, in ascending order
    floats: frozenset[tuple[FloatType, int]]
    float_types: frozenset[FloatType]
    widths: frozenset[int]
    divides: bool
    has_subtle_inputs: bool
    has_bfloats_as_i16: bool  # as the older matrix intrinsics take them


class PointerAims(NamedTuple):
    alignments: tuple[int, ...]  # in ascending order
    argument_spaces: tuple[int, ...]
    is_kernel: bool
    tests_pointers: bool
    has_atomics: bool
    moves_blocks: bool
    indexes_buffers: bool
    traits: frozenset[str]  # those that shape descriptors, if any may be needed
    spaces: tuple[tuple[int, AddressSpace], ...]  # this and the rest as in `Setting`
    local_base: int
    private_base: int
    local_room: range
    private_room: range


class GroupAims(NamedTuple):
    wave_size: int
    required_size: tuple[int, ...] | None
    size_limits: tuple[int, int]
    limits_grid: bool
    has_boxes: bool  # it can tell a box from a line of as many work-items
    tells_items_apart: bool
    has_barriers: bool
    contends: bool
    needs_whole_waves: bool
    sets_exec: bool
    exec_mask: int | None  # if it sets a constant one


class Aims(NamedTuple):
    is_kernel: bool
    parameters: tuple[Parameter, ...]
    has_descriptor_words: bool
    loaded: tuple[Type, ...]  # the scalar types that it reads most from memory
    values: ValueAims
    pointers: PointerAims
    groups: GroupAims


def aims_of(survey: Survey, setting: Setting) -> Aims:
    """It asks for no trait that it can do without, as processors that differ in one could not share trials."""
    function = survey.function
    values = ValueAims(
        tuple(sorted(survey.integers)),
        frozenset(survey.floats),
        frozenset(each for each in survey.types if isinstance(each, FloatType)),
        frozenset(survey.widths),
        survey.divides,
        survey.has_subtle_inputs,
        survey.needs_whole_waves and any("bf16" in name for name in survey.reach.intrinsics),
    )
    return Aims(
        function.is_kernel,
        tuple(_parameter(survey, setting.traits, each) for each in function.arguments),
        bool(survey.descriptor_words),
        tuple(type for type, _ in survey.loaded.most_common(4)),
        values,
        _pointer_aims(survey, setting),
        _group_aims(survey, setting.wave_size),
    )


def _parameter(survey: Survey, traits: Collection[str], argument: Argument) -> Parameter:
    match survey.initial_exec:
        case Instruction(operands=[source, Scalar(bits=shift)]) if source is argument and shift < 32:
            lane_count_at: int | None = shift
        case _:
            lane_count_at = None
    return Parameter(
        argument.type,
        "inreg" in argument.attributes,
        argument in survey.repeated_by_row and "gfx12-insts" not in traits,
        isinstance(argument.type, PointerType) and survey.may_alias(argument),
        tuple((leaf, word) for (source, leaf), word in survey.descriptor_words.items() if source is argument),
        lane_count_at,
    )


def _pointer_aims(survey: Survey, setting: Setting) -> PointerAims:
    arguments = [leaf for each in survey.function.arguments for leaf in leaves(each.type)]
    drawn = {*arguments, *survey.loaded, *(leaf for call in survey.reach.open_calls for leaf in leaves(call.type))}
    has_descriptors = survey.descriptor_words or drawn & _BUFFER_POINTERS
    return PointerAims(
        tuple(sorted(survey.alignments)) or (1,),
        tuple(leaf.space for leaf in arguments if isinstance(leaf, PointerType)),
        survey.function.is_kernel,
        survey.tests_pointers,
        survey.has_atomics,
        survey.moves_blocks,
        any(".struct." in name for name in survey.reach.intrinsics),
        frozenset(each for each in DESCRIPTOR_TRAITS if has_descriptors and each in setting.traits),
        tuple(setting.spaces.items()),
        setting.local_base,
        setting.private_base,
        setting.local_room,
        setting.private_room,
    )


def _group_aims(survey: Survey, wave_size: int) -> GroupAims:
    function, reach = survey.function, survey.reach
    operands = survey.initial_exec.operands if survey.initial_exec else []
    return GroupAims(
        wave_size,
        required_size(function),
        size_limits(function),
        "amdgpu-max-num-workgroups" in function.attributes,
        any(name.endswith((".y", ".z")) for name in reach.intrinsics) or bool(reach.open_calls),
        survey.tells_items_apart,
        survey.has_barriers,
        bool(reach.opcodes & ATOMIC_OPCODES),
        survey.needs_whole_waves,
        survey.initial_exec is not None,
        operands[0].bits if len(operands) == 1 and isinstance(operands[0], Scalar) else None,
    )
