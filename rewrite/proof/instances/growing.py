"""Growing a model in the shape of a pattern. What the pattern leaves open is drawn."""

from __future__ import annotations

import typing
from collections.abc import Sequence

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, helper

from infer import InferenceFact
from infer.graph import INT64

from ...ir.names import split_operator
from ...ir.schemas import schema as schema_summary
from ...match.patterns import Any, Call, Const, Imm, OneOf, Pattern
from .choices import Chooser
from .draft import InvalidDraft, ModelDraft, TensorType, as_array, connect
from .parameters import ParameterChooser, first_input

OPSETS = (11, 13, 18, 21, 21, 23)

COMMON = (
    *("Add", "Sub", "Mul", "Div", "Relu", "Neg", "Exp", "Abs", "Sigmoid", "Cast", "Clip", "Where", "Less", "Identity"),
    *("Transpose", "Reshape", "Unsqueeze", "Squeeze", "Flatten", "Slice", "Concat", "Gather", "Expand", "Shape", "Pad"),
    *("ReduceSum", "Softmax", "MatMul"),
)
"""What stands for any operator."""

_TRIES = 12
_Option = defs.OpSchema.FormalParameterOption


def allows(schema: defs.OpSchema, variable: str, dtype: int) -> bool:
    """Whether a type variable of the operator, such as `T`, may stand for this element type."""
    allowed = next((c.allowed_type_strs for c in schema.type_constraints if c.type_param_str == variable), [variable])
    return f"tensor({TensorProto.DataType.Name(dtype).lower()})" in allowed


def grow(patterns: Sequence[Pattern], chooser: Chooser, since: int) -> ModelDraft:
    opset = chooser.choice([opset for opset in OPSETS if opset >= since] or [since])
    grower, preferred = _Grower(ModelDraft.empty(opset), chooser, opset), chooser.tensor_type()
    for pattern in patterns:
        # Some rules leave alone a node that makes an output.
        result = grower.value(pattern if isinstance(pattern, Call | OneOf) else Call(()), preferred)
        copy = grower.draft.graph.node.add(op_type="Identity", input=[result], output=[grower.draft.fresh_name("y")])
        grower.draft.graph.output.add(name=copy.output[0])
    return grower.draft


