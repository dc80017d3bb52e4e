import numpy as np
import pytest

import infer
import rewrite
from infer.graph import to_text
from rewrite.proof import verify
from tests.fuzz.written import refusals
from tests.infer.ops.control_flow import dims, graph, sound
from tests.oracle import feeds, parse, session
from tests.versions import skip_on_older_runtime

# The runtime's own inference loses the shape of `x` on the way; factoid does not.
OBSCURED = "s = Shape(v) i = Mul(s, one) j = Abs(i) r = Reshape(v, j) x = Relu(r) t = Shape(x) d = Gather(t, one)"
NESTED = "If(c) <then_branch = g () => (p) { p = Squeeze(x, at1) }, else_branch = g () => (q) { q = MatMul(x, w) }>"


def choice(test, then):
    branches = f"then_branch = g () => (float[] a) {{ a = {then} }}, else_branch = g () => (float[] b) {{ b = Neg(x) }}"
    return graph("float[n,5] v, float[4,4] w, bool flag", "y", f"{OBSCURED} c = {test} y = If(c) <{branches}>")


@pytest.mark.parametrize("then", ["Squeeze(x, at1)", "MatMul(x, w)", NESTED])
def test_a_branch_that_cannot_run_does_not_stop_the_annotated_model_from_loading(then):
    assert dims(sound(choice("Equal(d, one)", then), sizes=(1, 2)), "y") == ["n", "5"]


def test_the_branch_still_fails_when_it_is_taken():
    model = parse(choice("Identity(flag)", "MatMul(x, w)"))
    runner = session(infer.infer_shapes(model))
    assert runner.run(None, feeds(model, {"n": 2}, {"flag": False}))[0].shape == (2, 5)
    with pytest.raises(Exception, match="MatMul"):
        runner.run(None, feeds(model, {"n": 2}, {"flag": True}))


def test_annotating_again_changes_nothing():
    once = infer.infer_shapes(parse(choice("Equal(d, one)", "Squeeze(x, at1)")))
    assert infer.infer_shapes(once) == once


CONSTANTS = """int64[1] zero = {0}, int64[1] last = {-1}, int64[1] far = {2147483647}, float[1] by = {0.7},
    float[3] slope = {1, 2, 3}, float[1,2] row = {1, 2}, float[2,1] column = {1, 2}, bool no = {0}, bool yes = {1}"""


def using_t(nodes, x="float[N]", opset=17):
    """The last size of the nodes' result `t` must suit the input `z`, and gives an output its shape."""
    uses = "y = MatMul(t, z)  s = Shape(t)  same = ConstantOfShape(s)"
    return parse(f"g ({x} x, float[K] z, bool flag) => (y, same) <{CONSTANTS}> {{ {nodes}  {uses} }}", opset)


def branches(test, a, b):
    graphs = f"then_branch = g () => (float[] a) {{ a = {a} }}, else_branch = g () => (float[] b) {{ b = {b} }}"
    return f"t = If({test}) <{graphs}>"


POOL = "MaxPool<kernel_shape = [2], pads = [1, 1], strides = [2], ceil_mode = 1>(x)"
DILATED = 'MaxPool<kernel_shape = [3], dilations = [2], auto_pad = "SAME_UPPER">(x)'
LINE = "float[1,1,N]"
IN_FUNCTION = f"""<ir_version: 10, opset_import: ["" : 17, "mine" : 1]>
    g ({LINE} x, float[K] z) => (y) {{ t = mine.Pool(x)  y = MatMul(t, z) }}
    <domain: "mine", opset_import: ["" : 17]> Pool (x) => (t) {{ t = {POOL} }}"""
MISJUDGED = {
    "last window": (using_t(f"t = {POOL}", LINE), 5, 3),
    "dilated window": (using_t(f"t = {DILATED}", LINE), 8, 6),
    "in a function": (parse(IN_FUNCTION), 5, 3),
    "in a branch": (using_t(branches("flag", POOL, POOL), LINE), 5, 3),
    "unlike branches": (using_t(branches("no", "Concat<axis = 0>(x, x)", "Neg(x)"), opset=9), 4, 4),
    "dead branch": (using_t(branches("flag", "MatMul(x, column)", "Neg(x)")), 4, 4),
    "rounded scale": (using_t("t = Resize(x, , by)"), 10, 7),
    "backwards": (using_t("t = Slice(x, last, far, last, last)"), 4, 4),
    "wide slope": (using_t("t = PRelu(x, slope)"), 1, 3),
    "empty part": (using_t("e = Slice(x, zero, zero)  t = Concat<axis = 0>(e, row)", "float[2,N]"), 5, 2),
    "vector for a scalar": (using_t("n = Shape(x)  t = HannWindow(n)"), 4, 4),
}


