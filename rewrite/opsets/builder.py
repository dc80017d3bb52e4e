"""A builder that takes nodes of any opset, and makes nodes of the model's."""

from __future__ import annotations

from typing import Any

import numpy as np

from infer.dims import Cond
from infer.graph import numpy_type

from ..errors import Skipped
from ..ir.graph import Node, Value
from ..match.matching import Match
from ..patch.builder import Builder
from .forms import NodeForm
from .history import DOWNWARD, EXTENSIONS, UPWARD, version_in, versions_between

DIALECT = 19
"""The opset in which steps write the nodes that they add."""

ENDLESS = 2**63 - 1


class ConvertingBuilder(Builder):
    """`new.Shape(x, start=1)` is read in `DIALECT`, and gives whichever nodes say that in the model's opset."""

    __slots__ = ("rounds",)

    def __init__(self, match: Match) -> None:
        super().__init__(match)
        self.rounds = False
        """Whether a step has put other arithmetic in the place of the node's."""

    @property
    def opset(self) -> int:
        return self._match.opset

    @property
    def match(self) -> Match:
        return self._match

    def knows(self, *conditions: Cond) -> bool:
        return self._match.knows(*conditions)

    def scalar(self, number: float, like: Value) -> Value:
        """A number that its type cannot hold becomes an infinity."""
        if not like.dtype:
            return self.CastLike(self.constant(number, "float64"), like)
        with np.errstate(over="ignore"):
            return self.constant(np.array(number).astype(numpy_type(like.dtype)))

    def cast(self, x: Value, dtype: int) -> Value:
        return x if x.dtype == dtype else self.Cast(x, to=dtype)

    def size(self, x: Value, axis: int) -> Value:
        """One dim, as a scalar."""
        dim = x.dims[axis] if x.dims else None
        if isinstance(dim, int):
            return self.constant(dim)
        return self.Gather(self.Shape(x), axis % len(x.dims) if x.dims else axis)

    def part(self, x: Value, axis: int, start: int, end: int = ENDLESS, step: int | None = None) -> Value:
        return self.Slice(x, *[self.constant([number]) for number in (start, end, axis, step) if number is not None])

    def outputs(self, op_type: str, count: int, /, *inputs: Any, **attributes: Any) -> list[Value]:
        form = NodeForm(op_type, DIALECT, [], {}, [True] * count)
        # A float has the type of the first input, which need not be known.
        given = [self.scalar(item, inputs[0]) if type(item) is float else item for item in inputs]
        positions = form.schema.positions
        for name, item in attributes.items():
            if name in positions:
                given += [None] * (positions[name] + 1 - len(given))
                given[positions[name]] = item
            elif item is not None:
                form.attributes[name] = item
        form.inputs = self._operands(form.schema, given)
        return [value for value in self.emit(form) if value]

    def _add(self, node: Node) -> None:
        """In a subgraph that never runs, a node need not be able to."""
        if node.graph.inferred:
            super()._add(node)
        else:
            self.nodes.append(node)

    def emit(self, form: NodeForm) -> list[Value | None]:
        """The outputs of the nodes that say the same as the form."""
        form = form.copy()
        return self.respell(form) or self.make(form)

    def respell(self, form: NodeForm) -> list[Value | None] | None:
        """Takes a form to the model's opset in place, or gives the outputs of the nodes that a step has put for it."""
        rises = form.opset < self.opset
        for version in versions_between(form.op_type, form.opset, self.opset):
            key = form.op_type, version
            change = (UPWARD if rises else DOWNWARD).get(key)
            if change is None and key not in EXTENSIONS:
                if version_in(form.op_type, version - 1) is None:
                    raise Skipped(f"there is no {form.op_type} before opset {version}")
                raise Skipped(f"factoid does not know what opset {version} has changed in {form.op_type}")
            if change is not None and (results := change(form, self)) is not None:
                return [results] if isinstance(results, Value) else list(results)
            if not rises:
                _drop_additions(form, version)
            form.opset = version if rises else version - 1
        form.opset = self.opset
        return None

    def make(self, form: NodeForm) -> list[Value | None]:
        """One node, for a form that is in the model's opset."""
        results = super().outputs(form.op_type, len(form.outputs), *form.inputs, **form.attributes)
        _leave_out_unneeded(self.nodes[-1], form)
        return list(results)


def _leave_out_unneeded(node: Node, form: NodeForm) -> None:
    """A runtime may work harder for an optional output that has a name."""
    with node.graph.model.guard.building():
        for value, is_needed in zip(node.outputs, form.outputs):
            if not is_needed and value.index in form.schema.optional_outputs:
                value.name = ""


def _drop_additions(form: NodeForm, version: int) -> None:
    """Removes what a version has added to the schema, where the node makes no use of it."""
    newer, older = form.schema, form.copy(opset=version - 1).schema
    for name in [name for name in form.attributes if name not in older.attributes]:
        if (value := form.take(name)) != newer.defaults.get(name):
            raise Skipped(f"{form.op_type} has no {name}={value!r} before opset {version}")
    for name, position in newer.positions.items():
        if position >= older.most_inputs and form.input(position) is not None:
            raise Skipped(f"{form.op_type} has no input '{name}' before opset {version}")
    if any(form.outputs[older.most_outputs :]):
        raise Skipped(f"{form.op_type} has no output {older.most_outputs + 1} before opset {version}")
    if len(form.inputs) < older.fewest_inputs:
        raise Skipped(f"{form.op_type} needs {older.fewest_inputs} inputs before opset {version}")
    del form.inputs[older.most_inputs :], form.outputs[older.most_outputs :]
