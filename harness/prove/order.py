"""The code makes each volatile or atomic access once and in its turn, as it does any that others may see in between."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple

from wavecheck.backends.accesses import Access, Byte
from wavecheck.backends.errors import Unsupported
from wavecheck.backends.history import Act
from wavecheck.backends.ir.symbolic.storage import Touch, allows
from wavecheck.backends.smt.formulas import TRUE, Formula, all_of
from wavecheck.backends.smt.premises import Case
from wavecheck.backends.trials import Space

OUT_OF_TURN = "volatile or atomic accesses may be repeated, dropped, split or out of order"


class _Piece(NamedTuple):
    """One byte of an access."""

    act: Act
    byte: Byte
    access: Access
    offset: int


class Order:
    """A plain access that is to the same bytes and of the same kind cannot be told apart, so it is held to the same."""

    def __init__(self, touches: Sequence[Touch], made: Sequence[Access]) -> None:
        touches = _with_allocas_placed(touches, made)
        self._watched = {(each.access.act, byte) for each in touches if each.is_ordered for byte in each.access.bytes}
        self._due = [(each, pieces) for each in touches if (pieces := self._watched_pieces(each.access))]
        self._made = [piece for access in made for piece in self._watched_pieces(access)]

    def _watched_pieces(self, access: Access) -> list[_Piece]:
        """Any atomic of the code's is seen."""
        return [each for each in _pieces_of(access) if each[:2] in self._watched or each.act is Act.ATOMIC]

    @property
    def conditions(self) -> list[Formula]:
        return [each.access.happens for each in self._made] + [touch.access.happens for touch, _ in self._due]

    def goals(self, case: Case) -> Iterator[Formula]:
        """That each store has the right value. Raises Unsupported where the accesses cannot be paired."""
        made = (each for each in self._made if case.holds(each.access.happens))
        for touch, due in self._due:
            if case.holds(touch.access.happens):
                pairs = _paired(due, list(islice(made, len(due))), is_whole=touch.is_atomic)
                yield ~case.condition | all_of(_agree(*pair) for pair in pairs if touch.access.stored)
        if next(made, None):
            raise Unsupported(OUT_OF_TURN)


def _pieces_of(access: Access) -> list[_Piece]:
    return [_Piece(access.act, byte, access, offset) for offset, byte in enumerate(access.bytes)]


def _agree(due: _Piece, made: _Piece) -> Formula:
    return allows(due.access.stored[due.offset], made.access.stored[made.offset])


def _sorted_by_value(due: list[_Piece], made: list[_Piece]) -> list[_Piece]:
    """A store to an undefined pointer shows by its value alone which part it is. A wrong guess fails its goal."""
    parts, ordered = [list(group) for _, group in groupby(made, lambda each: id(each.access))], list[_Piece]()
    while parts:
        fits = [all_of(map(_agree, due[len(ordered) :], part)) for part in parts]
        ordered += parts.pop(max(range(len(parts)), key=lambda at: (fits[at] is TRUE, fits[at].sample)))
    return ordered


def _address(access: Access) -> Formula:
    assert access.address is not None
    return access.address


def _with_allocas_placed(touches: Sequence[Touch], made: Sequence[Access]) -> list[Touch]:
    """Each alloca is taken to lie where the code's accesses to its frame look most like its volatile ones."""
    in_frame = [each for each in made if each.space == Space.PRIVATE and each.address is not None]
    at_byte, placed = defaultdict(list), list(touches)
    for piece in chain.from_iterable(map(_pieces_of, in_frame)):
        at_byte[piece[:2]].append(piece)

    def likeness(accesses: dict[int, Access]) -> int:
        pieces = chain.from_iterable(map(_pieces_of, accesses.values()))
        return sum(any(not ours.access.stored or _agree(ours, x).sample for x in at_byte[ours[:2]]) for ours in pieces)

    for alloca in dict.fromkeys(each.origin for each in touches if each.origin and not each.access.space):
        own = {at: each.access for at, each in enumerate(touches) if each.origin is alloca}
        first = next(iter(own.values()))
        distances = ((_address(each) - _address(first)).value for each in in_frame if each.act is first.act)
        choices = (
            {at: each._replace(space=Space.PRIVATE, address=_address(each) + start) for at, each in own.items()}
            for start in sorted({each for each in distances if each is not None})
        )
        for at, access in max(choices, key=likeness, default=own).items():
            placed[at] = touches[at]._replace(access=access)
    return placed


def _paired(due: list[_Piece], made: list[_Piece], *, is_whole: bool) -> list[tuple[_Piece, _Piece]]:
    """An access that need not be whole may come in pieces of any order."""
    if due[0].access.address is not None:
        places = {piece[:2]: at for at, piece in enumerate(due)}
        made.sort(key=lambda piece: places.get(piece[:2], 0))
    elif due[0].access.stored and all(each.access.stored for each in made):
        made = _sorted_by_value(due, made)
    is_split = any(each.access is not made[0].access or each.access.size != len(due) for each in made)
    if [each[:2] for each in due] != [each[:2] for each in made] or (is_whole and is_split):
        raise Unsupported(OUT_OF_TURN)
    return list(zip(due, made, strict=True))
