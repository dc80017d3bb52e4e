"""The facts of a graph's values with the sizes free, while the graph itself stays at the old sizes.

Patches are checked against the old facts, so a mend that changed anything there would be rejected.
"""

from __future__ import annotations

from typing import Any

from infer import ModelError
from infer.constraints import Constraint, Contradiction, Store
from infer.dims import Cond, Dim, Expr, substitute_in, symbols_of
from infer.graph import SourceNode
from infer.solving import Environment, InferredNode, NodeSolver, Site, State, Tensor, simplified

from ..ir.graph import Graph, Node, Value
from ..ir.protos import written
from .classes import AxisClasses, TensorAxis
from .factors import Factor, Factors, Layout, fixed, merged, new_length
from .request import SizeRequest
from .result import Blocked

_BATCHES = (2, 3, 7)


class FreedFacts:
    def __init__(self, graph: Graph, request: SizeRequest) -> None:
        self.graph, self.request, self.classes = graph, request, AxisClasses(request.old)
        self.store = Store(request.old.store.symbols)
        self.holders: list[tuple[Dim, Value, int]] = []
        """For each dim with a symbol, values that have it, and on which axis."""
        self._states: dict[Value, State] = {}
        self._factors: dict[TensorAxis, Factors] = {}
        self._orders: dict[tuple[Value, int], Factors] = {}
        """Axes of one class are equally long, but each may have a batch of 1 at another place among its factors."""
        for value in graph.inputs:
            state = value.tensor.current()
            dims = state.dims and tuple(request.axes.get((value.name, at), dim) for at, dim in enumerate(state.dims))
            self.record(value, state._replace(dims=dims), value.tensor)

    def state(self, value: Value) -> State:
        state = self._states.get(value)
        return value.tensor.current() if state is None else simplified(state, self.store.view)

    def dims(self, value: Value) -> tuple[Dim, ...]:
        dims = self.state(value).dims
        if dims is None:
            raise Blocked(f"reads '{value.name}', whose rank is not known with the sizes free")
        return dims

    def is_freed(self, *items: Any) -> bool:
        """Whether any of these dims, conditions or elements depends on a freed size."""
        return any(not self.request.sizes.keys().isdisjoint(getattr(item, "symbols", ())) for item in items)

    def has_freed_dim(self, value: Value) -> bool:
        return self.is_freed(*self.state(value).dims or ())

    def is_batch(self, dim: Dim) -> bool:
        return not symbols_of(dim).isdisjoint(self.request.batches)

    def is_extent(self, dim: Dim) -> bool:
        """Whether it depends on a freed size that is no batch, such as a height or the length of a sequence."""
        return not symbols_of(dim).isdisjoint(self.request.sizes.keys() - self.request.batches)

    def extent_that_was(self, number: Dim) -> Dim | None:
        """One of those seen so far that had this length at the old sizes. A 1 says nothing."""
        seen = (factor for factors in self._factors.values() for factor in factors)
        return next((own.new for own in seen if own.old == number != 1 and self.is_extent(own.new)), None)

    def show(self, item: Any) -> str:
        names = self.request.old.names
        if isinstance(item, list | tuple):
            return f"[{', '.join(map(self.show, item))}]"
        return "?" if item is None else str(names.dim(item, self.store) if isinstance(item, Expr) else item)

    def known_factors(self, tensor: Tensor, axis: int) -> Factors | None:
        """Those that an earlier value has shown for the class of an axis of the original model."""
        factors = self._factors.get(self.classes.find(tensor, axis))
        return factors and tuple(factor._replace(new=self.store.simplify(factor.new)) for factor in factors)

    def layout(self, value: Value, original: Tensor) -> Layout:
        """`original` is the tensor that the value stands for. An axis of unknown make-up is one factor."""
        if original.known_rank is None:
            raise Blocked(f"reads '{value.name}', whose rank is not known")
        found = []
        for axis, (old, new) in enumerate(zip(original.dims, self.dims(value))):
            known = self._orders.get((value, axis)) or self.known_factors(original, axis)
            if known and self.store.simplify(new_length(known)) == new:
                found.append(known)
            else:
                found.append(merged([Factor(old, new) if self.is_freed(new) else fixed(old)]))
        return found

    def record(self, value: Value, state: State, original: Tensor | None, layout: Layout | None = None) -> None:
        self._states[value] = state
        for axis, dim in enumerate(state.dims or ()):
            if isinstance(dim, Expr):
                self.holders.append((dim, value, axis))
            if original is not None and original.known_rank == len(state.dims or ()) and self.is_freed(dim):
                factors = layout[axis] if layout else ()
                if self.store.simplify(new_length(factors)) != self.store.simplify(dim):
                    factors = (Factor(original.dims[axis], dim),)
                elif any(factor.is_hidden for factor in factors):
                    self._orders[value, axis] = factors
                self._factors.setdefault(self.classes.find(original, axis), factors)

    def tried(self, node: Node) -> InferredNode:
        """Infers a node, and keeps nothing of it. Raises Blocked."""
        model = self.graph.model
        given = {value.name: self.state(value) for value in node.reads()}
        source = SourceNode(next(written([node])))
        environment = Environment(self.graph.engine.context, model.opsets)
        try:
            return NodeSolver(self.store.fork(), environment, model.solution.scope).infer(source, given)
        except (Contradiction, ModelError):
            raise Blocked("cannot run with the sizes free") from None

    def infer(self, node: Node) -> list[State]:
        """The facts of its outputs. What it requires is kept, unless that freezes a size: then it raises Blocked."""
        inferred = self.tried(node)
        entries = [entry for entry in inferred.site.engine.store.log if not entry.derived]
        for entry in entries:
            if self.freezes(entry.condition):
                raise Blocked(f"needs {self.request.old.names.condition(entry.condition, self.store)}")
        try:
            for entry in entries:
                self.store.add(Constraint(entry.condition, node.label, entry.assumed))
        except Contradiction:
            raise Blocked("cannot run with the sizes free") from None
        return inferred.states

    def freezes(self, condition: Cond) -> bool:
        """Whether a batch breaks a condition, or the other sizes can neither grow nor shrink at will."""
        sizes, batches = self.request.sizes, self.request.batches
        if any(substitute_in(condition, sizes | dict.fromkeys(batches, size)) is False for size in _BATCHES):
            return True
        others = [name for name in sizes if name in symbols_of(condition) and name not in batches]

        def allows(names: list[str], quarters: int) -> bool:
            return substitute_in(condition, sizes | {name: sizes[name] * quarters // 4 for name in names}) is not False

        grows = any(allows(names, quarters) for names in (others, *[[name] for name in others]) for quarters in (8, 12))
        return bool(others) and not grows and not (allows(others, 2) and allows(others, 3))


def site_of(node: Node) -> Site | None:
    """The node as the solver has it, as long as no patch has touched it."""
    return next((value.tensor.producer for value in node.outputs if value.tensor.producer), None)
