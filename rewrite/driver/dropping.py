"""Taking inputs that no longer matter out of a model."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import prod

import numpy as np

from infer import InferenceFact, UsageError
from infer.facts import ValueFactoid
from infer.graph import from_array, graphs_in, is_constant, numpy_type
from infer.solving import Tensor, no_such, value_in

from ..errors import Rejected, Skipped
from ..ir.constants import SMALL
from ..ir.editing import redirect, relink, remove_unused
from ..ir.graph import Graph, Value
from ..match.matching import Match
from ..patch.builder import Builder


def inputs_to_drop(graph: Graph, names: Iterable[str] | str) -> list[Value]:
    """A default that was made a constant is gone already."""
    declared = [value.name for value in graph.source.input]
    names = [names] if isinstance(names, str) else list(names)
    if missing := set(names).difference(declared):
        raise no_such("input", min(missing), declared)
    return [value for value in graph.inputs if value.name in names]


def drop_stated_inputs(graph: Graph, dropped: Collection[Value]) -> None:
    """Comes before the rules, so that they fold the stated values and read no size from these inputs."""
    with graph.model.guard.allowing():
        for value in dropped:
            if value.is_used and (stated := _stated_tensor(value, dropped)) is not None:
                redirect(value, stated)
                relink(graph.model)
        graph.inputs = [value for value in graph.inputs if value.is_used or value not in dropped]


def drop_unused_inputs(graph: Graph, dropped: Collection[Value]) -> None:
    """Comes after the rules. Raises UsageError if one of the inputs is still needed."""
    if not any(value in dropped for value in graph.inputs):
        return
    with graph.model.guard.allowing():
        remove_unused([node for inner in graph.walk() for node in inner.nodes])
        for value in dropped:
            if value.is_used:
                raise UsageError(f"the input '{value.name}' cannot be dropped: {_why_needed(value)}")
        graph.inputs = [value for value in graph.inputs if value not in dropped]


def ignored_inputs(graph: Graph) -> Iterator[str]:
    """A warning for each input that the model still takes but does not read, since values were stated."""
    stated = graph.model.solution.stated_values
    unread = [value.name for value in graph.inputs if stated and not value.is_used]
    nodes = [node for inner in graphs_in(graph.source) for node in inner.node] if unread else []
    were_read = {name for node in nodes for name in node.input}
    for name in unread:
        remedy = f"--drop-input {name} removes it"
        if name in were_read:
            as_if = f", and answers as if it were {stated[name]}" if name in stated else ""
            yield f"the model now ignores its input '{name}'{as_if}; {remedy}"
        elif name in stated:
            yield f"the model does not read its input '{name}', so the value stated for it has no effect; {remedy}"


def _why_needed(value: Value) -> str:
    use = f"{next(iter(value.users))} reads it" if value.users else "it is an output"
    if _is_whole(_stated_value(value)):
        return f"{use}, and no other input has all its sizes; fix those with --set"
    return f"{use}, and its whole value is not stated"


def _stated_value(value: Value) -> ValueFactoid:
    return value_in(value.graph.store, value.graph.model.solution.stated_values.get(value.name, ValueFactoid()))


def _is_whole(stated: ValueFactoid) -> bool:
    return stated.fill is not None or (stated.elements is not None and None not in stated.elements)


def _stated_tensor(value: Value, dropped: Collection[Value]) -> Value | None:
    """A constant, or nodes that make the stated value at the sizes of the inputs that stay."""
    stated, graph, dims = _stated_value(value), value.graph, value.dims
    if dims is None or not value.dtype or not _is_whole(stated):
        return None
    array = replace(InferenceFact.of(value.dtype, dims), value=stated).concretize()
    is_filled = stated.elements is None and is_constant(stated.fill)
    if array is not None and (not is_filled or prod(array.shape) <= SMALL or not graph.nodes):
        return graph.model.constant(np.array(array), value.name)
    if not graph.nodes:
        return None
    new = Builder(Match(next(iter(graph.nodes)), [value], {}))
    with suppress(Skipped, Rejected):
        made = _computed(new, value, stated, [other for other in graph.inputs if other not in dropped])
        for node in new.nodes:
            node.live, node.order, graph.nodes[node] = True, 0, None
            for output in node.outputs:
                output.tensor = Tensor(output.name, graph.engine, None, output.tensor.current())
        return made
    return None if array is None else graph.model.constant(np.array(array), value.name)


def _computed(new: Builder, value: Value, stated: ValueFactoid, kept: Collection[Value]) -> Value:
    """Raises Skipped if a size is not that of an axis of the `kept` inputs."""

    def size(dim: object) -> Value:
        if isinstance(dim, int):
            return new.constant([dim])
        for other in kept:
            if dim in (other.dims or ()):
                return new.Gather(new.Shape(other), [(other.dims or ()).index(dim)])
        raise Skipped(f"no input has the size {dim}")

    def vector(items: Iterable[object]) -> Value:
        parts = list(map(size, items))
        return new.Concat(*parts, axis=0) if parts else new.constant([], "int64")

    shape = vector(value.dims or ())
    if stated.elements is not None:
        return new.Cast(new.Reshape(vector(stated.elements), shape), to=value.dtype)
    if is_constant(stated.fill):
        return new.ConstantOfShape(shape, value=from_array(np.array([stated.fill], numpy_type(value.dtype)), ""))
    return new.Cast(new.Expand(new.Gather(size(stated.fill), 0), shape), to=value.dtype)
