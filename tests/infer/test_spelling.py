"""The names of dims in annotated and rewritten models."""

import json

import onnx
import onnxruntime as ort
import pytest

import infer
import rewrite
from infer.dims import evaluate
from infer.graph.declarations import declared_dims
from tests.oracle import feeds, parse, session

ODD = ["batch-size", "past + 1", "batch size", "DynamicDimension.0", "lambda", "2*n"]


def annotated(model, **statements):
    return infer.analyze(model, **statements).annotated()


@pytest.fixture(params=[annotated, rewrite.optimize])
def write(request):
    return request.param


def dims(model):
    values = [*model.graph.input, *model.graph.output]
    return {
        v.name: [d.dim_param or (d.dim_value if d.HasField("value") else None) for d in declared_dims(v.type)]
        for v in values
    }


def doubling(name):
    return parse(
        f"""g (float["{name}", k] x) => (float[Relu_dim_0, k] y, float[Concat_dim_0, k] z)
        {{ y = Relu(x)  z = Concat<axis = 0>(x, x) }}"""
    )


@pytest.mark.parametrize("name", ODD)
@pytest.mark.parametrize("stated", ["nothing", "sizes", "facts", "inputs"])
def test_an_input_keeps_its_name_and_an_equal_output_takes_it(write, name, stated):
    statements = {"sizes": {"k": 3}, "facts": {"x": "float32[?, 3]"}, "inputs": {"x": f"float32[{name}, 3]"}}
    if (name, stated) == ("lambda", "inputs"):
        statements["inputs"] = {"x": "float32"}
    written = write(doubling(name), **{key: value for key, value in statements.items() if key == stated})
    assert dims(written)["x"][0] == dims(written)["y"][0] == name

    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name(name, 5)
    assert ort.InferenceSession(written.SerializeToString(), options).get_inputs()[0].shape[0] == 5
    assert infer.analyze(written, sizes={name: 5}).fact("z").dims[0] == 10
    assert infer.analyze(written, sizes={name: 5}, trust="all").false_declarations == []


@pytest.mark.parametrize("name", ODD)
def test_an_annotated_model_annotates_to_itself(name):
    once = infer.infer_shapes(doubling(name))
    assert infer.infer_shapes(once) == once


@pytest.mark.parametrize("name", ["1", " k"])
def test_a_name_that_reads_as_a_number_or_as_another_name_stays_a_size_of_its_own(name):
    assert infer.analyze(annotated(doubling(name)), sizes={"k": 3}, facts={"x": "[5, ?]"}).fact("z").dims == (10, 3)


def test_a_formula_is_written_in_the_inputs_names(write):
    assert dims(write(doubling("n")))["z"] == ["2*n", "k"]
    assert dims(write(doubling("batch-size")))["z"] == ["2*(batch-size)", "k"]


def test_a_formula_is_not_mistaken_for_a_name_that_looks_like_it():
    model = parse(
        """g (float[past] a, float["past + 1"] b, float[?] c) => (y, z) <float[1] one = {1}>
        { y = Concat<axis = 0>(a, one)  z = MatMul(y, c) }"""
    )
    written = infer.infer_shapes(model)
    assert dims(written)["b"] == ["past + 1"] != dims(written)["c"] == dims(written)["y"]
    analysis = infer.analyze(written, sizes={"past": 3, "past + 1": 9}, trust="all")
    assert [analysis.fact(name).dims for name in "bcy"] == [(9,), (4,), (4,)]


def test_a_file_of_the_last_release_keeps_its_meaning():
    # That release listed a name that it had replaced by a formula of the same text.
    stored = parse('g (float[past] a, float["past + 1"] b, float[batch_size] c) => (y) { y = Concat<axis = 0>(b, c) }')
    names = json.dumps({"past_plus_1": "past + 1", "batch_size": "batch-size"})
    onnx.helper.set_model_props(stored, {"factoid.format": "1", "factoid.declared_names": names})
    for model in (stored, infer.infer_shapes(stored)):
        assert evaluate(infer.analyze(model).fact("y").dims[0], {"past": 3, "batch_size": 10}) == 14


@pytest.mark.parametrize("name, version", [("n", "1"), ("DynamicDimension.0", "1"), ("batch-size", "1.1")])
def test_the_format_is_raised_only_if_format_1_would_misread_a_name(name, version):
    assert infer.infer_shapes(doubling(name)).metadata_props[0].value == version


@pytest.mark.parametrize("names", ["", "[]", '{"a b": "c"}', '{"a": 1}'])
def test_a_damaged_list_of_names_is_refused(names):
    model = infer.infer_shapes(doubling("batch-size"))
    model.metadata_props[1].value = names
    with pytest.raises(infer.ModelError, match="declared_names"):
        infer.analyze(model)


TIED = """g (float[past] a, float[seq] b, float[total] mask, float[n, width] x) => (float[?] y, float[total] z, v)
    <float[2, 1] w = {1, 2}> { y = Concat<axis = 0>(a, b)  z = MatMul(y, mask)  v = MatMul(x, w) }"""


def test_a_name_stays_though_the_graph_ties_it(write):
    for sizes in ({}, {"n": 1}, {"past": 3}):
        written = dims(write(parse(TIED), sizes=sizes))
        assert written["mask"] == written["y"] == ["total"] and written["x"][1] == "width"


def test_a_size_that_follows_from_the_fixed_ones_is_fixed(write):
    written = dims(write(parse(TIED), sizes={"past": 3, "seq": 2}))
    assert written["mask"] == written["y"] == [5]


def test_an_output_keeps_the_one_of_two_equal_names_that_it_had(write):
    model = parse("g (float[a] p, float[b] q) => (float[b] y, z) { y = Relu(q)  z = MatMul(p, q) }")
    assert dims(write(model)) == {"p": ["a"], "q": ["b"], "y": ["b"], "z": []}


@pytest.mark.parametrize(
    "stated", [{"sizes": {"n": 2, "k": 3}}, {"inputs": {"x": "float32[2, 3]"}}, {"facts": {"y": "?[2, 3]"}}]
)
def test_fixing_the_inputs_fixes_the_outputs(write, stated):
    model = doubling("n")
    real = session(model).run(None, feeds(model, {"n": 2, "k": 3}))
    assert dims(write(model, **stated)) == {"x": [2, 3], "y": list(real[0].shape), "z": list(real[1].shape)}


def test_renaming_an_input_renames_the_outputs(write):
    assert dims(write(doubling("n"), inputs={"x": "float32[b, c]"}))["y"] == ["b", "c"]


def test_names_in_sequences_and_after_unknown_operators_are_fixed_too(write):
    model = parse(
        """<ir_version: 10, opset_import: ["" : 21, "mine" : 1]>
        g (float[n, k] x) => (seq(float[n, k]) s, float[n, "2*n", k] y) { s = SequenceConstruct(x)  y = mine.Op(x) }"""
    )
    assert dims(write(model, sizes={"n": 2})) == {"x": [2, "k"], "s": [2, "k"], "y": [2, 4, "k"]}


def test_a_size_without_a_formula_keeps_its_name_in_a_rewritten_model():
    model = parse("g (float[n, ?] x) => (int64[2, hits] y, float[n, wide] z) { y = NonZero(x)  z = Relu(x) }")
    assert dims(rewrite.optimize(model)) == {"x": ["n", None], "y": [2, "hits"], "z": ["n", "wide"]}
