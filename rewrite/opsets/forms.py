"""A node as one opset spells it, apart from any graph, so that it can be respelled version by version."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from onnx import AttributeProto

from infer.dims import Dim
from infer.graph import attribute_value, is_constant

from ..errors import Skipped
from ..ir import schemas
from ..ir.graph import Node, Value
from ..patch.patch import upstream
from ..rounding import MOVING, PRECISION


@dataclass
class NodeForm:
    op_type: str
    opset: int
    inputs: list[Value | None]
    attributes: dict[str, Any]
    """Those that it states: as protobufs where they were read, and as plain values where a step set them."""
    outputs: list[bool]
    """Whether each output is needed."""

    @classmethod
    def of(cls, node: Node, opset: int) -> NodeForm:
        attributes = {attribute.name: attribute for attribute in node.attributes}
        return cls(node.op_type, opset, list(node.inputs), attributes, [value.is_used for value in node.outputs])

    def copy(self, **changes: Any) -> NodeForm:
        own = {"inputs": list(self.inputs), "attributes": dict(self.attributes), "outputs": list(self.outputs)}
        return replace(self, **{**own, **changes})

    @property
    def schema(self) -> schemas.Schema:
        return schemas.schema("", self.op_type, self.opset)

    @property
    def x(self) -> Value:
        return self.operand(0)

    @property
    def dims(self) -> tuple[Dim, ...]:
        """Of the first input."""
        return dims_of(self.x)

    def input(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def operand(self, position: int) -> Value:
        value = self.input(position)
        if value is None:
            raise Skipped(f"it lacks input {position}")
        return value

    def set_input(self, position: int, value: Value | None) -> None:
        self.inputs += [None] * (position + 1 - len(self.inputs))
        self.inputs[position] = value
        while self.inputs and self.inputs[-1] is None:
            self.inputs.pop()

    def attr(self, name: str, default: Any = None) -> Any:
        """The attribute's value, else the schema's default, else `default`."""
        given = self.attributes.get(name, self.schema.defaults.get(name, default))
        return attribute_value(given) if isinstance(given, AttributeProto) else given

    def take(self, name: str, default: Any = None) -> Any:
        """Removes an attribute, and gives what `attr` did."""
        value = self.attr(name, default)
        self.attributes.pop(name, None)
        return value

    def set(self, name: str, value: Any) -> None:
        """An attribute that says so already stays as it was read."""
        if name not in self.attributes or self.attr(name) != value:
            self.attributes[name] = value

    def take_input(self, position: int) -> list[Any] | None:
        """Removes an input that is to become an attribute, and gives its numbers. None if it is left out."""
        value = self.input(position)
        if value is None:
            return None
        numbers = known_numbers(value)
        if numbers is None:
            name = next(name for name, at in self.schema.positions.items() if at == position)
            raise Skipped(f"its input '{name}' is not a constant, and is an attribute in earlier opsets")
        self.set_input(position, None)
        return numbers

    def from_front(self, axis: int, added: int = 0) -> int:
        """An axis of the first input, or of a tensor with `added` more axes."""
        return axis if axis >= 0 else axis + len(self.dims) + added


def dims_of(value: Value) -> tuple[Dim, ...]:
    if value.dims is None:
        raise Skipped(f"that depends on the rank of '{value.name}', which is not known")
    return value.dims


def dtype_of(value: Value) -> int:
    if not value.dtype:
        raise Skipped(f"that depends on the type of '{value.name}', which is not known")
    return value.dtype


def known_numbers(value: Value) -> list[Any] | None:
    if value.size == 0:
        return []
    if (array := value.array) is not None:
        return list(array.ravel().tolist())
    elements = value.elements
    if elements is None or not all(map(is_constant, elements)):
        return None
    return list(elements) if value.dtype not in PRECISION or _is_only_moved(value) else None


def _is_only_moved(value: Value) -> bool:
    """Inference need not round a computed float as the runtime does."""
    sources = upstream([value], lambda read: read.dtype in PRECISION)
    return all(node.operator in MOVING or node.operator in ("Cast", "CastLike") for node in sources)
