"""Normal forms, factoring and bounds against Python's own arithmetic."""

import operator
import pickle
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from infer.dims import (
    MAX_SIZE,
    Expr,
    broadcastable,
    ceildiv,
    evaluate,
    holds,
    maximum,
    negate,
    parse_condition,
    product,
    select,
    substitute,
    substitute_in,
    symbol,
)
from infer.dims.bounds import Bounds, SizeLimits, magnitude
from infer.dims.choices import merge_extremes
from infer.dims.division import cancel, exact_quotient, factors
from infer.dims.expr import is_nonneg, is_unwieldy
from tests.infer.dims.trees import EFFORT, Trees, build, cases, meaningful, value

a, b, c = map(symbol, "abc")


def test_a_dim_has_the_value_of_its_source():
    trees = Trees(1)
    for source, dim in cases(trees, lambda t: t.dim(t.randint(1, 4)), 1500):
        merged = merge_extremes(dim) if isinstance(dim, Expr) else dim
        for sizes, expected in meaningful(source, trees.points(8)):
            assert evaluate(dim, sizes) == evaluate(merged, sizes) == expected, (source, sizes)
            assert substitute(dim, sizes) == expected, (source, sizes)
            assert expected >= 0 or not is_nonneg(dim), (source, sizes)


def test_a_condition_has_the_truth_of_its_source():
    trees = Trees(2)
    for source, condition in cases(trees, lambda t: t.condition(t.randint(1, 3)), 1200):
        for sizes, expected in meaningful(source, trees.points(8)):
            assert evaluate(condition, sizes) is holds(condition, sizes) is expected, (source, sizes)
            assert substitute_in(condition, sizes) is expected, (source, sizes)
            assert holds(negate(condition), sizes) is not expected, (source, sizes)


def test_substituting_a_dim_is_composition():
    trees = Trees(3)
    for source, dim in cases(trees, Trees.dim, 300):
        inner = f"max({Trees(source, linear=True, broadcasts=False).dim(2)}, 0)"
        composed = substitute(dim, {"a": build(inner), "b": a})
        for sizes in trees.points(6):
            expected = value(source, sizes | {"a": value(inner, sizes), "b": sizes["a"]})
            assert expected is None or evaluate(composed, sizes) == expected, (source, inner, sizes)


def test_a_product_without_factors_can_be_compared():
    assert holds(a * b + c >= 1, {"a": 0, "b": 5, "c": 1}) and not holds(a * a + b * b >= 1, {"a": 0, "b": 0})


