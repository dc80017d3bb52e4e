"""If."""

from __future__ import annotations

from typing import Any

from ..dims import Cond, Condition, all_of, any_of, implies, negate
from ..facts import InferenceFact
from ..facts.lattice import equality
from ..solver.site import Site
from .bodies import Body, join, load
from .common import identical, scalar
from .elements import choose
from .registry import op

_BRANCHES = {True: "then_branch", False: "else_branch"}


@op("If")
def branch(node: Site) -> None:
    """A known condition picks its branch. Otherwise the branches join, as `a if c else b` where it is symbolic."""
    test: Cond | None = scalar(node.input(0))
    for attribute in _BRANCHES.values():
        if len(node.attr(attribute).output) != len(node.outputs):
            node.malformed(f"its {attribute} does not have {len(node.outputs)} outputs")
    engine, known = node.scope.engine, node.bodies or {}
    taken = next((side for side, name in _BRANCHES.items() if name in known and known[name].engine is engine), None)
    if taken is None and test is not None:
        taken = node.decide(test)
    if taken is None:
        taken = _join_branches(node, test)
    if taken is not None:
        _take(node, taken)


def _take(node: Site, side: bool) -> None:
    """The branch that every successful run takes is as good as part of the outer graph."""
    engine, attribute = node.scope.engine, _BRANCHES[side]
    scope = (node.bodies or {}).get(attribute)
    if scope is None or scope.engine is not engine:
        Body(node, _BRANCHES[not side]).run()
        scope = node.scope.child(engine, node)
        with engine.at_once(node):
            outputs = load(node, attribute, scope)
        for output in outputs:
            output.readers.append(node)
    for value, output in zip(node.attr(attribute).output, node.outputs):
        identical(scope[value.name], output)


def _join_branches(node: Site, test: Cond | None) -> bool | None:
    """Returns the side that must be taken if the other cannot run."""
    premises = [True, True] if test is None else [test, negate(test)]
    then, otherwise = (Body(node, name).run(premise) for name, premise in zip(_BRANCHES.values(), premises))
    for body, premise in zip((then, otherwise), premises):
        body.list_assumptions(premise)
    if then.failure or otherwise.failure:
        node.require(premises[then.failure is not None])
        return then.failure is None

    def either(a: Any, b: Any) -> Any:
        # A branch may know more of a size, so that the other's formula serves for both.
        same = equality(a, b)
        return b if then.knows(same) else a if otherwise.knows(same) else choose(test, a, b)

    for output, first, second in zip(node.outputs, then.outputs, otherwise.outputs):
        if first.dtype and second.dtype and first.dtype != second.dtype:
            node.fail(f"its branches give '{output.name}' different element types")
        fact = join(then.outer_fact(first), otherwise.outer_fact(second), either)
        output.has_fact(fact)
        if isinstance(fact, InferenceFact) and fact.dims is not None:
            node.computed_shape(output, fact.dims)
    needs = then.requirements(), otherwise.requirements()
    node.require(*[condition for condition in needs[0] if condition in needs[1]])
    if isinstance(test, Condition):
        node.require(*[implies(premise, condition) for premise, side in zip(premises, needs) for condition in side])
    else:
        node.require(any_of(*[all_of(*side) for side in needs]))
    return None
