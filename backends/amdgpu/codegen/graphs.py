"""Walks over directed graphs, without recursion: a function may have thousands of blocks."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def postorder(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]], seen: set[Node]) -> list[Node]:
    """The nodes that the roots reach and that are not yet in `seen`, each after those that it leads to."""
    order: list[Node] = []
    path: list[Node] = []
    stack = [iter(roots)]
    while stack:
        for node in stack[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                stack.append(iter(successors(node)))
                break
        else:
            stack.pop()
            if path:
                order.append(path.pop())
    return order


def reverse_postorder(root: Node, successors: Callable[[Node], Sequence[Node]]) -> list[Node]:
    """Where there is a choice, a node's first successor comes first."""
    return postorder([root], lambda node: reversed(successors(node)), set())[::-1]


def components(nodes: Sequence[Node], successors: Callable[[Node], Iterable[Node]]) -> list[list[Node]]:
    """The strongly connected components among the nodes, each before those that it leads to (Kosaraju's method)."""
    predecessors: dict[Node, list[Node]] = {node: [] for node in nodes}
    edges = {node: [target for target in successors(node) if target in predecessors] for node in nodes}
    for node, targets in edges.items():
        for target in targets:
            predecessors[target].append(node)
    seen: set[Node] = set()
    finished = postorder(nodes, edges.__getitem__, set())
    return [postorder([node], predecessors.__getitem__, seen) for node in reversed(finished) if node not in seen]
