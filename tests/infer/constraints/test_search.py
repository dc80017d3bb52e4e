"""Searching for sizes, against trying all small ones."""

from itertools import product

import pytest

from infer.constraints import search
from infer.constraints.search import related, satisfy
from infer.dims import MAX_SIZE, parse_condition
from tests.infer.dims.trees import EFFORT, Trees, build, value

GRID = [dict(zip("abc", sizes)) for sizes in product(range(6), repeat=3)]


def conditions(*sources):
    return [parse_condition(source) for source in sources]


@pytest.mark.parametrize("linear", [True, False])
def test_found_sizes_work_and_impossible_means_impossible(linear):
    trees, answers = Trees(1, linear=linear, broadcasts=False), []
    for _ in range(80 * EFFORT):
        sources = [source for _ in range(4) if build(source := trees.condition(trees.randint(1, 2))) is not None]
        possible, sizes = satisfy(map(build, sources))
        answers.append(possible)
        if possible:
            assert all(0 <= size <= MAX_SIZE for size in sizes.values())
            assert False not in [value(source, dict.fromkeys("abc", 1) | sizes) for source in sources], sources
        elif possible is False:
            assert not any(all(value(source, point) for source in sources) for point in GRID), sources
    assert min(answers.count(True), answers.count(False)) > 2 * answers.count(None)


def test_a_chain_of_bounds_needs_no_z3(monkeypatch):
    monkeypatch.delattr(search, "z3_solver")
    possible, sizes = satisfy(conditions("seq >= 1", "total >= past + seq", "past + seq > 128"))
    assert possible and sizes["total"] >= sizes["past"] + sizes["seq"] > 128
    assert satisfy(conditions("seq >= 1", "total >= past + seq", "total == 0")).possible is False
    assert satisfy(conditions("a > b", "b > c", "c > d", "a <= 2")).possible is False


def test_sizes_are_bounded_and_divisors_are_not_zero():
    assert satisfy(conditions(f"a + b > {2 * MAX_SIZE}")).possible is False
    assert satisfy(conditions("a // b == 3", "b * b + c * c == 0")).possible is not True


def test_related_follows_shared_symbols():
    given = conditions("a > b", "c > 2", "b > d", "e > c")
    assert related(given, ["d"]) == [given[0], given[2]]
