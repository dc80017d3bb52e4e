"""What keeps a rewritten model from being static, and what the user can do about it."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from onnx import ModelProto

from infer import Analysis
from infer.constraints import Role
from infer.dims import symbols_of
from infer.facts import type_name
from infer.graph import BOOL, graphs_in
from infer.solving import has_rule
from infer.writing import SHIELD_MARK

from ..errors import Rejected, Skipped
from ..ir.declarations import contradicts_default
from ..ir.graph import Graph, Model, Node, Value
from ..operators import may_be_random
from ..patch.definition import Rule
from ..patch.proposal import propose
from ..patch.session import Session
from ..wording import listed
from .facts import is_fixed, open_values

_FEW_ELEMENTS = 8
"""An input with more holds data, and not a setting whose value the user could state."""

_SIZING_INPUTS = {
    "If": slice(1),
    "Loop": slice(2),
    "SequenceInsert": slice(2, None),
    **dict.fromkeys(("ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Unique"), slice(None)),
}
"""The inputs whose elements decide a node's sizes. For other operators, those are all but the first."""

_PLACING = {
    **dict.fromkeys(("SequenceAt", "SequenceErase", "SequenceInsert"), "its position"),
    "SplitToSequence": "where it splits",
}
"""What must be known of each for its sequence to go."""


class OpenPart(NamedTuple):
    """One reason why a model is not static."""

    reason: str
    node: str | None = None
    op_type: str | None = None
    remedy: str | None = None
    """Options to add to the command, quoted for a shell."""

    def __str__(self) -> str:
        return self.reason if self.node is None else f"{self.op_type} node '{self.node}': {self.reason}"


def open_parts(session: Session, rules: Sequence[Rule], written: ModelProto) -> list[OpenPart]:
    """First causes only. While an input is open, nearly all else follows from that."""
    graph = session.graph
    parts = list(_of_inputs(session.model)) or list(_CauseSearch(session, rules).causes(graph))
    if not parts:
        # What has no first cause, as a sequence that a custom operator reads, must not pass for static.
        left = [value for node in graph.nodes for value in open_values(node)]
        parts = [_at(value.node or value.graph.owner, f"'{value.name}' is {_shown(value)}") for value in left[:1]]
    return parts or list(_of_shields(written))


def _at(node: Node | None, reason: str, remedy: Sequence[str] = ()) -> OpenPart:
    return OpenPart(reason, node.label if node else None, node.op_type if node else None, shlex.join(remedy) or None)


def _shown(value: Value) -> str:
    return value.graph.model.show(value.fact)


def _blank_fact(value: Value) -> str:
    """For the user to fill in."""
    return f"{value.name}={type_name(value.dtype) if value.dtype else 'TYPE'}[SIZES]"


def _of_inputs(model: Model) -> Iterator[OpenPart]:
    sizes: dict[str, None] = {}
    for value in model.graph.inputs:
        if value.tensor.state.container:
            yield _at(None, f"the input '{value.name}' is {_shown(value)}, which is not a tensor")
        elif value.dims is None or not value.dtype:
            yield _at(None, f"the input '{value.name}' is {_shown(value)}", ["--input", _blank_fact(value)])
        elif contradicts_default(value):
            default = list(model.defaults[value].dims)
            yield _at(None, f"the input '{value.name}' is {_shown(value)}, and must be {default} like its default")
        else:
            shown = [model.solution.names.renamed(dim) for dim in value.dims]
            sizes.update(dict.fromkeys(name for dim in shown for name in sorted(symbols_of(dim))))
    if sizes:
        valid = Analysis(model.solution).solve(nearest=_sizes_of_defaults(model) or None).sizes
        setting = ",".join(f"{name}={valid.get(name, 'N')}" for name in sizes)
        yield _at(None, f"{listed(list(sizes))} must be set to what the model will be fed", ["--set", setting])


def _sizes_of_defaults(model: Model) -> dict[str, int]:
    pairs = [pair for value, default in model.defaults.items() for pair in zip(value.dims or (), default.dims)]
    shown = [(model.solution.names.renamed(dim), size) for dim, size in pairs]
    return {str(dim): size for dim, size in shown if str(dim) in symbols_of(dim)}


