"""The bytes that are alive at each node, when the nodes run in file order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from onnx import FunctionProto

from ..constraints.store import Store
from ..dims import Dim, select
from ..dims.expr import Monomial, polynomial, terms_of
from ..facts import Fact, InferenceFact, OptionalFact, SequenceFact, TypedFact
from ..graph import STRING, subgraphs
from ..graph.calls import function_of
from ..solver import Scope, Site, Tensor
from .caveats import Caveats, Uncountable, settled
from .control import Iterations, alternatives, called, is_branching, is_repeating
from .dominance import undominated

Levels: TypeAlias = "dict[Dim, Site | None]"
"""Numbers of bytes of which the greatest is the peak, each with the first node at which so many are alive."""


class _ScheduledNode(NamedTuple):
    site: Site
    reads: list[Tensor]
    makes: list[Tensor]


def highest(levels: Levels, store: Store) -> Levels:
    return {size: levels[source] for size, source in undominated(list(levels), store).items()}


class MemoryWalk:
    def __init__(self, functions: Iterable[FunctionProto], caveats: Caveats) -> None:
        """Calls of the `functions` count as if their bodies stood in their place."""
        self._functions = list(functions)
        self._caveats = caveats
        self._results: dict[Tensor, Tensor] = {}
        """For each output of a call, the tensor in the function's body."""
        self._bytes: dict[object, Dim] = {}

    def levels(self, scope: Scope, inputs: Sequence[Tensor], outputs: Iterable[str]) -> Levels:
        steps = list(self._scheduled(scope))
        last = {tensor: at for at, step in enumerate(steps) for tensor in step.reads}
        last |= {self._origin(scope[name]): len(steps) for name in outputs}
        alive: Counter[Monomial] = Counter()
        dying: dict[int, list[Dim]] = {}

        def allocate(tensors: Iterable[Tensor], at: int) -> None:
            for tensor in tensors:
                size = self._size(tensor, scope)
                alive.update(terms_of(size))
                dying.setdefault(max(last.get(tensor, at), at), []).append(size)

        allocate(inputs, 0)
        levels: Levels = {} if steps else {polynomial(alive): None}
        grown_at = steps[0].site if steps else None
        for at, (site, _, makes) in enumerate(steps):
            inside = self._inside(site)
            for size, inner in inside.items():
                levels.setdefault(polynomial(alive) + size, inner or site)
            allocate(makes, at)
            if inside and is_branching(site):
                # Each branch has counted the outputs, which there have sizes of their own.
                grown_at = None
            elif makes:
                grown_at = site
            # While nothing is freed, the next level is at least as high.
            if grown_at and (at in dying or at == len(steps) - 1):
                levels.setdefault(polynomial(alive), grown_at)
                grown_at = None
            for size in dying.pop(at, ()):
                alive.subtract(terms_of(size))
        return highest(levels or {0: None}, scope.engine.store)

    def _scheduled(self, scope: Scope) -> Iterator[_ScheduledNode]:
        sites = scope.listed if scope.is_sorted else scope.sites
        for site in sites:
            body = called(site)
            if body and (function := function_of(site.node, self._functions)):
                yield from self._scheduled(body)
                for name, output in zip(function.output, site.results):
                    if output.name:
                        self._results[output] = self._origin(body[name])
            else:
                reads = [*site.operands, *map(scope.__getitem__, site.form.captures)]
                makes = [] if site.op_type == "Constant" else [tensor for tensor in site.results if tensor.name]
                yield _ScheduledNode(site, list(map(self._origin, reads)), makes)

    def _origin(self, tensor: Tensor) -> Tensor:
        return self._results.get(tensor, tensor)

    def _inside(self, site: Site) -> Levels:
        """What a node's subgraphs hold while they run, on top of all that is alive before the node."""
        if site.op_type == "Constant" or not site.attributes or not any(subgraphs(site.attributes.values())):
            return {}
        with self._caveats.counting(site):
            if is_branching(site):
                return self._in_branches(site)
            if is_repeating(site):
                return self._in_iterations(site)
            raise Uncountable("what its subgraphs hold is unknown")
        return {}

    def _in_branches(self, site: Site) -> Levels:
        found: Levels = {}
        for scope, when in alternatives(site, self._caveats):
            attribute = next(name for name, body in (site.bodies or {}).items() if body is scope)
            outputs = [value.name for value in site.attr(attribute).output]
            given = sum(self._size(scope[name], scope) for name, result in zip(outputs, site.results) if result.name)
            for size, inner in ({given: None} | self.levels(scope, [], outputs)).items():
                found.setdefault(select(when, size, 0), inner)
        return found

    def _in_iterations(self, site: Site) -> Levels:
        """The outputs that are stacked are set aside whole, and the carried ones are the body's own tensors."""
        iterations, graph = Iterations(site, self._caveats), site.attr("body")
        if iterations.trips == 0:
            return {}
        self._caveats.bounded[site] = "its body is counted on top of its inputs and its whole stacked outputs"
        stored = {tensor.name for tensor in graph.initializer}
        inputs = [iterations.scope[value.name] for value in graph.input if value.name not in stored]
        stacked = sum(self._size(tensor, site.scope) for tensor in site.results[_carried(site) :] if tensor.name)
        found: Levels = {}
        for each, inner in self.levels(iterations.scope, inputs, [value.name for value in graph.output]).items():
            for size in iterations.extremes(each):
                found.setdefault(stacked + size, inner)
        return found

    def _size(self, tensor: Tensor, scope: Scope) -> Dim:
        state = tensor.current()
        key = (scope.engine, state.dtype, state.dims, state.container)
        if key not in self._bytes:
            with self._caveats.counting(tensor.producer or tensor.name):
                self._bytes[key] = settled(self._bytes_of(tensor.fact, tensor), scope)
        return self._bytes.get(key, 0)

    def _bytes_of(self, fact: Fact, tensor: Tensor) -> Dim:
        if isinstance(fact, SequenceFact):
            return self._bytes_of_items(fact, tensor)
        if isinstance(fact, OptionalFact):
            if fact.present is None:
                self._caveats.bounded[tensor.producer or tensor.name] = f"'{tensor.name}' may be empty"
            present = True if fact.present is None else fact.present
            return 0 if present is False else select(present, self._bytes_of(fact.element, tensor), 0)
        if not isinstance(fact, InferenceFact):
            raise Uncountable(f"'{tensor.name}' holds maps")
        dims = fact.shape.concretize()
        if not fact.dtype or dims is None:
            raise Uncountable(f"the {'shape' if fact.dtype else 'element type'} of '{tensor.name}' is unknown")
        if (size := TypedFact(fact.dtype, dims).size_in_bytes) is None:
            raise Uncountable(
                f"'{tensor.name}' " + ("holds strings" if fact.dtype == STRING else "has too long a formula")
            )
        return size

    def _bytes_of_items(self, fact: SequenceFact, tensor: Tensor) -> Dim:
        if fact.items is not None:
            return sum(self._bytes_of(item, tensor) for item in fact.items)
        if fact.chunks and isinstance(fact.element, InferenceFact) and fact.element.dims:
            dims = list(fact.element.dims)
            dims[fact.chunks.axis] = fact.chunks.total
            return self._bytes_of(fact.element.with_shape(dims), tensor)
        if fact.length is None:
            raise Uncountable(f"the length of '{tensor.name}' is unknown")
        return fact.length and fact.length * self._bytes_of(fact.element, tensor)


def _carried(site: Site) -> int:
    """How many outputs of a node that repeats its body go from one iteration to the next."""
    if site.op_type == "Scan":
        return len(site.operands) - (site.opset < 9) - int(site.attr("num_scan_inputs"))
    return max(len(site.operands) - 2, 0) if site.op_type == "Loop" else 0
