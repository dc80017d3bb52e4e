"""Building the graph that a composite operator stands for, and the table of such operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import NodeProto, TensorProto, helper

from infer.dims import Dim, all_of, any_of, eq
from infer.graph import SourceNode, from_array, is_beyond_schemas, numpy_type

from ...algebra.terms import Unsupported
from ..application import Application, Conditions
from ..tensors import SymbolicTensor, TensorFacts
from .trial import PendingConditions, WatchedApplication

OPSET = 23
"""The one that every body is written in."""

MICROSOFT = "com.microsoft"

INT32 = TensorProto.INT32
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
"""ONNX Runtime runs half precision on a kernel for single precision, where it has no other."""

Compose: TypeAlias = "Callable[[Application, Composition], str | Sequence[str | None]]"
"""Adds the nodes, and returns the tensor that each output of the operator is, or None for one that it does not cover.

Wherever the operator runs, the graph must run and give the same. Wherever the graph runs and all that the application
`requires` and `needs` holds, the operator must run. A use for which that is not sure raises Unsupported. So does one
with an attribute that was not asked for, or with an input that the graph does not read.
"""


class Composite(NamedTuple):
    compose: Compose
    rounds: bool
    """Its kernel may round otherwise than its graph."""
    opsets: range


COMPOSITES: dict[tuple[str, str], Composite] = {}
"""By domain and operator."""


def composite(
    domain: str, *op_types: str, rounds: bool = True, since: int = 1, before: int = 1000
) -> Callable[[Compose], Compose]:
    def register(compose: Compose) -> Compose:
        entry = Composite(compose, rounds, range(since, 2 if domain == MICROSOFT else before))
        COMPOSITES.update({(domain, op_type): entry for op_type in op_types})
        return compose

    return register


def common_type(node: Application, allowed: Sequence[int] = FLOATS, positions: Sequence[int] | None = None) -> int:
    """The one type of the inputs at these positions, or of all."""
    tensors = node.operands if positions is None else map(node.optional, positions)
    types = {tensor.dtype for tensor in tensors if tensor}
    node.only_if(len(types) == 1 and types <= set(allowed), "its type is not covered")
    return types.pop()


def requires_dims(node: Application, position: int, *dims: Dim) -> None:
    """An input has exactly these dims, unless it is left out."""
    if tensor := node.optional(position):
        node.only_if(tensor.rank == len(dims), f"the rank of input {position} is not covered")
        node.requires(*map(eq, tensor.dims, dims))


def only_dims(node: Application, position: int, *shapes: Sequence[Dim]) -> None:
    """For an input that a kernel does not always check: it is left out, or is known to have one of these shapes."""
    if tensor := node.optional(position):
        cases = [all_of(*map(eq, tensor.dims, shape)) for shape in shapes if len(shape) == tensor.rank]
        node.only_if(node.holds(any_of(*cases)), f"the shape of input {position} is not covered")


def has_outputs(node: Application, *positions: int) -> bool:
    return all(position < len(node.source.outputs) and node.source.outputs[position] for position in positions)


def flag(node: Application, name: str, default: int = 0) -> bool:
    """Kernels differ in what they make of a value other than 0 and 1."""
    value = node.attr(name, default)
    node.only_if(value in (0, 1), f"its {name} is neither 0 nor 1")
    return bool(value)


@dataclass
class Composition:
    """Tensors are given by their names, which mean nothing outside the body."""

    node: Application
    rounds: bool = True
    """The operator's kernel may round otherwise than these nodes, so no proof through them is exact."""
    nodes: list[NodeProto] = field(default_factory=list)
    size_lists: dict[str, tuple[Dim, ...]] = field(default_factory=dict)
    """The int64 vectors that the body is given besides the operands."""
    unknown: list[str] = field(default_factory=list)
    """The tensors of which nothing is known."""
    outputs: Sequence[str] = ()
    known_inputs: set[str] = field(default_factory=set)

    def input(self, position: int) -> str:
        """An operand, or the empty name if it is left out."""
        return f"input {position}" if self.node.optional(position) else ""

    def has_read(self, *positions: int) -> None:
        """For operands whose elements are known, so that no node needs to read them."""
        self.known_inputs.update(map(self.input, positions))

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self.add_with_outputs(1, op_type, *inputs, **attributes)[0]

    def add_with_outputs(self, count: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"{op_type} {len(self.nodes)}.{at}" for at in range(count)]
        name = f"{op_type} in {self.node.source.name}"
        given = list(inputs)
        while given and not given[-1]:
            given.pop()
        self.nodes.append(helper.make_node(op_type, given, outputs, name, **attributes))
        return outputs

    def constant(self, value: Any, dtype: int) -> str:
        """Kernels hold their float constants in single precision, whatever the type of their operands."""
        is_float = np.dtype(numpy_type(dtype)).kind == "f"
        held = np.array(value, np.float32 if is_float else None)
        with np.errstate(over="ignore"):
            array = held.astype(numpy_type(dtype))
        self.node.only_if(np.array_equal(array, held), "its type cannot hold one of its constants")
        return self.add("Constant", value=from_array(array, ""))

    def plus(self, x: str, addend: str) -> str:
        """The addend may be left out."""
        return self.add("Add", x, addend) if addend else x

    def minus(self, x: str, subtrahend: str) -> str:
        return self.add("Sub", x, subtrahend) if subtrahend else x

    def times(self, x: str, factor: float, dtype: int) -> str:
        return x if factor == 1 else self.add("Mul", x, self.constant(factor, dtype))

    def sizes(self, *dims: Dim) -> str:
        self.size_lists[name := f"sizes {len(self.size_lists)}"] = dims
        return name

    def unwritten(self) -> str:
        """For an output that the kernel leaves unwritten, and that optimizers name all the same."""
        self.unknown.append(f"unknown {len(self.unknown)}")
        return self.unknown[-1]

    def reshape(self, x: str, *dims: Dim) -> str:
        """A 0 is a size."""
        return self.add("Reshape", x, self.sizes(*dims), allowzero=1)

    def cast(self, x: str, dtype: int) -> str:
        """An input that is left out stays so."""
        return x and self.add("Cast", x, to=dtype)

    def part(self, x: str, axis: int, start: Dim, end: Dim) -> str:
        return self.add("Slice", x, self.sizes(start), self.sizes(end), self.sizes(axis))

    def positions(self, start: Dim, end: Dim) -> str:
        bounds = [self.reshape(self.sizes(bound)) for bound in (start, end)]
        return self.add("Range", *bounds, self.constant(1, TensorProto.INT64))

    def repeated(self, x: str, dims: Sequence[Dim], axis: int, count: Dim) -> str:
        """Each entry along the axis, `count` times in a row."""
        if count == 1:
            return x
        before, size, after = dims[:axis], dims[axis], dims[axis + 1 :]
        copies = self.add("Expand", self.reshape(x, *before, size, 1, *after), self.sizes(*before, size, count, *after))
        return self.reshape(copies, *before, size * count, *after)


