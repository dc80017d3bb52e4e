"""Axis origins in `facts` and `why`. Which elements an input position reaches is taken from ONNX Runtime."""

import json

import numpy as np
import pytest

import factoid as api
import infer
from infer.graph.files import load
from tests.oracle import exposed, parse, session


@pytest.mark.parametrize(("size", "input_axis"), [("batch", 0), ("seq", 1)])
def test_the_factor_that_is_shown_holds_all_that_one_position_changes(factoid, examples, size, input_axis):
    path = examples / "heads.onnxtxt"
    tensors = json.loads(factoid("facts", path, "--origin-of", size, "--json").stdout)["tensors"]
    loaded = session(exposed(load(path)))
    x = np.random.default_rng(0).random((3, 5, 8), np.float32)
    other = x.copy()
    other.swapaxes(0, input_axis)[1] += 1
    for output, old, new in zip(loaded.get_outputs(), loaded.run(None, {"x": x}), loaded.run(None, {"x": other})):
        origin, changed = tensors[output.name]["origins"][size], old != new
        if origin["state"] == "absent":
            assert not changed.any()
            continue
        factors = np.moveaxis(changed, origin["axis"], 0).reshape(origin["outer"], x.shape[input_axis], -1)
        reached = factors.any(axis=(0, 2)).nonzero()[0].tolist()
        assert origin["state"] == ("carried" if reached == [1] else "mixed"), output.name


def test_plain_facts_have_no_origins(factoid, examples):
    assert (
        "origins" not in json.loads(factoid("facts", examples / "heads.onnxtxt", "y", "--json").stdout)["tensors"]["y"]
    )


def test_why_of_an_axis_shows_what_that_axis_stems_from(examples):
    steps = api.why(examples / "heads.onnxtxt", "stacked[0]", origins=True)
    assert [(step.claim, step.uses) for step in steps] == [
        ("batch in x: carried by axis 0", ()),
        ("batch in stacked: carried by the outer factor of axis 0 (inner: 2)", (1,)),
    ]


@pytest.mark.parametrize(
    "body",
    [
        """{ y = If(c) <then_branch = t () => (float[?,?] a) { a = Transpose(x) },
                        else_branch = e () => (float[?,?] b) { n = Neg(x)  b = Transpose(n) }> }""",
        """{ y = com.microsoft.Flip(x) }
        <domain: "com.microsoft", opset_import: ["" : 21]> Flip (u) => (v) { w = Transpose(u)  v = Neg(w) }""",
    ],
    ids=["branch", "function"],
)
def test_the_chain_leads_through_a_body(body):
    steps = api.why(parse(f"g (float[n,3] x, bool c) => (float[?,?] y) {body}"), "y", origins="n")
    assert [step.source.split()[0] for step in steps] == ["an", "Transpose", "passed"]
    assert steps[-1].claim == "n in y: carried by axis 1"


def test_a_model_with_fixed_sizes_is_followed_along_its_first_input():
    analysis = infer.analyze(parse("g (float[2,3] x) => (y) { y = Softmax<axis = 0>(x) }"))
    assert {axis: (trace.state, trace.node) for axis, trace in analysis.origins("y").items()} == {
        "x[0]": ("mixed", "y"),
        "x[1]": ("carried", None),
    }


def test_two_axes_of_one_size_are_told_apart():
    traces = infer.analyze(parse("g (float[n,n] x) => (y) { y = Transpose(x) }")).origins("y")
    assert {axis: trace.axis for axis, trace in traces.items()} == {"n": 1, "x[1]": 0}


def test_a_name_that_is_no_input_axis_is_a_usage_error(factoid, examples):
    done = factoid("why", examples / "heads.onnxtxt", "y", "--origin-of", "x[7]")
    assert (done.exit_code, "neither a size nor an axis" in done.stderr) == (2, True)
