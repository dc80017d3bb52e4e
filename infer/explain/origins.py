"""Answering `why --origins`: the nodes at which an input axis moved, or was mixed, on its way to a tensor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ..dims import parse_dim
from ..errors import ParseError, UsageError
from ..graph.calls import function_of
from ..queries.origins import AxisTrace, trace_of
from ..solver import Scope, Site, Tensor
from ..solving import Solution, tensors_named
from ..values import Origins
from .step import Step


def why_origins(solution: Solution, traced: Mapping[str, Origins], subject: str) -> list[Step]:
    """`subject` is a tensor or a node. If it is one axis of a tensor, only what that axis stems from is shown."""
    numbers: dict[Step, int] = {}
    names = {tensor: name for name, tensor in solution.tensors.items()}
    for tensor, axis in _subjects(solution, subject):
        for label, origins in traced.items():
            way = _AxisPath(solution, origins, names)
            if axis is None or way.trace(tensor).axis == axis:
                uses: tuple[int, ...] = ()
                for reached, source, how in way.to(tensor):
                    step = Step(f"{label} in {reached.name}: {way.trace(reached).summary}", source, how, uses)
                    uses = (numbers.setdefault(step, len(numbers) + 1),)
    return list(numbers)


def _subjects(solution: Solution, subject: str) -> list[tuple[Tensor, int | None]]:
    if subject not in solution.tensors:
        if solution.names.lookup(subject) is not None:
            raise UsageError(f"'{subject}' is a size; name the tensor in which to look for it, and add --origin-of")
        if subject.rpartition("[")[0].strip() in solution.tensors:
            vocabulary = solution.vocabulary()
            with suppress(ParseError):
                parse_dim(subject, vocabulary)
                return list(vocabulary.places)
    return [(solution.tensors[name], None) for name in tensors_named(solution, subject)]


class _AxisPath:
    """The way of one input axis through the graph."""

    def __init__(self, solution: Solution, origins: Origins, names: Mapping[Tensor, str]) -> None:
        self._solution, self._origins, self._names = solution, origins, names

    def trace(self, tensor: Tensor) -> AxisTrace:
        return trace_of(self._solution, self._origins, self._names[tensor])

    def to(self, end: Tensor) -> Iterator[tuple[Tensor, str, str]]:
        """From the start: each tensor in which it has changed, with the node and what that does. `end` comes last."""
        path = [end]
        while earlier := self._source(path[-1]):
            path.append(earlier)
        before = None
        for tensor in reversed(path):
            trace, site = self.trace(tensor), tensor.producer
            if trace != before:
                source = str(site) if site else "an input" if tensor.is_input else "not made by a node"
                is_news = trace.node and (before is None or (trace.node, trace.state) != (before.node, before.state))
                elsewhere = "" if site and site.name == trace.node else f"{trace.op_type} '{trace.node}' "
                yield tensor, source, elsewhere + trace.reason if is_news else ""
            elif tensor is end:
                yield tensor, "passed along", ""
            before = trace

    def _source(self, tensor: Tensor) -> Tensor | None:
        """The tensor from which this one has what it has of the axis."""
        site, trace = tensor.producer, self.trace(tensor)
        if site is None or trace == AxisTrace("absent"):
            return None
        read = [*self._results_inside(site, tensor), *site.inputs]
        read += [self._original(site.scope, name) for name in site.node.captures]
        known = [other if other in self._names else self._original(site.scope, other.name) for other in read]
        traces = {other: self.trace(other) for other in known if other in self._names}

        def kinship(other: Tensor) -> tuple[bool, ...]:
            given = traces[other]
            return given.state != "absent", trace.node is not None and given.node == trace.node, given == trace

        return max((other for other in traces if traces[other] != AxisTrace("absent")), key=kinship, default=None)

    def _original(self, scope: Scope, name: str) -> Tensor:
        """A subgraph works on copies of the tensors around it."""
        while name not in scope.tensors and scope.parent:
            scope = scope.parent
        return scope[name]

    def _results_inside(self, site: Site, output: Tensor) -> Iterator[Tensor]:
        """The tensors of the node's bodies that it hands on as this output."""
        at = site.results.index(output)
        function = function_of(site.node, self._solution.model.functions)
        for attribute, body in (site.bodies or {}).items():
            if site.op_type == "If" and not function:
                names = [site.attr(attribute).output[at].name]
            else:
                names = [function.output[at]] if function else []
            for inner in (self._original(body, name) for name in names if name in body):
                if inner in self._names and self.trace(inner) == self.trace(output):
                    yield inner
