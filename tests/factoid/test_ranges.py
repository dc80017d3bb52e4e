"""Ranges on the command line, in generated inputs and in the contract."""

import json

import numpy as np
import onnx
import pytest

import factoid as api
from infer import analyze
from rewrite.replay.inputs.uses import index_limits
from rewrite.replay.samples import MODERATE, Sampler
from tests.oracle import parse

CLIPPED = "g (float[n] x) => (float[n] y) <float low = {2}, float high = {3}> { y = Clip(x, low, high) }"
PLAIN = "g (float[n] x) => (float[n] y) { y = Identity(x) }"


def test_json_has_limits_and_ranges(factoid, examples):
    model = examples / "positions.onnxtxt"
    (limit,) = json.loads(factoid("infer", model, "--json").stdout)["value_limits"]
    assert [limit[key] for key in ("tensor", "lowest", "low", "high", "node")] == ["ids", -100, 0, 99, "embed"]
    gap = json.loads(factoid("facts", model, "gap", "--ranges", "--json").stdout)["tensors"]["gap"]["range"]
    assert (gap["low"], gap["high"], gap["high_attained"]) == ("1 - seq", "seq - 1", True)


@pytest.mark.parametrize(
    ("stated", "status"),
    [
        ("0<=ids<=9", 0),
        ("9 >= ids >= 0", 0),
        ("ids <= 9", 0),
        ("9 >= ids", 0),
        ("ids=between(0, 9)", 0),
        ("ids >= 9", 3),
        ("ids < 9", 2),
        ("idz <= 9", 2),
    ],
)
def test_the_spellings_of_a_stated_range(factoid, examples, stated, status):
    assert factoid("prove", examples / "positions.onnxtxt", "ids <= 9", "--fact", stated).exit_code == status


def test_every_fill_keeps_the_limits_and_the_stated_ranges():
    model = parse(
        """g (int64[50] ids, float[50] x, float16[50] h, uint8[50] u, float[3] t) => (y, a, b, c)
        { y = Gather(t, ids)  a = Neg(x)  b = Neg(h)  c = Identity(u) }"""
    )
    stated = {"x": (0.1, 0.3), "h": (-np.inf, -2), "u": (200, np.inf)}
    solution = analyze(model, facts={name: f"between{span}" for name, span in stated.items()}).solution
    inputs = {tensor.name: tensor.current() for tensor in solution.inputs}
    sampler = Sampler(inputs, values=solution.stated_values, index_limits=index_limits(solution))
    for fill in (*sampler.ordinary_fills(), *MODERATE, *sampler.fills()):
        feeds = sampler.feeds({}, fill)
        for name, (low, high) in {**stated, "ids": (-3 if fill.padding is None else 0, 2)}.items():
            assert low <= feeds[name].min() <= feeds[name].max() <= high, (name, fill)


def test_no_run_outside_a_stated_range_tells_two_models_apart():
    first, second = parse(CLIPPED), parse(PLAIN)
    assert api.verify(first, second).verdict == "refuted"
    assert api.verify(first, second, facts={"x": "between(2, 3)"}).verdict != "refuted"
    assert api.verify(first, second, facts={"x": "between(2, 3.5)"}).verdict == "refuted"
    assert api.compare(first, second, facts={"x": "between(2, 3)"})


def test_a_contract_keeps_a_range_in_a_form_that_no_older_reader_skips(factoid, tmp_path):
    source, target = tmp_path / "source.onnx", tmp_path / "target.onnx"
    onnx.save(parse(PLAIN), source)
    assert factoid("rewrite", source, "-o", target, "--fact", "2 <= x <= 3").exit_code == 0
    stored = {entry.key: entry.value for entry in onnx.load(target).metadata_props}["factoid.contract"]
    assert json.loads(stored)["stated"] == [{"range": "x=between(2, 3)"}]
    assert factoid("prove", target, "y >= 2").exit_code == 0
