"""Building the graph that a composite operator stands for, and the table of such operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from onnx import NodeProto, helper

from infer.dims import Dim
from infer.graph import SourceNode, from_array, numpy_type

from ...algebra.terms import Unsupported
from ..application import Application, Conditions
from ..tensors import SymbolicTensor, TensorFacts

OPSET = 23
"""The one that every body is written in."""

Compose: TypeAlias = "Callable[[Application, Composition], str | Sequence[str | None]]"
"""Adds the nodes, and returns the tensor that each output of the operator is, or None for one that it does not cover.

Wherever the operator runs, the graph must run and give the same. Wherever the graph runs and all that the application
`requires` and `needs` holds, the operator must run. A use for which that is not sure raises Unsupported.
"""

COMPOSITES: dict[tuple[str, str], Compose] = {}
"""By domain and operator."""


def composite(domain: str, *op_types: str) -> Callable[[Compose], Compose]:
    def register(compose: Compose) -> Compose:
        COMPOSITES.update({(domain, op_type): compose for op_type in op_types})
        return compose

    return register


@dataclass
class Composition:
    """Tensors are given by their names, which mean nothing outside the body."""

    node: Application
    nodes: list[NodeProto] = field(default_factory=list)
    size_lists: dict[str, tuple[Dim, ...]] = field(default_factory=dict)
    """The int64 vectors that the body is given besides the operands."""
    stages: dict[str, str] = field(default_factory=dict)
    """For the tensors that a model which spells the operator out is likely to have too, what each is."""
    outputs: Sequence[str] = ()

    def input(self, position: int) -> str:
        """An operand, or the empty name if it is left out."""
        return f"input {position}" if self.node.optional(position) else ""

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.add_with_outputs(1, op_type, *inputs, **attributes)[0]

    def add_with_outputs(self, count: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"{op_type} {len(self.nodes)}.{at}" for at in range(count)]
        name = f"{op_type} in {self.node.source.name}"
        self.nodes.append(helper.make_node(op_type, inputs, outputs, name, **attributes))
        return outputs

    def constant(self, value: Any, dtype: int) -> str:
        return self.add("Constant", value=from_array(np.array(value, numpy_type(dtype)), ""))

    def sizes(self, *dims: Dim) -> str:
        self.size_lists[name := f"sizes {len(self.size_lists)}"] = dims
        return name

    def reshape(self, x: str, *dims: Dim) -> str:
        """A 0 is a size."""
        return self.add("Reshape", x, self.sizes(*dims), allowzero=1)

    def stage(self, role: str, x: str) -> str:
        """Lets a proof stop at this tensor, so that a long operator is compared piece by piece."""
        self.stages[x] = role
        return x


def body_of(
    source: SourceNode, opset: int, operands: Sequence[SymbolicTensor | None], conditions: Conditions
) -> Composition | None:
    """None for an operator that is no composite. Raises Unsupported for a use of one that is not covered."""
    compose = COMPOSITES.get((source.domain, source.op_type))
    if compose is None:
        return None
    node = Application(source, opset, operands, conditions, [TensorFacts()] * len(source.outputs))
    node.only_if(all(tensor.is_typed for tensor in node.inputs), "its shapes are not known")
    body = Composition(node)
    try:
        given = compose(node, body)
    except (IndexError, ValueError, TypeError, ZeroDivisionError) as error:
        raise Unsupported("it is malformed") from error
    outputs = [given] if isinstance(given, str) else list(given)
    outputs += [None] * (len(source.outputs) - len(outputs))
    node.only_if(all(own or not name for name, own in zip(source.outputs, outputs)), "an output is not covered")
    # An output that the node leaves out still needs a tensor, which nothing reads.
    body.outputs = [own or body.input(0) for own in outputs[: len(source.outputs)]]
    return body
