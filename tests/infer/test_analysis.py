"""`analyze` and `infer_shapes` as a whole."""

import random

import numpy as np
import onnx
import pytest
import sympy
from onnx import helper, numpy_helper

import infer
from infer.dims import evaluate
from infer.graph.files import load
from tests.oracle import check, exposed, feeds, parse, session


def declared_dims(model):
    values = (*model.graph.input, *model.graph.output, *model.graph.value_info)
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


def named_dims(*shapes, body="y = Relu(x0)"):
    model = parse(f"g ({', '.join(f'float x{i}' for i in range(len(shapes)))}) => (y) {{ {body} }}")
    for value, shape in zip(model.graph.input, shapes):
        value.CopyFrom(helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, shape))
    return model


def test_the_examples_hold_against_real_runs(examples):
    check(load(examples / "detector.onnxtxt"), sizes=(1, 4, 5, 8, 9, 13, 16), exact=True)
    points = [
        {"batch": 2, "seq": seq, "past": past, "total": seq + past + off}
        for seq, past, off in [(1, 0, 0), (3, 4, 0), (3, 4, 1), (0, 600, 0), (2, 510, 0), (2, 511, 0)]
    ]
    check(load(examples / "decoder.onnxtxt"), sizes=points, exact=True)


def test_infer_shapes_leaves_its_argument_alone_and_the_result_runs_as_before(examples):
    model = load(examples / "detector.onnxtxt")
    before = model.SerializeToString()
    annotated = infer.infer_shapes(model, check_type=True, strict_mode=True, data_prop=True)
    assert model.SerializeToString() == before
    assert infer.infer_shapes(before) == annotated
    onnx.checker.check_model(annotated, full_check=True)
    inputs = feeds(model, {"batch": 2, "height": 13, "width": 16})
    np.testing.assert_array_equal(session(annotated).run(None, inputs)[0], session(model).run(None, inputs)[0])
    assert declared_dims(annotated)["eighth"] == ["batch", 8, "(height + 7) // 8", "(width + 7) // 8"]


@pytest.mark.parametrize("name", ["detector", "decoder", "cutout"])
def test_an_annotated_model_annotates_to_itself(examples, name):
    once = infer.infer_shapes(load(examples / f"{name}.onnxtxt"))
    assert infer.infer_shapes(once) == once


def test_format_1_opens_whole():
    stored = parse(
        """<ir_version: 10, opset_import: ["" : 21], metadata_props: ["factoid.format" : "1"]>
        g (float[n] a, float[m] b, float["m + 2*n"] c) => (float["m + 3*n"] y) { y = Concat <axis = 0> (a, c) }"""
    )
    (length,) = infer.analyze(stored).fact("y").dims
    assert evaluate(length, {"n": 5, "m": 2}) == 17
    stored.metadata_props[0].value = "2"
    with pytest.raises(infer.ModelError, match="newer factoid"):
        infer.analyze(stored)


def test_written_dims_mean_the_same_to_sympy():
    model = parse(
        """g (float[a] p, float[b] q) => (y, z) <int64 three = {3}> {
          y = Add(p, q)
          n = Size(p)
          c = Equal(n, three)
          z = If (c) <then_branch = t () => (u) { u = Identity(q) },
                      else_branch = e () => (v) { v = Concat <axis = 0> (p, p) }>
        }"""
    )
    dims, runner = declared_dims(infer.infer_shapes(model)), session(model)
    for sizes in ({"a": 3, "b": 1}, {"a": 0, "b": 1}, {"a": 1, "b": 0}, {"a": 1, "b": 4}, {"a": 5, "b": 5}):
        for name, real in zip("yz", runner.run(None, feeds(model, sizes))):
            assert sympy.sympify(dims[name][0]).subs(sizes) == len(real)


@pytest.mark.parametrize("name", ["detector", "decoder"])
def test_the_order_of_nodes_makes_no_difference(examples, name):
    model = load(examples / f"{name}.onnxtxt")
    expected = infer.analyze(model)
    for seed in range(5):
        shuffled = onnx.ModelProto.FromString(model.SerializeToString())
        del shuffled.graph.node[:]
        shuffled.graph.node.extend(random.Random(seed).sample(list(model.graph.node), len(model.graph.node)))
        analysis = infer.analyze(shuffled)
        assert [analysis.fact(t) for t in expected.tensors] == [expected.fact(t) for t in expected.tensors]
        assert (analysis.requirements, analysis.assumptions) == (expected.requirements, expected.assumptions)
        onnx.checker.check_model(analysis.annotated())


