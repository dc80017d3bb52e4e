"""Inferring a subgraph that may run any number of times, and carrying what it shows back out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from onnx import GraphProto

from infer.constraints.store import Assumed, Constraint, Contradiction, Store
from infer.constraints.symbols import Role
from infer.dims import Cond, Condition, Dim, Expr, implies, ne, substitute, substitute_in, symbols_of
from infer.dims.conditions import Comparison, Junction, conjuncts
from infer.dims.evaluation import map_comparisons
from infer.dims.expr import atoms_of
from infer.facts import Fact
from infer.facts.containers import map_symbolic
from infer.kit import declared_kind
from infer.ops.control.shadowing import check_shadowing
from infer.solver import Engine, Scope, Site, State, Tensor, add_initializers, add_nodes

MAX_VISITS = 48
"""A nested body is inferred anew in each pass over the one around it. Past this count, one pass has to do."""


def subgraph(node: Site, attribute: str, inputs: int, outputs: int) -> GraphProto:
    """The graph in an attribute, which must fit the node. Inputs past those given must have defaults."""
    graph = node.attr(attribute)
    if not isinstance(graph, GraphProto):
        node.malformed(f"its {attribute} is not a graph")
    stored = {tensor.name for tensor in graph.initializer}
    if stored or graph.sparse_initializer:
        check_shadowing(node.node)
    if len(graph.input) < inputs or any(value.name not in stored for value in graph.input[inputs:]):
        node.malformed(f"its {attribute} has {len(graph.input)} inputs, but is given {inputs}")
    if len(graph.output) != outputs:
        node.malformed(f"its {attribute} has {len(graph.output)} outputs, but must have {outputs}")
    return graph


def load(node: Site, attribute: str, scope: Scope, inputs: Sequence[Fact] = ()) -> list[Tensor]:
    """Queues a subgraph's nodes in `scope`, with these facts on its inputs. Returns its outputs."""
    graph: GraphProto = node.attr(attribute)
    for name in node.node.captures:
        if not node.scope[name].name:
            scope.captured[name] = scope[""]  # an input that the enclosing function call leaves out
    for value, fact in zip(graph.input, inputs):
        scope.define(value.name).has_fact(fact)
    add_initializers(scope, graph)
    names = [value.name for value in graph.output]
    add_nodes(scope, graph.node, names)
    node.bodies = {**(node.bodies or {}), attribute: scope}
    return [scope[name] for name in names]


def without_implied(store: Store, conditions: Iterable[Cond], premise: Cond = True) -> list[Cond]:
    """As strong as `conditions`, given the store and the premise."""
    simplest_first = sorted(set(conditions), key=lambda c: (c.size, c.key) if isinstance(c, Condition) else (0, str(c)))
    if not simplest_first:
        return []
    try:
        # A later condition may imply an earlier one, so the list is gone through from both ends.
        kept = _not_implied_by_earlier(store, premise, simplest_first)
        return _not_implied_by_earlier(store, premise, kept[::-1])[::-1]
    except Contradiction:
        return [False]


def _not_implied_by_earlier(store: Store, premise: Cond, conditions: Sequence[Cond]) -> list[Cond]:
    trial, kept = store.fork(), []
    trial.add(Constraint(premise, ""))
    for condition in conditions:
        if trial.decide(condition) is not True:
            trial.add(Constraint(condition, ""))
            kept.append(condition)
    return kept


def is_defined(item: Any, store: Store) -> bool:
    """Whether a formula that was found elsewhere is sure not to divide by zero here."""
    if isinstance(item, Junction):
        return all(is_defined(part, store) for part in item.parts)
    if isinstance(item, Comparison):
        return is_defined(item.expr, store)
    if not isinstance(item, Expr):
        return True
    for atom in atoms_of(item):
        if atom.kind == "floor" and store.decide(ne(atom.args[1], 0)) is not True:
            return False
        if not all(is_defined(part, store) for part in (*atom.args, atom.test)):
            return False
    return True