class _CauseSearch:
    """Finds the nodes at which a graph first stops being static."""

    def __init__(self, session: Session, rules: Sequence[Rule]) -> None:
        self._session, self._rules = session, rules
        self._blamed: set[str] = set()
        """The open sizes that have their cause already."""
        self._unlisted: set[Value] = set()
        """The containers that have theirs."""

    def causes(self, graph: Graph) -> Iterator[OpenPart]:
        for node in graph.in_order():
            is_first = all(is_fixed(value) or self._is_listed(value) for value in node.reads())
            found = self._causes_at(node) if is_first else []
            yield from found
            self._blamed.update(name for value in node.outputs for name in _open_sizes(value))
            if found or not is_first:
                self._unlisted.update(node.outputs)

    def _is_listed(self, value: Value) -> bool:
        """Whether it is a container that stays only for what reads it."""
        return bool(value.tensor.state.container) and value not in self._unlisted

    def _causes_at(self, node: Node) -> list[OpenPart]:
        if part := self._left_by_rules(node):
            return [part]
        if not all(body.inferred for body in node.subgraphs):
            return [_at(node, "its subgraph has no facts, as it cannot run at these sizes or its operator is unknown")]
        if not all(is_fixed(value) for body in node.subgraphs for value in body.inputs):
            return [_depends_on_data(node, "what it carries is not fixed, and its iterations depend on data")]
        if inner := [part for body in node.subgraphs for part in self.causes(body)]:
            return inner
        if node.operator in _PLACING and _sources(_sizing_inputs(node)):
            return [_depends_on_data(node, f"{_PLACING[node.operator]} depends on data")]
        for value in node.outputs:
            is_new = value.dims is None or not value.dtype or not self._blamed.issuperset(_open_sizes(value))
            is_for_readers = value.tensor.state.container and not node.bodies and not _is_model_output(value)
            if value.name and is_new and not is_for_readers:
                return [_of_output(node, value)]
        return []

    def _left_by_rules(self, node: Node) -> OpenPart | None:
        """Asks each rule once more, as the run may have been told to skip it or to stop."""
        for rule in self._rules:
            match = next(self._session.matches(rule, node), None)
            try:
                if match and (patch := propose(rule, match)):
                    self._session.check(patch)
                    return _at(node, f"{rule.name} was not applied{self._veto(rule, node)}")
            except Skipped as skipped:
                return _at(node, str(skipped), skipped.remedy)
            except Rejected as rejected:
                return _at(node, f"the patch of {rule.name} is rejected: {rejected}")
        return None

    def _veto(self, rule: Rule, node: Node) -> str:
        rejected = [record for record in self._session.records if not record.applied]
        return next((f": {r.reason}" for r in rejected if (r.rule, r.node) == (rule.name, node.label)), "")


def _open_sizes(value: Value) -> list[str]:
    return [name for dim in value.dims or () for name in symbols_of(dim)]


def _is_model_output(value: Value) -> bool:
    return value.graph.model.graph in value.exits


def _of_output(node: Node, value: Value) -> OpenPart:
    subject = f"'{value.name}' is {_shown(value)}"
    stating = ["--fact", _blank_fact(value)]
    if not node.schema.exists and not has_rule(node.domain, node.op_type):
        return _at(node, f"there is no operator rule for {node.operator}, so {subject}", stating)
    if value.tensor.state.container and _is_model_output(value):
        return _at(node, f"the output {subject}, which is not a tensor")
    is_unknown = any(node.graph.store.symbols.role(dim) is Role.UNKNOWN for dim in value.dims or ())
    sources = _sources(_sizing_inputs(node) or ([] if is_unknown else node.operands))
    if not sources and not node.bodies:
        return _at(node, f"{subject}, which depends on no input, but factoid cannot work it out", stating)
    return _depends_on_data(node, f"{subject}, which depends on data")


def _sizing_inputs(node: Node) -> list[Value]:
    """A Loop's sizes also depend on the condition that its body gives."""
    inputs = [value for value in node.inputs[_SIZING_INPUTS.get(node.operator, slice(1, None))] if value]
    return [*inputs, node.subgraphs[0].outputs[0]] if node.operator == "Loop" else inputs


def _sources(values: Sequence[Value]) -> list[Value]:
    """The model's inputs and the random tensors that they are computed from."""
    reached, seen = list(dict.fromkeys(values)), set(values)
    for value in reached:
        earlier = [each for each in dict.fromkeys(_computed_from(value)) if each not in seen]
        reached += earlier
        seen.update(earlier)
    return [value for value in reached if (may_be_random(value.node.op_type) if value.node else _is_input(value))]


def _computed_from(value: Value) -> Iterable[Value]:
    """An input of a Loop's body counts the iterations, or comes from before the loop and from the last iteration."""
    if value.node:
        return value.node.reads()
    body, owner = value.graph, value.graph.owner
    if owner is None or value not in body.inputs:
        return []
    if owner.operator != "Loop":
        return owner.reads()
    position = body.inputs.index(value)
    return _sizing_inputs(owner) if position < 2 else filter(None, [owner.input(position), body.outputs[position - 1]])


def _is_input(value: Value) -> bool:
    return value.node is None and value.graph.owner is None and not value.is_constant


def _depends_on_data(node: Node, reason: str) -> OpenPart:
    """If a few small inputs are all the data, stating their values helps."""
    inputs = _sources(_sizing_inputs(node))
    if not inputs or not all(map(_is_setting, inputs)):
        return _at(node, reason)
    defaults = node.graph.model.defaults
    remedy = ["--freeze-defaults"] if any(value in defaults for value in inputs) else []
    for value in inputs:
        if value not in defaults:
            elements = "true" if value.dtype == BOOL and value.size == 1 else "VALUES"
            remedy += ["--fact", f"{value.name}={type_name(value.dtype)}{list(value.dims or ())} = [{elements}]"]
    return _at(node, f"{reason} in {listed([repr(value.name) for value in inputs])}", remedy)


def _is_setting(value: Value) -> bool:
    return _is_input(value) and isinstance(value.size, int) and value.size <= _FEW_ELEMENTS


def _of_shields(written: ModelProto) -> Iterator[OpenPart]:
    reason = "ONNX Runtime misjudges its shape when it loads the model, unless the sizes of its inputs are hidden"
    for graph in graphs_in(written.graph):
        hidden = {name for node in graph.node if node.doc_string == SHIELD_MARK for name in node.output}
        for node in graph.node:
            if node.doc_string != SHIELD_MARK and not hidden.isdisjoint(node.input):
                yield OpenPart(reason, node.name or node.output[0], node.op_type)
