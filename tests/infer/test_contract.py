"""Inference takes the contract that a model stores as given."""

import json

import pytest

import infer
from infer import ConflictError, ModelError
from tests.oracle import parse

RELU = "g (float[N, 3] x, int64 rate) => (float[N, 3] y) { t = Relu(x) y = Neg(t) }"


def stored(text=RELU, **contract):
    model = parse(text)
    model.metadata_props.add(key="factoid.contract", value=json.dumps(contract))
    return model


@pytest.mark.parametrize("sizes", [{}, {"sizes": {"N": [["x", 0]]}}])
def test_its_conditions_are_given_and_listed(sizes):
    analysis = infer.analyze(stored(requires=["N >= 4"], assumes=["N <= 9"], **sizes))
    assert analysis.prove("N <= 9").verdict == "proved"
    assert (analysis.solve().sizes, analysis.solve(largest=True).sizes) == ({"N": 4}, {"N": 9})
    assert {(str(entry), entry.node) for entry in analysis.requirements} == {
        ("N >= 4", "the model's contract"),
        ("N <= 9", "the model's contract"),
    }
    assert "contract" in analysis.why("N <= 9")[-1].source


def test_a_node_that_still_requires_a_condition_is_named_for_it():
    model = stored("g (float[N] x) => (float y) <int64 i = {3}> { y = Gather(x, i) }", requires=["N >= 4"])
    assert [(str(entry), entry.op_type) for entry in infer.analyze(model).requirements] == [("N >= 4", "Gather")]


@pytest.mark.parametrize(
    "statement",
    [
        {"sizes": {"N": 10}},
        {"sizes": {"N": 3}},
        {"assume": "y[0] > 20"},
        {"inputs": {"x": "[10, 3]"}},
        {"inputs": {"x": "[rows, 3]"}, "sizes": {"rows": 10}},
        {"facts": {"t": "[10, 3]"}},
        {"inputs": {"rate": "int64[] = 8000"}},
        {"facts": {"x": "[?, 3] = all(0.0)"}},
    ],
)
def test_a_statement_that_breaks_it_is_a_conflict_that_names_it(statement):
    model = stored(requires=["N >= 4"], assumes=["N <= 9"], stated=["rate=int64[] = 16000", "x=[N, 3] = all(1.0)"])
    infer.analyze(parse(RELU), **statement)
    with pytest.raises(ConflictError, match="together with the model's contract") as caught:
        infer.analyze(model, **statement)
    assert sum("contract" in text for text in caught.value.statements) == 1


def test_a_stated_value_is_given_and_mentioned():
    analysis = infer.analyze(stored(stated=["rate=int64[] = 16000", "x=float32[N, 3]"]))
    assert analysis.fact("rate").concretize() == 16000
    assert analysis.warnings == ["the model's contract (rate=int64[] = 16000) is taken as given"]


def test_the_nearest_size_is_one_within_it():
    with pytest.raises(ConflictError) as caught:
        infer.analyze(stored(assumes=["N <= 9"]), sizes={"N": 50})
    assert caught.value.nearest == {"N": [9]}


def test_a_name_means_the_axis_that_it_was_stored_with():
    model = stored("g (float[B, N] x) => (y) { y = Relu(x) }", assumes=["N <= 9"], sizes={"N": [["x", 0]]})
    assert [infer.analyze(model).prove(claim).verdict for claim in ("B <= 9", "N <= 9")] == ["proved", "refuted"]


def test_axes_of_one_name_stay_equal():
    model = stored("g (float[N] x, float[N] z) => (y) { y = Concat<axis=0>(x, z) }", assumes=["N <= 9"])
    with pytest.raises(ConflictError, match="contract"):
        infer.analyze(model, inputs={"z": "[10]"})


def test_entries_about_what_the_model_lacks_are_passed_over():
    gone = ["M <= 2", "lost[0] == 1", "nonzero_0 <= 1", "True", "?12 >= 1"]
    text = "g (float[N] x) => (y) { y = NonZero(x) }"
    model = stored(text, requires=gone, assumes=[*gone, "N <= 9"], stated=["lost=[K]", "trust=outputs"])
    analysis = infer.analyze(model)
    assert [str(entry) for entry in analysis.requirements] == ["N <= 9"]
    assert analysis.prove("y[1] <= 1").verdict != "proved"


def test_a_stated_value_stands_in_the_place_of_a_default():
    text = "g (int64[1] n) => (y) <int64[1] n = {8}> { y = ConstantOfShape(n) }"
    assert str(infer.analyze(stored(text, stated=["n=int64[1] = [16]"])).fact("y").shape) == "[16]"


@pytest.mark.parametrize("contract", [{"assumes": "N <= 9"}, {"sizes": {"N": [["x"]]}}, {"sizes": []}])
def test_a_damaged_one_is_refused(contract):
    with pytest.raises(ModelError, match="not a contract"):
        infer.analyze(stored(**contract))


def test_listed_elements_fix_the_size_and_untyped_floats_are_rounded():
    analysis = infer.analyze(
        parse(RELU), inputs={"x": "float32[N, 3] = [0.1, 2, 3]"}, facts={"x": "[?, 3] = [0.1, ?, 3]"}
    )
    assert analysis.prove("N == 1").verdict == "proved"
