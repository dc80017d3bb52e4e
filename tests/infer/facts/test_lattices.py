"""The lattice laws, and what facts say about real arrays."""

import math
import random

import numpy as np
import pytest
from onnx import TensorProto

from infer.dims import holds, symbol
from infer.errors import ConflictError, NotTypedError
from infer.facts import InferenceFact, ShapeFactoid, TypedFact, TypeFactoid, ValueFactoid
from tests.infer.dims.trees import EFFORT

n, m = symbol("n"), symbol("m")
parse = InferenceFact.parse


def some_type(rng):
    return TypeFactoid(rng.choice((0, 0, TensorProto.FLOAT, TensorProto.INT64)))


def some_shape(rng):
    dims = rng.choices((None, None, 0, 1, 2, n, m, n + 1), k=rng.choice((0, 1, 1, 1, 2)))
    return ShapeFactoid(tuple(dims), rng.random() < 0.5)


def some_value(rng):
    elements = tuple(rng.choices((None, 0, 1, n, m), k=rng.randint(1, 2)))
    return rng.choice((ValueFactoid(), ValueFactoid(), ValueFactoid(elements), ValueFactoid(fill=elements[0])))


def some_fact(rng):
    return InferenceFact(some_type(rng), some_shape(rng), some_value(rng))


def meet(left, right, *equations):
    """None is the bottom of the lattice."""
    try:
        return None if left is None or right is None else left.unify(right, *equations)
    except ConflictError:
        return None


def bare_fact(rng):
    return some_fact(rng).without_value()


@pytest.mark.parametrize("make", [some_type, some_shape, some_value, bare_fact])
def test_unify_is_a_meet(make):
    rng = random.Random(1)
    for _ in range(1000 * EFFORT):
        a, b, c = make(rng), make(rng), make(rng)
        assert meet(a, a) == meet(a, type(a)()) == a
        assert meet(a, b) == meet(b, a)
        assert meet(meet(a, b), c) == meet(a, meet(b, c)), (a, b, c)


def test_an_array_meets_two_facts_exactly_if_it_meets_their_meet():
    rng, met = random.Random(2), 0
    shapes = [(), (0,), (1,), (2,), (1, 2), (2, 0)]
    for _ in range(1000 * EFFORT):
        a, b, equations = some_fact(rng), some_fact(rng), []
        both = meet(a, b, equations)
        assert both == meet(b, a)
        for _ in range(8):
            shape, sizes = rng.choice(shapes), {"n": rng.randint(0, 2), "m": rng.randint(0, 1)}
            array = np.array(rng.choices((0, 1), k=math.prod(shape)), rng.choice(("float32", "int64"))).reshape(shape)
            together = both is not None and both.matches(array, sizes) and all(holds(e, sizes) for e in equations)
            if a.matches(array, sizes) and b.matches(array, sizes):
                met += 1
                assert together and a.compatible_with(b) and a.matches(array), (a, b, array, sizes)
            elif None in (a.value.fill, b.value.fill) or both is None or both.shape.concretize() is not None:
                assert not together, (a, b, array, sizes)
    assert met > 50


@pytest.mark.parametrize(
    ("fact", "array", "sizes", "expected"),
    [
        ("float32[n, n + 1]", np.zeros((2, 3), "float32"), None, True),
        ("float32[n, n + 1]", np.zeros((2, 3), "float32"), {"n": np.int64(1)}, False),
        ("float32[n, n]", np.zeros((2, 3), "float32"), None, False),
        ("[n + m, n + m]", np.zeros((2, 3)), None, False),
        ("[2*n]", np.zeros(3), None, False),
        ("[2, ...]", np.zeros((2, 3, 4)), None, True),
        ("[2, ?, ...]", np.zeros(2), None, False),
        ("float32", np.zeros(2), None, False),
        ("float32[2] = [n, nan]", np.array([3, np.nan], "float32"), {"n": 3}, True),
        ("float32[1] = [n]", np.array([2.5], "float32"), None, False),
        ("bool[n] = all(n >= 2)", np.ones(2, bool), None, True),
        ("bool[n] = all(n >= 2)", np.ones(1, bool), None, False),
        ("string[1] = ['a']", np.array([b"a"], object), None, True),
    ],
)
def test_matches(fact, array, sizes, expected):
    assert parse(fact).matches(array, sizes) is expected


def test_compatibility():
    assert parse("[n, 3]").compatible_with(parse("float32[2, m]"))
    assert not parse("[n, n]").compatible_with(parse("[2, 3]"))
    assert not parse("int64[3]").compatible_with(parse("int64 = [1, 2]"))
    assert parse("int64[n] = all(1)").compatible_with(parse("int64[n] = all(2)"))
    assert not parse("int64[n + 1] = all(1)").compatible_with(parse("int64 = all(2)"))
    assert ValueFactoid((float("nan"),)).unify(ValueFactoid((float("nan"),))).concretize() is not None


def test_with_and_without():
    fact = InferenceFact.of("f32", ["n", 3, "-1", None, ...])
    assert fact.shape == ShapeFactoid((n, 3, None, None), True) and fact.rank is None
    assert fact.without_shape().without_type() == InferenceFact()
    constant = fact.with_value([1.5, 2])
    np.testing.assert_array_equal(constant.concretize(), np.array([1.5, 2], "float32"), strict=True)
    assert constant.with_shape([2, 1]).concretize().shape == (2, 1)
    assert constant.with_shape([3]) == InferenceFact.of("float32", [3])
    assert constant.with_type("int8") == constant.without_value().with_type(np.int8)


def test_typed_facts():
    typed = parse("int4[n, 3] = all(2)").to_typed()
    assert typed == TypedFact(TensorProto.INT4, (n, 3), ValueFactoid(fill=2)) == typed.to_inference().to_typed()
    assert (typed.rank, typed.uniform, typed.constant, typed.size_in_bytes) == (2, 2, None, (3 * n + 1) // 2)
    array = np.arange(6, dtype="float16").reshape(2, 3)
    constant = InferenceFact.from_array(array).to_typed()
    np.testing.assert_array_equal(constant.constant, array, strict=True)
    assert (constant.uniform, constant.size_in_bytes) == (None, array.nbytes)
    for source, lacking in (("[2]", "element type"), ("int8[2, ...]", "rank"), ("int8[2, ?]", "dim 1")):
        with pytest.raises(NotTypedError, match=lacking):
            parse(source).to_typed()
