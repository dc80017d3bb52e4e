"""Declared shapes are claims."""

import numpy as np
import pytest

import infer
from tests.oracle import check, parse, session


def test_false_declarations_are_reported_and_replaced():
    model = parse(
        "g (float[n,3] x) => (float[n] y) <float[1,3] t, int32[n,3] u> { t = Neg(x)  u = Abs(t)  y = Transpose(u) }"
    )
    analysis = infer.analyze(model)
    assert {mismatch.tensor for mismatch in analysis.false_declarations} == {"t", "u", "y"}
    assert not analysis.requirements
    repaired = analysis.annotated()
    check(repaired)
    assert not infer.analyze(repaired).false_declarations
    assert len(repaired.graph.output[0].type.tensor_type.shape.dim) == 2


def test_placeholder_declarations_are_not_false():
    model = parse("g (float[n,3] x) => (float[-1,junk] y) <float[?,-1] t> { t = Neg(x)  y = Abs(t) }")
    analysis = infer.analyze(model)
    assert str(analysis.fact("y")) == "float32[n, 3]"
    assert not analysis.false_declarations


@pytest.mark.parametrize(("trust", "dims"), [("inputs", "[n, m]"), ("outputs", "[n, 7]"), ("all", "[2, 7]")])
def test_trust_makes_declarations_facts(trust, dims):
    model = parse("g (float[n,m] x) => (float[?,7] y) <float[2,?] t> { t = Neg(x)  y = Abs(t) }")
    assert str(infer.analyze(model, trust=trust).fact("x")) == f"float32{dims}"


def test_a_declaration_fills_in_after_an_unknown_operator():
    model = parse("g (float[n,4] x) => (y) <float[n,9] a> { a = my.Thing(x)  y = Concat <axis = 0> (a, a) }")
    assert str(infer.analyze(model).fact("y")) == "float32[2*n, 9]"


def test_the_graph_wins_over_a_stale_fill_in():
    model = parse("g (float[n,4] x) => (y) <float[1,9] a> { a = my.Thing(x)  y = Concat <axis = 1> (a, x) }")
    analysis = infer.analyze(model)
    assert str(analysis.fact("y")) == "float32[n, 13]"
    assert not analysis.requirements


def test_a_fill_in_that_contradicts_the_graph_is_dropped():
    model = parse(
        """g (float[n,4] x, float[4,2] w) => (y) <float[n,5] a> {
          a = my.Thing(x)  b = Softmax(a)  c = Unsqueeze(b, axes)  y = MatMul(c, w) }""".replace(
            "<", "<int64[1] axes = {0}, "
        )
    )
    analysis = infer.analyze(model)
    assert analysis.fact("a").dims[-1] == 4
    assert [mismatch.tensor for mismatch in analysis.false_declarations] == ["a"]


def test_a_declaration_names_a_data_dependent_size_but_does_not_fix_it():
    named = infer.analyze(parse("g (float[n] x) => (int64[1,hits] y) { y = NonZero(x) }"))
    assert str(named.fact("y")) == "int64[1, hits]"
    assert [str(bound) for size in named.data_sizes for bound in size.bounds] in (["hits <= n"], ["n >= hits"])
    for claim in ("3", "n"):
        check(
            infer.infer_shapes(parse(f"g (float[n] x) => (int64[1,{claim}] y) {{ r = Relu(x)  y = NonZero(r) }}")),
            resolved=False,
        )


def test_an_input_keeps_a_declaration_that_its_default_fits():
    model = parse("g(float[N] x, float[K] w) => (y) <float[2] w = {1,2}> { y = Concat<axis=0>(x, w) }")
    annotated = infer.analyze(model, inputs={"w": "[3]"}).annotated()
    assert session(annotated).run(None, {"x": np.zeros(1, np.float32), "w": np.zeros(3, np.float32)})[0].shape == (4,)
