"""Small changes to a model that a rule fires on. They probe the edge of its side conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, numpy_helper

from ...ir.schemas import BROADCASTING, UNARY
from .dice import Dice
from .draft import Draft, Invalid, Kind, connect, typed
from .growing import OPSETS, takes
from .parameters import Parameters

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


def vary(model: ModelProto, dice: Dice) -> Draft:
    changes = _Changes(Draft(model), dice)
    for change in dice.choices(list(_WEIGHTS), list(_WEIGHTS.values()), k=dice.either(1, 1, 1, 2, 2, 3)):
        change(changes)
    return changes.draft


class _Changes:
    """Each raises Invalid if the model has nothing that it could change."""

    def __init__(self, draft: Draft, dice: Dice) -> None:
        self.draft, self.dice, self.graph = draft, dice, draft.graph

    def _one(self, options: Sequence[T]) -> T:
        if not options:
            raise Invalid
        return self.dice.choice(options)

    def _kind(self, name: str) -> Kind:
        if (kind := self.draft.kinds().get(name)) is None:
            raise Invalid
        return kind

    def _inputs(self) -> dict[str, Kind]:
        kinds = self.draft.kinds()
        return {value.name: kinds[value.name] for value in self.graph.input if value.name in kinds}

    def _constant(self) -> tuple[TensorProto, np.ndarray[tuple[int, ...], np.dtype[np.generic]]]:
        tensor = self._one([tensor for tensor in self.graph.initializer if tensor.data_type != TensorProto.STRING])
        return tensor, numpy_helper.to_array(tensor)

    def parameter(self) -> None:
        """Draws an attribute or a later input anew, adds it, or leaves it out."""
        draft, dice = self.draft, self.dice
        options: list[tuple[NodeProto, defs.OpSchema, str]] = []
        for node in self.graph.node:
            if node.input and (schema := draft.schema(node)):
                later = [] if node.op_type in BROADCASTING else [formal.name for formal in schema.inputs[1:]]
                options += [(node, schema, name) for name in (*sorted(schema.attributes), *later)]
        node, schema, name = self._one(options)
        first, given = self._kind(node.input[0]), draft.parameters(node) | {"outputs": len(node.output)}
        drawn = None if name in given and dice.chance(0.2) else Parameters(dice, schema, first.dims, given).draw(name)
        variable = next((formal.type_str for formal in schema.inputs if formal.name == name), "")
        dtype = first.dtype
        if variable and variable != schema.inputs[0].type_str:
            is_index = takes(schema, variable, TensorProto.INT64)
            dtype = TensorProto.INT64 if is_index else dice.dtype(lambda dtype: takes(schema, variable, dtype))
        draft.put(node, name, dice.array(dtype, dice.fixed(drawn)) if isinstance(drawn, tuple) else drawn, dtype)

    def element(self) -> None:
        """Changes one element of a constant, or all of them."""
        (tensor, array), dice = self._constant(), self.dice
        items = array.ravel().tolist()
        old = self._one(items)
        steps = (old + 1, old - 1) if array.dtype.kind in "iub" else (old + 1, old * 1.125)
        new = dice.either(*steps, -old, 0, dice.number(), dice.number())
        if not -(2**63) <= new < 2**63:
            raise Invalid
        items = [new] * len(items) if dice.chance(0.3) else items
        items[dice.randrange(len(items))] = new
        self.draft.set_constant(typed(items, tensor.data_type).reshape(array.shape), tensor.name)

    def broadcast(self) -> None:
        """Gives an operand of an elementwise operator another shape."""
        draft, dice = self.draft, self.dice
        node = self._one([node for node in self.graph.node if node.op_type in BROADCASTING])
        name = self._one(node.input)
        dims, dtype = dice.broadcasting(self._kind(node.output[0]).dims), self._kind(name).dtype
        if (array := draft.constant(name)) is not None:
            resized = np.resize(array, shape := dice.fixed(dims))
            draft.set_constant(resized if dice.chance(0.7) else dice.array(dtype, shape), name)
        elif name in self._inputs():
            draft.set_input(Kind(dtype, dims), name)

    def sizes(self) -> None:
        """Replaces one size in one place or everywhere, or makes all sizes alike."""
        inputs, dice = self._inputs(), self.dice
        places = [(name, axis) for name, kind in inputs.items() for axis in range(len(kind.dims))]
        name, axis = self._one(places)
        old, other = inputs[name].dims[axis], self._one([dim for kind in inputs.values() for dim in kind.dims])
        new, reach = dice.either(dice.size(), dice.size(), 1, other), dice.either("here", "same", "same", "all")
        for owner, kind in inputs.items():
            dims = [
                new if (owner, at) == (name, axis) or (reach == "same" and dim == old) else dim
                for at, dim in enumerate(kind.dims)
            ]
            self.draft.set_input(kind._replace(dims=(old,) * len(dims) if reach == "all" else tuple(dims)), owner)

    def higher_rank(self) -> None:
        """Puts a new axis in front, and moves along what counts axes from there."""
        draft, inputs = self.draft, self._inputs()
        rank = max([len(kind.dims) for kind in inputs.values()], default=_MOST_RANK)
        if rank >= _MOST_RANK:
            raise Invalid
        for name, kind in inputs.items():
            if len(kind.dims) == rank:
                draft.set_input(kind._replace(dims=(f"R{rank}", *kind.dims)), name)
        for node in self.graph.node:
            for name, value in draft.parameters(node).items():
                if name in ("axis", "start", "end") and isinstance(value, int):
                    draft.put(node, name, value + (value >= 0))
                elif name in ("axes", "perm") and isinstance(value, list):
                    draft.put(node, name, [0] * (name == "perm") + [axis + (axis >= 0) for axis in value])
                elif name in ("shape", "repeats") and isinstance(value, list):
                    draft.put(node, name, [int(node.op_type != "Reshape"), *value])
                elif name == "pads" and node.op_type == "Pad":
                    draft.put(node, name, [0, *value[: len(value) // 2], 0, *value[len(value) // 2 :]])

    def element_type(self) -> None:
        inputs = self._inputs()
        old = self._one([kind.dtype for kind in inputs.values()])
        new = self.dice.dtype(lambda dtype: dtype != old)
        for name, kind in inputs.items():
            self.draft.set_input(Kind(new if kind.dtype == old else kind.dtype, kind.dims), name)
        for name in [tensor.name for tensor in self.graph.initializer if tensor.data_type == old != TensorProto.STRING]:
            self.draft.set_constant(typed(self.draft.constant(name), new), name)

    def operator(self) -> None:
        node = self._one(self.graph.node)
        node.op_type = self._one(self._one([family for family in _FAMILIES if node.op_type in family][:2]))

    def operand_order(self) -> None:
        node = self._one([node for node in self.graph.node if len(node.input) > 1])
        node.input[:] = self.dice.sample(list(node.input), len(node.input))

    def other_operand(self) -> None:
        """One node reads an input of its own, or an earlier value, in place of what it read."""
        at, node = self._one([(at, node) for at, node in enumerate(self.graph.node) if node.input])
        position = self.dice.randrange(len(node.input))
        kinds, kind = self.draft.kinds(), self._kind(node.input[position])
        earlier = [*self._inputs(), *[name for other in self.graph.node[:at] for name in other.output]]
        alike = [name for name in earlier if kinds.get(name) == kind and name != node.input[position]]
        connect(node, position, self._one(alike) if alike and self.dice.chance(0.5) else self.draft.set_input(kind))

    def fixed_input(self) -> None:
        """One input stays, or the instance would be a matter of constant folding."""
        inputs = list(self._inputs().items())
        name, kind = self._one(inputs if len(inputs) > 1 else [])
        self.draft.set_constant(self.dice.array(kind.dtype, self.dice.fixed(kind.dims)), name)

    def shared_result(self) -> None:
        outputs = {output.name for output in self.graph.output} | {""}
        self.graph.output.add(name=self._one([n for node in self.graph.node for n in node.output if n not in outputs]))

    def opset(self) -> None:
        """The meaning may change with it, as that of Softmax does."""
        draft, kinds = self.draft, self.draft.kinds()
        nodes = [node for node in self.graph.node if not node.domain and node.input]
        before = [(draft.parameters(node), draft.schema(node)) for node in nodes]
        self._one([entry for entry in draft.model.opset_import if not entry.domain]).version = self._one(OPSETS)
        for node, (given, old) in zip(nodes, before):
            new = draft.schema(node)
            for name in given if old and new else ():
                if old and new and (name in old.attributes) != (name in new.attributes):
                    del node.input[1 if name in new.attributes else len(node.input) :]
                    dtype = kinds[node.input[0]].dtype if node.input[0] in kinds else TensorProto.FLOAT
                    draft.put(node, name, given[name], TensorProto.INT64 if isinstance(given[name], list) else dtype)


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
