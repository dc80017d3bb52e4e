"""Inference's shape rules, as the kernel asks them about a node whose shapes the semantics cannot state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

from onnx import AttributeProto, ModelProto

from infer.constraints import Store
from infer.dims import Cond, Condition, Dim, Expr, symbols_of
from infer.facts import Container, InferenceFact, SequenceFact, TypeFactoid
from infer.graph import SourceNode, comparable, element_limit
from infer.solving import Environment, InferredNode, Sketch, State, environment_of, fact_of, infer_node

from .algebra.casts import INTEGERS, NUMERIC, PRECISION
from .algebra.space import Space
from .kernel import Side, Suggested
from .semantics import SymbolicTensor, TensorFacts, corners


def side_of(model: ModelProto, folder: Path | None) -> Side:
    """A model as the old side of a proof."""
    return Side.of(model, folder, _ModelRules(model, folder))


class _ModelRules:
    def __init__(self, model: ModelProto, folder: Path | None) -> None:
        self._model, self._folder = model, folder

    @cached_property
    def _environment(self) -> Environment:
        return environment_of(self._model, self._folder, exact=True)

    def __call__(
        self,
        store: Store,
        node: SourceNode,
        opsets: Mapping[str, int],
        bindings: Mapping[str, AttributeProto] | None,
        inputs: Mapping[str, SymbolicTensor],
    ) -> Suggested:
        states = {name: _state(tensor, store) for name, tensor in inputs.items()}
        found = infer_node(store, node, replace(self._environment, opsets=opsets, bindings=bindings), states)
        conditions = [entry.condition for entry in store.log if not entry.assumed and found.is_made_up(entry.condition)]
        bounds = [condition for condition in conditions if symbols_of(condition).isdisjoint(store.known.solved)]
        return Suggested(list(map(_facts, found.states)), found.required, bounds, _body_inputs(node, found))


def _body_inputs(node: SourceNode, found: InferredNode) -> dict[str, dict[str, TensorFacts]]:
    inputs = {}
    for attribute in node.attributes:
        if (body := found.bodies.get(attribute.name)) and attribute.HasField("g"):
            inputs[attribute.name] = {formal.name: _facts(body[formal.name].current()) for formal in attribute.g.input}
    return inputs


def _integer_elements(dtype: int, elements: Sequence[object] | None) -> tuple[Dim | Cond | None, ...] | None:
    """The elements that inference lists, if they are of the kind that the prover lists."""
    if elements is None or dtype in PRECISION or dtype not in NUMERIC:
        return None
    return tuple(item if isinstance(item, int | Expr | Condition) else None for item in elements)


def _facts(state: State) -> TensorFacts:
    return TensorFacts(state.dtype, state.dims, _integer_elements(state.dtype, state.elements), state.container)


def _state(tensor: SymbolicTensor, store: Store) -> State:
    if tensor.members:
        items = tuple(fact_of(_state(member, store)) for member in tensor.members)
        return State(container=SequenceFact(InferenceFact(TypeFactoid(tensor.members[0].dtype)), len(items), items))
    dtype, dims, elements, container = tensor.facts
    state = State(dtype, dims and tuple(map(store.simplify, dims)), elements, container=cast("Container", container))
    array = tensor.array
    if array is not None and dtype in PRECISION and array.size <= element_limit(dtype):
        return state._replace(elements=comparable(map(float, array.ravel())))
    if dtype in INTEGERS and dims is not None and elements is None and array is None:
        first, last = corners(tensor, Space(store))
        return state if first is None and last is None else state._replace(sketch=Sketch(first, last))
    return state
