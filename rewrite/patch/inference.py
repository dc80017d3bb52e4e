"""Inferring a few nodes apart from the model, from the facts of the values that they read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from infer import ConflictError, ModelError
from infer.constraints import Constraint, Contradiction, Role
from infer.dims import Cond, Expr, eq, substitute_in, symbols_of
from infer.graph import SourceNode, element_limit
from infer.solving import Engine, Environment, NodeSolver, Scope, Tensor, unify_states

from ..errors import Rejected
from ..ir.graph import Graph, Node, Value
from ..ir.protos import written


class Trial:
    """A solver of its own, which knows what the graph's does and cannot affect it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.store = graph.store.fork()
        self._given = graph.store
        model = graph.model
        self._solver = NodeSolver(self.store, Environment(graph.engine.context, model.opsets), model.solution.scope)
        self._names: dict[Value, str] = {}
        """The values read or made so far, under the names that they had then."""
        self._taps: list[Value] = []
        self._first_symbol = len(self.store.symbols.origins)

    def assume(self, conditions: Iterable[Cond]) -> None:
        """What the contract will state once the patch is applied, so that the nodes may need it."""
        self._given = self._given.fork()
        for condition in conditions:
            for store in (self._given, self.store):
                store.add(Constraint(condition, "a fused kernel", derived=True))

    def infer(self, node: Node) -> list[Tensor]:
        """The facts of its outputs. Raises Rejected if it cannot run."""
        names = self._names
        taps = [value for value in dict.fromkeys(node.reads()) if value not in names]
        self._taps += taps
        names.update({value: value.name for value in (*taps, *node.outputs)})
        (proto,) = written([node])
        try:
            inferred = self._solver.infer(SourceNode(proto), {value.name: value.tensor.current() for value in taps})
            if node.bodies and not self.adds_assumptions():
                _take_facts(node, inferred.bodies, inferred.site.engine)
            return list(inferred.results)
        except Contradiction as clash:
            problem = clash.problem or f"it needs {self.graph.model.solution.names.condition(clash.condition)}"
            raise Rejected(f"the new {node.op_type} cannot run: {problem}") from None
        except ModelError as error:
            raise Rejected(f"a new node is malformed: {error}") from None

    def demands(self) -> Iterator[str]:
        """What the nodes require or assume that is not known to hold."""
        model, store = self.graph.model, self.store
        for value in self._taps:
            tap = self._solver.tensors[self._names[value]]
            old, new = value.tensor.state, tap.state
            if old.dtype != new.dtype or (old.dims is None) != (new.dims is None):
                yield f"'{value.name}' is {model.show(tap.fact)}"
        if store.log:
            own = {name: dim for name, dim in store.known.solved.items() if self._is_own(name)}
            for entry in store.log:
                condition = substitute_in(entry.condition, own) if own else entry.condition
                if not (entry.derived or self._holds(condition, entry)):
                    yield str(model.solution.names.condition(condition))

    def adds_assumptions(self) -> bool:
        return any(entry.assumed and not self._holds(entry.condition, entry) for entry in self.store.log)

    def without_guesses(self, result: Tensor, value: Value) -> Tensor:
        """A dim that was made up here tells nothing about one that `value` has already."""
        state, known = result.current(), value.dims
        if state.dims and known:
            dims = [old if any(map(self._is_own, symbols_of(new))) else new for old, new in zip(known, state.dims)]
            state = state._replace(dims=tuple(dims))
        return Tensor(result.name, self.graph.engine, None, state)

    def _is_own(self, name: str) -> bool:
        return self.store.symbols.precedence(name)[1] >= self._first_symbol

    def _holds(self, condition: Cond, entry: Constraint) -> bool:
        if any(map(self._is_own, symbols_of(condition))):
            return False
        return self._given.implies(condition) or (entry.assumed is not None and self.graph.model.assumes(condition))


def _take_facts(node: Node, scopes: Mapping[str, Scope], around: Engine) -> None:
    """Gives a node's subgraphs the facts that were found in them. The node itself was inferred by `around`."""
    for attribute, (body, *_) in node.bodies.items():
        scope = scopes.get(attribute)
        body.inferred = scope is not None
        if scope is None:
            continue
        # The one branch that can run is inferred as a part of the graph around it.
        body.engine = node.graph.engine if scope.engine is around else scope.engine
        for value in (*body.inputs, *[value for inner in body.nodes for value in inner.outputs]):
            if tensor := scope.tensors.get(value.name):
                value.tensor = Tensor(value.name, body.engine, None, tensor.current())
        nested = {tuple(site.node.outputs): site.bodies for site in scope.sites if site.bodies}
        for inner in [inner for inner in body.nodes if inner.bodies]:
            _take_facts(inner, nested.get(tuple([value.name for value in inner.outputs])) or {}, scope.engine)


def learn(value: Value, other: Tensor) -> bool:
    """Adds to a value's facts those of a tensor that is equal to it. Returns whether they grew."""
    old, new, store = value.tensor.current(), other.current(), value.graph.store
    if old == new or old.container or new.container:
        return False
    try:
        # That the two are equal is for a proof to show, so the equations are not taken as known.
        merged = unify_states(old, new, [])
    except ConflictError:
        # They cannot be equal, or two ways to a float have rounded it differently.
        return False
    grew = False
    for a, b in zip(old.dims or (), new.dims or ()):
        a, b = store.simplify(a), store.simplify(b)
        # A size that was made up for want of knowledge is given its formula, wherever it appears.
        if a != b and any((origin := store.symbols.origin(dim)) and origin.role >= Role.DATA for dim in (a, b)):
            store.add(Constraint(eq(a, b), "a rewrite", derived=True))
            grew = True
    if merged != old:
        value.tensor = Tensor(value.name, value.graph.engine, None, merged)
    return grew or merged != old


def refresh(nodes: Iterable[Node]) -> None:
    """Infers nodes again whose inputs are better known now, and goes on for as long as that tells anything new."""
    work = list(nodes)
    while work:
        node = work.pop()
        if node.live and not node.bodies and node.graph.inferred and any(map(_has_gaps, node.outputs)):
            work += [user for value in infer_again(node) for user in value.users]


def infer_again(node: Node) -> list[Value]:
    """Returns the outputs whose facts grew."""
    trial, grown = Trial(node.graph), []
    # A node that fails whenever it runs is for the runtime to report, as it did before.
    with suppress(Rejected, Contradiction):
        results = trial.infer(node)
        if trial.adds_assumptions():
            return []
        for value, result in zip(node.outputs, results):
            if value.name and learn(value, trial.without_guesses(result, value)):
                grown.append(value)
    return grown


def _has_gaps(value: Value) -> bool:
    state, symbols = value.tensor.current(), value.graph.store.symbols
    if state.dims is None or not all(symbols.of_inputs(dim) for dim in state.dims if isinstance(dim, Expr)):
        return True
    size = value.size
    return isinstance(size, int) and size <= element_limit(state.dtype) and None in (state.elements or (None,))
