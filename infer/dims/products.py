"""Equations between products of sizes."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from .conditions import all_of, eq
from .evaluation import evaluate
from .expr import Cond, Dim, Expr, product, symbols_of


def equal_products(left: list[Dim], right: list[Dim], knows: Callable[[Cond], bool]) -> Cond:
    """When two products are equal, each given as `cancel` returns it, with a constant other than 0 first.

    Where each factor of one is known to be at least its match in the other, they agree only if all pairs do.
    """
    if pairs := _matched_factors(left, right):
        swapped = [(b, a) for a, b in pairs]
        for ordered in (pairs, swapped):
            if all(knows(larger >= smaller) and knows(smaller >= 1) for larger, smaller in ordered):
                return all_of(*[eq(a, b) for a, b in pairs])
    return eq(product(left), product(right))


def _matched_factors(left: list[Dim], right: list[Dim]) -> list[tuple[Dim, Dim]] | None:
    """The factors of two products, each of which starts with its constant, paired by the symbols that they use.

    The constants are spread over the pairs so that both sides of each grow alike. None if that cannot be done.
    """
    groups = sorted({symbols_of(factor) for factor in (*left[1:], *right[1:])}, key=sorted)
    if len(groups) < 2:
        return None
    pairs = []
    unspread = Fraction(evaluate(left[0], {}), evaluate(right[0], {}))
    for names in groups:
        a, b = (product(factor for factor in side[1:] if symbols_of(factor) == names) for side in (left, right))
        far_out = dict.fromkeys(names, 2**40)
        try:
            ratio = Fraction(evaluate(b, far_out), evaluate(a, far_out)).limit_denominator(4096)
        except ZeroDivisionError:
            return None
        if not isinstance(a, Expr) or not isinstance(b, Expr) or ratio <= 0:
            return None
        pairs.append((a * ratio.numerator, b * ratio.denominator))
        unspread /= ratio
    return pairs if unspread == 1 else None
