"""A small model under construction."""

from __future__ import annotations

from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, checker, defs, helper, numpy_helper
from onnx import shape_inference as inference

from infer.graph import SourceNode, attribute_value

from ...ir.constants import Array

Size: TypeAlias = int | str

IR_VERSION = 10


class Invalid(Exception):
    """The draft cannot become a valid model."""


class Kind(NamedTuple):
    dtype: int
    dims: tuple[Size, ...]


class Draft:
    """A parameter such as `axes` is read and written by name, whether the opset has it as an attribute or an input."""

    def __init__(self, model: ModelProto) -> None:
        self.model = ModelProto()
        self.model.CopyFrom(model)
        self.graph = self.model.graph
        del self.graph.value_info[:]
        for output in self.graph.output:
            output.ClearField("type")

    @classmethod
    def empty(cls, opset: int) -> Draft:
        model = ModelProto(ir_version=IR_VERSION, opset_import=[helper.make_opsetid("", opset)])
        model.graph.name = "instance"
        return cls(model)

    def schema(self, node: NodeProto) -> defs.OpSchema | None:
        version = next((entry.version for entry in self.model.opset_import if entry.domain == node.domain), 0)
        with suppress(defs.SchemaError):
            return defs.get_schema(node.op_type, version, node.domain)
        return None

    def kinds(self) -> dict[str, Kind]:
        """By onnx's own inference, which also turns down what breaks a schema."""
        try:
            graph = inference.infer_shapes(self.model, check_type=True, strict_mode=True, data_prop=True).graph
        except (inference.InferenceError, checker.ValidationError, RuntimeError, ValueError) as error:
            raise Invalid from error
        kinds = {tensor.name: Kind(tensor.data_type, tuple(tensor.dims)) for tensor in graph.initializer}
        for value in (*graph.input, *graph.value_info, *graph.output):
            tensor = value.type.tensor_type
            if tensor.HasField("shape"):
                dims = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in tensor.shape.dim]
                if any(isinstance(dim, int) and dim < 0 for dim in dims):
                    raise Invalid
                kinds[value.name] = Kind(tensor.elem_type, tuple(dims))
        return kinds

    def fresh(self, stem: str) -> str:
        graph = self.graph
        taken = {item.name for item in (*graph.input, *graph.initializer)} | {n for o in graph.node for n in o.output}
        return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)

    def set_input(self, kind: Kind, name: str = "") -> str:
        name = self._free(name) if name else self.fresh("x")
        self.graph.input.append(helper.make_tensor_value_info(name, kind.dtype, kind.dims))
        return name

    def set_constant(self, array: Array, name: str = "") -> str:
        name = self._free(name) if name else self.fresh("c")
        plain = array.dtype.kind in "iub" or array.dtype in (np.float32, np.float64)
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.graph.initializer.append(helper.make_tensor(name, dtype, array.shape, array.ravel(), raw=not plain))
        return name

    def _free(self, name: str) -> str:
        for items in (self.graph.input, self.graph.initializer):
            for at in reversed([at for at, item in enumerate(items) if item.name == name]):
                del items[at]
        return name

    def constant(self, name: str) -> Array | None:
        return next((numpy_helper.to_array(tensor) for tensor in self.graph.initializer if tensor.name == name), None)

    def parameters(self, node: NodeProto) -> dict[str, Any]:
        """Its attributes, and its small constant inputs as lists or numbers."""
        found = {a.name: attribute_value(a) for a in node.attribute if a.type != AttributeProto.GRAPH}
        schema = self.schema(node)
        for formal, name in list(zip(schema.inputs if schema else (), node.input))[1:]:
            if (array := self.constant(name)) is not None and array.ndim <= 1:
                found[formal.name] = array.tolist()
        return found

    def put(self, node: NodeProto, name: str, value: Any, dtype: int = TensorProto.INT64) -> None:
        """None leaves it out. `dtype` is that of a constant input."""
        schema = self.schema(node)
        formals = [formal.name for formal in schema.inputs] if schema else []
        for at in reversed([at for at, attribute in enumerate(node.attribute) if attribute.name == name]):
            del node.attribute[at]
        if name in formals and not (schema and name in schema.attributes):
            given = "" if value is None else self.set_constant(typed(value, dtype))
            connect(node, formals.index(name), given)
        elif value is not None:
            kind: Any = schema.attributes[name].type if schema and name in schema.attributes else None
            kind = None if kind is None else int(kind)
            try:
                value = float(value) if kind == AttributeProto.FLOAT else value
                node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
            except (TypeError, ValueError) as error:
                raise Invalid from error

    def finished(self) -> ModelProto:
        """Valid, and without the inputs and constants that nothing reads."""
        nodes = list(map(SourceNode, self.graph.node))
        read = {name for node in nodes for name in (*node.inputs, *node.captures)}
        for item in (*self.graph.input, *self.graph.initializer):
            if item.name not in read:
                self._free(item.name)
        for node in self.graph.node:
            given = self.parameters(node) if any(item.name == "auto_pad" for item in node.attribute) else {}
            if "pads" in given and given["auto_pad"] != "NOTSET":
                raise Invalid
        context = checker.C.CheckerContext()
        context.ir_version = self.model.ir_version
        context.opset_imports = {entry.domain: entry.version for entry in self.model.opset_import}
        try:
            for node in nodes:
                if not node.captures:
                    checker.check_node(node.proto, context)
        except checker.ValidationError as error:
            raise Invalid from error
        self.kinds()
        return self.model


def connect(node: NodeProto, position: int, name: str) -> None:
    node.input.extend([""] * (position + 1 - len(node.input)))
    node.input[position] = name
    while node.input and not node.input[-1]:
        node.input.pop()


def typed(data: Any, dtype: int) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(data).astype(helper.tensor_dtype_to_np_dtype(dtype))