def patterns_of(model: ModelProto) -> list[Pattern]:
    """An example with its shapes, attributes and constants left open, but for single floats."""
    draft, made = ModelDraft(model), dict[str, Pattern]()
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
    """Builds from the result back to the inputs. A `preferred` type is what the reader of a value would like to get."""

    def __init__(self, draft: ModelDraft, chooser: Chooser, opset: int) -> None:
        self.draft, self.chooser, self.opset = draft, chooser, opset
        self._values: dict[object, str] = {}
        self._producers = 2
        """How many more open values may be made by a node, for a rule that looks beyond its pattern."""
        self._drawn: dict[str, typing.Any] = {}
        """The last value of each parameter, since rules often ask two nodes to agree on one."""

    def value(self, pattern: Pattern, preferred: TensorType, data: typing.Any = None) -> str:
        """`data` is what suits the place if the value is to be a constant."""
        if pattern.key not in self._values:
            self._values[pattern.key] = self._new_value(pattern, preferred, data)
        return self._values[pattern.key]

    def _new_value(self, pattern: Pattern, preferred: TensorType, data: typing.Any) -> str:
        draft, chooser = self.draft, self.chooser
        if isinstance(pattern, OneOf):
            return self.value(chooser.choice(pattern.options), preferred, data)
        if isinstance(pattern, Call):
            return self._node(pattern, preferred if data is None else chooser.tensor_type())
        if isinstance(pattern, Imm):
            shape = pattern.value.shape or chooser.fixed_shape(preferred.dims)
            return draft.set_constant(as_array(np.broadcast_to(pattern.value, shape), preferred.dtype))
        if isinstance(pattern, Any) and pattern.fact:
            preferred = self._conforming(preferred, pattern.fact)
        if data is not None and (isinstance(pattern, Const) or chooser.chance(0.9)):
            return draft.set_constant(as_array(data, preferred.dtype))
        if isinstance(pattern, Const) or (self._values and chooser.chance(0.3)):
            return draft.set_constant(chooser.array(preferred.dtype, chooser.fixed_shape(preferred.dims)))
        if data is None and self._producers and chooser.chance(0.3 if chooser.rule_operators else 0.04):
            self._producers -= 1
            return self._node(Call(chooser.rule_operators), preferred)
        return draft.set_input(preferred)

    def _conforming(self, preferred: TensorType, fact: InferenceFact) -> TensorType:
        """What the fact states, and the preferred type for the rest."""
        stated = [dim if dim is None or isinstance(dim, int) else str(dim) for dim in fact.shape.dims]
        rank = max(len(preferred.dims), len(stated)) if fact.rank is None else fact.rank
        drawn = preferred.dims if rank == len(preferred.dims) else self.chooser.dims(rank)
        leading = [other if dim is None else dim for dim, other in zip(stated, drawn)]
        return TensorType(fact.dtype or preferred.dtype, (*leading, *drawn[len(stated) :]))

    def _operator(self, call: Call) -> NodeProto:
        names = sorted(call.ops) or (
            self.chooser.rule_operators if self.chooser.rule_operators and self.chooser.chance(0.5) else COMMON
        )
        present = [name for name in names if "." in name or schema_summary("", name, self.opset).exists]
        if not present:
            raise InvalidDraft
        last = self._drawn.get("operator")
        self._drawn["operator"] = last if last in present and self.chooser.chance(0.3) else self.chooser.choice(present)
        domain, op_type = split_operator(self._drawn["operator"])
        if all(entry.domain != domain for entry in self.draft.model.opset_import):
            self.draft.model.opset_import.append(helper.make_opsetid(domain, 1))
        return NodeProto(op_type=op_type, domain=domain or None)

    def _node(self, call: Call, preferred: TensorType) -> str:
        draft, node = self.draft, self._operator(call)
        stated = {**(call.prim.attributes if call.prim else {}), **call.attributes}
        outputs = call.output + 1
        if (schema := draft.schema(node)) is None:
            node.input.extend(self.value(part, preferred) if part else "" for part in call.inputs or [Any()])
            for name, wanted in stated.items():
                draft.set_parameter(node, name, None if callable(wanted) else wanted)
        else:
            many = schema.outputs[-1].option == _Option.Variadic
            outputs = max(outputs, schema.min_output, self.chooser.one_of(1, 2, 2, 3) if many else 1)
            _NodeFiller(self, node, schema, self._input_patterns(schema, call)).fill(call, preferred, stated, outputs)
        node = draft.graph.node.add(
            op_type=node.op_type, domain=node.domain, input=node.input, attribute=node.attribute
        )
        for at in range(outputs):
            node.output.append(draft.fresh_name("t"))
            if at != call.output:
                draft.graph.output.add(name=node.output[at])
        return str(node.output[call.output])

    def _input_patterns(self, schema: defs.OpSchema, call: Call) -> list[Pattern | None]:
        """A pattern for each input that the node will have, or None where one is left out."""
        chooser = self.chooser
        parts = [None if part is None or (part.optional and chooser.chance(0.4)) else part for part in call.inputs]
        if call.open and schema.inputs and schema.inputs[-1].option == _Option.Variadic:
            parts += [Any() for _ in range(len(parts), max(chooser.one_of(1, 2, 2, 3), schema.min_input))]
        if call.open:
            for formal in schema.inputs[len(parts) :]:
                parts.append(Any() if formal.option == _Option.Single or chooser.chance(0.6) else None)
        if not schema.min_input <= len(parts) <= schema.max_input:
            raise InvalidDraft
        return parts

    def draw(self, parameters: ParameterChooser, name: str, test: typing.Any = None) -> typing.Any:
        """A parameter that passes the pattern's `test`, or None. It often repeats or undoes that of an earlier node."""
        last = self._drawn.get(name)
        for _ in range(_TRIES):
            drawn = parameters.draw(name)
            if not isinstance(drawn, tuple) and last is not None and np.shape(last) == np.shape(drawn):
                inverse = np.argsort(last).tolist() if name == "perm" else last
                drawn = self.chooser.one_of(drawn, drawn, last, inverse)
            if test is None or (drawn is not None and test(drawn)):
                self._drawn[name] = None if isinstance(drawn, tuple) else drawn
                return drawn
        return None


