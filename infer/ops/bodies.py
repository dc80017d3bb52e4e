"""Inferring a subgraph that may or may not run, and carrying what it shows back out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from onnx import GraphProto

from ..dims import Cond, Condition, Expr, implies, symbols_of
from ..dims.conditions import conjuncts
from ..facts import Fact, InferenceFact, MapFact, OptionalFact, SequenceFact, ShapeFactoid, ValueFactoid
from ..facts.containers import map_symbolic
from ..solver.scope import Scope
from ..solver.site import Site
from ..solver.store import Constraint, Contradiction
from ..solver.tensor import Tensor


def load(node: Site, attribute: str, scope: Scope, inputs: Sequence[Fact] = ()) -> list[Tensor]:
    """Queues a subgraph's nodes in `scope`, with these facts on its inputs. Returns its outputs."""
    graph: GraphProto = node.attr(attribute)
    if len(graph.input) < len(inputs):
        node.malformed(f"its {attribute} has {len(graph.input)} inputs, but is given {len(inputs)}")
    for value, fact in zip(graph.input, inputs):
        scope.define(value.name).has_fact(fact)
    scope.add_initializers(graph)
    names = [value.name for value in graph.output]
    scope.add_nodes(graph.node, names)
    node.bodies = {**(node.bodies or {}), attribute: scope}
    return [scope[name] for name in names]


class Body:
    """A subgraph in a solver of its own, so that what holds inside does not leak."""

    def __init__(self, node: Site, attribute: str) -> None:
        self.node, self.attribute = node, attribute
        self.engine = node.scope.engine.fork()
        self.scope = node.scope.child(self.engine, node)
        self.outputs: list[Tensor] = []
        self.failure: Contradiction | None = None
        """Why it cannot run, if it cannot."""
        self._first_own = len(self.engine.store.symbols.origins)
        self._premises = 0

    def run(self, premise: Cond = True, inputs: Sequence[Fact] = ()) -> Body:
        """`premise` holds whenever the subgraph runs."""
        try:
            self.engine.require(premise)
            self._premises = len(self.engine.store.log)
            self.outputs = load(self.node, self.attribute, self.scope, inputs)
            self.engine.run()
        except Contradiction as failure:
            self.failure = failure
            (self.node.bodies or {}).pop(self.attribute, None)
        return self

    def knows(self, condition: Cond) -> bool:
        return self.engine.store.decide(condition) is True

    def is_outer(self, item: Any) -> bool:
        """Whether a dim or a condition means something outside: it has no symbol that was made for this body."""
        precedence = self.engine.store.symbols.precedence
        return not isinstance(item, Expr | Condition) or all(
            precedence(n)[1] < self._first_own for n in symbols_of(item)
        )

    def outer_fact(self, tensor: Tensor) -> Fact:
        return map_symbolic(tensor.fact, lambda item: item if self.is_outer(item) else None)

    def requirements(self) -> list[Cond]:
        """What the outer sizes must meet for it to run."""
        stated = [entry for entry in self.engine.store.log[self._premises :] if not entry.assumed and not entry.derived]
        return [part for entry in stated for part in conjuncts(entry.condition) if self.is_outer(part)]

    def list_assumptions(self, runs_when: Cond = True) -> None:
        """Whatever is concluded from this body rests on its assumptions, so the outer result must list them."""
        store = self.node.scope.engine.store
        for entry in self.engine.store.log:
            if entry.assumed and not entry.derived:
                noted: Constraint = replace(entry, condition=implies(runs_when, entry.condition))
                if noted not in store.log:
                    store.note(noted)


def join(left: Fact, right: Fact, either: Callable[[Any, Any], Any]) -> Fact:
    """What holds of a value that meets one of two facts. `either` joins two dims or elements, or gives None."""

    def pairs(a: Sequence[Any], b: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(None if x is None or y is None else either(x, y) for x, y in zip(a, b))

    if isinstance(left, InferenceFact) and isinstance(right, InferenceFact):
        is_open = left.rank is None or left.rank != right.rank
        shape = ShapeFactoid(pairs(left.shape.dims, right.shape.dims), is_open)
        a, b = left.value.elements, right.value.elements
        elements = pairs(a, b) if a is not None and b is not None and left.shape == right.shape else None
        fill = left.value.fill if left.value.fill == right.value.fill else None
        return InferenceFact(left.type if left.dtype else right.type, shape, ValueFactoid(elements, fill))
    if isinstance(left, OptionalFact) or isinstance(right, OptionalFact):
        first, second = (side if isinstance(side, OptionalFact) else OptionalFact(side, True) for side in (left, right))
        content = _join_content(first.element, first.present is False, second.element, second.present is False, either)
        return OptionalFact(content, pairs([first.present], [second.present])[0])
    if isinstance(left, SequenceFact) and isinstance(right, SequenceFact):
        items = None
        if left.items is not None and right.items is not None and len(left.items) == len(right.items):
            items = tuple(join(x, y, either) for x, y in zip(left.items, right.items))
        content = _join_content(left.element, left.length == 0, right.element, right.length == 0, either)
        return SequenceFact(content, pairs([left.length], [right.length])[0], items)
    if isinstance(left, MapFact) and isinstance(right, MapFact):
        return MapFact(left.key, join(left.element, right.element, either))
    return InferenceFact()


def _join_content(left: Fact, no_left: bool, right: Fact, no_right: bool, either: Callable[[Any, Any], Any]) -> Fact:
    """An empty container puts no limit on what can be said of its content."""
    return right if no_left and not no_right else left if no_right else join(left, right, either)
