"""Size sets against Python sets, and the solutions of conditions against trying each size."""

import random
from itertools import pairwise

from infer.dims import MAX_SIZE, Condition, holds, parse_condition, symbol
from infer.dims.sets import Run, SizeSet
from infer.dims.univariate import solutions
from tests.infer.dims.trees import EFFORT, Trees, cases, meaningful

WINDOW = range(70)


def random_set(rng):
    period = rng.choice((1, 2, 3, 4, 6, 8))
    cuts = sorted(rng.sample(range(60), rng.randint(1, 6)))
    pieces = [Run(low, end - 1, rng.getrandbits(period)) for low, end in pairwise(cuts)]
    members = {n for low, high, mask in pieces for n in range(low, high + 1) if mask >> n % period & 1}
    return SizeSet.of(period, pieces), members


def check(sizes, members):
    assert {n for n in WINDOW if n in sizes} == members and bool(sizes) == bool(members)
    condition = sizes.condition(symbol("n"))
    assert {n for n in WINDOW if holds(condition, {"n": n})} == members
    assert set(sizes.residues) == {n % sizes.period for n in members}
    assert not members or (sizes.low, sizes.high) == (min(members), max(members))
    for n in WINDOW[::3]:
        assert sizes.at_least(n) == min((m for m in members if m >= n), default=None)
        assert sizes.at_most(n) == max((m for m in members if m <= n), default=None)


def test_operations_agree_with_python_sets():
    rng = random.Random(1)
    for _ in range(300 * EFFORT):
        (left, left_members), (right, right_members) = random_set(rng), random_set(rng)
        inside, outside = left.partition(right)
        check(left, left_members)
        check(inside, left_members & right_members)
        check(outside, left_members - right_members)


def test_solutions_are_exact():
    trees, solved = Trees(2, "n", linear=True), 0
    tried = [*range(80), *range(1000, 1024), *range(MAX_SIZE - 12, MAX_SIZE + 1)]
    for source, condition in cases(trees, lambda t: t.condition(t.randint(2, 4)), 600):
        if isinstance(condition, Condition) and (found := solutions(condition)) is not None:
            solved += 1
            edges = [n + step for run in found.runs for n in run[:2] for step in (-1, 0, 1) if 0 < n < MAX_SIZE]
            restated = found.condition(symbol("n"))
            for sizes, expected in meaningful(source, [{"n": n} for n in tried + edges]):
                assert (sizes["n"] in found) is holds(restated, sizes) is expected, (source, sizes)
    assert solved > 300


def test_a_stride_requirement_reads_as_remainders():
    found = solutions(parse_condition("4 * ((h + 31) // 32) == (h + 7) // 8"))
    assert str(found.condition(symbol("h"))) == "h % 32 == 0 or h % 32 >= 25"


def test_what_is_out_of_reach_is_left_open():
    for source in ("n * n >= 5", "n % 1000003 == 2", "100 // n == 3", "n >= m"):
        assert solutions(parse_condition(source)) is None
