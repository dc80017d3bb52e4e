"""Growing a model in the shape of a pattern. What the pattern leaves open is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any as Anything

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, helper

from infer.graph import INT64

from ...ir.schemas import schema as summary
from ...match.patterns import Any, Call, Const, Imm, OneOf, Pattern
from .dice import Dice
from .draft import Draft, Invalid, Kind, connect, typed
from .parameters import Parameters, first_input

OPSETS = (11, 13, 18, 21, 21, 23)

COMMON = (
    *("Add", "Sub", "Mul", "Div", "Relu", "Neg", "Exp", "Abs", "Sigmoid", "Cast", "Clip", "Where", "Less", "Identity"),
    *("Transpose", "Reshape", "Unsqueeze", "Squeeze", "Flatten", "Slice", "Concat", "Gather", "Expand", "Shape", "Pad"),
    *("ReduceSum", "Softmax", "MatMul"),
)
"""What stands for any operator."""

_TRIES = 12
_Option = defs.OpSchema.FormalParameterOption


def takes(schema: defs.OpSchema, variable: str, dtype: int) -> bool:
    allowed = next((c.allowed_type_strs for c in schema.type_constraints if c.type_param_str == variable), [variable])
    return f"tensor({TensorProto.DataType.Name(dtype).lower()})" in allowed


def grow(patterns: Sequence[Pattern], dice: Dice, since: int) -> Draft:
    opset = dice.choice([opset for opset in OPSETS if opset >= since] or [since])
    grower, wish = _Grower(Draft.empty(opset), dice, opset), dice.kind()
    for pattern in patterns:
        # Some rules leave alone a node that makes an output.
        result = grower.value(pattern if isinstance(pattern, Call | OneOf) else Call(()), wish)
        copy = grower.draft.graph.node.add(op_type="Identity", input=[result], output=[grower.draft.fresh("y")])
        grower.draft.graph.output.add(name=copy.output[0])
    return grower.draft


def patterns_of(model: ModelProto) -> list[Pattern]:
    """An example with its shapes, attributes and constants left open, but for single floats."""
    draft, made = Draft(model), dict[str, Pattern]()
    for value in draft.graph.input:
        made[value.name] = Any()
    for tensor in draft.graph.initializer:
        array = draft.constant(tensor.name)
        made[tensor.name] = Imm(array) if array is not None and array.dtype.kind == "f" and not array.ndim else Const()
    for node in draft.graph.node:
        operator, inputs = f"{node.domain}.{node.op_type}".lstrip("."), [made.get(name) for name in node.input]
        made |= {name: Call(operator, *inputs, output=at) for at, name in enumerate(node.output) if name}
    return [made[output.name] for output in draft.graph.output]


class _Grower:
    def __init__(self, draft: Draft, dice: Dice, opset: int) -> None:
        self.draft, self.dice, self.opset = draft, dice, opset
        self._values: dict[object, str] = {}
        self._producers = 2
        """How many more open values may be made by a node, for a rule that looks beyond its pattern."""
        self._drawn: dict[str, Anything] = {}
        """The last value of each parameter, since rules often ask two nodes to agree on one."""

    def value(self, pattern: Pattern, wish: Kind, data: Anything = None) -> str:
        """`data` is what suits the place if the value is to be a constant."""
        if pattern.key not in self._values:
            self._values[pattern.key] = self._made(pattern, wish, data)
        return self._values[pattern.key]

    def _made(self, pattern: Pattern, wish: Kind, data: Anything) -> str:
        draft, dice = self.draft, self.dice
        if isinstance(pattern, OneOf):
            return self.value(dice.choice(pattern.options), wish, data)
        if isinstance(pattern, Call):
            return self._node(pattern, wish if data is None else dice.kind())
        if isinstance(pattern, Imm):
            shape = pattern.value.shape or dice.fixed(wish.dims)
            return draft.set_constant(typed(np.broadcast_to(pattern.value, shape), wish.dtype))
        if isinstance(pattern, Any) and (fact := pattern.fact):
            stated = [dim if dim is None or isinstance(dim, int) else str(dim) for dim in fact.shape.dims]
            rank = max(len(wish.dims), len(stated)) if fact.rank is None else fact.rank
            drawn = wish.dims if rank == len(wish.dims) else dice.dims(rank)
            dims = [*[other if dim is None else dim for dim, other in zip(stated, drawn)], *drawn[len(stated) :]]
            wish = Kind(fact.dtype or wish.dtype, tuple(dims))
        if data is not None and (isinstance(pattern, Const) or dice.chance(0.9)):
            return draft.set_constant(typed(data, wish.dtype))
        if isinstance(pattern, Const) or (self._values and dice.chance(0.3)):
            return draft.set_constant(dice.array(wish.dtype, dice.fixed(wish.dims)))
        if data is None and self._producers and dice.chance(0.3 if dice.operators else 0.04):
            self._producers -= 1
            return self._node(Call(dice.operators), wish)
        return draft.set_input(wish)

    def _operator(self, call: Call) -> NodeProto:
        names = sorted(call.ops) or (self.dice.operators if self.dice.operators and self.dice.chance(0.5) else COMMON)
        present = [name for name in names if "." in name or summary("", name, self.opset).exists]
        if not present:
            raise Invalid
        last = self._drawn.get("operator")
        self._drawn["operator"] = last if last in present and self.dice.chance(0.3) else self.dice.choice(present)
        domain, _, op_type = self._drawn["operator"].rpartition(".")
        if all(entry.domain != domain for entry in self.draft.model.opset_import):
            self.draft.model.opset_import.append(helper.make_opsetid(domain, 1))
        return NodeProto(op_type=op_type, domain=domain or None)

    def _node(self, call: Call, wish: Kind) -> str:
        draft, node = self.draft, self._operator(call)
        stated = {**(call.prim.attributes if call.prim else {}), **call.attributes}
        outputs = call.output + 1
        if (schema := draft.schema(node)) is None:
            node.input.extend(self.value(part, wish) if part else "" for part in call.inputs or [Any()])
            for name, wanted in stated.items():
                draft.put(node, name, None if callable(wanted) else wanted)
        else:
            many = schema.outputs[-1].option == _Option.Variadic
            outputs = max(outputs, schema.min_output, self.dice.either(1, 2, 2, 3) if many else 1)
            self._fill(node, schema, call, wish, stated, outputs)
        node = draft.graph.node.add(
            op_type=node.op_type, domain=node.domain, input=node.input, attribute=node.attribute
        )
        for at in range(outputs):
            node.output.append(draft.fresh("t"))
            if at != call.output:
                draft.graph.output.add(name=node.output[at])
        return str(node.output[call.output])

    def _parts(self, schema: defs.OpSchema, call: Call) -> list[Pattern | None]:
        """One for each input that the node will have."""
        dice = self.dice
        parts = [None if part is None or (part.optional and dice.chance(0.4)) else part for part in call.inputs]
        if call.open and schema.inputs and schema.inputs[-1].option == _Option.Variadic:
            parts += [Any() for _ in range(len(parts), max(dice.either(1, 2, 2, 3), schema.min_input))]
        for formal in schema.inputs[len(parts) :] if call.open else ():
            parts.append(Any() if formal.option == _Option.Single or dice.chance(0.6) else None)
        if not schema.min_input <= len(parts) <= schema.max_input:
            raise Invalid
        return parts

    def _fill(
        self, node: NodeProto, schema: defs.OpSchema, call: Call, wish: Kind, stated: dict[str, Anything], outputs: int
    ) -> None:
        draft, dice, parts = self.draft, self.dice, self._parts(schema, call)
        formals = [schema.inputs[min(at, len(schema.inputs) - 1)] for at in range(len(parts))]
        result = schema.outputs[0].type_str
        types = {result: wish.dtype} if takes(schema, result, wish.dtype) else {}

        def dtype(variable: str) -> int:
            if variable not in types:
                is_index = takes(schema, variable, INT64) and not takes(schema, variable, TensorProto.FLOAT)
                types[variable] = INT64 if is_index else dice.dtype(lambda dtype: takes(schema, variable, dtype))
            return types[variable]

        def attach(at: int, wish: Kind, data: Anything = None) -> Kind:
            connect(node, at, name := self.value(parts[at] or Any(), wish, data))
            kind = draft.kinds().get(name, wish)
            types[formals[at].type_str] = kind.dtype
            return kind

        dims = wish.dims
        if parts and parts[0]:
            dims = attach(0, first_input(dice, node.op_type, wish._replace(dtype=dtype(formals[0].type_str)))).dims
        given: dict[str, Anything] = {"outputs": outputs}
        parameters = Parameters(dice, schema, dims, given)
        present = [(at, formal) for at, formal in enumerate(formals) if at and parts[at]]
        given |= dict.fromkeys(formal.name for _, formal in present if formal.name == "split")
        for name, declared in sorted(
            schema.attributes.items(), key=lambda item: (item[0] == "output_padding", item[0])
        ):
            wanted = stated.get(name)
            if wanted is None or callable(wanted):
                essential = wanted or declared.required or name in ("perm", "num_outputs")
                wanted = self._draw(parameters, name, wanted) if essential or dice.chance(0.45) else None
            if wanted is not None and not (name == "pads" and given.get("auto_pad", "NOTSET") != "NOTSET"):
                given[name] = wanted
                draft.put(node, name, wanted)
        for at, formal in sorted(present, key=lambda item: item[1].name not in ("axes", "steps")):
            drawn = self._draw(parameters, formal.name)
            if isinstance(drawn, tuple):
                attach(at, Kind(dtype(formal.type_str), drawn))
            elif drawn is not None or at < len(call.inputs) or formal.option == _Option.Single:
                given[formal.name] = drawn
                attach(at, Kind(dtype(formal.type_str), np.shape(drawn)), drawn)

    def _draw(self, parameters: Parameters, name: str, test: Anything = None) -> Anything:
        last = self._drawn.get(name)
        for _ in range(_TRIES):
            drawn = parameters.draw(name)
            if not isinstance(drawn, tuple) and last is not None and np.shape(last) == np.shape(drawn):
                inverse = np.argsort(last).tolist() if name == "perm" else last
                drawn = self.dice.either(drawn, drawn, last, inverse)
            if test is None or (drawn is not None and test(drawn)):
                self._drawn[name] = None if isinstance(drawn, tuple) else drawn
                return drawn
        return None