def body_of(
    source: SourceNode, opset: int, operands: Sequence[SymbolicTensor | None], conditions: Conditions
) -> Composition | None:
    """None for an operator that is no composite. Raises Unsupported for a use of one that is not covered."""
    found = COMPOSITES.get((source.domain, source.op_type))
    if found is None or opset not in found.opsets or (not source.domain and is_beyond_schemas("", opset)):
        return None
    pending = PendingConditions(conditions)
    node = WatchedApplication(source, opset, operands, pending, [TensorFacts()] * len(source.outputs))
    node.only_if(all(tensor.is_typed for tensor in node.inputs), "its shapes are not known")
    body = Composition(node, found.rounds)
    try:
        given = found.compose(node, body)
    except (IndexError, ValueError, TypeError, ZeroDivisionError) as error:
        raise Unsupported("it is malformed") from error
    outputs = [given] if isinstance(given, str) else list(given)
    outputs += [None] * (len(source.outputs) - len(outputs))
    node.only_if(all(own or not name for name, own in zip(source.outputs, outputs)), "an output is not covered")
    for attribute in source.attributes:
        node.only_if(attribute.name in node.asked, f"its attribute {attribute.name} is not covered")
    read = {"", *outputs, *body.known_inputs, *[name for inner in body.nodes for name in inner.input]}
    for position in range(len(operands)):
        node.only_if(body.input(position) in read, f"its input {position} is not covered")
    # An output that the node leaves out still needs a tensor, which nothing reads.
    body.outputs = [own or body.input(0) for own in outputs[: len(source.outputs)]]
    pending.hand_over()
    return body
