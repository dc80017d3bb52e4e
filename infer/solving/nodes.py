"""Inferring single nodes apart from any graph, from the facts of the values that they read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from onnx import AttributeProto, FunctionProto, ModelProto

from ..constraints.store import Constraint, Store
from ..dims import Cond, Dim, symbols_of
from ..graph.node import SourceNode
from ..graph.schemas import opset_versions
from ..ops.catalog import Catalog
from ..ops.families import find_rule
from ..solver import Context, Engine, Scope, Site, State, Tensor, add_node


@dataclass(frozen=True)
class Environment:
    """What a node is read against: its model's functions and data, its opsets, and the call that it is part of."""

    context: Context
    opsets: Mapping[str, int]
    bindings: Mapping[str, AttributeProto] | None = None

    def inside(self, function: FunctionProto, call: SourceNode) -> Environment:
        """That of the nodes of a function, as one node calls it."""
        bindings = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attributes)}
        return replace(self, opsets={**self.opsets, **opset_versions(function.opset_import)}, bindings=bindings)


def environment_of(model: ModelProto, folder: Path | None = None, exact: bool = False) -> Environment:
    """That of the nodes of a model's graph. If `exact`, no rule takes an assumption that it can do without."""
    return Environment(Context(Catalog(model), folder, exact), opset_versions(model.opset_import))


def has_rule(domain: str, op_type: str) -> bool:
    return find_rule(domain, op_type) is not None


class InferredNode:
    """What one node's rule has stated. Conditions on sizes that it made up mean nothing outside and are left out."""

    def __init__(self, site: Site, first_entry: int, first_symbol: int) -> None:
        """The store had that many entries in its log, and that many symbols, before the rule ran."""
        self.site, self.results = site, site.results
        self.states = [tensor.current() for tensor in site.results]
        """Of the outputs."""
        self._store = site.engine.store
        self._entries, self._first_symbol = self._store.log[first_entry:], first_symbol

    @property
    def has_rule(self) -> bool:
        return self.site.operator.known

    @property
    def bodies(self) -> Mapping[str, Scope]:
        """By attribute, the facts inside each subgraph that can run."""
        return self.site.bodies or {}

    @property
    def required(self) -> list[Cond]:
        return [e.condition for e in self._entries if not e.assumed and not self.is_made_up(e.condition)]

    @property
    def assumed(self) -> list[Constraint]:
        return [entry for entry in self._entries if entry.assumed and not self.is_made_up(entry.condition)]

    @property
    def settled(self) -> bool:
        """Whether the types and ranks of all that it reads and makes are known, and no size had to be made up."""
        node, scope = self.site.node, self.site.scope
        made = [state for state, name in zip(self.states, node.outputs) if name]
        read = [scope[name].state for name in (*node.inputs, *node.captures) if name]
        if not all(state.dtype and state.dims is not None for state in (*made, *read)):
            return False
        return not any(self.is_made_up(dim) for state in made for dim in state.dims or ())

    def is_made_up(self, item: Dim | Cond) -> bool:
        """Whether it has a symbol that did not exist before the node."""
        precedence = self._store.symbols.precedence
        return any(precedence(name)[1] >= self._first_symbol for name in symbols_of(item))


class NodeSolver:
    """Infers nodes in turn, each of which may read what earlier ones made. What they require joins `store`."""

    def __init__(self, store: Store, environment: Environment, around: Scope | None = None) -> None:
        """A name that is given no state is looked for in the scope `around`, which learns nothing from it."""
        self.store = store
        self._engine = Engine(environment.context, store)
        self._scope = Scope(self._engine, environment.opsets, around, bindings=environment.bindings)
        self.tensors = self._scope.tensors
        """All that was read or made so far. A rule may have added to the facts of what it read."""

    def infer(self, node: SourceNode, states: Mapping[str, State | None]) -> InferredNode:
        """`states` has the node's inputs and captures that are new here. Raises Contradiction if it cannot run.

        None stands for an input that the call of the enclosing function leaves out.
        """
        for name in (*node.inputs, *node.captures):
            if name and name in states and name not in self.tensors:
                state = states[name]
                self.tensors[name] = self._scope[""] if state is None else Tensor(name, self._engine, None, state)
        first_entry, first_symbol = len(self.store.log), len(self.store.symbols.origins)
        site = add_node(self._scope, node)
        self._engine.run()
        return InferredNode(site, first_entry, first_symbol)


def infer_node(store: Store, node: SourceNode, environment: Environment, states: Mapping[str, State]) -> InferredNode:
    """Runs a node's rule on the `states` of its inputs and captures. Raises Contradiction if the node cannot run.

    What it requires and assumes joins `store`, so a caller that must not learn from it passes a fork.
    """
    listener = store.on_change
    try:
        return NodeSolver(store, environment).infer(node, states)
    finally:
        store.on_change = listener
