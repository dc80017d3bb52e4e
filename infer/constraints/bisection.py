"""Searching for sizes by halving their ranges. It settles limits on products, on which z3 is slow or gives up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import isqrt

from ..dims import Cond, Condition, holds, symbol
from ..dims.bounds import Bounds, Interval
from ..dims.conditions import Comparison, Junction
from ..dims.sets import SizeSet

_MOST_BOXES = 500


def suits_bisection(conditions: Sequence[Condition]) -> bool:
    """Halving ranges rules out little of an equation between products, so that is left to z3."""
    equations = [each.expr for each in conditions if isinstance(each, Comparison) and each.relation == "=="]
    sides = [{c > 0 for monomial, c in expr.terms if len(monomial) > 1} for expr in equations]
    return any(map(_limits_a_product, conditions)) and all(len(signs) < 2 for signs in sides)


def _limits_a_product(condition: Cond) -> bool:
    if isinstance(condition, Junction):
        return any(map(_limits_a_product, condition.parts))
    if not isinstance(condition, Comparison):
        return False
    expr = condition.expr
    return len(expr.terms[0][0]) > 1 and all(abs(coefficient) < abs(expr.const) for _, coefficient in expr.terms)


def bisect(conditions: Sequence[Condition], domains: Mapping[str, SizeSet]) -> tuple[bool | None, dict[str, int]]:
    """Whether the conditions can hold, None if that was not found in time; and if so, at which sizes."""
    boxes = [{name: (domain.low, domain.high) for name, domain in domains.items()}]
    for _ in range(_MOST_BOXES):
        if not boxes:
            return False, {}
        box = boxes.pop()
        bounds = Bounds({symbol(name): interval for name, interval in box.items()})
        if not all(_may_hold(condition, bounds) for condition in conditions):
            continue
        corner = {name: low for name, (low, _) in box.items()}
        broken = next((condition for condition in conditions if not holds(condition, corner)), None)
        if broken is None:
            return True, corner
        # If none of its sizes has a choice left, it is broken in the whole box.
        if choices := [name for name in sorted(broken.symbols) if box[name][0] < box[name][1]]:
            name = max(choices, key=lambda name: (box[name][1] + 1) / (box[name][0] + 1))
            boxes += [box | {name: half} for half in _halves(box[name], domains[name])]
    return None, {}


def _halves(interval: Interval, domain: SizeSet) -> list[Interval]:
    """The lower one last. Both ends of an interval are in the domain."""
    low, high = interval
    middle = min(isqrt((low + 1) * high), high - 1)
    return [(domain.at_least(middle + 1) or high, high), (low, domain.at_most(middle) or low)]


def _may_hold(condition: Cond, bounds: Bounds) -> bool:
    if isinstance(condition, Junction):
        return (all if condition.conjunctive else any)(_may_hold(part, bounds) for part in condition.parts)
    assert isinstance(condition, Comparison)
    low, high = bounds.interval(condition.expr)
    return high >= 0 if condition.relation == ">=" else low <= 0 <= high if condition.relation == "==" else True
