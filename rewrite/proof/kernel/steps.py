"""One node at a time: its identity, the facts of its outputs, and their elements."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from onnx import AttributeProto, FunctionProto, ModelProto, helper

from infer.constraints import Assumed, Constraint, Store
from infer.dims import Cond, symbols_of
from infer.graph import SourceNode, find_schema, opset_versions, subgraphs
from infer.ops.catalog import Catalog
from infer.solver import Context, add_node
from infer.solving import Engine, Scope, Site, State, Tensor

from ..algebra.casts import PRECISION
from ..algebra.space import Index, Space
from ..algebra.terms import Beyond, Term, atom
from ..semantics import MEANINGS, Call, Risk
from ..semantics.values import Element, Reader, Value

_RANDOM = frozenset({"Bernoulli", "Multinomial", "Sampling"})
_SYMMETRIC = frozenset({"Add", "Mul", "And", "Or", "Xor", "Equal", "BitwiseAnd", "BitwiseOr", "BitwiseXor"})


@dataclass(frozen=True)
class Side:
    """What the nodes of one model are read against."""

    context: Context
    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], FunctionProto]
    new: bool
    """Its nodes must be shown to run. Those of the old side are taken to."""
    bindings: Mapping[str, AttributeProto] | None = None
    depth: int = 0

    @classmethod
    def of(cls, model: ModelProto, folder: Path | None, new: bool, exact: bool) -> Side:
        functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        return cls(Context(Catalog(model), folder, exact), opset_versions(model.opset_import), functions, new)

    def inside(self, function: FunctionProto, node: SourceNode) -> Side:
        bindings = {attribute.name: attribute for attribute in (*function.attribute_proto, *node.attributes)}
        opsets = {**self.opsets, **opset_versions(function.opset_import)}
        return replace(self, opsets=opsets, bindings=bindings, depth=self.depth + 1)


@cache
def _schema(domain: str, op_type: str, opset: int) -> tuple[int, dict[str, Hashable]]:
    """The version of an operator that an opset holds, and the defaults of its attributes."""
    found = find_schema(domain, op_type, opset)
    if found is None:
        return opset, {}
    attributes = found.attributes.items()
    return found.since_version, {n: _content(a.default_value) for n, a in attributes if a.default_value.type}


def _content(attribute: AttributeProto) -> Hashable:
    """Graphs are compared apart. Data in a file is equal to nothing."""
    if attribute.type in (AttributeProto.GRAPH, AttributeProto.GRAPHS):
        return len(attribute.graphs)
    if attribute.type in (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.STRING):
        return attribute.type, repr(helper.get_attribute_value(attribute))
    if any(tensor.external_data for tensor in (attribute.t, *attribute.tensors, attribute.sparse_tensor.values)):
        return object()
    bare = AttributeProto()
    bare.CopyFrom(attribute)
    bare.doc_string = ""
    if bare.HasField("t"):
        bare.t.name = ""
    return bytes(bare.SerializeToString())


def operation(node: SourceNode, side: Side) -> Hashable:
    """Equal for nodes that compute the same function of their inputs, their subgraphs apart."""
    version, defaults = _schema(node.domain, node.op_type, side.opsets.get(node.domain, 1))
    attributes = defaults | {attribute.name: _content(attribute) for attribute in node.attributes}
    return node.domain, node.op_type, version, tuple(sorted(attributes.items())), tuple(map(bool, node.outputs))


def identity(node: SourceNode, side: Side, operands: Sequence[Value | None]) -> Hashable:
    symmetric = not node.domain and node.op_type in _SYMMETRIC and side.opsets.get("", 1) >= 7
    return operation(node, side), frozenset(operands) if symmetric and len(operands) == 2 else tuple(operands)


def is_random(node: SourceNode, side: Side, operands: Sequence[Value | None]) -> bool:
    if node.op_type == "Dropout" and not node.domain and side.opsets.get("", 1) >= 7:
        training = operands[2] if len(operands) > 2 else None
        return training is not None and training.listed != (False,)
    return may_be_random(node.op_type)


def may_be_random(op_type: str) -> bool:
    return op_type in _RANDOM or op_type.startswith("Random") or op_type.endswith("Dropout")


def has_bodies(node: SourceNode) -> bool:
    return next(subgraphs(node.attributes), None) is not None


class Inferred(NamedTuple):
    site: Site
    states: list[State]
    before: Store
    """What was known before the node."""
    requirements: list[Cond]
    assumptions: list[Constraint]
    settled: bool
    """No size had to be made up, and all types and ranks are known."""


def inferred(engine: Engine, node: SourceNode, side: Side, values: Mapping[str, Value]) -> Inferred:
    """Runs the node's rule on copies of its inputs' facts. What it requires joins the engine's store."""
    store, engine.context = engine.store, side.context
    before, logged, symbols = store.fork(), len(store.log), len(store.symbols.origins)
    scope = Scope(engine, side.opsets, bindings=side.bindings)
    given = {name: values[name].state for name in (*node.inputs, *node.captures) if name}
    scope.tensors.update({name: Tensor(name, engine, None, state) for name, state in given.items()})
    site = add_node(scope, node)
    engine.run()
    states = [tensor.current() for tensor in site.results]

    def made_up(names: frozenset[str]) -> bool:
        return any(store.symbols.precedence(name)[1] >= symbols for name in names)

    named = [state for state, name in zip(states, node.outputs) if name]
    typed = all(state.dtype and state.dims is not None for state in (*named, *given.values()))
    settled = typed and not any(made_up(symbols_of(dim)) for state in named for dim in state.dims or ())
    entries = [entry for entry in store.log[logged:] if not made_up(symbols_of(entry.condition))]
    requirements = [entry.condition for entry in entries if not entry.assumed]
    # On the new side the stricter requirement that such a note comes with has to be proved anyway.
    assumptions = [entry for entry in entries if entry.assumed and not (side.new and entry.assumed is Assumed.EMPTY)]
    if side.new and side.context.exact:
        requirements, assumptions = [*requirements, *[entry.condition for entry in assumptions]], []
    return Inferred(site, states, before, requirements, assumptions, settled)


