"""If."""

from __future__ import annotations

from typing import Any

from infer.dims import Cond, Condition, Dim, all_of, any_of, implies, maximum, minimum, negate
from infer.facts import InferenceFact
from infer.facts.containers import element_type, join
from infer.facts.lattice import equality
from infer.kit import computed_fact, fill_value, identical, op, require_one_element
from infer.ops.control.bodies import Body, load, subgraph, without_implied
from infer.ops.standard.values.elements import choose
from infer.solver import Site, Tensor

_BRANCHES = {True: "then_branch", False: "else_branch"}


@op("If")
def branch(node: Site) -> None:
    """A known condition picks its branch. Otherwise the branches join, as `a if c else b` where it is symbolic."""
    flag, inferred = node.input(0), node.bodies or {}
    for attribute in _BRANCHES.values():
        subgraph(node, attribute, 0, len(node.outputs))
    require_one_element(node, flag)
    test: Cond | None = fill_value(flag)
    taken = _side_already_taken(node)
    if taken is None and test is not None:
        taken = node.decide(test)
        if taken is not None and _BRANCHES[not taken] not in inferred:
            # The branch that is never taken still gets facts of its own, for those who ask about its values.
            Body(node, _BRANCHES[not taken]).infer()
    if taken is None:
        taken = _join_branches(node, test)
    if taken is not None:
        node.require(test is None or (test if taken else negate(test)))
        _take(node, _BRANCHES[taken])


def _side_already_taken(node: Site) -> bool | None:
    """The side that an earlier run of the rule made part of the outer graph."""
    for side, attribute in _BRANCHES.items():
        scope = (node.bodies or {}).get(attribute)
        if scope is not None and scope.engine is node.scope.engine:
            return side
    return None


def _take(node: Site, attribute: str) -> None:
    """The branch that every successful run takes is as good as part of the outer graph."""
    engine, scope = node.scope.engine, (node.bodies or {}).get(attribute)
    if scope is None or scope.engine is not engine:
        if scope and isinstance(scope.engine, Body):
            scope.engine.discard()
        scope = node.scope.child(engine, node)
        with engine.at_once(node):
            outputs = load(node, attribute, scope)
        for output in outputs:
            output.add_reader(node)
    for value, output in zip(node.attr(attribute).output, node.outputs):
        identical(scope[value.name], output)


def _join_branches(node: Site, test: Cond | None) -> bool | None:
    """Returns the side to take into the outer graph, if the other cannot be taken."""
    premises = [True, True] if test is None else [test, negate(test)]
    bodies = [
        Body.reusable(node, name) or Body(node, name).infer(premise)
        for name, premise in zip(_BRANCHES.values(), premises)
    ]
    for body, premise, other, other_side in zip(bodies, premises, reversed(bodies), (False, True)):
        if body.failure or not all(map(_ranks_agree, body.outputs, node.outputs)):
            body.list_assumptions(premise)
            if not isinstance(node.scope.engine, Body):
                return other_side
            # Inferring the other branch anew would double the work at each level of nesting.
            node.require(test is None or negate(premise))
            other.require_outside(True)
            for index, output in enumerate(node.outputs):
                computed_fact(node, output, other.result(index))
            return None
    for body, premise in zip(bodies, premises):
        body.list_assumptions(premise)
    _join_outputs(node, test, *bodies)
    _join_requirements(node, test, *bodies)
    return None


def _ranks_agree(result: Tensor, output: Tensor) -> bool:
    """What reads the output may need a rank that only one branch gives, as after a Squeeze that depends on a size."""
    return result.known_rank is None or output.known_rank in (None, result.known_rank)


def _join_outputs(node: Site, test: Cond | None, then: Body, otherwise: Body) -> None:
    def either(a: Any, b: Any) -> Any:
        # A branch may know more of a size, so that the other's formula serves for both.
        same = equality(a, b)
        if then.shares(same, b):
            return b
        return a if otherwise.shares(same, a) else choose(test, a, b)

    chosen: dict[tuple[Dim, Dim], Dim] = {}
    for index, output in enumerate(node.outputs):
        first, second = then.result(index), otherwise.result(index)
        if len({element_type(first), element_type(second)} - {None}) > 1:
            node.fail(f"its branches give '{output.name}' different element types")
        fact = join(first, second, either)
        computed_fact(node, output, fact)
        if isinstance(first, InferenceFact) and isinstance(second, InferenceFact) and isinstance(fact, InferenceFact):
            for axis, (joined, a, b) in enumerate(zip(fact.dims or (), first.shape.dims, second.shape.dims)):
                if joined is None and a is not None and b is not None:
                    # One choice between the same two sizes is one symbol.
                    node.equal(output.dim(axis), chosen.setdefault((a, b), output.dim(axis)))
                    node.data_dependent(output.dim(axis), maximum(a, b), minimum(a, b))


def _join_requirements(node: Site, test: Cond | None, then: Body, otherwise: Body) -> None:
    """What one branch needs and the other implies holds outright; the rest holds by cases."""
    store = node.scope.engine.store
    premises = [test, negate(test)] if isinstance(test, Condition) else [True, True]
    needs = [body.requirements(premise) for body, premise in zip((then, otherwise), premises)]
    common = [need for own, other in zip(needs, (otherwise, then)) for need in own if other.shares(need, need)]
    node.require(*without_implied(store, common))
    rest = [without_implied(store, own, premise) for own, premise in zip(needs, premises)]
    if isinstance(test, Condition):
        node.require(*[implies(premise, condition) for premise, own in zip(premises, rest) for condition in own])
    else:
        node.require(any_of(*[all_of(*own) for own in rest]))
