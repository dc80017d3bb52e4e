"""The prover's own facts of the values of a model that is being rewritten."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from infer.constraints import Constraint, Contradiction, Store
from infer.dims import Cond, eq
from infer.graph import SourceNode
from infer.solving import assumed

from ...ir.graph import Graph, Model, Node, Value
from ...ir.protos import written
from ...patch.patch import Patch, upstream
from ..kernel import Basis, ProofScope, Stated, add_nodes, body_scope, fill_store, inputs_of_body
from ..reliance import assumption_line, inference_lines, mask_caveats, unlisted_assumptions
from ..semantics import MAX_LISTED, SymbolicTensor, TensorFacts
from ..shape_rules import side_of
from ..statements import premises_of
from ..strategy import Search
from .excerpts import Excerpt


class ModelFacts:
    """The model as it was read is walked once. What patches add is walked when it is first asked about.

    Raises Contradiction if the model cannot run.
    """

    def __init__(self, model: Model) -> None:
        self._solution = solution = model.solution
        self._limits, self._assumed = model.limits, 0
        as_read = side_of(model.source, solution.folder)
        self.side = replace(as_read, opsets=model.opsets)
        self._listed = assumed(solution)
        premises, inputs = premises_of(solution, self._listed), [tensor.name for tensor in solution.inputs]
        self._given = premises.store()
        self._root, tensors = fill_store(premises, model.source.graph, inputs, as_read, Search())
        self._scopes = {model.graph: self._root}
        self._tensors: dict[Value, SymbolicTensor] = {}
        for value in model.graph.inputs:
            self._tensors[value] = tensors[value.name]
        originals = {tuple(proto.output): proto for proto in model.source.graph.node}
        for node in model.graph.nodes:
            if node.source is not None and originals.get(tuple(node.source.output)) == node.source:
                self._note(node, [tensors.get(name) for name in node.source.output])
        made = [value for node in model.graph.nodes for value in node.outputs]
        self._values = {
            value: Stated(value=solution.stated_values[value.name])
            for value in (*model.graph.inputs, *made)
            if value.name in solution.stated_values
        }
        self._assumes: tuple[int, tuple[str, ...]] = (-1, ())

    def assumes(self) -> tuple[str, ...]:
        """What these facts rest on, beyond the contract."""
        basis = self._root.basis
        version = len(basis.assumptions) + sum(1 + len(taken.requirements) for taken in basis.borrowed.values())
        if version != self._assumes[0]:
            own = unlisted_assumptions(self._given, self._listed, basis)
            lines = [assumption_line(self._solution, entry) for entry in own]
            lines += inference_lines(self._solution, basis.borrowed)
            self._assumes = version, tuple(dict.fromkeys(lines))
        return (*self._assumes[1], *mask_caveats(basis))

    def scope(self, graph: Graph) -> ProofScope:
        """Its store holds whenever the graph runs."""
        if graph not in self._scopes:
            assert graph.owner is not None
            self._enter(graph, graph.owner)
        return self._scopes[graph]

    def of(self, value: Value, graph: Graph) -> TensorFacts:
        """The facts of a value, as they are where `graph` runs."""
        return self._tensor(value).facts.simplified(self.scope(graph).space)

    def stated(self, excerpt: Excerpt) -> dict[str, list[Stated]]:
        """By name, the values that are stated of what an excerpt reads, and of what its old side makes."""
        if not self._values:
            return {}
        return {value.name: [self._values[value]] for value in excerpt.old_values if value in self._values}

    def store_for(self, patch: Patch) -> Store:
        """What holds where the patch goes, under the contract that it leads to."""
        store = self.scope(patch.graph).store
        if patch.assumes:
            store = store.fork()
            _assume(store, patch.assumes)
        return store

    def take_in_assumptions(self) -> None:
        """Those that patches have added to the contract since the last call."""
        fresh, self._assumed = self._limits.assumed[self._assumed :], len(self._limits.assumed)
        for scope in self._scopes.values():
            _assume(scope.store, fresh)

    def note_proved(self, patch: Patch) -> None:
        """A replacement has the facts of what it replaces."""
        store = self.scope(patch.graph).store
        for old, new in patch.replacements:
            if old in self._values and patch.graph.owner is None:
                self._values.setdefault(new, self._values[old])
            if new.node in patch.nodes:
                self._tensors[new] = self._tensor(old)
                continue
            first, second = (self.of(value, patch.graph).dims or () for value in (old, new))
            with suppress(Contradiction):
                for a, b in zip(first, second):
                    store.add(Constraint(eq(a, b), "a proved patch"))

    def note_basis(self, basis: Basis) -> None:
        """Adds what the proof of a patch rests on."""
        self._root.basis.rely_on(basis)

    def _tensor(self, value: Value) -> SymbolicTensor:
        if value not in self._tensors:
            scope = self.scope(value.graph)
            if value.node is None:
                self._tensors.setdefault(value, _given(scope, value))
            elif value not in self._tensors:
                graph = value.graph
                self._walk(scope, upstream([value], lambda read: read.graph is graph and read not in self._tensors))
        return self._tensors[value]

    def _enter(self, graph: Graph, owner: Node) -> None:
        outer = self.scope(owner.graph)
        attribute = next(name for name, graphs in owner.bodies.items() if graph in graphs)
        node, names = SourceNode(*written([owner])), self._names(owner.reads())
        operands = [names[name] if name else None for name in node.inputs]
        try:
            scope = body_scope(outer, node, operands, attribute)
            facts = inputs_of_body(outer, node, self.side, names, attribute) if graph.inputs else {}
        except Contradiction:
            scope, facts = outer.inner(), {}
        self._scopes[graph] = scope
        for value in graph.inputs:
            self._tensors[value] = SymbolicTensor(value.name, facts.get(value.name, TensorFacts()))
        needed = [value for value in graph.outputs if value.graph is graph]
        self._walk(scope, upstream(needed, lambda value: value.graph is graph))

    def _walk(self, scope: ProofScope, nodes: Sequence[Node]) -> None:
        """A node that cannot run tells nothing. That is for the runtime to report."""
        side = replace(self.side, named=False)
        for node in nodes:
            names, outputs = self._names(node.reads()), [value.name for value in node.outputs if value.name]
            with suppress(Contradiction):
                add_nodes(scope, written([node]), outputs, side, names)
            self._note(node, [names.get(value.name) for value in node.outputs])

    def _names(self, values: Iterable[Value]) -> dict[str, SymbolicTensor]:
        return {value.name: self._tensor(value) for value in values}

    def _note(self, node: Node, tensors: Sequence[SymbolicTensor | None]) -> None:
        for value, tensor in zip(node.outputs, tensors):
            self._tensors.setdefault(value, tensor or SymbolicTensor(value.name, TensorFacts()))


def _assume(store: Store, conditions: Iterable[Cond]) -> None:
    for condition in conditions:
        with suppress(Contradiction):
            store.add(Constraint(condition, "the contract"))


def _given(scope: ProofScope, value: Value) -> SymbolicTensor:
    """For a constant. No weight is read."""
    if (sparse := value.graph.model.sparse.get(value)) is not None:
        return scope.pool.add_sparse(value.name, sparse)
    stored = value.stored
    if stored is None:
        return SymbolicTensor(value.name, TensorFacts())
    array = stored.read() if stored.count <= MAX_LISTED else None
    if array is None:
        return SymbolicTensor(value.name, TensorFacts(stored.dtype, tuple(stored.dims)))
    return scope.pool.add_array(value.name, array, stored.dtype)