def test_a_model_that_cannot_run_raises_only_in_strict_mode():
    model = parse("g (float[n,3] a, float[4,2] b) => (y) { y = MatMul(a, b) }")
    with pytest.raises(infer.ConflictError):
        infer.infer_shapes(model, strict_mode=True)
    with pytest.warns(UserWarning, match="cannot run"):
        assert infer.infer_shapes(model) == model


def test_an_unfinished_graph_is_annotated_as_far_as_it_goes():
    model = parse(
        """g (float[n,3] x, bool c) => (y, z, float[7] later) <float[3,5] declared> {
          a = Relu(x)  b = MatMul(a, declared)  y = Add(b, missing)
          z = If(c) <then_branch = g () => (p) { p = Add(a, inner) }, else_branch = g () => (q) { q = Neg(a) }>
        }"""
    )
    annotated = infer.infer_shapes(model)
    assert [declared_dims(annotated)[name] for name in ("a", "b", "declared", "later")] == [
        ["n", 3],
        ["n", 5],
        [3, 5],
        [7],
    ]
    assert annotated.graph.input == model.graph.input
    assert annotated.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    with pytest.raises(infer.ModelError, match="no node, input or initializer defines"):
        infer.infer_shapes(model, strict_mode=True)


@pytest.mark.parametrize("placeholder", [-1, "?", "", None, "None"])
def test_placeholders_are_sizes_of_their_own(placeholder):
    dims = infer.analyze(named_dims([placeholder, placeholder])).fact("y").dims
    assert [str(dim) for dim in dims] == ["x0_0", "x0_1"]


def test_odd_names_become_identifiers_and_can_still_be_typed():
    model = named_dims(["batch size", "DynamicDimension.0", "batch_size", "lambda"], body="y = Flatten <axis = 4> (x0)")
    analysis = infer.analyze(model)
    names = list(map(str, analysis.fact("x0").dims))
    assert len(set(names)) == 4
    assert all(name.isidentifier() for name in names)
    assert "batch size" in analysis.annotated().metadata_props[-1].value
    sizes = {"batch size": 2, "DynamicDimension.0": 3, "batch_size": 5, "lambda": 7}
    assert infer.analyze(model, sizes=sizes).fact("y").dims == (210, 1)


def test_an_exporters_formula_on_an_input_is_only_a_name():
    model = named_dims(["past"], ["past + 1"], body="y = Concat <axis = 0> (x0, x1)")
    analysis = infer.analyze(model)
    real = session(model).run(None, {"x0": np.zeros(2, "f"), "x1": np.zeros(7, "f")})[0]
    assert analysis.fact("y").matches(real, {"past": 2, "past_plus_1": 7})
    assert not analysis.requirements


def test_an_input_with_a_default_is_a_listed_assumption():
    model = parse("g (float[n,6] x, int64[2] target) => (y) <int64[2] target = {-1, 3}> { y = Reshape(x, target) }")
    analysis = infer.analyze(model)
    assert str(analysis.fact("y")) == "float32[2*n, 3]"
    assert ["default" in assumption.reason for assumption in analysis.assumptions] == [True]
    overridden = infer.analyze(model, inputs={"target": "int64[2]"})
    assert overridden.fact("y").matches(np.zeros((1, 12), "f"), {"n": 2})


@pytest.mark.parametrize("indices", [[0, 2], [[0], [2]]])
def test_a_sparse_initializer_gives_its_values(indices):
    model = parse("g (float[2,5,3] x) => (y) { y = Reshape(x, target) }")
    values, places = numpy_helper.from_array(np.array([3, 2]), "target"), numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [3]))
    assert infer.analyze(model).fact("y").dims == (3, 5, 2)