class _NodeFiller:
    """Gives one node its first input, then its attributes, then its other inputs, so that each suits the earlier."""

    def __init__(self, grower: _Grower, node: NodeProto, schema: defs.OpSchema, inputs: list[Pattern | None]) -> None:
        self._grower, self._chooser = grower, grower.chooser
        self._node, self._schema, self._inputs = node, schema, inputs
        self._formals = [schema.inputs[min(at, len(schema.inputs) - 1)] for at in range(len(inputs))]
        self._bound_types: dict[str, int] = {}
        """The element type that each type variable stands for."""
        self._given: dict[str, typing.Any] = {}

    def fill(self, call: Call, preferred: TensorType, stated: dict[str, typing.Any], outputs: int) -> None:
        result_variable = self._schema.outputs[0].type_str
        if allows(self._schema, result_variable, preferred.dtype):
            self._bound_types[result_variable] = preferred.dtype
        dims = preferred.dims
        if self._inputs and self._inputs[0]:
            first = first_input(self._chooser, self._node.op_type, TensorType(self._dtype(0), dims))
            dims = self._attach(0, first).dims
        later = [at for at in range(1, len(self._inputs)) if self._inputs[at]]
        self._given["outputs"] = outputs
        if any(self._formals[at].name == "split" for at in later):
            # Split takes either this input or the attribute `num_outputs`, which is drawn earlier.
            self._given["split"] = None
        parameters = ParameterChooser(self._chooser, self._schema, dims, self._given)
        # The output padding must be less than the strides.
        for name in sorted(self._schema.attributes, key=lambda name: (name == "output_padding", name)):
            self._add_attribute(parameters, name, stated.get(name))
        # The bounds of a Slice follow its axes and steps.
        for at in sorted(later, key=lambda at: self._formals[at].name not in ("axes", "steps")):
            self._add_input(parameters, at, in_pattern=at < len(call.inputs))

    def _add_attribute(self, parameters: ParameterChooser, name: str, stated: typing.Any) -> None:
        """The pattern has `stated` a value, a test for one, or nothing."""
        value = stated
        if stated is None or callable(stated):
            needed = stated or self._schema.attributes[name].required or name in ("perm", "num_outputs")
            value = self._grower.draw(parameters, name, stated) if needed or self._chooser.chance(0.45) else None
        pads_are_automatic = name == "pads" and self._given.get("auto_pad", "NOTSET") != "NOTSET"
        if value is not None and not pads_are_automatic:
            self._given[name] = value
            self._grower.draft.set_parameter(self._node, name, value)

    def _add_input(self, parameters: ParameterChooser, at: int, in_pattern: bool) -> None:
        formal = self._formals[at]
        drawn = self._grower.draw(parameters, formal.name)
        if isinstance(drawn, tuple):
            self._attach(at, TensorType(self._dtype(at), drawn))
        elif drawn is not None or in_pattern or formal.option == _Option.Single:
            self._given[formal.name] = drawn
            self._attach(at, TensorType(self._dtype(at), np.shape(drawn)), drawn)

    def _dtype(self, at: int) -> int:
        schema, variable = self._schema, self._formals[at].type_str
        if variable not in self._bound_types:
            if allows(schema, variable, INT64) and not allows(schema, variable, TensorProto.FLOAT):
                self._bound_types[variable] = INT64
            else:
                self._bound_types[variable] = self._chooser.dtype(lambda dtype: allows(schema, variable, dtype))
        return self._bound_types[variable]

    def _attach(self, at: int, preferred: TensorType, data: typing.Any = None) -> TensorType:
        """Grows an input, and returns the type that it came out with."""
        name = self._grower.value(self._inputs[at] or Any(), preferred, data)
        connect(self._node, at, name)
        actual = self._grower.draft.tensor_types().get(name, preferred)
        self._bound_types[self._formals[at].type_str] = actual.dtype
        return actual
