"""What each kind of pattern matches, seen through a rule that only takes notes."""

import numpy as np
import pytest

import infer
import rewrite
from rewrite import Any, Call, Const, Imm, NewParameter, NewTensor, NoneOf, OneOf, Prim, rule
from tests.rewrite.harness import fires, parse

MODEL = """(float[N,3] x, float[N,3] z) => (float[N,3] y)
    <float two = {2}, float[3] c = {1,2,3}, float tiny = {1e-9}> {
    a = Mul(two, x)  b = Sub(a, a)  d = Sub(b, z)  e = Add(d, c)  f = LeakyRelu(e)  g = Softmax<axis=0>(f)
    h = Clip(g, , two)  y = Add(h, tiny) }"""


def found(pattern, *captures, model=MODEL):
    seen = []
    note = rule(pattern, registered=False)(lambda m, new: seen.append([m.output, *[m[key] for key in captures]]))
    rewrite.run(parse(model), passes=[note])
    return [" ".join(value.name for value in values) for values in seen]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (Prim("Sub"), "b d"),
        (Prim("Mul", "Softmax"), "a g"),
        (Prim(), "a b d e f g h y"),
        (Call(Prim("Sub", "Add"), Prim("Sub"), Any()), "d e"),
        (Call("Sub", Any("same"), Any("same")), "b"),
        (Call("Sub", Any(), Prim("Sub")), ""),
        (Call("Mul", Any(), Imm(2)), "a"),
        (Call("Mul", Any(), Imm(2.000001)), ""),
        (Call("Add", Any(), Imm(0)), ""),
        (Call("Add", Any(), Imm(1e-9)), "y"),
        (Call("Add", Imm([1, 2, 3]), Any()), "e"),
        (Call("Add", Imm([[1, 2, 3]]), Any()), ""),
        (Call("Add", Any(), Const(fact="float32[3]")), "e"),
        (Call("Sub", Any(), OneOf(Prim("Add"), Prim("Mul"))), "b"),
        (Call("Sub", Any(), NoneOf(Prim("Add"), Prim("Mul"))), "d"),
        (OneOf(Prim("LeakyRelu"), Prim("Clip")), "f h"),
        (Call("Clip", Any()), ""),
        (Call("Clip", Any(), ...), "h"),
        (Call("Clip", Any(), None, Any()), "h"),
        (Call("Clip", Any(), Any(), Any()), ""),
        (Call("Clip", Any(), Any(optional=True), Any()), "h"),
        (Prim("LeakyRelu", alpha=0.01), "f"),
        (Prim("Softmax", axis=-1), ""),
        (Prim("Softmax", axis=lambda axis: axis >= 0), "g"),
        (Call("Softmax", Any(fact="float32[N,3]")), "g"),
        (Call("Softmax", Any(fact="float32[3,3]")), ""),
        (Call("Softmax", Any(fact="int64")), ""),
        (Prim("Softmax", where=lambda value: value.dims[0] + 1 >= 1), "g"),
        (Prim("Softmax", where=lambda value: value.dims[0] >= 1), ""),
    ],
)
def test_a_pattern_matches_just_these_values(pattern, expected):
    assert found(pattern) == expected.split()


def test_captures_are_read_by_name_or_by_pattern_and_commutative_operators_match_both_ways():
    left = Any()
    assert found(Call("Mul", left, Any("right")), left, "right") == ["a two x", "a x two"]
    assert found(Call("Sub", Prim("Sub"), left), left) == ["d z"]


def test_one_pattern_used_twice_is_one_value():
    operand = Any()
    assert found(Call("Sub", operand, operand)) == ["b"]


def test_a_constant_must_fit_the_type_to_be_that_constant():
    model = "(float[N] x, int64[N] i) => (y, j) <float z = {0}, int64 one = {1}> { y = Add(x, z) j = Add(i, one) }"
    assert found(Call("Add", Any(), Imm(1e-60)), model=model) == []
    assert found(Call("Add", Any(), Imm(1.5)), model=model) == []
    assert found(Call("Add", Any(), Imm(-0.0)), model=model) == []
    assert found(Call("Add", Any(), Imm(1.0)), model=model) == ["j"]


def test_a_later_output_is_matched_by_its_index():
    model = "(float[4] x) => (y, z) { a, b = Split<num_outputs=2>(x) y = Neg(a) z = Neg(b) }"
    assert found(Call("Neg", Call("Split", output=1)), model=model) == ["z"]


def test_a_replacement_can_be_a_pattern_with_new_constants():
    x = Any("x")
    replacement = Call("Add", Call("Mul", x, NewTensor(-1)), NewParameter("shift", np.zeros(2, np.float32)))
    negate = rule(Call("Neg", x), name="negate", registered=False)(lambda m, new: replacement)
    result = fires(negate, "(float[N,2] x) => (float[N,2] y) { y = Neg(x) }", leaves="Mul Add")
    assert result.model.graph.node[1].input[1] == "shift"


def test_a_pattern_that_is_not_one_is_refused():
    with pytest.raises(infer.UsageError, match="must be a pattern"):
        Call("Add", "x", 1)
    with pytest.raises(infer.UsageError, match="starts from a pattern"):
        rule("Add")


@pytest.mark.parametrize("constant", [NewTensor(2), NewParameter("two", 2)])
def test_a_new_constant_cannot_be_searched_for(constant):
    anchor = rewrite.load_graph(parse(MODEL)).find("Mul")[0]
    for pattern in (Call("Mul", Any(), constant), Call("Mul", Any(), OneOf(NoneOf(constant))), [Prim(), constant]):
        with pytest.raises(infer.UsageError, match="use Imm or Const"):
            rule(pattern)
        with pytest.raises(infer.UsageError, match="use Imm or Const"):
            rewrite.GraphMatcher(pattern, anchor)
