"""The evaluation order of a graph, and the checks that come with finding it."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from ..errors import ModelError
from .node import SourceNode

Item = TypeVar("Item", bound=Hashable)


class Cycle(ModelError):
    """Each of the `items` needs the next, and the last needs the first."""

    def __init__(self, items: Sequence[Any]) -> None:
        super().__init__(f"the graph has a cycle through {items[0]}")
        self.items = items


def topological_order(roots: Iterable[Item | None], needs: Callable[[Item], Iterable[Item | None]]) -> list[Item]:
    """The roots and all that they need, each after what it needs, and otherwise in the order given. None is skipped.

    Raises ModelError if something needs itself.
    """
    order: list[Item] = []
    done: set[Item | None] = {None}
    # The items that wait for the current one, each with the rest of the list that it was found in.
    path: dict[Any, Any] = {}
    pending: Any = iter(roots)
    while True:
        for item in pending:
            if item not in done:
                if item in path:
                    waiting = list(path)
                    raise Cycle(waiting[waiting.index(item) :])
                path[item] = pending
                pending = iter(needs(item))
                break
        else:
            if not path:
                return order
            item, pending = path.popitem()
            done.add(item)
            order.append(item)


def evaluation_order(nodes: Sequence[SourceNode], outputs: Iterable[str], given: Container[str]) -> list[SourceNode]:
    """Producers before consumers, in an order that depends on the wiring alone and not on that of `nodes`.

    `given` holds the values that exist before any node runs.
    """
    makers = {name: node for node in nodes for name in node.outputs}
    makers.pop("", None)
    if len(makers) != sum([len(node.outputs) for node in nodes]):
        _check_single_definitions(nodes)
    outputs, maker = list(outputs), makers.get
    _check_defined(nodes, outputs, makers, given)

    def needs(node: SourceNode) -> Iterable[SourceNode | None]:
        return map(maker, [*node.inputs, *reversed(node.captures)] if node.captures else node.inputs)

    try:
        order = topological_order(map(maker, outputs), needs)
        if len(order) < len(nodes):
            order = topological_order(map(maker, [*outputs, *sorted(makers)]), needs)
    except Cycle as cycle:
        raise _described(cycle.items) from None
    return order


def is_sorted(nodes: Sequence[SourceNode]) -> bool:
    """Whether no node reads what a later one makes."""
    made_at = {name: index for index, node in enumerate(nodes) for name in node.outputs}
    made_at.pop("", None)
    find = made_at.get
    for index, node in enumerate(nodes):
        for name in (*node.inputs, *node.captures) if node.captures else node.inputs:
            if find(name, -1) > index:
                return False
    return True


def _check_single_definitions(nodes: Sequence[SourceNode]) -> None:
    makers: dict[str, SourceNode] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if name in makers:
                raise ModelError(f"'{name}' is defined twice: by {makers[name]} and by {node}")
            makers[name] = node


def _check_defined(
    nodes: Sequence[SourceNode], outputs: Sequence[str], makers: dict[str, SourceNode], given: Container[str]
) -> None:
    read = set(outputs)
    for node in nodes:
        read.update(node.inputs, node.captures)
    if undefined := [name for name in read.difference(makers) if name and name not in given]:
        name = min(undefined)
        readers = [f"{node} reads" for node in nodes if name in node.inputs or name in node.captures]
        reader = min(readers, default="the graph's outputs include")
        raise ModelError(f"{reader} '{name}', which no node, input or initializer defines")


def _described(cycle: Sequence[SourceNode]) -> ModelError:
    first, last = cycle[0], cycle[-1]
    name = next(name for name in (*last.inputs, *last.captures) if name and name in first.outputs)
    through = ", ".join(f"'{node.name}'" for node in cycle[:6]) + (", ..." if len(cycle) > 6 else "")
    return ModelError(f"the graph has a cycle: {first} depends on its own output '{name}', through {through}")