@pytest.mark.parametrize("name", MISJUDGED)
def test_written_models_load_and_run_where_the_runtimes_own_inference_is_off(name):
    model, size, result_size = MISJUDGED[name]
    skip_on_older_runtime("its kernels and its inference differ in other places")
    sizes = {"N": size, "K": result_size}
    session(model).run(None, feeds(model, sizes))
    assert not list(refusals(model, sizes))
    once = infer.analyze(model, sizes=sizes).annotated()
    assert to_text(infer.infer_shapes(once)).count("Loop") == to_text(once).count("Loop") > 0


def test_a_shield_changes_no_value_and_is_proved():
    model, sizes = using_t(f"t = {POOL}", LINE), {"N": 5, "K": 3}
    shielded, inputs = rewrite.optimize(model, sizes=sizes), feeds(model, sizes)
    assert session(shielded).run(None, inputs)[0] == session(model).run(None, inputs)[0]
    assert verify(model, shielded, sizes=sizes).verdict == "proved"
    assert len(rewrite.optimize(shielded).graph.node) <= len(shielded.graph.node)


def test_a_node_that_is_judged_right_gets_no_shield():
    model = using_t(f"t = {POOL}", LINE)
    for sizes in ({}, {"N": 4}):
        assert infer.analyze(model, sizes=sizes).annotated().graph.node == model.graph.node


def test_a_reshape_may_infer_a_size_beside_a_zero():
    model = parse(
        """g (float[N,M] x) => (y) <int64[1] rest = {-1}>
        { n = Shape<end = 1>(x)  to = Concat<axis = 0>(n, rest)  y = Reshape<allowzero = 1>(x, to) }"""
    )
    assert not list(refusals(model, {"N": 0, "M": 3}))


def test_an_expand_to_nothing_is_not_optimized_away():
    model = parse("g (float[1,N] x) => (y) <int64[2] to = {0, 4}> { e = Expand(x, to)  y = Relu(e) }")
    assert not list(refusals(model, {"N": 4}))


def test_a_tensor_that_only_a_shape_and_an_inlined_branch_read_survives_folding():
    choice = branches("yes", "Neg(r)", "Abs(r)")
    model = parse(f"g (float[N] x) => (s, t) <{CONSTANTS}> {{ r = Relu(x)  s = Shape(r)  {choice} }}")
    assert not list(refusals(model, {"N": 7}))


def test_a_scan_still_has_the_rank_of_its_output_without_the_node_that_told_it():
    model = parse(
        """g (float[N] x) => (y) <int64 once = {1}, bool go = {1}, int64[0] none = {}> {
          v = Loop(once, go, x) <body = g (int64 i, bool c, float[] a) => (bool[] d, float[] b)
            { d = Identity(c)  b = Neg(a) }>
          y = Scan(v) <num_scan_inputs = 1, body = g (float[] p) => (float[] q) { r = Relu(p)  q = Reshape(r, none) }>
        }"""
    )
    session(model).run(None, feeds(model, {"N": 3}))
    assert not list(refusals(model, {"N": 3}))


def test_a_signal_without_a_channel_axis_needs_no_shield():
    model = parse("""g (float[1,N] x) => (y) <int64 step = {5}, int64 length = {20}> { y = STFT(x, step, , length) }""")
    annotated = infer.infer_shapes(model)
    assert [node.op_type for node in annotated.graph.node] == ["STFT"]
    assert session(annotated).run(None, feeds(model, {"N": 100}))[0].shape == (1, 17, 11, 2)


def test_a_shield_does_not_round_half_precision():
    model = parse(
        """<ir_version: 8, opset_import: ["" : 17]> g (float16[1,1,5] x) => (y) { a = Mul(x, x)
        p = AveragePool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>(a)  y = Sqrt(p) }"""
    )
    annotated, data = infer.infer_shapes(model), {"x": np.full((1, 1, 5), 300, np.float16)}
    assert "Loop" in [node.op_type for node in annotated.graph.node]
    assert np.array_equal(session(annotated).run(None, data)[0], session(model).run(None, data)[0])
    assert infer.infer_shapes(annotated) == annotated


@pytest.mark.parametrize("pick", ["Squeeze(f, at)", "Gather(f, first)"])
def test_a_range_may_end_at_a_fixed_size_that_was_cast_with_its_shape(pick):
    model = parse(
        f"""g (float[N] x) => (y) <int64[1] at = {{0}}, int64 first = {{0}}, float step = {{0.5}}>
        {{ s = Shape(x)  f = Cast<to = 1>(s)  end = {pick}  y = Range(step, end, step) }}"""
    )
    assert not list(refusals(model, {"N": 6}))
