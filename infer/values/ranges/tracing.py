"""The ranges of a whole model's tensors, each computed when it is first asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from math import ceil, floor, inf, prod

from onnx import GraphProto, TensorProto

from infer.dims import Expr
from infer.graph.calls import function_of
from infer.ops.control.bodies import Body
from infer.solver import Engine, Scope, Site, Tensor
from infer.solving import Solution

from .lattice import FLOATS, ValueRange, has_ranges, in_numbers, join, meet, rounded_outwards, type_range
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
        self,
        solution: Solution,
        given: Mapping[Tensor, ValueRange] | None = None,
        *,
        ignored: Collection[str] = (),
        ordinary_sizes: bool = False,
        most_read: float = inf,
    ) -> None:
        """`given` has further ranges that are taken to hold, and `ignored` names tensors whose stated ones are not.

        For `ordinary_sizes`, see `RangeSite`. An initializer of more than `most_read` elements counts as unknown.
        """
        self._solution, self._ordinary_sizes, self._most_read = solution, ordinary_sizes, most_read
        self.given = dict(given or {})
        tensors = [solution.scope[name] for name in solution.stated_values if name not in ignored]
        self.stated = {tensor: found for tensor in tensors if (found := stated_range(solution, tensor))}
        self.uses: dict[Tensor, dict[Tensor, None]] = defaultdict(dict)
        """For each tensor whose range was computed, those that it was computed from."""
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

    def outer(self, tensor: Tensor) -> Tensor | None:
        """The tensor of an outer graph that this one is a subgraph's copy of."""
        source = None if tensor.engine is self._solution.engine else self._sources.get(tensor)
        return source if isinstance(source, Tensor) else None

    def _computed(self, tensor: Tensor, reader: Tensor) -> ValueRange:
        self.uses[reader][tensor] = None
        if tensor not in self._known:
            if tensor.producer is not None and listed_range(tensor) is None:
                raise _NotComputed(tensor)
            self._compute(tensor)
        return self._known[tensor]

    def _compute(self, tensor: Tensor) -> None:
        node = tensor.producer
        if _is_failed(tensor.engine):
            found = {tensor: type_range(tensor.dtype)}
        elif not has_ranges(tensor.dtype) or listed_range(tensor):
            found = {tensor: with_facts(tensor, type_range(tensor.dtype))}
        elif node is None:
            found = {tensor: with_facts(tensor, self._of_source(tensor))}
        elif node.bodies:
            found = {tensor: with_facts(tensor, self._through_bodies(node, tensor))}
        else:
            site = RangeSite(node, lambda position: self._computed(node.input(position), tensor), self._ordinary_sizes)
            found = dict(zip(node.results, site.results()))
        for result, own in found.items():
            for further in filter(None, (self.stated.get(result), self.given.get(result))):
                own = meet(result.engine.store, own, further)
            self._known[result], self.uses[result] = own, self.uses[tensor]

    def _of_source(self, tensor: Tensor) -> ValueRange:
        source = None if tensor.is_input else self._sources.get(tensor)
        if isinstance(source, Tensor):
            return self._computed(source, tensor)
        if source is None or prod(source.dims) > self._most_read:
            return type_range(tensor.dtype)
        return stored_range(source, tensor)

    @cached_property
    def _sources(self) -> dict[Tensor, Tensor | TensorProto]:
        """The initializers, and the outer tensors of which subgraphs have copies."""
        found: dict[Tensor, Tensor | TensorProto] = {}
        for scope, graph in scopes_in(self._solution.scope, self._solution.model.graph):
            if graph is not None:
                fed = {value.name for value in graph.input} if scope.owner else set()
                own = scope.tensors.keys() - fed
                found |= {scope[stored.name]: stored for stored in graph.initializer if stored.name in own}
            for name, tensor in scope.captured.items():
                if name and scope.parent and scope.parent[name] is not tensor:
                    found[tensor] = scope.parent[name]
        return found

    def _through_bodies(self, node: Site, tensor: Tensor) -> ValueRange:
        inner = results_inside(self._solution, node, node.results.index(tensor))
        if len(inner) == 1 and inner[0].engine is node.engine:
            return self._computed(inner[0], tensor)
        if not inner:
            return type_range(tensor.dtype)
        # A formula may have symbols that mean nothing outside its branch.
        return join(node.engine.store, [in_numbers(own.engine.store, self._computed(own, tensor)) for own in inner])


def stated_range(solution: Solution, tensor: Tensor) -> ValueRange | None:
    """What a `between` says of a tensor of the main graph, in bounds of its type."""
    value = solution.stated_values.get(tensor.name)
    if value is None or value.between is None or not has_ranges(tensor.dtype):
        return None
    low, high = (solution.store.simplify(bound) if isinstance(bound, Expr) else bound for bound in value.between)
    if tensor.dtype in FLOATS:
        return rounded_outwards(in_numbers(solution.store, ValueRange(low, high)), tensor.dtype)
    whole = type_range(tensor.dtype)
    low = low if isinstance(low, Expr) else ceil(min(max(low, whole.low), whole.high + 1))
    high = high if isinstance(high, Expr) else floor(max(min(high, whole.high), whole.low - 1))
    return ValueRange(low, high)


def _is_failed(engine: Engine) -> bool:
    """The nodes of a subgraph that cannot run need not be well formed."""
    return isinstance(engine, Body) and bool(engine.failure)


def scopes_in(scope: Scope, graph: GraphProto | None = None) -> Iterator[tuple[Scope, GraphProto | None]]:
    """A scope and those inside it that can run, each with its graph unless it is a function's."""
    yield scope, graph
    for node in scope.sites:
        for name, body in (node.bodies or {}).items():
            attribute = node.attribute(name)
            if not _is_failed(body.engine):
                yield from scopes_in(body, attribute.g if attribute and body.parent else None)


def results_inside(solution: Solution, node: Site, output: int) -> list[Tensor]:
    """The tensors of which one is an output of an If or of a call. Empty for other nodes."""
    bodies = node.bodies or {}
    if node.op_type == "If" and not node.node.domain:
        taken = {name: body for name, body in bodies.items() if body.engine is node.engine}
        names = {name: node.attr(name).output[output].name for name in taken or bodies}
        is_whole = (taken or len(bodies) == 2) and all(names[name] in bodies[name] for name in names)
        return [bodies[name][result] for name, result in names.items()] if is_whole else []
    function = function_of(node.node, solution.model.functions)
    call = bodies.get("function")
    return [call[function.output[output]]] if function and call and function.output[output] in call else []
