"""The one place where a fact is taken from inference: a node whose shapes the semantics cannot state."""

from __future__ import annotations

from collections.abc import Mapping

from infer.constraints import Constraint, Contradiction
from infer.graph import SourceNode

from ..semantics import SymbolicTensor, TensorFacts
from .basis import Borrowed
from .obligations import NodeConditions
from .scope import ProofScope
from .side import Side, Suggested


class RefusedByShapeRule(Contradiction):
    """Only inference says that a node cannot run. That rules out no case: runtimes accept more than the spec does."""


def ask_shape_rule(scope: ProofScope, node: SourceNode, side: Side, names: Mapping[str, SymbolicTensor]) -> Suggested:
    """Nothing is taken yet, unless the rule finds that the node cannot run."""
    inputs = {name: names[name] for name in (*node.inputs, *node.captures) if name}
    try:
        return side.shape_rules(scope.store.fork(), node, side.opsets, side.bindings, inputs)
    except Contradiction:
        _account(scope, node).requirements[False] = None
        raise RefusedByShapeRule(str(node)) from None


def borrow_requirements(scope: ProofScope, node: SourceNode, suggested: Suggested, conditions: NodeConditions) -> None:
    for condition in suggested.required:
        if scope.store.decide(condition) is not True:
            _account(scope, node).requirements[condition] = None
            conditions.require(condition)


def borrow_facts(scope: ProofScope, node: SourceNode, suggested: Suggested) -> list[TensorFacts]:
    """Returns those of the outputs. Those of the inputs of its subgraphs are listed too."""
    for bound in suggested.bounds:
        scope.store.add(Constraint(bound, str(node)))
    outputs = [facts.simplified(scope.space) for facts in suggested.outputs]
    for described in (dict(zip(node.outputs, outputs)), *(suggested.body_inputs or {}).values()):
        _list(scope, node, described)
    scope.has_gaps |= any(facts.dims is None for name, facts in zip(node.outputs, outputs) if name)
    return outputs


def inputs_of_body(
    scope: ProofScope, node: SourceNode, side: Side, names: Mapping[str, SymbolicTensor], attribute: str
) -> Mapping[str, TensorFacts]:
    """By name, the facts of what one of a loop's subgraphs is given."""
    suggested = ask_shape_rule(scope, node, side, names)
    facts = (suggested.body_inputs or {}).get(attribute, {})
    _list(scope, node, facts)
    return facts


def _list(scope: ProofScope, node: SourceNode, described: Mapping[str, TensorFacts]) -> None:
    for name, facts in described.items():
        if name and facts != TensorFacts():
            _account(scope, node).facts[name] = facts


def _account(scope: ProofScope, node: SourceNode) -> Borrowed:
    operator = f"{node.domain}::{node.op_type}" if node.domain else node.op_type
    return scope.basis.borrowed.setdefault(operator, Borrowed())
