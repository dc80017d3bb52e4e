"""Recovering what a model's inputs do not declare, and the conditions that they must meet."""

import pytest

import infer
from infer.dims import holds
from infer.graph.files import load
from tests.oracle import check, feeds, parse, session


def allowed(analysis, name, sizes, **others):
    return [n for n in sizes if all(holds(r.condition, {name: n, **others}) for r in analysis.requirements)]


def test_a_bare_input_gets_its_type_rank_and_channels_from_a_conv():
    model = parse(
        "g (x, float[8,3,3,3] w) => (y) { a = Relu(x)  b = Transpose <perm = [0, 3, 1, 2]> (a)  y = Conv(b, w) }"
    )
    assert str(infer.analyze(model).fact("x")) == "float32[n, h, w, 3]"


def test_a_fact_about_the_output_bounds_the_input():
    steps = "".join(f"t{i + 1} = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (t{i}, k) " for i in range(5))
    model = parse(f"g (float[batch,8,height,width] t0, float[8,8,3,3] k) => (t5) {{ {steps} }}")
    analysis = infer.analyze(model, facts={"t5": "float32[1,8,7,7]"})
    assert analysis.fact("t0").dims[0] == 1
    runner = session(model)
    rows = {
        h: runner.run(None, feeds(model, {"batch": 1, "height": h, "width": 1}))[0].shape[2] for h in range(185, 232)
    }
    assert (
        allowed(analysis, "height", rows, batch=1, width=200) == [h for h in rows if rows[h] == 7] == [*range(193, 225)]
    )


def test_tied_symbols_are_solved_in_the_users_names(examples):
    analysis = infer.analyze(examples / "decoder.onnxtxt")
    assert "total == past + seq" in map(str, analysis.requirements)
    assert str(analysis.fact("mask")) == "float32[batch, past + seq]"


def test_dims_come_from_other_inputs_and_from_later_tensors():
    model = parse("g (a, float[n,?] b, float[6,2] w) => (y) { c = Concat <axis = 1> (a, b)  y = MatMul(c, w) }")
    assert str(infer.analyze(model, facts={"b": "?[?, 2]"}).fact("a")) == "float32[n, 4]"


def test_a_new_name_in_a_fact_does_not_displace_an_inputs():
    model = parse("g (float[n] x) => (y) { y = Concat <axis = 0> (x, x) }")
    analysis = infer.analyze(model, facts={"y": "[both]"})
    assert str(analysis.fact("y")) == "float32[2*n]"
    assert analysis.solve("both == 10").sizes == {"n": 5}


def test_statements_can_use_the_names_that_factoid_gave(examples):
    analysis = infer.analyze(examples / "cutout.onnxtxt", sizes={"n": 2, "h": 64}, assume="y[3] == 1")
    assert analysis.fact("y").dims == (2, 8, 2, 1)
    assert analysis.solve().ranges == {"w": (32, 63)}


def test_requirements_are_exact_and_none_implies_another(examples):
    model = load(examples / "detector.onnxtxt")
    analysis = check(model, sizes=[{"batch": 1, "height": h, "width": 8} for h in range(40)], exact=True)
    on_height = [r for r in analysis.requirements if "height" in str(r)]
    assert {r.node for r in on_height} == {"skip"}
    for dropped in on_height:
        others = [r for r in on_height if r is not dropped]
        assert any(
            all(holds(r.condition, {"height": h}) for r in others) != holds(dropped.condition, {"height": h})
            for h in range(40)
        )


def test_a_condition_that_others_imply_is_left_out():
    analysis = check(
        """g (float[a,1] p, float[b,1] q, float[c,1] r) => (x, y, z) <int64 zero = {0}> {
          i = Cast <to = 7> (q)  j = Cast <to = 7> (r)  zi = Mul(i, zero)  zj = Mul(j, zero)
          x = GatherElements <axis = 1> (p, zi)  y = GatherElements <axis = 1> (q, zj)
          z = GatherElements <axis = 1> (p, zj)
        }"""
    )
    assert len(analysis.requirements) == 2


def test_requirements_that_only_z3_sees_clash_are_a_conflict():
    model = parse("g (float[a,b,c] x) => (y) { y = Relu(x) }")
    with pytest.raises(infer.ConflictError):
        infer.analyze(
            model, assume=["a == 1 or b == 2", "a == 3 or b == 4", "a + b == 5 or a + b == 7", "a != 1", "a != 3"]
        )


def test_a_name_in_a_fact_reaches_an_input_size_that_has_none(examples):
    assert (
        str(infer.analyze(examples / "cutout.onnxtxt", facts={"y": "[batch, ...]"}).fact("x"))
        == "float32[batch, 3, h, w]"
    )


def test_a_new_name_that_is_nearly_an_old_one_is_warned_of(examples):
    (warning,) = infer.analyze(examples / "detector.onnxtxt", facts={"boxes": "[bacth, ...]"}).warnings
    assert "did you mean 'batch'" in warning


def test_an_assumption_that_helped_to_recover_a_dim_stays_listed():
    model = parse("""g (float[1,1,?] x, float[3] b) => (y) {
      p = MaxPool <kernel_shape = [2], strides = [2]> (x)  y = Add(x, b) }""")
    analysis = infer.analyze(model)
    assert analysis.fact("x").dims == (1, 1, 3)
    assert [str(assumption) for assumption in analysis.assumptions] == ["x_2 >= 2"]


def test_a_stated_output_may_need_a_reshape_whose_zero_copies():
    model = parse(
        """g (float[a,b] x) => (y) <int64[1] rest = {-1}, int64[1] two = {2}, int64[1] four = {4}> {
          rows = Shape <end = 1> (x)  d = Div(rows, four)  t = Concat <axis = 0> (d, rest, two)  y = Reshape(x, t) }"""
    )
    real = session(model).run(None, feeds(model, {"a": 2, "b": 2}))[0]
    analysis = infer.analyze(model, facts={"y": str(list(real.shape))}, assume="x[1] == 2")
    assert analysis.solve().sizes == {"a": 2, "b": 2}


def test_an_assumption_stays_listed_when_both_its_sides_are_solved():
    model = parse("g (float[1,k] a, float[n,?] b) => (y) { y = Concat <axis = 0> (a, b) }")
    analysis = infer.analyze(model, facts={"y": "[1, 11]"})
    assert analysis.fact("b").dims == (0, 11)
    assert [(a.condition, "empty" in a.reason) for a in analysis.assumptions] == [(True, True)]