def test_a_guard_protects_a_division_whatever_the_order_of_parts():
    for divisor in "az":
        sizes = {divisor: 0, "n": 5}
        assert evaluate(parse_condition(f"{divisor} == 0 or n * (n // {divisor}) >= n + 2"), sizes) is True
        assert evaluate(parse_condition(f"{divisor} != 0 and n * (n // {divisor}) >= n + 2"), sizes) is False
    with pytest.raises(ZeroDivisionError):
        evaluate(a // b >= 1, {"a": 1, "b": 0})
    assert not holds(a // b >= 1, {"a": 1, "b": 0}) and not holds(a // b < 1, {"a": 1, "b": 0})


def test_factors_and_quotients_multiply_back():
    trees = Trees(4)
    dims = [dim for _, dim in cases(trees, lambda t: t.dim(2), 900) if dim != 0]
    for x, y, z in zip(dims[::3], dims[1::3], dims[2::3]):
        scale, found = factors(x * y)
        assert scale * product(found) == x * y
        assert exact_quotient(x * y, y) == x
        quotient = exact_quotient(x * y + z, y)
        assert quotient is None or quotient * y == x * y + z
        left, right, shared = cancel([x, y], [y, z])
        assert (product(left) * shared, product(right) * shared) == (x * y, y * z)


def test_a_product_of_dims_is_factored_completely():
    parts = [a, b + 1, (c + 3) // 4, symbol("d") + symbol("e") - 2]
    for chosen in (chosen for count in (2, 3, 4) for chosen in combinations(parts, count)):
        scale, found = factors(-6 * product(chosen))
        assert (scale, set(found)) == (-6, set(chosen))


def test_hard_polynomials_end_quickly():
    names = [symbol(f"s{i}") for i in range(40)]
    symmetric = sum(product(names[:i] + names[i + 1 :]) for i in range(40))
    assert factors(symmetric) == (1, (symmetric,))
    assert exact_quotient(product([a] * 60), a + sum(names[:8])) is None


def test_broadcastable_is_numpy_s_rule():
    trees = Trees(5)
    for _ in range(200 * EFFORT):
        left, right = (trees.choice([trees.dim(1), "broadcast(a, b)", "broadcast(b, c)"]) for _ in range(2))
        for sizes in trees.points(10):
            x, y = value(left, sizes), value(right, sizes)
            if x is not None and y is not None and build(left) is not None and build(right) is not None:
                assert holds(broadcastable(build(left), build(right)), sizes) is (x == y or 1 in (x, y))


def test_bounds_hold_under_known_intervals():
    trees, proved = Trees(6), 0
    for source, dim in cases(trees, Trees.dim, 900):
        ranges = {name: (low := trees.randint(0, 3), trees.choice((low + 2, 9, MAX_SIZE))) for name in "abc"}
        bounds = Bounds({symbol(name): interval for name, interval in ranges.items()})
        points = [{n: trees.choice((lo, lo + 1, lo + 2, hi)) for n, (lo, hi) in ranges.items()} for _ in range(12)]
        if values := [result for _, result in meaningful(source, points)]:
            low, high = bounds.interval(dim)
            assert low <= min(values) and max(values) <= high, (source, ranges)
            assert not bounds.nonneg(dim - min(values) - 1), (source, ranges)
            assert not bounds.nonneg(max(values) - 1 - dim), (source, ranges)
            proved += low < min(values) and bounds.nonneg(dim - min(values))
    assert proved > 20


@pytest.mark.parametrize(
    "step",
    [
        lambda x: (x + 1) // 2,
        lambda x: (x - 3) // 2 + 1,
        lambda x: (x + 2 - 3) // 2 * 2 + 2,
        lambda x: x + (7 - x % 7) % 7,
        lambda x: ceildiv(x + -x % 4, 2),
        lambda x: maximum(x - 2, 0) + 1,
    ],
)
def test_200_strides_or_paddings_keep_their_value_until_they_are_called_unwieldy(step):
    dim, numbers = a, [0, 1, 2, 223, 2**250 + 12345]
    expected = numbers
    for _ in range(200):
        if is_unwieldy(dim):
            break
        dim, expected = step(dim), [step(number) for number in expected]
    assert [evaluate(dim, {"a": number}) for number in numbers] == expected
    assert len(str(dim)) < 5000


def test_strides_merge_and_formulas_that_keep_growing_are_noticed():
    merged, doubling, deepening = a, a, a
    for _ in range(200):
        merged = (merged + 1) // 2
        doubling = doubling if is_unwieldy(doubling) else ceildiv(7 * ceildiv(doubling, 7), 2)
        deepening = deepening if is_unwieldy(deepening) else deepening // b + 1
    assert merged == (a + 2**200 - 1) // 2**200
    assert is_unwieldy(doubling) and is_unwieldy(deepening) and not is_unwieldy(merged)


def test_bool_and_numpy_operands_count_as_ints():
    fresh = symbol("only_here")
    assert str(maximum(fresh, True)) == "max(only_here, 1)"
    assert str(select(fresh >= 5, True, 7)) == "1 if only_here >= 5 else 7"
    assert maximum(fresh // np.int64(3), np.int32(2)) == maximum(fresh // 3, 2)


def test_conditions_have_no_truth_value_and_pickles_are_interned():
    with pytest.raises(TypeError):
        operator.truth(a >= 1)
    for _, item in cases(Trees(7), Trees.condition, 50):
        assert pickle.loads(pickle.dumps(item)) is item


def test_results_depend_on_neither_hash_seed_nor_order_of_creation():
    script = """
import sys
from tests.infer.dims.trees import Trees, build
from tests.infer.constraints.stores import outcome
trees = Trees(8, broadcasts=False)
sets = [[trees.condition() for _ in range(4)] for _ in range(60)]
step = int(sys.argv[1])
print([(str([build(source) for source in sources]), outcome(sources)) for sources in sets[::step]][::step])
"""
    root = Path(__file__).parents[3]
    runs = [
        subprocess.check_output([sys.executable, "-c", script, step], cwd=root, env={"PYTHONHASHSEED": seed})
        for step, seed in (("1", "1"), ("-1", "2"))
    ]
    assert runs[0] == runs[1]


def test_no_value_within_the_limits_exceeds_the_magnitude():
    trees, limits = Trees(11), SizeLimits(33, 400)
    for source, dim in cases(trees, lambda t: t.dim(t.randint(1, 4)), 600):
        for sizes, result in meaningful(source, trees.points(20)):
            if max(sizes.values()) <= limits.size and np.prod([size or 1 for size in sizes.values()]) <= limits.product:
                assert abs(result) <= magnitude(dim, limits), (source, sizes)
