"""The figures of each output, against plain arithmetic."""

import json
import math

import numpy as np
import pytest

import factoid
from tests.oracle import parse
from tests.versions import skip_on_older_runtime

NAN, INF = math.nan, math.inf


def measured(*runs, dtype="float", body="y = Identity({})", **options):
    """Two models that hand out one of their two inputs each, so that every pair of outputs can be had."""
    rank = ",".join("?" * np.ndim(runs[0][0]))
    first, second = (parse(f"g ({dtype}[{rank}] a, {dtype}[{rank}] b) => (y) {{ {body.format(x)} }}") for x in "ab")
    found = factoid.compare(first, second, feeds=[{"a": a, "b": b} for a, b in runs], trace=False, **options)
    json.dumps(factoid.to_json(found), allow_nan=False)
    return found, found.outputs[0]


def test_the_figures_are_those_of_the_worst_run_and_the_counts_those_of_all():
    random = np.random.default_rng(0)
    a = random.standard_normal((3, 40, 5)).astype("f")
    b = a + random.standard_normal(a.shape).astype("f") * np.float32([0.01, 0.5, 0.1])[:, None, None]
    found, error = measured(*zip(a, b), atol=0.05, rtol=0.1)
    a, b = a.astype(float), b.astype(float)
    norm = np.linalg.norm
    assert error.absolute == pytest.approx(abs(a - b).max())
    assert error.relative == pytest.approx(norm(a[1] - b[1]) / norm(a[1]))
    assert error.cosine == pytest.approx((a[1] * b[1]).sum() / norm(a[1]) / norm(b[1]))
    assert error.top1 == pytest.approx((a.argmax(-1) == b.argmax(-1)).mean())
    assert (error.elements, error.beyond) == (600, (~np.isclose(b, a, 0.1, 0.05)).sum())
    place = np.unravel_index((abs(a - b) - 0.1 * abs(a)).argmax(), a.shape)
    assert (error.worst.run, *error.worst.index) == place
    assert (found.verdict, found.worst_run) == ("beyond", 1)


@pytest.mark.parametrize(("b", "verdict"), [(10.0, "within"), (10.25, "beyond"), (6.0, "within"), (5.75, "beyond")])
def test_the_tolerance_is_inclusive_and_scales_with_the_first_model(b, verdict):
    found, _ = measured(([8.0], [b]), atol=1, rtol=0.125)
    assert found.verdict == verdict
    assert bool(found) == (verdict == "within")


@pytest.mark.parametrize(("a", "b"), [(1, NAN), (NAN, 1), (1, INF), (INF, -INF), (INF, NAN), (INF, 1)])
def test_no_tolerance_covers_a_nan_or_infinity_that_one_model_lacks(a, b):
    found, error = measured(([2, a], [2.5, b]), atol=1e30, rtol=1e30)
    assert (found.verdict, error.beyond, error.not_finite, error.absolute) == ("beyond", 1, 1, 0.5)
    assert error.worst.index == (1,)


def test_equal_infinities_agree_and_a_nan_in_both_is_not_compared():
    found, error = measured(([NAN, -INF, 1], [NAN, -INF, 1]))
    assert (found.verdict, error.elements, error.both_nan, error.top1) == ("within", 2, 1, None)


def test_a_run_with_a_nan_is_worse_than_one_with_a_large_error():
    assert measured(([1.0], [90.0]), ([1.0], [NAN]), ([1.0], [99.0]))[0].worst_run == 1


def test_nothing_but_nan_is_no_agreement():
    assert measured(([NAN], [NAN]))[0].verdict == "unknown"


def test_nothing_but_empty_outputs_is_no_agreement():
    skip_on_older_runtime("it cannot be trusted with an empty input")
    found, error = measured((np.zeros((0, 3)), np.zeros((0, 3))))
    assert (found.verdict, error.elements, error.absolute, error.relative) == ("unknown", 0, None, None)


def test_zeros_have_no_direction_and_no_scale():
    found, error = measured(([0.0, 0.0], [0.0, 1.0]))
    assert (error.cosine, error.relative) == (None, INF)
    assert factoid.to_json(found)["outputs"][0]["relative"] == "inf"


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_doubles_whose_squares_are_out_of_range(scale):
    _, error = measured(([3 * scale, 4 * scale], [3 * scale, -4 * scale]), dtype="double")
    assert (error.relative, error.cosine) == pytest.approx((8 / 5, -7 / 25))


@pytest.mark.parametrize(("a", "b"), [(1000, 1001), (2**62, 2**62 + 1), (-(2**63), 2**63 - 1), (3, -2)])
def test_integers_get_no_relative_tolerance(a, b):
    found, error = measured(([a, 7], [b, 7]), dtype="int64", rtol=0.5)
    assert (found.verdict, error.beyond, error.absolute, error.cosine) == ("beyond", 1, float(abs(a - b)), None)


def test_pixels_may_be_off_by_the_absolute_tolerance():
    assert measured(([0, 255], [1, 254]), dtype="uint8", atol=1)[0]


@pytest.mark.parametrize(
    ("dtype", "a", "b"), [("bool", [True, False], [True, True]), ("string", ["p", "q"], ["p", "r"])]
)
def test_bools_and_strings_must_be_equal(dtype, a, b):
    _, error = measured((a, b), dtype=dtype)
    assert (error.beyond, error.elements, error.worst.first, error.worst.second) == (1, 2, a[1], b[1])


def test_shapes_that_would_broadcast_still_differ():
    found, error = measured(([1.0, 1.0], [1.0]))
    assert (found.verdict, error.absolute) == ("beyond", None)
    assert error.mismatch == "[2] in the first model and [1] in the second"


def test_sequences_are_compared_item_by_item():
    split = "y = SplitToSequence({})"
    _, error = measured(([[1, 2], [3, 4]], [[1, 2], [3, 6]]), body=split)
    assert (error.absolute, error.elements, error.worst.index) == (2, 4, (1, 0, 1))
    assert "a sequence of 2 in the first" in measured(([[1], [2]], [[1]]), body=split)[1].mismatch


def test_maps_are_compared_key_by_key():
    _, error = measured(([[0.25, 0.75]], [[0.75, 0.25]]), body="y = ai.onnx.ml.ZipMap<classlabels_int64s=[4, 9]>({})")
    assert (error.absolute, error.top1) == (0.5, 0)


def test_top1_skips_trailing_axes_of_one_and_never_takes_the_batch():
    a, b = np.float32([[1, 2], [4, 3]]), np.float32([[1, 2], [3, 4]])
    assert measured((a[..., None, None], b[..., None, None]))[1].top1 == 0.5
    assert measured((a[:, :1], b[:, :1]))[1].top1 is None


def test_an_output_of_millions_is_measured_whole():
    a = np.ones((3, 2**19), "f")
    b = a.copy()
    b[2, 77] = 3
    _, error = measured((a, b))
    assert (error.beyond, error.worst.index) == (1, (2, 77))
    assert error.relative == pytest.approx(2 / math.sqrt(a.size))


def test_the_bits_of_a_float8_output_are_not_taken_for_its_values():
    first, second = (parse(f"g (float[n] x) => (y) {{ y = Cast<to={to}>(x) }}") for to in (1, 17))
    found = factoid.compare(first, second)
    assert (found.verdict, found.outputs) == ("unknown", [])
