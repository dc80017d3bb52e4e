"""Limits on products, against trying every size."""

import itertools
import random

import pytest

from infer.constraints.search import satisfy
from infer.dims import holds, parse_condition

PRODUCTS = ["a*b", "a*a", "a*a*b + 3*b", "((a + 3) // 4)*(b // 2)", "(a - 2)*(b - 5)", "min(a, 7)*b"]


@pytest.mark.parametrize("seed", range(30))
def test_it_agrees_with_trying_every_size(seed):
    rng = random.Random(seed)
    limits = [f"{rng.choice(PRODUCTS)} {rng.choice(['<=', '>=', '=='])} {rng.randrange(20, 200)}" for _ in range(2)]
    conditions = list(map(parse_condition, [*limits, "a <= 20", "b <= 20", rng.choice(["a % 3 == 1", "a >= b"])]))
    grid = [{"a": a, "b": b} for a, b in itertools.product(range(21), repeat=2)]
    possible, sizes = satisfy(conditions)
    assert possible == any(all(holds(condition, point) for condition in conditions) for point in grid)
    assert not possible or all(holds(condition, sizes) for condition in conditions)


def test_large_limits_need_no_z3():
    cube = "n*n*n + n"
    assert satisfy([parse_condition(f"{cube} == {10**18 + 10**6}")], effort=0) == (True, {"n": 10**6})
    assert satisfy([parse_condition(f"{cube} == {10**18 + 10**6 + 2}")], effort=0).possible is False
