"""Makes a function of each kind of long instruction, so that LLVM compiles it once however often a kernel has it."""

from collections.abc import Container
from typing import NamedTuple

from wavecheck.backends.jit.function import HostFunction
from wavecheck.backends.simt.cross_lane import ballot
from wavecheck.backends.simt.terms import Primitive, Term

_FEWEST_TERMS = 200


def uncast(term: Term) -> Term:
    return term.operands[0] if term.primitive is Primitive.BITCAST else term


class OutlinedCall(NamedTuple):
    """The function takes the address of `size` bytes, with terms at these offsets. It gives the lanes in doubt."""

    name: str
    arguments: dict[Term, int]
    results: dict[Term, int]
    size: int


class Outlines:
    def __init__(self, lanes: int, has_halves: bool) -> None:
        self._lanes, self._has_halves = lanes, has_halves
        self._by_text: dict[str, HostFunction] = {}

    @property
    def functions(self) -> list[HostFunction]:
        return list(self._by_text.values())

    def find(self, results: list[Term], known: Container[Term]) -> OutlinedCall | None:
        """None if the results take few terms besides those that are known."""
        arguments, seen, pending = [], set(), list(results)
        while pending:
            if (term := pending.pop()) not in seen:
                seen.add(term)
                source = uncast(term)
                is_given = source.primitive in (Primitive.INPUT, Primitive.LOADED) or (
                    source in known and source.operands
                )
                arguments += [term] if is_given else []
                pending += () if is_given else term.operands
        if len(seen) - len(arguments) < _FEWEST_TERMS:
            return None
        code, room = HostFunction(f"outline{len(self._by_text)}", 1, self._lanes, self._has_halves), 8 * self._lanes
        given = {term: room * index for index, term in enumerate(arguments)}
        found = {term: room * index for index, term in enumerate(dict.fromkeys(results), len(given))}
        for term, offset in given.items():
            code.values[term] = code.value(code.load(code.parameters[0], offset, term.dtype, term.varies))
        for term, offset in found.items():
            code.store(code.parameters[0], offset, term)
        doubt = code.doubts.of(found)
        code.finish(0 if doubt is None else ballot(doubt, self._lanes))
        code = self._by_text.setdefault("\n".join([*code.tables, *code.lines]), code)
        return OutlinedCall(code.function_name, given, found, room * (len(given) + len(found)))