def test_an_unknown_operator_is_a_warning_and_the_rest_goes_on():
    analysis = infer.analyze(
        parse("g (float[n,4] x) => (y, z) { a = my.Thing(x)  y = Relu(a)  z = Concat <axis = 0> (x, x) }")
    )
    assert analysis.fact("y") == infer.InferenceFact()
    assert str(analysis.fact("z")) == "float32[2*n, 4]"
    assert "my::Thing" in analysis.warnings[0]
    assert [gap.tensors for gap in analysis.gaps] == [("a", "y")]


def test_a_cache_is_never_assumed_to_be_filled():
    analysis = check(
        """g (float[2,past] cache, float[2,1] new) => (y, z) <int64[2] order = {1, 0}> {
          y = Concat <axis = 1> (cache, new)
          s = Shape(cache)
          first = Gather(s, order)
          one = Constant <value_ints = [1, 0]> ()
          rest = Constant <value_ints = [0, -1]> ()
          kept = Mul(first, one)
          target = Add(kept, rest)
          z = Reshape(cache, target)
        }"""
    )
    assert not any("past" in str(assumption) for assumption in analysis.assumptions)


def test_an_assumption_gives_way_to_a_statement():
    model = parse("g (float[1,1,n] x) => (y) { y = MaxPool <kernel_shape = [2], strides = [2]> (x) }")
    real = session(model).run(None, feeds(model, {"n": 1}))[0]
    assert infer.analyze(model, assume="x[2] == 1").fact("y").dims == real.shape


def test_a_conflict_is_not_blamed_on_an_assumption_that_has_no_part_in_it(examples):
    with pytest.raises(infer.ConflictError, match="skip"):
        infer.analyze(examples / "detector.onnxtxt", assume="height % 8 == 1")


def test_an_assumption_stays_listed_when_it_solves_a_made_up_size():
    model = parse("g (float[n,k] x) => (y) { z = NonZero(x)  f = Cast <to = 1> (z)  y = Concat <axis = 0> (f, x) }")
    analysis, sizes = infer.analyze(model), {"n": 0, "k": 3}
    real = session(exposed(model)).run(["f"], feeds(model, sizes))[0]
    assert not analysis.fact("f").matches(real, sizes)
    assert [(assumption.node, "empty" in assumption.reason) for assumption in analysis.assumptions] == [("y", True)]


JOINED = "g (float[N,2] x, float[M,2] z) => (y) { [join] t = Concat<axis=0>(x, z) [sum] y = Add(t, t) }"


def test_a_model_may_be_a_path_or_bytes(tmp_path):
    model, path = parse(JOINED), tmp_path / "model.onnx"
    onnx.save(model, path)
    for given in (path, str(path), model.SerializeToString()):
        assert str(infer.analyze(given).fact("y")) == "float32[M + N, 2]"
    with pytest.raises(infer.ModelError, match="not an ONNX model"):
        infer.analyze(b"\xff not a model")
    with pytest.raises(TypeError, match="not GraphProto"):
        infer.analyze(model.graph)


def test_an_analysis_outlives_changes_to_the_list_of_nodes():
    model = parse("g (float[N] x) => (y) { [a] t = Neg(x) [b] u = Neg(t) [c] y = Neg(u) }")
    analysis = infer.analyze(model)
    del model.graph.node[0]
    assert [analysis.made_by(name) for name in "tuy"] == [("a", "Neg"), ("b", "Neg"), ("c", "Neg")]


def test_only_a_good_verdict_is_true():
    analysis = infer.analyze(parse(JOINED))
    assert analysis.prove("y[0] >= N") and not analysis.prove("y[0] > N")
    assert analysis.solve("y[0] == 7") and not analysis.solve("y[0] < M")


def test_analyses_and_facts_print_briefly():
    analysis = infer.analyze(parse(JOINED))
    assert "4 of 4 tensors" in repr(analysis) and "y: float32[M + N, 2]" in repr(analysis)
    assert repr(analysis.fact("y")) == "<InferenceFact float32[M + N, 2]>"
    assert repr(analysis.prove("y[0] >= N")) == "<Proof: proved>"
    wide = infer.analyze(named_dims(*[["n"]] * 500))
    assert len(repr(wide).splitlines()) < 10
    assert len(repr(infer.InferenceFact.parse(f"int64[200] = {list(range(200))}"))) < 250
