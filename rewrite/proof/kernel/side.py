"""One of the two things that are compared, and what makes two of their nodes the same operation."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Protocol

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, helper

from infer.constraints import Store
from infer.dims import Cond
from infer.graph import SourceNode, find_schema, graphs_in, is_beyond_schemas, opset_versions, subgraphs

from ...operators import may_be_random
from ..algebra.terms import Unsupported
from ..semantics import COMMUTATIVE, SymbolicTensor, TensorFacts, first_equal_version, is_empty_by_default
from ..semantics.signatures import typing

Operands = Sequence[SymbolicTensor | None]
"""The inputs of a node, None where one is left out."""

_PLAIN_ATTRIBUTES = (AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT, AttributeProto.STRING)


class Suggested(NamedTuple):
    """What a shape rule says of one node."""

    outputs: Sequence[TensorFacts]
    required: Sequence[Cond] = ()
    bounds: Sequence[Cond] = ()
    """Conditions on the sizes that it made up."""
    body_inputs: Mapping[str, Mapping[str, TensorFacts]] | None = None
    """By attribute, and then by name."""


class ShapeRules(Protocol):
    def __call__(
        self,
        store: Store,
        node: SourceNode,
        opsets: Mapping[str, int],
        bindings: Mapping[str, AttributeProto] | None,
        inputs: Mapping[str, SymbolicTensor],
    ) -> Suggested:
        """Raises Contradiction if the node cannot run. `store` is a fork, which is then thrown away."""


@dataclass(frozen=True)
class Side:
    """What the nodes of one model are read against."""

    opsets: Mapping[str, int]
    functions: Mapping[tuple[str, str, str], FunctionProto]
    folder: Path | None
    shape_rules: ShapeRules
    new: bool = False
    """Its nodes must be shown to run. Those of the old side are taken to."""
    may_assume: bool = False
    """Its nodes may set degenerate runs aside by assumptions of their own, which are then listed."""
    pairs_random: bool = False
    """A random node is taken to draw what the same one on the same inputs draws on the old side."""
    unrolls: int = 0
    """A loop of known length stands for that many copies of its body, if they have at most so many nodes."""
    named: bool = True
    """The names of its tensors are the model's, and so may hint at which tensors are equal."""
    bindings: Mapping[str, AttributeProto] | None = None
    depth: int = 0

    @classmethod
    def of(cls, model: ModelProto, folder: Path | None, shape_rules: ShapeRules) -> Side:
        functions = {(function.domain, function.name, function.overload): function for function in model.functions}
        return cls(opset_versions(model.opset_import), functions, folder, shape_rules)

    def opset(self, node: SourceNode) -> int:
        return self.opsets.get(node.domain, 1)

    def nested(self) -> Side:
        return replace(self, depth=self.depth + 1)

    def inside(self, function: FunctionProto, call: SourceNode) -> Side:
        bindings = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attributes)}
        opsets = {**self.opsets, **opset_versions(function.opset_import)}
        return replace(self.nested(), opsets=opsets, bindings=bindings, named=False)


class Operation(NamedTuple):
    domain: str
    op_type: str
    version: int
    attributes: frozenset[tuple[str, Hashable]]
    """Those that differ from their default."""
    outputs: tuple[bool, ...]


def operation(node: SourceNode, side: Side) -> Operation:
    """Equal for nodes that compute the same function of their inputs, their subgraphs apart."""
    version, defaults = _version_and_defaults(node.domain, node.op_type, side.opset(node))
    attributes = {(attribute.name, _content(attribute)) for attribute in node.attributes} - defaults.items()
    return Operation(node.domain, node.op_type, version, frozenset(attributes), tuple(map(bool, node.outputs)))


def identity(node: SourceNode, side: Side, operands: Operands) -> Hashable:
    """Equal for nodes without subgraphs that give the same results."""
    commutes = not node.domain and node.op_type in COMMUTATIVE and side.opset(node) >= 7 and len(operands) == 2
    given = [
        None if tensor and tensor.facts.dims == (0,) and is_empty_by_default(node.domain, node.op_type, at) else tensor
        for at, tensor in enumerate(operands)
    ]
    return operation(node, side), _takes(node, side, operands), frozenset(given) if commutes else tuple(given)


def _takes(node: SourceNode, side: Side, operands: Operands) -> bool:
    """Whether its opset allows these types. Another version of the same operation may."""
    types = tuple(tensor.dtype if tensor else 0 for tensor in operands)
    try:
        return bool(node.domain) or typing(node.op_type, side.opset(node), types, len(node.outputs)).allowed
    except Unsupported:
        return False


def is_random(node: SourceNode, side: Side, operands: Operands) -> bool:
    if node.op_type == "Dropout" and not node.domain and side.opset(node) >= 7:
        training = operands[2] if len(operands) > 2 else None
        return training is not None and training.listed != (False,)
    return may_be_random(node.op_type)


def holds_random(node: SourceNode, side: Side) -> bool:
    """Whether its subgraphs, or the functions that they call, have a node that may be random."""
    graphs = [inner for graph in subgraphs(node.attributes) for inner in graphs_in(graph)]
    bodies: list[GraphProto | FunctionProto] = [*graphs]
    called = set()
    for proto in (proto for body in bodies for proto in body.node):
        if may_be_random(proto.op_type) and (proto.op_type != "Dropout" or any(proto.input[2:])):
            return True
        if (key := (proto.domain, proto.op_type, proto.overload)) in side.functions and key not in called:
            called.add(key)
            bodies += graphs_in(side.functions[key])
    return False


@cache
def _version_and_defaults(domain: str, op_type: str, opset: int) -> tuple[int, dict[str, Hashable]]:
    schema = find_schema(domain, op_type, opset)
    if schema is None or is_beyond_schemas(domain, opset):
        return opset, {}
    defaults = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    version = first_equal_version(domain, op_type, schema.since_version)
    return version, {name: _content(default) for name, default in defaults.items() if default.type}


def _content(attribute: AttributeProto) -> Hashable:
    """Graphs are compared apart. Data in a file is equal to nothing."""
    if attribute.type in (AttributeProto.GRAPH, AttributeProto.GRAPHS):
        return len(attribute.graphs)
    if attribute.type in _PLAIN_ATTRIBUTES:
        return attribute.type, repr(helper.get_attribute_value(attribute))
    if any(tensor.external_data for tensor in (attribute.t, *attribute.tensors, attribute.sparse_tensor.values)):
        return object()
    bare = AttributeProto()
    bare.CopyFrom(attribute)
    bare.doc_string = ""
    if bare.HasField("t"):
        bare.t.name = ""
    return bytes(bare.SerializeToString())
