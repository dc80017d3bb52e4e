"""A small model under construction."""

from __future__ import annotations

from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, checker, defs, helper
from onnx import shape_inference as inference

from infer import FactoidError
from infer.constraints import Contradiction
from infer.facts import type_number
from infer.graph import SourceNode, attribute_value, find_schema, from_array, numpy_type, to_array
from infer.solving import solve

from ...ir.constants import Array

Size: TypeAlias = int | str

IR_VERSION = 10


class InvalidDraft(Exception):
    """The draft cannot become a valid model."""


class TensorType(NamedTuple):
    dtype: int
    dims: tuple[Size, ...]


class ModelDraft:
    """A parameter such as `axes` is read and written by name, whether the opset has it as an attribute or an input."""

    def __init__(self, model: ModelProto) -> None:
        self.model = ModelProto()
        self.model.CopyFrom(model)
        self.graph = self.model.graph
        del self.graph.value_info[:]
        for output in self.graph.output:
            output.ClearField("type")

    @classmethod
    def empty(cls, opset: int) -> ModelDraft:
        model = ModelProto(ir_version=IR_VERSION, opset_import=[helper.make_opsetid("", opset)])
        model.graph.name = "instance"
        return cls(model)

    def schema(self, node: NodeProto) -> defs.OpSchema | None:
        version = next((entry.version for entry in self.model.opset_import if entry.domain == node.domain), 0)
        return find_schema(node.domain, node.op_type, version)

    def tensor_types(self) -> dict[str, TensorType]:
        """Those that onnx's own inference finds. It also turns down what breaks a schema."""
        try:
            # onnx 1.18 crashes on some operands of the wrong rank, so the solver turns those down first.
            solve(self.model)
        except (Contradiction, FactoidError) as error:
            raise InvalidDraft from error
        try:
            graph = inference.infer_shapes(self.model, check_type=True, strict_mode=True, data_prop=True).graph
        except (inference.InferenceError, checker.ValidationError, RuntimeError, ValueError) as error:
            raise InvalidDraft from error
        types = {tensor.name: TensorType(tensor.data_type, tuple(tensor.dims)) for tensor in graph.initializer}
        for value in (*graph.input, *graph.value_info, *graph.output):
            tensor = value.type.tensor_type
            if tensor.HasField("shape"):
                dims = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim]
                if any(isinstance(dim, int) and dim < 0 for dim in dims):
                    raise InvalidDraft
                types[value.name] = TensorType(tensor.elem_type, tuple(dims))
        return types

    def fresh_name(self, stem: str) -> str:
        graph = self.graph
        taken = {item.name for item in (*graph.input, *graph.initializer)}
        taken.update(name for node in graph.node for name in node.output)
        return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)

    def set_input(self, tensor: TensorType, name: str = "") -> str:
        name = self._remove(name) if name else self.fresh_name("x")
        self.graph.input.append(helper.make_tensor_value_info(name, tensor.dtype, tensor.dims))
        return name

    def set_constant(self, array: Array, name: str = "") -> str:
        name = self._remove(name) if name else self.fresh_name("c")
        if array.dtype.kind in "iub" or array.dtype in (np.float32, np.float64):
            stored = helper.make_tensor(name, type_number(array.dtype), array.shape, array.ravel())
        else:
            stored = from_array(array, name)
        self.graph.initializer.append(stored)
        return name

    def _remove(self, name: str) -> str:
        """Removes the input or constant of this name, and returns the name."""
        for items in (self.graph.input, self.graph.initializer):
            for at in reversed([at for at, item in enumerate(items) if item.name == name]):
                del items[at]
        return name

    def constant(self, name: str) -> Array | None:
        return next((to_array(tensor) for tensor in self.graph.initializer if tensor.name == name), None)

    def parameters(self, node: NodeProto) -> dict[str, Any]:
        """Its attributes, and its small constant inputs as lists or numbers."""
        found = {a.name: attribute_value(a) for a in node.attribute if a.type != AttributeProto.GRAPH}
        if (schema := self.schema(node)) is None:
            return found
        for formal, name in zip(schema.inputs[1:], node.input[1:]):
            if (array := self.constant(name)) is not None and array.ndim <= 1:
                found[formal.name] = array.tolist()
        return found

    def set_parameter(self, node: NodeProto, name: str, value: Any, dtype: int = TensorProto.INT64) -> None:
        """A value of None leaves the parameter out. `dtype` is its type if it is an input."""
        schema = self.schema(node)
        declared = schema.attributes.get(name) if schema else None
        formals = [formal.name for formal in schema.inputs] if schema else []
        for at in reversed([at for at, attribute in enumerate(node.attribute) if attribute.name == name]):
            del node.attribute[at]
        if name in formals and declared is None:
            connect(node, formals.index(name), "" if value is None else self.set_constant(as_array(value, dtype)))
        elif value is not None:
            node.attribute.append(_attribute(name, value, declared))

    def finished(self) -> ModelProto:
        """The model without the inputs and constants that nothing reads. Raises InvalidDraft if it is not valid."""
        nodes = list(map(SourceNode, self.graph.node))
        read = {name for node in nodes for name in (*node.inputs, *node.captures)}
        for item in (*self.graph.input, *self.graph.initializer):
            if item.name not in read:
                self._remove(item.name)
        for node in nodes:
            self._check(node)
        self.tensor_types()
        return self.model

    def _check(self, node: SourceNode) -> None:
        # The specification forbids both kinds of padding at once, but the checker lets that pass.
        if any(attribute.name == "auto_pad" for attribute in node.attributes):
            given = self.parameters(node.proto)
            if "pads" in given and given["auto_pad"] != "NOTSET":
                raise InvalidDraft
        if node.captures:
            # The checker would see the node alone, and miss what its subgraphs read.
            return
        context = checker.C.CheckerContext()
        context.ir_version = self.model.ir_version
        context.opset_imports = {entry.domain: entry.version for entry in self.model.opset_import}
        try:
            checker.check_node(node.proto, context)
        except checker.ValidationError as error:
            raise InvalidDraft from error


def _attribute(name: str, value: Any, declared: Any) -> AttributeProto:
    kind: Any = None if declared is None else int(declared.type)
    try:
        return helper.make_attribute(name, float(value) if kind == AttributeProto.FLOAT else value, attr_type=kind)
    except (TypeError, ValueError) as error:
        raise InvalidDraft from error


def connect(node: NodeProto, position: int, name: str) -> None:
    node.input.extend([""] * (position + 1 - len(node.input)))
    node.input[position] = name
    while node.input and not node.input[-1]:
        node.input.pop()


def as_array(data: Any, dtype: int) -> Array:
    """Numbers that the type cannot hold wrap around or overflow."""
    with np.errstate(all="ignore"):
        return np.asarray(data).astype(numpy_type(dtype))
