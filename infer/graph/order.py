"""The evaluation order of a graph, and the checks that come with finding it."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any

from ..errors import ModelError
from .node import SourceNode


def evaluation_order(nodes: Sequence[SourceNode], outputs: Iterable[str], given: Container[str]) -> list[SourceNode]:
    """Producers before consumers, in an order that depends on the wiring alone and not on that of `nodes`.

    `given` holds the values that exist before any node runs.
    """
    waiting = {name: node for node in nodes for name in node.outputs}
    waiting.pop("", None)
    if len(waiting) != sum([len(node.outputs) for node in nodes]):
        _check_single_definitions(nodes)
    done, order = {""}, list[SourceNode]()

    def visit(root: str) -> None:
        # A stack entry is a value to make, or a node whose operands are made.
        stack: list[Any] = [root]
        pop, take = stack.pop, waiting.pop
        while stack:
            item = pop()
            if type(item) is SourceNode:
                order.append(item)
                done.update(item.outputs)
            elif item not in done:
                node = take(item, None)
                if node is None:
                    if item not in given:
                        raise _unreachable(item, [entry for entry in stack if isinstance(entry, SourceNode)])
                    done.add(item)
                    continue
                for name in node.outputs if len(node.outputs) > 1 else ():
                    take(name, None)
                if node.inputs or node.captures:
                    stack += (node, *node.captures, *node.inputs[::-1])
                else:
                    order.append(node)
                    done.update(node.outputs)

    for name in outputs:
        visit(name)
    for name in sorted(waiting):
        visit(name)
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


def _unreachable(name: str, path: list[SourceNode]) -> ModelError:
    for at, node in enumerate(path):
        if name in node.outputs:
            cycle = [f"'{step.name}'" for step in path[at:]]
            through = ", ".join(cycle[:6]) + (", ..." if len(cycle) > 6 else "")
            return ModelError(f"the graph has a cycle: {node} depends on its own output '{name}', through {through}")
    reader = f"{path[-1]} reads" if path else "the graph's outputs include"
    return ModelError(f"{reader} '{name}', which no node, input or initializer defines")
