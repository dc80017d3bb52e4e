"""A rewrite rule that writes a condition with `==` or `!=` asks about the sizes, not about their formulas."""

import pytest

import rewrite
from infer.dims import all_of, eq, implies, negate
from rewrite import Any, Call, rule
from tests.rewrite.harness import optimized, parse

MODEL = "(float[N,M,3] x) => (y) { y = Relu(x) }"


def answer(ask, **statements):
    answers = []
    note = rule(Call("Relu", Any("x")), registered=False)(lambda m, new: answers.append(ask(m, *m["x"].dims)))
    rewrite.run(parse(MODEL), passes=[note], **statements)
    return answers[0]


def stored(m, n, k, three):
    conditions = [dim != 1 for dim in (n, three)]
    return m.knows(*conditions)


def branched_on(m, n, k, three):
    is_one = n == 1
    return m.knows(not is_one)


@pytest.mark.parametrize(
    "ask",
    [
        lambda m, n, k, three: m.knows(n != 1),
        lambda m, n, k, three: m.knows(1 != n),  # noqa: SIM300
        lambda m, n, k, three: m.knows(not n == 1),  # noqa: SIM201
        lambda m, n, k, three: m.knows(n != 1 and three != 1),
        lambda m, n, k, three: m.knows(n != 1 and k >= 0),
        lambda m, n, k, three: m.knows((n != 1) & (three != 1)),
        lambda m, n, k, three: m.knows(n not in (0, 1)),
        lambda m, n, k, three: m.knows(all(dim != 1 for dim in (n, three))),
        lambda m, n, k, three: m.knows((n, three) != (1, 3)),
        lambda m, n, k, three: m.knows(negate(n == 1)),
        lambda m, n, k, three: m.knows(all_of(n != 1, k >= 0)),
        lambda m, n, k, three: m.knows(implies(n == 1, k >= 7)),
        stored,
        branched_on,
    ],
)
def test_a_size_that_may_be_one_is_not_known_to_differ_from_it(ask):
    assert answer(ask) is False
    assert answer(ask, assume="N >= 2") is True


def after_a_structural_test(m, n, k, three):
    if n == k or n != n + 0:
        return None
    return n != 1 and m.knows(three >= 1) and m.knows(k + 1 >= 1)


@pytest.mark.parametrize(
    ("ask", "expected"),
    [
        (lambda m, n, k, three: m.knows(n + n == 2 * n), True),
        (lambda m, n, k, three: m.knows(three != 1), True),
        (lambda m, n, k, three: m.knows(n == k), False),
        (after_a_structural_test, True),
    ],
)
def test_what_was_sound_gives_the_same_answer(ask, expected):
    assert answer(ask) is expected


def test_equal_sizes_with_different_formulas():
    squeezed = {"assume": ["N*N <= M*M", "M*M <= N*N"]}
    assert answer(lambda m, n, k, three: m.knows(n * n == k * k), **squeezed)
    assert answer(lambda m, n, k, three: m.knows(n * n == k * k or eq(n * n, k * k)), **squeezed)
    assert not answer(lambda m, n, k, three: m.knows(n * n == k * k and three == 4), **squeezed)


@pytest.mark.parametrize("where", [lambda v: v.dims[0] != 1, lambda v: v.dims[0] != 1 and v.rank == 2])
def test_where_is_a_question_too(where):
    # The size is 1 exactly when the comparison gives true, so the fold is wrong for a size that may be 1.
    text = """(float[N,3] x) => (bool[1] y) <int64[1] one = {1}> { s = Shape<end=1>(x) y = Equal(s, one) }"""
    never_one = rule(Call("Equal", Call("Shape", Any(where=where)), Any()), name="never_one", registered=False)(
        lambda m, new: new.constant([False])
    )
    assert not optimized(text, passes=[never_one]).applied
    assert optimized(text, passes=[never_one], assume="N >= 2").applied