@dataclass
class Definition:
    """The elements of a node's outputs, and what it takes for the node to run."""

    elements: list[tuple[Element | None, Element | None]]
    """For each output, over the reals and exactly."""
    conditions: list[Cond] = field(default_factory=list)
    risks: list[Risk] = field(default_factory=list)


def defined(found: Inferred, side: Side, operands: Sequence[Value | None], space: Space) -> Definition:
    """Raises Beyond if the node has no semantics."""
    node = found.site.node
    meaning = None if node.domain else MEANINGS.get(node.op_type)
    if meaning is None or found.site.opset < meaning.since:
        raise Beyond("the prover has no semantics for it")
    if not found.settled:
        raise Beyond("its shapes are not known")
    call = Call(found.site, operands, found.states, space)
    try:
        given = meaning.define(call)
    except (IndexError, ValueError, TypeError) as error:
        raise Beyond("it is malformed") from error
    elements: list[Element | None] = [given] if callable(given) else list(given)
    elements += [None] * (len(found.states) - len(elements))
    if meaning.rounds and any(dtype in PRECISION for dtype in call.types):
        exact = _unknown_function(operation(node, side), call) if meaning.pointwise else None
        return Definition([(element, exact) for element in elements], call.conditions, call.risks)
    return Definition([(element, element) for element in elements], call.conditions, call.risks)


def _unknown_function(name: Hashable, call: Call) -> Element:
    inputs, shape = call.inputs, call.shape
    kind = "commutative" if call.op_type in _SYMMETRIC else "operator"
    tag = (name, *[value.dtype for value in inputs])

    def element(at: Reader, point: Index) -> Term:
        return atom(kind, tag, args=[at.broadcast(value, point, shape) for value in inputs])

    return element
