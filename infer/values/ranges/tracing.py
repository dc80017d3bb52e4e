"""The ranges of a whole model's tensors, each computed when it is first asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

from onnx import GraphProto, TensorProto

from infer.solver import Scope, Site, Tensor
from infer.solving import Solution

from .lattice import ValueRange, has_ranges, in_numbers, join, meet, type_range
from .transfer import RangeSite, listed_range, stored_range, with_facts


class _NotComputed(Exception):
    """A transfer function has asked for a range that must be computed first. Models are too deep for recursion."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


class Ranges:
    """Ranges that follow forwards from constants, sizes and stated ranges. They hold where the solution's facts do.

    What a later node needs of a tensor is not used, so they stay true of a model from which that node is removed.
    """

    def __init__(
        self, solution: Solution, given: Mapping[Tensor, ValueRange] | None = None, ordinary_sizes: bool = False
    ) -> None:
        """`given` has further ranges that are taken to hold. For `ordinary_sizes`, see `RangeSite`."""
        self._solution, self._ordinary_sizes = solution, ordinary_sizes
        self._given = dict(given or {})
        self._known: dict[Tensor, ValueRange] = {}

    def of(self, tensor: Tensor | str) -> ValueRange:
        """That of one of the solution's tensors, which may be given by the name that the solution has for it."""
        wanted = self._solution.tensors[tensor] if isinstance(tensor, str) else tensor
        waiting = [wanted]
        while waiting:
            try:
                if waiting[-1] not in self._known:
                    self._compute(waiting[-1])
                waiting.pop()
            except _NotComputed as missing:
                waiting.append(missing.tensor)
        return self._known[wanted]

    def _computed(self, tensor: Tensor) -> ValueRange:
        if tensor not in self._known:
            if tensor.producer is not None and listed_range(tensor) is None:
                raise _NotComputed(tensor)
            self._compute(tensor)
        return self._known[tensor]

    def _compute(self, tensor: Tensor) -> None:
        node = tensor.producer
        if not has_ranges(tensor.dtype) or listed_range(tensor):
            found = {tensor: with_facts(tensor, type_range(tensor.dtype))}
        elif node is None:
            found = {tensor: with_facts(tensor, self._of_source(tensor))}
        elif node.bodies:
            found = {tensor: with_facts(tensor, self._through_bodies(node, tensor))}
        else:
            site = RangeSite(node, lambda position: self._computed(node.input(position)), self._ordinary_sizes)
            found = dict(zip(node.results, site.results()))
        for result, own in found.items():
            given = self._given.get(result)
            self._known[result] = meet(result.engine.store, own, given) if given else own

    def _of_source(self, tensor: Tensor) -> ValueRange:
        source = None if tensor.is_input else self._sources.get(tensor)
        if isinstance(source, Tensor):
            return self._computed(source)
        return type_range(tensor.dtype) if source is None else stored_range(source, tensor)

    @cached_property
    def _sources(self) -> dict[Tensor, Tensor | TensorProto]:
        """The initializers, and the outer tensors of which subgraphs have copies."""
        found: dict[Tensor, Tensor | TensorProto] = {}
        for scope, graph in scopes_in(self._solution.scope, self._solution.model.graph):
            if graph is not None:
                fed = {value.name for value in graph.input} if scope.owner else set()
                found |= {scope[stored.name]: stored for stored in graph.initializer if stored.name not in fed}
            for name, tensor in scope.captured.items():
                if name and scope.parent and scope.parent[name] is not tensor:
                    found[tensor] = scope.parent[name]
        return found

    def _through_bodies(self, node: Site, tensor: Tensor) -> ValueRange:
        inner = results_inside(self._solution, node, node.results.index(tensor))
        if len(inner) == 1 and inner[0].engine is node.engine:
            return self._computed(inner[0])
        if not inner:
            return type_range(tensor.dtype)
        # A formula may have symbols that mean nothing outside its branch.
        return join(node.engine.store, [in_numbers(own.engine.store, self._computed(own)) for own in inner])


def scopes_in(scope: Scope, graph: GraphProto | None = None) -> Iterator[tuple[Scope, GraphProto | None]]:
    """A scope and all those inside it, each with its graph unless it is a function's."""
    yield scope, graph
    for node in scope.sites:
        for name, body in (node.bodies or {}).items():
            attribute = node.attribute(name)
            yield from scopes_in(body, attribute.g if attribute and body.parent else None)


def results_inside(solution: Solution, node: Site, output: int) -> list[Tensor]:
    """The tensors of which one is an output of an If or of a call. Empty for other nodes."""
    bodies = node.bodies or {}
    if node.op_type == "If" and not node.node.domain:
        taken = {name: body for name, body in bodies.items() if body.engine is node.engine}
        names = {name: node.attr(name).output[output].name for name in taken or bodies}
        is_whole = (taken or len(bodies) == 2) and all(names[name] in bodies[name] for name in names)
        return [bodies[name][result] for name, result in names.items()] if is_whole else []
    key = node.node.domain, node.op_type, node.node.proto.overload
    function = next((f for f in solution.model.functions if (f.domain, f.name, f.overload) == key), None)
    call = bodies.get("function")
    return [call[function.output[output]]] if function and call and function.output[output] in call else []