class Body(Engine):
    """A subgraph in a solver of its own, so that what holds inside does not leak.

    The symbols made here are its *own*: each stands for a size in one run of the body, and means nothing outside.
    """

    def __init__(self, node: Site, attribute: str, counter: Expr | None = None, bound: Dim = 0) -> None:
        """A loop's `counter` is an own symbol too, and stays below `bound`."""
        self.outer = outer = node.scope.engine
        super().__init__(outer.context, outer.store.fork())
        self.node, self.attribute, self.counter, self.bound = node, attribute, counter, bound
        self.source = outer.source
        self.scope = node.scope.child(self, node)
        self.outputs: list[Tensor] = []
        self.failure: Contradiction | None = None
        """Why it cannot run, if it cannot."""
        self._visits: Counter[object] = outer._visits if isinstance(outer, Body) else Counter()
        self._own_ages = range(len(self.store.symbols.origins), 2**62)
        """The ages of the symbols that are made here."""
        self._premises = 0
        """How many entries at the start of the store's log come from the premise."""
        self._given = _given(node)

    @staticmethod
    def reusable(node: Site, attribute: str) -> Body | None:
        """The body as it was last inferred, if nothing that it reads has changed since."""
        engine = node.bodies[attribute].engine if node.bodies and attribute in node.bodies else None
        return engine if isinstance(engine, Body) and engine.node is node and engine._given == _given(node) else None

    @property
    def is_out_of_visits(self) -> bool:
        return self._visits[self._place()] > MAX_VISITS

    def _place(self) -> tuple[str, ...]:
        """Names the subgraph in the model, the same way in every pass over the bodies around it."""
        names, site = [self.attribute], self.scope.owner
        while site:
            names += [site.node.name, *site.node.outputs[:1]]
            site = site.scope.owner
        return tuple(names)

    def infer(self, premise: Cond = True, inputs: Sequence[Fact] = ()) -> Body:
        """`premise` holds whenever the subgraph runs. Returns the body to go on with."""
        earlier = (self.node.bodies or {}).pop(self.attribute, None)
        if earlier and isinstance(earlier.engine, Body) and earlier.engine.node is self.node:
            earlier.engine.discard()
        self._visits[self._place()] += 1
        try:
            self.require(premise)
            self._premises = len(self.store.log)
            self.outputs = load(self.node, self.attribute, self.scope, inputs)
            self.run()
        except Contradiction as failure:
            self.failure = failure
            (self.node.bodies or {}).pop(self.attribute, None)
        self._own_ages = range(self._own_ages.start, len(self.store.symbols.origins))
        if self.failure:
            self.discard()
            if not self.context.exact and any(entry.assumed not in (None, Assumed.EMPTY) for entry in self.store.log):
                # An assumption must never be what makes a body fail.
                again = Body(self.node, self.attribute, self.counter, self.bound)
                again.context = replace(self.context, exact=True)
                return again.infer(premise, inputs)
        self._watch_made_up_sizes()
        return self

    def _watch_made_up_sizes(self) -> None:
        """The copies of outer tensors do not follow when a made-up size in them is solved, so the rule must rerun."""
        symbols = self.outer.store.symbols
        dims = [dim for state in self._given for dim in state.dims or () if symbols.role(dim) > Role.UNNAMED]
        self.outer.watch(self.node, [name for dim in dims for name in symbols_of(dim)])

    def discard(self) -> None:
        """Its symbols will never be shown, so they should use up no names."""
        origins = self.store.symbols.origins
        for origin in islice(reversed(origins.values()), len(origins) - self._own_ages.start):
            if origin.age in self._own_ages:
                origin.tensor = None
        for name in symbols_of(self.counter or 0):
            origins[name].tensor = None

    def knows(self, condition: Cond) -> bool:
        return self.store.decide(condition) is True

    def shares(self, condition: Cond, formula: Any) -> bool:
        """Whether it knows a condition on a formula that another body has found."""
        return is_defined(formula, self.store) and self.knows(condition)

    def own_symbols(self, item: Any) -> set[str]:
        precedence, counter = self.store.symbols.precedence, symbols_of(self.counter or 0)
        names = item.symbols if isinstance(item, Expr | Condition) else ()
        return {name for name in names if name in counter or precedence(name)[1] in self._own_ages}

    def at_iteration(self, item: Any, iteration: Dim) -> Any:
        """A dim or a condition with the counter replaced; None if it has other own symbols."""
        if not (own := self.own_symbols(item)):
            return item
        if own != symbols_of(self.counter or 0):
            return None
        values = dict.fromkeys(own, iteration)
        return substitute(item, values) if isinstance(item, Expr) else substitute_in(item, values)

    def result(self, index: int, iteration: Dim = 0) -> Fact:
        """What can be said outside of an output. If the body cannot run, that is its declared type."""
        if self.failure:
            return declared_kind(self.node.attr(self.attribute).output[index].type)
        return map_symbolic(self.outputs[index].fact, lambda item: self.at_iteration(item, iteration))

    def requirements(self, premise: Cond = True, last: Dim = 0) -> list[Cond]:
        """What the outer sizes must meet for it to run, beyond `premise`, in iteration 0 and in iteration `last`."""
        if self.failure:
            return [False]
        stated = [entry for entry in self.store.log[self._premises :] if not entry.assumed and not entry.derived]
        inner = [part for entry in stated for part in conjuncts(entry.condition)]
        found = [self.at_iteration(part, iteration) for part in inner for iteration in (0, last)]
        parts = [part for condition in found if condition is not None for part in conjuncts(condition)]
        return without_implied(self.outer.store, parts, premise)

    def require_outside(self, runs: Cond, last: Dim = 0, may_run: Cond | None = None) -> None:
        """Tells the outer solver what the body needs if it `runs`, and what is assumed if it `may_run`."""
        self.list_assumptions(runs if may_run is None else may_run)
        self.node.require(*[implies(runs, condition) for condition in self.requirements(runs, last)])

    def assume(self, condition: Cond, kind: Assumed) -> bool:
        """Takes only what can be listed over the sizes of the main graph, in a stronger form if need be."""
        remaining = outside = self.store.view.condition(condition)
        engine: Engine = self
        while isinstance(engine, Body):
            outside, engine = engine._sufficient(outside, kind), engine.outer
        if not super().assume(outside, kind):
            return False
        self.store.add(Constraint(remaining, self.source, kind, derived=True))
        return True

    def _sufficient(self, condition: Cond, kind: Assumed) -> Cond:
        """A condition without own symbols that implies this one in every run of the body."""

        def worst_case(part: Comparison) -> Cond:
            if not (own := self.own_symbols(part)):
                return part
            if part.relation != ">=":
                return False
            lowest = substitute(part.expr, dict.fromkeys(own, 0))
            if (part.expr >= lowest) is True:
                return lowest >= 0
            # A loop may stop well before its bound, so only a limit that is far off is worth moving there.
            if kind in (Assumed.INT32, Assumed.FLOAT) and self.counter and own == self.counter.symbols:
                following = self.at_iteration(part.expr, self.counter + 1)
                if (part.expr >= following) is True:
                    return substitute_in(part, dict.fromkeys(own, self.bound - 1))
            return False

        return map_comparisons(condition, worst_case)

    def list_assumptions(self, runs: Cond = True) -> None:
        """Whatever is concluded from this body rests on its assumptions, so the outer result must list them."""
        store = self.outer.store
        for entry in self.store.log:
            if entry.assumed is Assumed.EMPTY:
                self._list_emptiness(entry, runs)
            elif entry.assumed and not entry.derived and not self.own_symbols(entry.condition):
                store.add(replace(entry, condition=implies(runs, entry.condition)))

    def _list_emptiness(self, entry: Constraint, runs: Cond) -> None:
        """A rule cannot do without this kind of assumption, so it is listed in words alone where no formula says it."""
        store = self.outer.store
        sufficient = self._sufficient(entry.condition, Assumed.EMPTY)
        if isinstance(sufficient, bool):
            noted = replace(entry, condition=True)
        else:
            noted = replace(entry, condition=store.view.condition(implies(runs, sufficient)))
            if noted.condition is True:
                return
        if not _is_listed(store, noted):
            store.note(noted)


def _is_listed(store: Store, assumption: Constraint) -> bool:
    return any(entry.assumed is assumption.assumed and entry.condition is assumption.condition for entry in store.log)


def _given(node: Site) -> list[State]:
    """All that a body can read: the node's inputs, and the outer values that its subgraphs use."""
    return [tensor.current() for tensor in (*node.operands, *map(node.scope.__getitem__, node.node.captures))]
