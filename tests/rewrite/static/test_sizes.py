"""Shapes, ranges and targets in a static rewrite, and what is said of those that stay open."""

import numpy as np
import pytest

import infer
import rewrite
from rewrite.driver.result import NotStaticError
from tests.oracle import feeds, session
from tests.rewrite.harness import parse
from tests.rewrite.static.judging import assert_static, left_open, made_static, operators

POSITIONS = """(float[N] x) => (float[?] y) <int64 zero = {0}, int64 one = {1}>
    { n = Size(x) r = Range(zero, n, one) f = Cast<to=1>(r) y = Add(x, f) }"""


def test_a_long_range_is_folded_only_for_a_static_model():
    assert "Range" in operators(rewrite.optimize(parse(POSITIONS), sizes={"N": 5000}))
    made_static(POSITIONS, {"N": 5000}, prove="strict")


def test_a_stated_limit_on_growth_still_binds():
    (part,) = left_open(POSITIONS, {"N": 5000}, max_growth=1000)
    assert (part.op_type, part.remedy) == ("Range", "--max-growth 1MB")
    made_static(POSITIONS, {"N": 5000}, max_growth=10**6)


def test_a_huge_range_is_not_computed():
    (part,) = left_open(POSITIONS, {"N": 10**10})
    assert "80,000,000,0" in part.reason


def test_a_range_of_fractions_has_the_runtimes_bits():
    text = """(float[N] x) => (float[?] y) <float zero = {0}, float step = {0.1}>
        { n = Size(x) f = Cast<to=1>(n) y = Range(zero, f, step) }"""
    made_static(text, {"N": 500}, exact=True, check=True)


@pytest.mark.parametrize(("start", "verdict"), [(-3, "proved"), (-3.1, "unknown")])
def test_a_range_of_floats_is_proved_only_if_no_sum_rounds(start, verdict):
    text = f"() => (float[?] y) <float a = {{{start}}}, float b = {{40}}, float c = {{2}}> {{ y = Range(a, b, c) }}"
    assert [record.verdict.label for record in made_static(text, {}, prove=True).records] == [verdict]


def test_a_range_from_a_start_that_is_data():
    text = """(float[N] x, int64 start) => (int64[?] y) <int64 one = {1}>
        { n = Size(x) end = Add(start, n) y = Range(start, end, one) }"""
    made_static(text, {"N": 4}, facts={"y": "[4]"}, given=[{"start": np.array(7)}])


def test_a_size_that_large_constants_decide():
    text = """opset11 (float[N] x) => (int64[?,?] y)
        { s = Shape(x) ones = ConstantOfShape<value = float[1] {1}>(s) y = NonZero(ones) }"""
    made_static(text, {"N": 5000})


@pytest.mark.parametrize("opset", [13, 14])
@pytest.mark.parametrize("batch", [0, 2])
def test_a_target_has_no_placeholder(opset, batch):
    text = f"""opset{opset} (float[B,S,6] x) => (float[?,?,?,?] y) <int64[4] t = {{0,0,{-1 if batch else 2},3}}>
        {{ y = Reshape(x, t) }}"""
    made_static(text, {"B": batch, "S": 5})
    made_static(text, {"B": batch, "S": 5}, passes=[])


def test_a_target_is_spelled_out_in_half_precision_under_exact():
    text = "(float16[B,6] x) => (float16[?] y) <int64[1] t = {-1}> { e = Exp(x) r = Reshape(e, t) y = Tanh(r) }"
    made_static(text, {"B": 2}, exact=True)


def test_a_size_of_zero_in_a_target_needs_allowzero():
    text = "(float[B,6] x) => (float[?,?,?] y) <int64[3] t = {0,2,3}> { y = Reshape(x, t) }"
    (node,) = made_static(text, {"B": 0}, passes=[]).model.graph.node
    assert [(attribute.name, attribute.i) for attribute in node.attribute] == [("allowzero", 1)]


def test_a_slice_back_to_the_far_end_needs_no_shield():
    text = """(float[N] x) => (float[?] y) <int64[1] a = {-1}, int64[1] far = {9223372036854775807}, int64[1] z = {0}>
        { y = Slice(x, a, far, z, a) }"""
    made_static(text, {"N": 4})


@pytest.mark.parametrize("pool", ["MaxPool<", "AveragePool<"])
@pytest.mark.parametrize("width", [4, 5, 6])
def test_a_pool_that_drops_its_last_window_needs_no_shield(pool, width):
    text = f"""opset18 (float[1,1,H,W] x) => (float[?,?,?,?] y)
        {{ y = {pool}ceil_mode=1, kernel_shape=[2,3], strides=[2,3], pads=[1,0,1,0]>(x) }}"""
    made_static(text, {"H": 5, "W": width})


def test_a_node_that_keeps_its_shield_is_reported():
    text = """opset18 (float[1,1,H] x) => (float[?,?,?] y)
        { y = AveragePool<ceil_mode=1, kernel_shape=[2], strides=[2], pads=[1,1]>(x) }"""
    (part,) = left_open(text, {"H": 5}, exact=True)
    assert part.op_type == "AveragePool"


