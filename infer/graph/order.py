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


def topological_order(
    roots: Iterable[Item | None],
    needs: Callable[[Item], Iterable[Item | None]],
    placed: set[Item | None] | None = None,
) -> list[Item]:
    """The roots and all that they need, each after what it needs, and otherwise in the order given. None is skipped.

    The items in `placed` are skipped too, and those of the result join them. Raises ModelError on a cycle.
    """
    order: list[Item] = []
    done = set() if placed is None else placed
    done.add(None)
    # The items that wait for the current one, each with the rest of the list that it was found in.
    path: dict[Any, Any] = {}
    pending: Any = iter(roots)
    while True:
        for item in pending:
            if item not in done:
                if item in path:
                    waiting = list(path)
                    raise Cycle(waiting[waiting.index(item) :])
                if needed := needs(item):
                    path[item] = pending
                    pending = iter(needed)
                    break
                done.add(item)
                order.append(item)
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
    makers = _makers(nodes)
    outputs, maker = list(outputs), makers.get
    for reader in (*nodes, None):
        read = outputs if reader is None else (*reader.inputs, *reader.captures)
        for name in read:
            if name and name not in makers and name not in given:
                raise undefined_error(name, reader)

    def needs(node: SourceNode) -> Iterable[SourceNode | None]:
        return map(maker, [*node.inputs, *reversed(node.captures)] if node.captures else node.inputs)

    try:
        return topological_order(map(maker, [*outputs, *sorted(makers)]), needs)
    except Cycle as cycle:
        raise cycle_error(cycle.items) from None


def _makers(nodes: Sequence[SourceNode]) -> dict[str, SourceNode]:
    makers: dict[str, SourceNode] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if name in makers:
                raise ModelError(f"'{name}' is defined twice: by {makers[name]} and by {node}")
            makers[name] = node
    return makers


def undefined_error(name: str, reader: SourceNode | None) -> ModelError:
    """Without a reader, the name is an output of the graph."""
    reads = "the graph's outputs include" if reader is None else f"{reader} reads"
    return ModelError(f"{reads} '{name}', which no node, input or initializer defines")


def cycle_error(cycle: Sequence[SourceNode]) -> ModelError:
    first, last = cycle[0], cycle[-1]
    name = next(name for name in (*last.inputs, *last.captures) if name and name in first.outputs)
    through = ", ".join(f"'{node.name}'" for node in cycle[:6]) + (", ..." if len(cycle) > 6 else "")
    return ModelError(f"the graph has a cycle: {first} depends on its own output '{name}', through {through}")
