"""Small changes to a model that a rule fires on. They probe the edge of its side conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs

from infer.graph import to_array

from ...ir.constants import Array
from ...ir.schemas import BROADCASTING, UNARY
from .choices import Chooser
from .draft import InvalidDraft, ModelDraft, TensorType, as_array, connect
from .growing import OPSETS, allows
from .parameters import ParameterChooser

T = TypeVar("T")

_FAMILIES = (
    ("Add", "Sub", "Mul", "Div"),
    ("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"),
    ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"),
    ("AveragePool", "MaxPool"),
    ("Softmax", "LogSoftmax"),
    sorted(BROADCASTING),
    sorted(UNARY),
)
_MOST_RANK = 5


def vary(model: ModelProto, chooser: Chooser) -> ModelDraft:
    changes = _Changes(ModelDraft(model), chooser)
    for change in chooser.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=chooser.one_of(1, 1, 1, 2, 2, 3)):
        change(changes)
    return changes.draft


class _Changes:
    """Each public method is one kind of change. It raises InvalidDraft if it finds nothing to change."""

    def __init__(self, draft: ModelDraft, chooser: Chooser) -> None:
        self.draft, self.chooser, self.graph = draft, chooser, draft.graph

    def _pick(self, options: Sequence[T]) -> T:
        if not options:
            raise InvalidDraft
        return self.chooser.choice(options)

    def _type_of(self, name: str) -> TensorType:
        if (tensor := self.draft.tensor_types().get(name)) is None:
            raise InvalidDraft
        return tensor

    def _inputs(self) -> dict[str, TensorType]:
        types = self.draft.tensor_types()
        return {value.name: types[value.name] for value in self.graph.input if value.name in types}

    def _constant(self) -> tuple[TensorProto, Array]:
        tensor = self._pick([tensor for tensor in self.graph.initializer if tensor.data_type != TensorProto.STRING])
        return tensor, to_array(tensor)

    def parameter(self) -> None:
        """Draws an attribute or a later input anew, adds it, or leaves it out."""
        draft, chooser = self.draft, self.chooser
        options: list[tuple[NodeProto, defs.OpSchema, str]] = []
        for node in self.graph.node:
            if node.input and (schema := draft.schema(node)):
                later = [] if node.op_type in BROADCASTING else [formal.name for formal in schema.inputs[1:]]
                options += [(node, schema, name) for name in (*sorted(schema.attributes), *later)]
        node, schema, name = self._pick(options)
        first = self._type_of(node.input[0])
        given = draft.parameters(node) | {"outputs": len(node.output)}
        leave_out = name in given and chooser.chance(0.2)
        drawn = None if leave_out else ParameterChooser(chooser, schema, first.dims, given).draw(name)
        dtype = self._parameter_type(schema, name, first.dtype)
        if isinstance(drawn, tuple):
            drawn = chooser.array(dtype, chooser.fixed_shape(drawn))
        draft.set_parameter(node, name, drawn, dtype)

    def _parameter_type(self, schema: defs.OpSchema, name: str, first_type: int) -> int:
        variable = next((formal.type_str for formal in schema.inputs if formal.name == name), "")
        if not variable or variable == schema.inputs[0].type_str:
            return first_type
        if allows(schema, variable, TensorProto.INT64):
            return TensorProto.INT64
        return self.chooser.dtype(lambda dtype: allows(schema, variable, dtype))

    def element(self) -> None:
        """Changes one element of a constant, or all of them."""
        (tensor, array), chooser = self._constant(), self.chooser
        items = array.ravel().tolist()
        old = self._pick(items)
        steps = (old + 1, old - 1) if array.dtype.kind in "iub" else (old + 1, old * 1.125)
        new = chooser.one_of(*steps, -old, 0, chooser.number(), chooser.number())
        if not -(2**63) <= new < 2**63:
            raise InvalidDraft
        items = [new] * len(items) if chooser.chance(0.3) else items
        items[chooser.randrange(len(items))] = new
        self.draft.set_constant(as_array(items, tensor.data_type).reshape(array.shape), tensor.name)

    def broadcast(self) -> None:
        """Gives an operand of an elementwise operator another shape."""
        draft, chooser = self.draft, self.chooser
        node = self._pick([node for node in self.graph.node if node.op_type in BROADCASTING])
        name = self._pick(node.input)
        dims, dtype = chooser.broadcastable(self._type_of(node.output[0]).dims), self._type_of(name).dtype
        if (array := draft.constant(name)) is not None:
            resized = np.resize(array, shape := chooser.fixed_shape(dims))
            draft.set_constant(resized if chooser.chance(0.7) else chooser.array(dtype, shape), name)
        elif name in self._inputs():
            draft.set_input(TensorType(dtype, dims), name)

    def sizes(self) -> None:
        """Replaces one size in one place or everywhere, or makes all sizes alike."""
        inputs, chooser = self._inputs(), self.chooser
        places = [(name, axis) for name, tensor in inputs.items() for axis in range(len(tensor.dims))]
        name, axis = self._pick(places)
        old = inputs[name].dims[axis]
        other = self._pick([dim for tensor in inputs.values() for dim in tensor.dims])
        new = chooser.one_of(chooser.size(), chooser.size(), 1, other)
        mode = chooser.one_of("one place", "everywhere", "everywhere", "all alike")
        for owner, tensor in inputs.items():
            dims = list(tensor.dims)
            if mode == "all alike":
                dims = [old] * len(dims)
            elif mode == "everywhere":
                dims = [new if dim == old else dim for dim in dims]
            elif owner == name:
                dims[axis] = new
            self.draft.set_input(TensorType(tensor.dtype, tuple(dims)), owner)

    def higher_rank(self) -> None:
        """Puts a new axis in front, and moves along what counts axes from there."""
        draft, inputs = self.draft, self._inputs()
        rank = max([len(tensor.dims) for tensor in inputs.values()], default=_MOST_RANK)
        if rank >= _MOST_RANK:
            raise InvalidDraft
        for name, tensor in inputs.items():
            if len(tensor.dims) == rank:
                draft.set_input(tensor._replace(dims=(f"R{rank}", *tensor.dims)), name)
        for node in self.graph.node:
            for name, value in draft.parameters(node).items():
                if name in ("axis", "start", "end") and isinstance(value, int):
                    draft.set_parameter(node, name, value + (value >= 0))
                elif name in ("axes", "perm") and isinstance(value, list):
                    draft.set_parameter(node, name, [0] * (name == "perm") + [axis + (axis >= 0) for axis in value])
                elif name in ("shape", "repeats") and isinstance(value, list):
                    draft.set_parameter(node, name, [int(node.op_type != "Reshape"), *value])
                elif name == "pads" and node.op_type == "Pad":
                    draft.set_parameter(node, name, [0, *value[: len(value) // 2], 0, *value[len(value) // 2 :]])

    def element_type(self) -> None:
        inputs = self._inputs()
        old = self._pick([tensor.dtype for tensor in inputs.values()])
        new = self.chooser.dtype(lambda dtype: dtype != old)
        for name, tensor in inputs.items():
            self.draft.set_input(TensorType(new if tensor.dtype == old else tensor.dtype, tensor.dims), name)
        for name in [tensor.name for tensor in self.graph.initializer if tensor.data_type == old != TensorProto.STRING]:
            self.draft.set_constant(as_array(self.draft.constant(name), new), name)

    def operator(self) -> None:
        """Swaps an operator for a related one."""
        node = self._pick(self.graph.node)
        node.op_type = self._pick(self._pick([family for family in _FAMILIES if node.op_type in family][:2]))

    def operand_order(self) -> None:
        node = self._pick([node for node in self.graph.node if len(node.input) > 1])
        node.input[:] = self.chooser.sample(list(node.input), len(node.input))

    def other_operand(self) -> None:
        """One node reads an input of its own, or an earlier value, in place of what it read."""
        at, node = self._pick([(at, node) for at, node in enumerate(self.graph.node) if node.input])
        position = self.chooser.randrange(len(node.input))
        types, tensor = self.draft.tensor_types(), self._type_of(node.input[position])
        earlier = [*self._inputs(), *[name for other in self.graph.node[:at] for name in other.output]]
        alike = [name for name in earlier if types.get(name) == tensor and name != node.input[position]]
        connect(
            node, position, self._pick(alike) if alike and self.chooser.chance(0.5) else self.draft.set_input(tensor)
        )

    def fixed_input(self) -> None:
        """Makes a constant of an input. One input stays, or the instance would be a matter of constant folding."""
        inputs = list(self._inputs().items())
        name, tensor = self._pick(inputs if len(inputs) > 1 else [])
        self.draft.set_constant(self.chooser.array(tensor.dtype, self.chooser.fixed_shape(tensor.dims)), name)

    def shared_result(self) -> None:
        """Makes an output of an inner tensor, so that its node cannot go away."""
        outputs = {output.name for output in self.graph.output} | {""}
        self.graph.output.add(name=self._pick([n for node in self.graph.node for n in node.output if n not in outputs]))

    def opset(self) -> None:
        """Moves to another opset. The meaning may change with it, as that of Softmax does."""
        draft, types = self.draft, self.draft.tensor_types()
        nodes = [node for node in self.graph.node if not node.domain and node.input]
        before = [(draft.parameters(node), draft.schema(node)) for node in nodes]
        self._pick([entry for entry in draft.model.opset_import if not entry.domain]).version = self._pick(OPSETS)
        for node, (given, old) in zip(nodes, before):
            if old is None or (new := draft.schema(node)) is None:
                continue
            dtype = types[node.input[0]].dtype if node.input[0] in types else TensorProto.FLOAT
            # A parameter may be an attribute in one opset and an input in the other.
            moved = [name for name in given if (name in old.attributes) != (name in new.attributes)]
            for name in moved:
                if name in new.attributes:
                    del node.input[1:]
                value = given[name]
                draft.set_parameter(node, name, value, TensorProto.INT64 if isinstance(value, list) else dtype)


_WEIGHTS: dict[Callable[[_Changes], None], int] = {
    _Changes.parameter: 10,
    _Changes.element: 5,
    _Changes.broadcast: 4,
    _Changes.sizes: 5,
    _Changes.higher_rank: 2,
    _Changes.element_type: 2,
    _Changes.operator: 2,
    _Changes.operand_order: 2,
    _Changes.other_operand: 2,
    _Changes.fixed_input: 1,
    _Changes.shared_result: 1,
    _Changes.opset: 1,
}