def test_the_sizes_to_set_are_ones_that_the_model_takes():
    text = "(float[N,?] x) => (float[?,?] y) <int64[2] t = {-1,7}> { y = Reshape(x, t) }"
    (part,) = left_open(text, {"N": 2})
    assert part.remedy == "--set x_1=7"
    assert_static(rewrite.optimize(parse(text), static=True, sizes={"N": 2, "x_1": 7}))


@pytest.mark.parametrize("outputs", ["float[N,C] y", "float[?,?] y, float[M,C] z"])
def test_input_sizes_that_the_nodes_fix_are_declared_with_numbers(outputs):
    text = f"""(float[N,C] x, float[M,C] z) => ({outputs}) <float[2,1] w = {{1,2}}>
        {{ a = Concat<axis=1>(x, z) b = MatMul(a, v) v = Concat<axis=0>(w, w) y = Add(b, x) }}"""
    model = rewrite.optimize(parse(text), static=True, sizes={"N": 3}, check=True)
    assert_static(model)
    assert [entry.shape for entry in session(model).get_inputs()] == [[3, 2], [3, 2]]


DEFAULTED = "(float[N] x, float[K] w) => (float[?] y) <float[2] w = {1,2}> { y = Concat<axis=0>(x, w) }"


def test_the_size_to_set_is_that_of_a_default():
    (part,) = left_open(DEFAULTED, {"N": 1})
    assert part.remedy == "--set K=2"
    assert_static(rewrite.optimize(parse(DEFAULTED), static=True, sizes={"N": 1, "K": 2}, check=True))


def test_an_input_is_not_declared_unlike_its_default():
    with pytest.raises(NotStaticError, match=r"must be \[2\] like its default") as raised:
        rewrite.run(parse(DEFAULTED), static=True, sizes={"N": 1, "K": 3})
    (result,) = session(raised.value.result.model).run(None, {"x": np.zeros(1, "f"), "w": np.ones(3, "f")})
    assert result.tolist() == [0, 1, 1, 1]


def test_a_target_that_is_an_attribute_has_no_placeholder():
    text = '<ir_version: 3, opset_import: ["" : 4]> g (float[N,2] x) => (float[?] y) { y = Reshape<shape=[-1]>(x) }'
    (node,) = rewrite.optimize(parse(text), static=True, sizes={"N": 2}).graph.node
    assert node.attribute[0].ints == [4]


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_a_pool_is_not_given_pads_that_the_runtime_refuses(pool):
    model = parse(f"""opset19 (float[1,1,H,W] x) => (float[?,?,?,?] y)
        {{ y = {pool}<ceil_mode=1, kernel_shape=[2,2], dilations=[1,3], strides=[2,4], pads=[1,0,1,0]>(x) }}""")
    with pytest.raises(NotStaticError) as raised:
        rewrite.run(model, static=True, sizes={"H": 5, "W": 5})
    fed = feeds(model, {"H": 5, "W": 5})
    np.testing.assert_equal(session(raised.value.result.model).run(None, fed), session(model).run(None, fed))


def test_only_the_first_node_that_depends_on_data_is_named():
    text = """(float[N] x) => (float[?] y) { [found] i = NonZero(x) s = Shape(i) o = ConstantOfShape(s)
        y = ReduceSum<keepdims=0>(o) }"""
    (part,) = left_open(text, {"N": 20})
    assert (part.node, part.op_type, part.remedy) == ("found", "NonZero", None)


def test_a_switch_that_decides_a_size_can_be_stated():
    text = """(float[N] x, bool[1] twice) => (float[?] y)
        { y = If(twice) <then_branch = p () => (float[?] u) { u = Concat<axis=0>(x, x) },
            else_branch = q () => (float[?] v) { v = Neg(x) }> }"""
    (part,) = left_open(text, {"N": 2})
    assert part.remedy == "--fact 'twice=bool[1] = [true]'"
    assert_static(rewrite.optimize(parse(text), static=True, sizes={"N": 2}, facts={"twice": "bool[1] = [true]"}))


def test_a_default_that_decides_a_size_can_be_frozen():
    text = "(float[6] x, int64[2] t) => (float[?,?] y) <int64[2] t = {2,-1}> { y = Reshape(x, t) }"
    (part,) = left_open(text)
    assert part.remedy == "--freeze-defaults"
    made_static(text, {}, freeze_defaults=True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }", "not a tensor"),
        ("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }", "not a tensor"),
        ("(float[] x) => (float[] y) { y = Neg(x) }", "the input 'x'"),
        (
            '<ir_version: 10, opset_import: ["" : 18, "own" : 1]> g (float[2] x) => (float[2] y) { y = own.F(x) }',
            "rule",
        ),
    ],
)
def test_other_causes(text, words):
    (part,) = left_open(text)
    assert words in part.reason


@pytest.mark.parametrize("options", [{"stop_after": 1}, {"skip": ["fix_range"]}])
def test_a_run_that_is_cut_short_does_not_pass_for_static(options):
    (part,) = left_open(POSITIONS, {"N": 5000}, **options)
    assert str(part) == "Range node 'r': fix_range was not applied"


def test_the_limit_on_unrolling_needs_a_static_rewrite():
    with pytest.raises(infer.UsageError, match="static"):
        rewrite.run(parse(POSITIONS), max_unroll=3)
